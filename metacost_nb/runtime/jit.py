"""The decorators `kernel`, `helper` and `inlined`.

A kernel is ordinary Python that neither allocates nor recurses. It runs in one of two tiers: as it
stands, or compiled by Numba, which is imported only then. It starts uncompiled unless the cache
holds it, and is compiled between two calls once that pays; `tiers` decides when.

A call is judged by the size of its arrays. If it does far more work than that, the caller says so
with `sized` or `in_batches`, or else the kernel returns after `STEPS_PER_CALL` steps, to be called
again. Both tiers must give the same bits, so a kernel uses `math`'s functions and not NumPy's,
widens narrow integers and float32 before arithmetic, and never relies on wrap-around.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from functools import cache, partial
from types import FunctionType
from typing import Any, ClassVar, Generic

import numpy as np

from metacost_nb.common.checks import warn
from metacost_nb.runtime import tiers
from metacost_nb.runtime.compile_hooks import announce_compile, compile_lock, on_compile
from metacost_nb.runtime.helper import Helper, Inlined, P, R
from metacost_nb.runtime.tiers import forced_tier
from metacost_nb.runtime.workload import outlook, record_time, seconds_ahead

__all__ = [
    "Kernel",
    "announce_compile",
    "forced_tier",
    "helper",
    "inlined",
    "kernel",
    "numba_import_error",
    "on_compile",
]

# A job of this many steps, such as predicting a row, is not even timed...
_TINY_JOB = 500
# ...and one of this many is not worth importing Numba to load a cached kernel...
_SMALL_JOB = 20_000
# ...until such jobs have taken as long as that does.
_SECONDS_TO_LOAD = 0.4
# STEPS_PER_CALL in the uncompiled tier: some tens of milliseconds, as in the other.
_UNCOMPILED_STEPS_PER_CALL = 20_000
# Without Numba, a kernel that will take this long earns a warning.
_SLOW_SECONDS = 5.0


class Kernel(Generic[P, R]):
    """A function for Python to call. It may call helpers, but not other kernels."""

    _has_started: ClassVar[bool] = False  # whether any kernel has been compiled or loaded
    _has_warned: ClassVar[bool] = False

    def __init__(self, function: Callable[P, R]) -> None:
        self.python = function
        self._dispatcher: Any = None
        self._seconds = 0.0  # of CPU time, uncompiled
        self._has_tried_cache = False
        self._failure: str | None = None  # why it cannot be compiled

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self._dispatcher is None or tiers.forced == "uncompiled":
            return self._run(None, *args, **kwargs)
        result: R = self._dispatcher(*args, **kwargs)
        return result

    def sized(self, steps: float) -> Callable[P, R]:
        """The kernel, for a job of about this many inner-loop steps whatever its arrays' size."""
        if self._dispatcher is not None or tiers.forced:
            return self
        return self.python if steps <= _TINY_JOB else partial(self._run, steps)

    def _run(self, steps: float | None, /, *args: Any, **kwargs: Any) -> R:
        if self._dispatcher is None and tiers.forced != "uncompiled":
            self._choose_tier(steps, (*args, *kwargs.values()))
        if self._dispatcher is not None and tiers.forced != "uncompiled":
            return self(*args, **kwargs)
        function, start = self.python, time.thread_time()
        if "STEPS_PER_CALL" in function.__code__.co_names:
            limit = min(function.__globals__["STEPS_PER_CALL"], _UNCOMPILED_STEPS_PER_CALL)
            names = function.__globals__ | {"STEPS_PER_CALL": limit}
            function = FunctionType(function.__code__, names, argdefs=function.__defaults__)
        # Compiled code is silent about all of these. The tests force a tier, and hear of overflow.
        with np.errstate(all="ignore", over=np.geterr()["over"] if tiers.forced else "ignore"):
            result: R = _as_python(function(*args, **kwargs))
        seconds = time.thread_time() - start
        self._seconds += seconds
        record_time(self, seconds)
        return result

    def _choose_tier(self, steps: float | None, args: tuple[Any, ...]) -> None:
        if tiers.forced == "compiled":
            return self._compile(args)
        is_large = False
        if steps is None:
            steps = max(tiers.count_elements(args), outlook.batched_steps)
            is_large = steps > tiers.LARGE_CALL
        elif steps <= _SMALL_JOB and self._seconds < _SECONDS_TO_LOAD and not _is_imported():
            return None
        if not self._has_tried_cache:
            self._load(args)
        seconds = self._seconds + seconds_ahead(self, steps * tiers.SECONDS_PER_STEP)
        has_started = Kernel._has_started or is_large
        if self._dispatcher is None and tiers.pays_to_compile(self.python, seconds, has_started):
            self._try_to_compile(args, seconds)
        return None

    def _load(self, args: tuple[Any, ...]) -> None:
        from metacost_nb.runtime.cache_files import has_entry

        if has_entry(self.python) and numba_import_error() is None:
            self._compile(args, only_from_cache=True)
        self._has_tried_cache = True

    def _try_to_compile(self, args: tuple[Any, ...], seconds: float) -> None:
        if self._failure is None and (reason := numba_import_error()):
            self._failure = f"Numba cannot be imported ({reason})"
        if self._failure is None:
            try:
                self._compile(args)
            except Warning:  # which the user has made an error
                raise
            except Exception as error:
                self._failure = f"this release of Numba cannot compile it ({error!r:.200})"
        if self._failure and seconds > _SLOW_SECONDS and not Kernel._has_warned:
            Kernel._has_warned = True
            warn(
                f"this job runs as plain Python, since {self._failure}; the results are the same, "
                "but a working Numba (pip install numba) makes it tens to hundreds of times as fast"
            )

    def _compile(self, args: tuple[Any, ...], only_from_cache: bool = False) -> None:
        with compile_lock():
            from metacost_nb.runtime.compiler import compiled

            self._dispatcher = self._dispatcher or compiled(self.python, args, only_from_cache)
            Kernel._has_started |= self._dispatcher is not None


def _as_python(result: Any) -> Any:
    """A result in Python's own types, as compiled code returns it."""
    if type(result) is tuple:
        return tuple(map(_as_python, result))
    return result.item() if isinstance(result, (np.number, np.bool_)) else result


def _is_imported() -> bool:
    return sys.modules.get("numba") is not None


@cache
def numba_import_error() -> str | None:
    """Import Numba, or say why it cannot be. A NumPy that is too new is the usual cause."""
    try:
        with compile_lock():
            import numba  # noqa: F401
    except Exception as error:  # a mismatch of binaries can raise nearly anything
        return f"{type(error).__name__}: {error}"
    return None


helper = Helper
inlined = Inlined
kernel = Kernel
