"""The decorators `kernel`, `helper` and `inlined`, and the rule for when to compile.

A kernel is ordinary Python that neither allocates nor recurses. It runs in one of two tiers: as it
stands, or compiled by Numba, which is imported only then. Both tiers must give the same bits, so a
kernel uses `math`'s functions and not NumPy's, widens narrow integers and float32 before
arithmetic, and never relies on wrap-around.

A kernel that is in the cache is loaded. Any other is compiled, between two calls, as soon as

- a call is large, or
- it has run for long enough as plain Python in this process, or
- two earlier processes have each lost time to plain Python.

A call is judged by the size of its arrays. If it does far more work than that, the caller says so
with `sized` or `in_batches`, or else the kernel returns after `STEPS_PER_CALL` steps, to be called
again.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from types import FunctionType
from typing import Any, ClassVar, Generic, Literal, ParamSpec, TypeVar

import numpy as np

from metacost_nb.common.checks import warn
from metacost_nb.runtime.batches import steps_left

P = ParamSpec("P")
R = TypeVar("R")
Tier = Literal["compiled", "uncompiled"]

# Sizes of calls, in inner-loop steps. Plain Python takes about two million of them a second.
_TINY_CALL = 500  # such as predicting a row: it is not even timed
_SMALL_CALL = 20_000  # not worth importing Numba for, even to load a cached kernel
_LARGE_CALL = 250_000  # compiled before it runs
_SLOW_CALL = 10_000_000  # earns a warning if it cannot be compiled
# STEPS_PER_CALL in the uncompiled tier: some tens of milliseconds, as in the other.
_UNCOMPILED_STEPS_PER_CALL = 20_000

# Times spent as plain Python, in CPU seconds.
_SECONDS_TO_LOAD = 0.2  # about what importing Numba and loading cached kernels takes
_PATIENCE = 3.0  # a kernel is compiled after this long...
_PATIENCE_ONCE_STARTED = 0.1  # ...or this, once another has paid for starting Numba
_SLOW_SECONDS = 5.0  # earns a warning if it cannot be compiled
# After this many processes have run plain Python for longer than loading takes, all compile.
_SLOW_RUNS = 2

# Pyodide has no clock for each thread, and no threads either.
_cpu_seconds = getattr(time, "thread_time", time.perf_counter)
_forced: Tier | None = "uncompiled" if os.environ.get("NUMBA_DISABLE_JIT") == "1" else None
_lock = threading.RLock()
_listeners: list[Callable[[], object]] = []


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function for kernels to call. It is compiled into each kernel that uses it."""
    vars(function)["is_inlined"] = False
    return function


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A helper too long for LLVM to inline unasked, whose call would cost as much as its work."""
    vars(function)["is_inlined"] = True
    return function


class Kernel(Generic[P, R]):
    """A function for Python to call. It may call helpers, but not other kernels."""

    _has_started: ClassVar[bool] = False  # whether any kernel has been compiled or loaded
    _has_warned: ClassVar[bool] = False
    _total_seconds: ClassVar[float] = 0.0  # of all kernels, uncompiled

    def __init__(self, function: Callable[P, R], is_patient: bool = False) -> None:
        self.python, self._is_patient = function, is_patient
        self._dispatcher: Any = None
        self._seconds = 0.0  # uncompiled
        self._has_tried_cache = False
        self._failure: str | None = None  # why it cannot be compiled

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self._dispatcher is None or _forced == "uncompiled":
            return self._run(None, *args, **kwargs)
        result: R = self._dispatcher(*args, **kwargs)
        return result

    def sized(self, steps: float) -> Callable[P, R]:
        """The kernel, for a job of about this many inner-loop steps whatever its arrays' size."""
        if self._dispatcher is not None or _forced:
            return self
        return self.python if steps <= _TINY_CALL else partial(self._run, steps)

    def _run(self, steps: float | None, /, *args: Any, **kwargs: Any) -> R:
        if _forced != "uncompiled":
            if self._dispatcher is None:
                self._choose_tier(steps, (*args, *kwargs.values()))
            if self._dispatcher is not None:
                return self(*args, **kwargs)
        function, start = self.python, _cpu_seconds()
        if "STEPS_PER_CALL" in function.__code__.co_names:
            limit = min(function.__globals__["STEPS_PER_CALL"], _UNCOMPILED_STEPS_PER_CALL)
            names = function.__globals__ | {"STEPS_PER_CALL": limit}
            function = FunctionType(function.__code__, names, argdefs=function.__defaults__)
        # Compiled code is silent about all of these. The tests force a tier, and hear of overflow.
        with np.errstate(all="ignore", over=np.geterr()["over"] if _forced else "ignore"):
            result: R = _as_python(function(*args, **kwargs))
        if not _forced:
            self._count_time(_cpu_seconds() - start)
        return result

    def _count_time(self, seconds: float) -> None:
        self._seconds += seconds
        Kernel._total_seconds += seconds
        if Kernel._total_seconds > _SECONDS_TO_LOAD:
            _record_slow_run()

    def _choose_tier(self, steps: float | None, args: tuple[Any, ...]) -> None:
        if _forced == "compiled":
            return self._compile(args)
        if steps is None:
            steps = max(_count_elements(args), steps_left())
        elif steps <= _SMALL_CALL and self._seconds < _SECONDS_TO_LOAD and not _is_imported():
            return None
        if not self._has_tried_cache:
            self._load(args)
        is_slow = steps > _SLOW_CALL or self._seconds > _SLOW_SECONDS
        is_due = is_slow or self._seconds > _PATIENCE or _is_run_often()
        if not self._is_patient:
            is_due |= steps > _LARGE_CALL
            is_due |= Kernel._has_started and self._seconds > _PATIENCE_ONCE_STARTED
        if is_due and self._dispatcher is None:
            self._try_to_compile(args, is_slow)
        return None

    def _load(self, args: tuple[Any, ...]) -> None:
        from metacost_nb.runtime.cache_files import has_entry

        if has_entry(self.python) and numba_import_error() is None:
            self._compile(args, only_from_cache=True)
        self._has_tried_cache = True

    def _try_to_compile(self, args: tuple[Any, ...], is_slow: bool) -> None:
        if self._failure is None and (reason := numba_import_error()):
            self._failure = f"Numba cannot be imported ({reason})"
        if self._failure is None:
            try:
                self._compile(args)
            except Warning:  # which the user has made an error
                raise
            except Exception as error:
                self._failure = f"this release of Numba cannot compile it ({error!r:.200})"
        if self._failure and is_slow and not Kernel._has_warned:
            Kernel._has_warned = True
            warn(
                f"this job runs as plain Python, since {self._failure}; the results are the same, "
                "but a working Numba (pip install numba) makes it tens to hundreds of times as fast"
            )

    def _compile(self, args: tuple[Any, ...], only_from_cache: bool = False) -> None:
        with (lock := _compile_lock()):
            from metacost_nb.runtime.compiler import compiled

            if self._dispatcher is None:
                self._dispatcher = compiled(
                    self.python, args, only_from_cache, lock, announce_compile
                )
            Kernel._has_started |= self._dispatcher is not None


kernel = Kernel


def patient_kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel whose compile outlasts most of its jobs, so that it always waits the full time."""
    return Kernel(function, is_patient=True)


@contextmanager
def forced_tier(tier: Tier | None) -> Iterator[None]:
    """Run every kernel in this tier, on all threads. None leaves the choice to each call."""
    global _forced
    before, _forced = _forced, tier
    try:
        yield
    finally:
        _forced = before


@contextmanager
def on_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call back before each kernel that is not in the cache is compiled, on whichever thread."""
    _listeners.append(callback)
    try:
        yield
    finally:
        _listeners.remove(callback)


def announce_compile() -> None:
    for callback in list(_listeners) or [_tell_terminal]:
        callback()


@cache
def numba_import_error() -> str | None:
    """Import Numba, or say why it cannot be. A NumPy that is too new is the usual cause."""
    try:
        with _compile_lock():
            import numba  # noqa: F401
    except Exception as error:  # a mismatch of binaries can raise nearly anything
        return f"{type(error).__name__}: {error}"
    return None


@cache
def _is_run_often() -> bool:
    """Read once, so that a process never counts itself."""
    from metacost_nb.runtime.cache_files import count_slow_runs

    return count_slow_runs() >= _SLOW_RUNS


@cache
def _record_slow_run() -> None:
    from metacost_nb.runtime.cache_files import add_slow_run

    if not _is_run_often():
        add_slow_run()


@cache
def _compile_lock() -> threading.RLock:
    """Held while Numba is imported or at work.

    A fork waits for it, or the child would wait for ever on locks whose owner it does not have.
    """
    # A fork runs the latest hook first. Ours must precede logging's, whose lock Numba needs.
    import logging  # noqa: F401

    if hasattr(os, "register_at_fork"):
        release = _lock.release
        os.register_at_fork(before=_lock.acquire, after_in_parent=release, after_in_child=release)
    return _lock


@cache
def _tell_terminal() -> None:
    """Explain the wait to a person, once. Logs and pipes get nothing."""
    with suppress(AttributeError, OSError, ValueError):  # a program may have no usable stderr
        if sys.stderr.isatty():
            notice = "metacost_nb: compiling; this happens once, and later runs use the cache"
            print(notice, file=sys.stderr, flush=True)


def _is_imported() -> bool:
    return sys.modules.get("numba") is not None


def _count_elements(value: object) -> int:
    """The size of all the arrays in a call's arguments."""
    if isinstance(value, tuple):
        return sum(map(_count_elements, value))
    return value.size if isinstance(value, np.ndarray) else 0


def _as_python(result: Any) -> Any:
    """A result in Python's own types, as compiled code returns it."""
    if type(result) is tuple:
        return tuple(map(_as_python, result))
    return result.item() if isinstance(result, (np.number, np.bool_)) else result
