"""Threads, executors, progress and Ctrl-C."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import metacost_nb as mc
from metacost_nb.c45.learners import TreeLearner
from metacost_nb.runtime.batches import AbandonedError, checkpoint
from tests.metacost.spies import VARIANTS, Neighbours, fingerprint, killing_once, numbered


class Post(Executor):
    """Runs each task at once, but only on what survives pickling, and weighs the parcels."""

    def __init__(self):
        self.sizes = []

    def submit(self, task, item):
        self.sizes.append(len(parcel := pickle.dumps((task, item))))
        task, item = pickle.loads(parcel)
        future = Future()
        future.set_result(pickle.loads(pickle.dumps(task(item))))
        return future


@pytest.mark.parametrize(
    "variant",
    [
        *VARIANTS,
        {"learner": "tree"},
        {"learner": "lvq", "learner_options": {"prototypes": 4, "epochs": 1}},
        {"learner": Neighbours},
        {"n": 10},
    ],
)
def test_the_bag_is_the_same_to_the_bit_however_the_work_is_spread(variant):
    X, y, _ = numbered(100)
    X[::6, 1] = np.nan
    ways = {"n_jobs": 1}, {"n_jobs": 3}, {"executor": Post()}
    expected, *others = (mc.bag(X, y, 4, **variant, **way).probabilities for way in ways)
    assert all((found == expected).all() for found in others)


@pytest.mark.parametrize("learner", ["tree", GaussianNB()])
def test_a_worker_is_sent_its_own_rows_once_and_no_others(learner):
    X, y, C = numbered(2000, n_columns=50)
    mc.fit(X, y, C, 2, 40, learner=learner, final_rows=40, executor=(post := Post()))
    assert len(post.sizes) == 2
    assert max(post.sizes) < 1.5 * X[:40].nbytes


def test_resamples_are_made_no_faster_than_the_executor_can_take_them():
    post, sent = Post(), []
    post._max_workers = 2
    progress = lambda done, total: sent.append(len(post.sizes))  # noqa: E731
    mc.bag(*numbered()[:2], 8, learner=Neighbours, executor=post, progress=progress)
    assert sent == [4, 5, 6, 7, 8, 8, 8, 8]


@pytest.mark.parametrize(
    "way", [{"n_jobs": 1}, {"n_jobs": 2}, {"executor": Post()}, {"resampling": "boosting"}]
)
def test_progress_counts_each_model_on_the_callers_thread(way):
    calls = []
    mc.fit(*numbered(), 5, progress=lambda *at: calls.append((*at, threading.get_ident())), **way)
    assert calls == [(done, 5, threading.get_ident()) for done in range(1, 6)]


def test_an_interrupt_stops_the_threads_at_their_next_checkpoint(monkeypatch):
    fit, calls, is_busy, has_stopped = TreeLearner.fit, [], threading.Event(), threading.Event()

    def all_but_the_first_never_end(self, training, sample, random):
        calls.append(number := random.bit_generator._seed_seq.spawn_key[0])
        if number == 0:
            is_busy.wait(30)
            return fit(self, training, sample, random)
        is_busy.set()
        try:
            for _ in range(3000):
                time.sleep(0.01)
                checkpoint()
        except AbandonedError:
            has_stopped.set()
            raise

    def interrupt(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr(TreeLearner, "fit", all_but_the_first_never_end)
    with pytest.raises(KeyboardInterrupt):
        mc.fit(*numbered(), 1000, learner="tree", n_jobs=2, progress=interrupt)
    assert has_stopped.wait(20)
    assert len(calls) <= 4


@pytest.mark.compiled
@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_ends_a_fit_that_would_take_days():
    script = """
import signal, numpy as np, metacost_nb as mc
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(20_000, 5))
mc.fit(X, X[:, 0] > X[:, 1], {True: 2}, 10**6, q=True, learner="tree", n_jobs=2,
       progress=lambda done, total: done == 1 and print(flush=True))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": Path(__file__).parents[2]}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1].rstrip().endswith(b"KeyboardInterrupt")
        finally:
            process.kill()


def test_calls_from_several_threads_do_not_disturb_each_other():
    X, y, C = numbered(100)
    bag = mc.bag(X, y, 3, 10)

    def call(seed):
        fitted = mc.fit(X, y, C, 3, random_state=seed, n_jobs=2)
        return fingerprint(fitted, X), fingerprint(mc.refit(bag, {seed % 3: 3}), X)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(4))) == list(map(call, range(4)))


@pytest.mark.compiled
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_after_use_trains_on_threads_of_its_own():
    X, y, C = numbered(100)
    expected = fingerprint(mc.fit(X, y, C, 4, n_jobs=2), X)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert fingerprint(pool.submit(mc.fit, X, y, C, 4, n_jobs=2).result(120), X) == expected


@pytest.mark.compiled
def test_a_process_pool_gives_the_same_model_or_a_clear_error(tmp_path):
    X, y, C = numbered(100)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        model = mc.fit(X, y, C, 4, executor=pool)
        assert fingerprint(model, X) == fingerprint(mc.fit(X, y, C, 4), X)
        killer = partial(killing_once, tmp_path / "killed", os.getpid())
        with pytest.raises(BrokenExecutor, match="a worker of the executor died"):
            mc.fit(X, y, C, 4, learner=killer, executor=pool)


@pytest.mark.compiled
@pytest.mark.slow_engine
def test_a_dask_cluster_gives_the_same_model_even_when_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    X, y, C = numbered(100)
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path,
    )
    with cluster, distributed.Client(cluster) as client:
        for executor in client, client.get_executor():
            model = mc.fit(X, y, C, 4, executor=executor)
            assert fingerprint(model, X) == fingerprint(mc.fit(X, y, C, 4), X)
        killer = partial(killing_once, tmp_path / "killed", os.getpid())
        bag = mc.bag(X, y, 8, learner=killer, executor=client.get_executor())
    assert (tmp_path / "killed").exists()
    assert (bag.probabilities == mc.bag(X, y, 8, learner=Neighbours).probabilities).all()


def test_a_class_of_executor_is_not_taken_for_one():
    with pytest.raises(TypeError, match=r"write ThreadPoolExecutor\(\), with brackets"):
        mc.bag(np.eye(4), [0, 1, 0, 1], executor=ThreadPoolExecutor)
