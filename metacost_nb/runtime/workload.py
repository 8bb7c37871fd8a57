"""What the loops round a kernel's call say about the work that is still to come."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class _Outlook(threading.local):
    loops: tuple[TaskLoop[Any, Any], ...] = ()  # the innermost first
    batched_steps = 0  # left in the loop over batches that this thread is in


outlook = _Outlook()


class TaskLoop(Generic[T, R]):
    """A task that will be run `total` times, such as fitting one model of a bag."""

    def __init__(self, task: Callable[[T], R], total: int) -> None:
        self._task, self._outer = task, outlook.loops
        self.total, self.started = total, 0
        self.seconds: dict[object, float] = defaultdict(float)  # uncompiled, in each kernel

    def __call__(self, item: T) -> R:
        self.started += 1
        before, outlook.loops = outlook.loops, (self, *self._outer)
        try:
            return self._task(item)
        finally:
            outlook.loops = before


def record_time(kernel: object, seconds: float) -> None:
    for loop in outlook.loops:
        loop.seconds[kernel] += seconds


def seconds_ahead(kernel: object, next_call: float) -> float:
    """The kernel's uncompiled time in this call, and in the tasks that have not begun.

    Those are taken to be like the tasks so far.
    """
    ahead = next_call
    for loop in outlook.loops:
        if waiting := loop.total - loop.started:  # none, times an infinite call, would be NaN
            ahead += (loop.seconds[kernel] + ahead) * waiting / loop.started
    return ahead
