"""Stands in for Numba's cache, and keeps compiled kernels in our own files."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numba
from numba import cloudpickle
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from metacost_nb.runtime.cache_files import read_entry, unsaved, write_entry

# Looked up now, since a failure to load an entry would pass for a miss.
_reduce, _rebuild = CompileResult._reduce, CompileResult._rebuild


class CodeCache(NullCache):
    def __init__(
        self, kernel: Callable[..., Any], options: object, on_miss: Callable[[], object]
    ) -> None:
        self._kernel, self._options, self._on_miss = kernel, options, on_miss

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's cache would first load its whole library of implementations, and SciPy with it.
        # That is most of a start-up, and code that is already compiled needs none of it.
        if payload := read_entry(self._kernel, self._variant(sig, target_context.codegen())):
            with contextlib.suppress(Exception):
                return _rebuild(target_context, *cloudpickle.loads(payload))
        self._on_miss()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            unsaved[self._kernel] = "its code holds addresses of this process"
        else:
            payload = serialize.dumps(_reduce(cres))
            write_entry(self._kernel, self._variant(sig, cres.codegen), payload)

    def _variant(self, sig: Any, codegen: Any) -> str:
        checks_bounds = getattr(numba.config, "BOUNDSCHECK", None)
        host = numba.__version__, codegen.magic_tuple()
        return repr((str(sig), self._options, checks_bounds, host))
