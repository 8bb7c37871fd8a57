import os
import threading

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.runtime.parallel import Workers


def test_a_random_state_seeds_a_fit_and_is_advanced_by_it():
    X = np.random.default_rng(0).normal(size=(60, 2))

    def fitted(state):
        return str(mc.fit_lvq(X, X[:, 0] > X[:, 1], prototypes=4, epochs=1, random_state=state))

    state = np.random.RandomState(0)
    assert fitted(state) == fitted(np.random.RandomState(0)) != fitted(state)


@pytest.mark.parametrize(("n_jobs", "n_threads"), [(None, 4), (-1, 4), (-2, 3), (-9, 1), (2, 2)])
def test_negative_jobs_count_back_from_all_the_cores(monkeypatch, n_jobs, n_threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    together = threading.Barrier(n_threads, timeout=60)

    def thread_of(_):
        together.wait()
        return threading.get_ident()

    assert len(set(Workers(n_jobs).map(thread_of, range(12)))) == n_threads


def test_no_jobs_are_refused():
    with pytest.raises(ValueError, match="n_jobs"):
        Workers(0)
