"""Hands kernels to Numba.

The cache and the quick pipeline lean on Numba's private names. If they fail under some release,
they are given up in turn, down to plain `njit`, which gives the same results.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any

import numba
import numba.extending

from metacost_nb.common.checks import warn
from metacost_nb.runtime.cache_files import unsaved
from metacost_nb.runtime.compile_hooks import announce_compile, compile_lock
from metacost_nb.runtime.helper import Helper, Inlined

# Set on every function, or a helper inherits them from whichever caller compiles it first.
_PUBLIC_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": False,  # it would make NaN, our missing value, equal to itself
}
_OPTIONS = _PUBLIC_OPTIONS | {
    "_nrt": False,  # no allocation, and so no reference counts in the loops
    "no_cfunc_wrapper": True,
}


class Mode(IntEnum):
    """How much of Numba's internals is in use."""

    PLAIN = 0  # none
    CACHED = 1  # private options, and the cache on disk
    QUICK = 2  # those, and the pipeline that compiles sooner


class _NotCachedError(Exception):
    """Stops Numba between missing the cache and compiling."""


mode = Mode.QUICK
_has_warned = False


def is_switched_off() -> bool:
    return bool(getattr(numba.config, "DISABLE_JIT", False))


def compiled(function: Callable[..., Any], args: tuple[Any, ...], only_from_cache: bool) -> Any:
    """The kernel for arguments like these, or None if it had to be cached and is not.

    The caller holds the compile lock.
    """
    global mode, _has_warned
    if is_switched_off():
        return function

    def on_miss() -> None:
        if only_from_cache:
            raise _NotCachedError
        announce_compile()

    signature, best, errors = tuple(map(numba.typeof, args)), mode, []
    while True:
        try:
            dispatcher = _kernel_dispatcher(function, on_miss)
            dispatcher.compile(signature)
            only_from_cache = False  # a call with other types will compile as it needs
            break
        except _NotCachedError:
            mode = best
            return None
        except Exception as error:
            errors.append(error)
            if mode == Mode.PLAIN:  # so the internals were not the cause
                mode = best
                raise
            mode = Mode(mode - 1)
    if errors and not _has_warned:
        _has_warned = True
        loss = "takes longer" if mode == Mode.CACHED else "is repeated in every process"
        warn(
            f"Numba {numba.__version__} has changed an internal that metacost_nb uses "
            f"({errors[-1]!r:.200}), so compiling {loss}; results are the same"
        )
    return dispatcher


def _kernel_dispatcher(function: Callable[..., Any], on_miss: Callable[[], None]) -> Any:
    options = _OPTIONS if mode >= Mode.CACHED else _PUBLIC_OPTIONS
    if mode == Mode.QUICK:
        from metacost_nb.runtime.quick_pipeline import KernelPipeline

        options = options | {"pipeline_class": KernelPipeline}
    dispatcher: Any = numba.njit(**options)(function)
    dispatcher.compile = _without_collection(dispatcher.compile)
    if mode == Mode.PLAIN:
        on_miss()
        unsaved[function] = f"the cache does not work with Numba {numba.__version__}"
    else:
        from metacost_nb.runtime.code_cache import CodeCache

        del dispatcher._cache  # raises if Numba no longer looks there
        dispatcher._cache = CodeCache(function, _OPTIONS, on_miss)
    return dispatcher


@cache
def _helper_dispatcher(helper: Helper[..., Any], mode: Mode) -> Any:
    """A helper has no cache entry of its own: it is saved inside each kernel that calls it."""
    options = _PUBLIC_OPTIONS
    if mode >= Mode.CACHED:
        options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": type(helper) is Inlined}
    if mode == Mode.QUICK:
        from metacost_nb.runtime.quick_pipeline import HelperPipeline

        options = options | {"pipeline_class": HelperPipeline}
    return numba.njit(**options)(helper.python)


def _type_of_helper(helper: Helper[..., Any], context: object) -> Any:
    return numba.typeof(_helper_dispatcher(helper, mode))


numba.extending.typeof_impl.register(Helper, _type_of_helper)


def _without_collection(compile_: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Compiling makes millions of objects, and sweeping them as it goes costs a tenth of it."""

    def paused(signature: Any) -> Any:
        with compile_lock():
            was_enabled = gc.isenabled()
            gc.disable()
            try:
                return compile_(signature)
            finally:
                if was_enabled:
                    gc.enable()

    return paused
