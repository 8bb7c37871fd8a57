"""Long jobs run as many short kernel calls, so that Ctrl-C is prompt."""

from __future__ import annotations

import threading
from collections.abc import Iterator

from metacost_nb.runtime.workload import outlook

# Kernels return to Python after about this many steps, some tens of milliseconds.
STEPS_PER_CALL = 10_000_000

_worker = threading.local()


class AbandonedError(Exception):
    """Ends a worker whose result nobody is waiting for."""


def watch(abandoned: threading.Event) -> None:
    """Make this thread stop at its next checkpoint once the event is set."""
    _worker.abandoned = abandoned


def checkpoint() -> None:
    abandoned = getattr(_worker, "abandoned", None)
    if abandoned is not None and abandoned.is_set():
        raise AbandonedError


def in_batches(n_items: int, steps_each: int) -> Iterator[slice]:
    """Slices of the items, each worth one call of a kernel, which learns how much work is left."""
    length = max(1, STEPS_PER_CALL // max(1, steps_each))
    try:
        for start in range(0, n_items, length):
            checkpoint()
            outlook.batched_steps = (n_items - start) * steps_each
            yield slice(start, start + length)
    finally:
        outlook.batched_steps = 0
