"""Long jobs run as many short kernel calls, so that Ctrl-C is prompt."""

from __future__ import annotations

import threading
from collections.abc import Iterator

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


def steps_left() -> int:
    """The work that remains in the loop over batches that this thread is in, if any."""
    return getattr(_worker, "steps_left", 0)


def in_batches(n_items: int, steps_each: int) -> Iterator[slice]:
    """Slices of the items, each worth one call of a kernel, which learns how much work is left."""
    length = max(1, STEPS_PER_CALL // max(1, steps_each))
    try:
        for start in range(0, n_items, length):
            checkpoint()
            _worker.steps_left = (n_items - start) * steps_each
            yield slice(start, start + length)
    finally:
        _worker.steps_left = 0
