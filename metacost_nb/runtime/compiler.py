"""Hands kernels to Numba, and keeps the compiled code in our own cache.

The cache leans on Numba's private names. If they fail under some release, kernels go through plain
`njit`, which gives the same results but is repeated in every process.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any

import numba
import numba.extending

from metacost_nb.common.checks import warn
from metacost_nb.runtime.cache_files import Function, read_entry, unsaved, write_entry

_PUBLIC_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": False,  # it would make NaN, our missing value, equal to itself
}
# Helpers inherit these from the kernel that calls them.
_OPTIONS = _PUBLIC_OPTIONS | {
    "_nrt": False,  # no allocation, and so no reference counts in the loops
    "no_cfunc_wrapper": True,
}

_has_internals = True


class _NotCachedError(Exception):
    """Stops Numba between missing the cache and compiling."""


def is_switched_off() -> bool:
    return bool(getattr(numba.config, "DISABLE_JIT", False))


def compiled(
    kernel: Function,
    args: tuple[Any, ...],
    only_from_cache: bool,
    lock: AbstractContextManager[Any],
    announce: Callable[[], None],
) -> Any:
    """The kernel for arguments like these, or None if it had to be cached and is not.

    The caller holds `lock`. It is taken again if a later call has other types, and so compiles.
    """
    global _has_internals
    if is_switched_off():
        return kernel

    def on_miss() -> None:
        if only_from_cache:
            raise _NotCachedError
        announce()
        _register_helpers(kernel)

    signature, trouble = tuple(map(numba.typeof, args)), None
    if _has_internals:
        try:
            dispatcher = _dispatcher(kernel, _OPTIONS, lock)
            del dispatcher._cache  # raises if Numba no longer looks there
            dispatcher._cache = _CodeCache(kernel, on_miss)
            dispatcher.compile(signature)
            only_from_cache = False  # a call with other types will compile as it needs
            return dispatcher
        except _NotCachedError:
            return None
        except Exception as error:
            trouble = error
    if only_from_cache:
        return None

    on_miss()
    dispatcher = _dispatcher(kernel, _PUBLIC_OPTIONS, lock)
    dispatcher.compile(signature)
    unsaved[kernel] = f"the cache does not work with Numba {numba.__version__}"
    if trouble is not None:  # plain `njit` worked, so the internals were its cause
        _has_internals = False
        warn(
            f"Numba {numba.__version__} has changed an internal that metacost_nb uses "
            f"({trouble!r:.200}), so compiling is repeated in every process; results are the same"
        )
    return dispatcher


def _dispatcher(
    kernel: Function, options: dict[str, Any], lock: AbstractContextManager[Any]
) -> Any:
    dispatcher: Any = numba.njit(**options)(kernel)
    compile_signature = dispatcher.compile

    def compile_without_collection(signature: Any) -> Any:
        """Compiling makes millions of objects, and sweeping them as it goes costs a tenth of it."""
        with lock:
            was_enabled = gc.isenabled()
            gc.disable()
            try:
                return compile_signature(signature)
            finally:
                if was_enabled:
                    gc.enable()

    dispatcher.compile = compile_without_collection
    return dispatcher


def _register_helpers(caller: Function) -> None:
    for name in caller.__code__.co_names:
        if hasattr(value := caller.__globals__.get(name), "is_inlined"):
            _register(value)


@cache
def _register(helper: Any) -> None:
    """Unlike one made with `njit`, such a function is not compiled again for each constant."""
    numba.extending.register_jitable(**_PUBLIC_OPTIONS, forceinline=helper.is_inlined)(helper)
    _register_helpers(helper)


class _CodeCache:
    """Takes the place of a dispatcher's own cache. Helpers are saved inside each kernel."""

    cache_path = None

    def __init__(self, kernel: Function, on_miss: Callable[[], object]) -> None:
        from numba.cloudpickle import loads
        from numba.core.compiler import CompileResult
        from numba.core.serialize import dumps

        self._kernel, self._on_miss = kernel, on_miss
        # Looked up now, since a failure to load an entry would pass for a miss.
        self._dumps, self._reduce_result = dumps, CompileResult._reduce
        self._loads, self._rebuild_result = loads, CompileResult._rebuild

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Numba's cache would first load its whole library of implementations, and SciPy with it.
        # That is most of a start-up, and code that is already compiled needs none of it.
        if payload := read_entry(self._kernel, _variant(signature, target_context.codegen())):
            with suppress(Exception):
                return self._rebuild_result(target_context, *self._loads(payload))
        self._on_miss()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            unsaved[self._kernel] = "its code holds addresses of this process"
        else:
            payload = self._dumps(self._reduce_result(result))
            write_entry(self._kernel, _variant(signature, result.codegen), payload)


def _variant(signature: Any, codegen: Any) -> str:
    """All that machine code depends on besides the kernel's own source."""
    checks_bounds = getattr(numba.config, "BOUNDSCHECK", None)
    host = numba.__version__, codegen.magic_tuple()
    return repr(([_layout(type_) for type_ in signature], _OPTIONS, checks_bounds, host))


def _layout(type_: Any) -> object:
    """A named tuple's type prints without its fields' names, which fix their places."""
    if isinstance(type_, numba.types.BaseTuple):
        members: Any = type_
        return str(type_), getattr(type_, "fields", None), [_layout(each) for each in members]
    return str(type_)
