"""A pipeline for helpers, which are only ever linked into kernels.

Numba would optimise each one and make its machine code, then do both again in every caller.
Leaving that to the kernel saves a sixth of a first fit.
"""

from __future__ import annotations

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# An override of a step that Numba has renamed would do nothing, and nobody would know.
_OVERRIDDEN = JITCodeLibrary._optimize_final_module, JITCodeLibrary._finalize_final_module


class _Library(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # callers get this copy, which keeps its bodies
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # so no machine code is made
        super()._finalize_final_module()


class LinkOnly(Compiler):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.state.library = _Library(self.state.targetctx.codegen(), "helper")
