"""When to compile a kernel: once running it as plain Python has cost, or will cost, more.

This is the rent-or-buy problem. The rent is the time that the kernel has run uncompiled in this
process, plus a forecast of its next call and of the tasks that wait. The figures below are rough,
and decide only the speed: both tiers give the same results.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal

import numpy as np

from metacost_nb.runtime.helper import with_helpers

Tier = Literal["compiled", "uncompiled"]

# Plain Python's time for an inner-loop step, or for each element of a call's arrays.
SECONDS_PER_STEP = 0.5e-6
# Numba's time for each line of a kernel and of its helpers...
_SECONDS_PER_LINE = 0.01
# ...after it has been imported and has loaded its library.
_SECONDS_TO_START = 2.0
# Once that is paid, a kernel is compiled when it saves this share of its compile time, since the
# cache repeats the saving in every later process.
_SHARE_REPAID = 0.15
# A call on this many elements belongs to a job that will need Numba, so waiting saves nothing.
LARGE_CALL = 250_000

forced: Tier | None = "uncompiled" if os.environ.get("NUMBA_DISABLE_JIT") == "1" else None
_savings: dict[Callable[..., Any], float] = {}  # what compiling each kernel would gain, net


@contextmanager
def forced_tier(tier: Tier | None) -> Iterator[None]:
    """Run every kernel in this tier, on all threads. None leaves the choice to each call."""
    global forced
    before, forced = forced, tier
    try:
        yield
    finally:
        forced = before


def pays_to_compile(kernel: Callable[..., Any], seconds: float, has_started: bool) -> bool:
    """`seconds` is the kernel's uncompiled time, past and forecast."""
    if has_started:
        return seconds > _SHARE_REPAID * _compile_seconds(kernel)
    _savings[kernel] = max(0.0, seconds - _compile_seconds(kernel))
    return _savings[kernel] > 0.0 and sum(list(_savings.values())) > _SECONDS_TO_START


def count_elements(value: object) -> int:
    """The size of all the arrays in a call's arguments."""
    if isinstance(value, tuple):
        return sum(map(count_elements, value))
    return value.size if isinstance(value, np.ndarray) else 0


@cache
def _compile_seconds(kernel: Callable[..., Any]) -> float:
    lines = ({line for *_, line in f.__code__.co_lines()} for f in with_helpers(kernel))
    return _SECONDS_PER_LINE * sum(map(len, lines))
