"""Hands a kernel to Numba, with a cache entry that cannot go stale."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np

from metacost_nb.runtime.code_cache import CodeCache
from metacost_nb.runtime.jit import Helper, compiling
from metacost_nb.runtime.link_only import LinkOnly

# Set on every function, or a helper inherits them from whichever caller compiles it first.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": False,  # it would make NaN, our missing value, equal to itself
    "_nrt": False,  # no allocation, and so no reference counts in the loops
    "no_cfunc_wrapper": True,
}
_CONSTANTS = (int, float, str, tuple, np.generic, np.dtype)


def is_switched_off() -> bool:
    return bool(getattr(numba.config, "DISABLE_JIT", False))


def dispatcher_for(function: Callable[..., Any], is_entry: bool, is_inlined: bool) -> Any:
    """Numba's lazily compiled form of the function. Helpers are cached inside their callers."""
    if is_switched_off():
        return function
    if not is_entry:
        inner: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": is_inlined}
        return numba.njit(pipeline_class=LinkOnly, **inner)(function)
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    recipe = [_OPTIONS, getattr(numba.config, "BOUNDSCHECK", None), *_ingredients(function)]
    dispatcher._cache = CodeCache(function.__name__.strip("_"), repr(recipe))
    dispatcher.compile = _without_collection(dispatcher.compile)
    return dispatcher


def _without_collection(compile_: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Compiling makes millions of objects, and sweeping them as it goes costs a tenth of it."""

    def paused(signature: Any) -> Any:
        with compiling:
            was_enabled = gc.isenabled()
            gc.disable()
            try:
                return compile_(signature)
            finally:
                if was_enabled:
                    gc.enable()

    return paused


def _ingredients(function: Callable[..., Any]) -> Iterator[object]:
    """All that Numba bakes into the function: its code, constants, helpers and tuple layouts."""
    code = function.__code__
    yield code.co_code, code.co_consts, code.co_names, function.__defaults__
    for name, value in sorted(function.__globals__.items()):
        if isinstance(value, type) and hasattr(value, "_fields"):
            yield value._fields
        elif name in code.co_names and isinstance(value, Helper):
            yield type(value).__name__
            yield from _ingredients(value.python)
        elif name in code.co_names and isinstance(value, np.ndarray):
            yield name, value.dtype, value.tolist()
        elif name in code.co_names and isinstance(value, _CONSTANTS):
            yield name, value
