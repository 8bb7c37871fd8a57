"""Seeds, threads and progress. Results never depend on how the work was spread."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np

from metacost_nb.common.checks import shown, whole_number
from metacost_nb.runtime.batches import watch
from metacost_nb.runtime.jit import helper

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[int, int], object]
Seed = int | np.random.Generator | np.random.RandomState | None

RANDOM_LIMIT = 2**31 - 1  # the states of `next_random` lie between 0 and this
# Taken for the size of a user's executor that does not say.
_USUAL_CLUSTER = 32


def root_seed(random_state: Any) -> int:
    if random_state is None:
        return int(np.random.default_rng().integers(2**63))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**63, dtype=np.int64))
    try:
        return whole_number(random_state, "random_state", least=0, most=2**128)
    except TypeError:
        raise TypeError(
            "random_state must be an int, a numpy Generator or RandomState, or None, "
            f"not {shown(random_state)}"
        ) from None


def stream(seed: int, *path: int) -> np.random.Generator:
    """A generator of its own for each path under one seed."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=path))


@helper
def next_random(state: int) -> int:
    """Park and Miller's generator, for use inside kernels. Its products fit in 63 bits."""
    return state * 48271 % RANDOM_LIMIT


class Workers:
    """Where the models of one call are fitted, and who hears of each one done."""

    def __init__(self, n_jobs: Any = None, executor: Any = None, progress: Any = None) -> None:
        self._n_jobs = _count_threads(n_jobs)
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures.Executor: {shown(executor)}")
        if isinstance(executor, type):
            raise TypeError(
                f"executor must be an instance; write {executor.__name__}(), with brackets"
            )
        if hasattr(executor, "get_executor"):  # a Dask client, whose futures `wait` cannot take
            executor = executor.get_executor(pure=False)
        if progress is not None and not callable(progress):
            raise TypeError(f"progress must be a function of (done, total): {shown(progress)}")
        self._executor: Executor | None = executor
        self._progress: Progress | None = progress

    @property
    def is_remote(self) -> bool:
        """Whether tasks may run where our memory cannot be seen."""
        return self._executor is not None

    def in_turn(self) -> Workers:
        """Workers for tasks that each need the last one done."""
        return Workers(1, None, self._progress)

    def aside(self) -> Workers:
        """Threads of this process, for work that is not counted as progress."""
        return Workers(self._n_jobs)

    def map(self, task: Callable[[T], R], items: Sequence[T]) -> Generator[R, None, None]:
        """Each item's result, in order. Close the iterator to abandon the rest."""
        return self.map_lazily(task, items, len(items))

    def map_lazily(
        self, task: Callable[[T], R], items: Iterable[T], total: int
    ) -> Generator[R, None, None]:
        """As `map`, but each item is made only when a worker will soon be free for it."""
        results = self._results(task, items, total)
        try:
            for done in range(1, total + 1):
                yield next(results)  # unnamed, so that it is not kept while the next is made
                if self._progress is not None:
                    self._progress(done, total)
        finally:
            results.close()

    def _results(
        self, task: Callable[[T], R], items: Iterable[T], total: int
    ) -> Generator[R, None, None]:
        if self._executor is not None:
            size = getattr(self._executor, "_max_workers", max(self._n_jobs, _USUAL_CLUSTER))
            try:
                yield from _in_order(self._executor, task, items, ahead=2 * size)
            except BrokenExecutor as error:
                raise type(error)(
                    "a worker of the executor died, perhaps killed for want of memory, so no "
                    "model was fitted; start a new executor, with fewer workers or smaller tasks"
                ) from error
        elif min(self._n_jobs, total) <= 1:
            yield from map(task, items)
        else:
            abandoned = threading.Event()
            # A pool for each call, since threads do not survive a fork.
            pool = ThreadPoolExecutor(self._n_jobs, initializer=watch, initargs=(abandoned,))
            try:
                yield from _in_order(pool, task, items, ahead=2 * self._n_jobs)
            finally:
                abandoned.set()
                pool.shutdown(wait=False)


def _in_order(
    executor: Executor, task: Callable[[T], R], items: Iterable[T], ahead: int
) -> Iterator[R]:
    """Keeps at most `ahead` results alive, so that memory does not grow with their number."""
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(task, item))
            if len(pending) >= ahead:
                yield _next_result(pending)
        while pending:
            yield _next_result(pending)
    finally:
        for future in pending:
            future.cancel()


def _next_result(pending: deque[Future[R]]) -> R:
    while not pending[0].done():
        wait([pending[0]], timeout=0.1)  # an endless wait is deaf to Ctrl-C on some systems
    return pending.popleft().result()


def _count_threads(n_jobs: Any) -> int:
    """As in scikit-learn, -1 is every core and -2 all but one. None is every core too."""
    if n_jobs is None:
        n_jobs = -1
    if isinstance(n_jobs, (int, np.integer)) and n_jobs < 0:
        n_jobs = max(1, _usable_cores() + 1 + int(n_jobs))
    n_threads = whole_number(n_jobs, "n_jobs")
    return 1 if sys.platform == "emscripten" else n_threads  # Pyodide cannot start a thread


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
