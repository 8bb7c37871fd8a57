"""Numba's compiler pipeline, without the work that it would repeat or that our kernels never need.

- A helper is only ever linked into kernels, so it is not optimised or turned into machine code.
- LLVM's optimiser runs once, over a kernel and its helpers together, and not three times.
- The type of `int64 + int64`, and of every other built-in call, is worked out once.
- A helper is not compiled again for each constant that it is passed.
- Under the releases of Numba that they were tested with, `quick_passes` and `quick_lowering` apply.
"""

from __future__ import annotations

from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# An override of a step that Numba has renamed would do nothing, and nobody would know.
_OVERRIDDEN = (
    Compiler.define_pipelines,
    JITCodeLibrary._optimize_functions,
    JITCodeLibrary._optimize_final_module,
    JITCodeLibrary._finalize_final_module,
)
# These are for array expressions and comprehensions, which allocate.
_UNNEEDED_PASSES = ("nopython_rewrites", "inline_closure_likes")
# Earlier releases drive LLVM through another interface, and keep their own passes.
_HAS_NEW_PASS_MANAGER = numba.version_info.short >= (0, 62)
# A stand-in that no longer fits Numba's step might not fail, but give wrong code. Raise this once
# the tests pass with it raised.
_LAST_RELEASE_WITH_STAND_INS = (0, 68)
_LITERALS = (numba.types.IntegerLiteral, numba.types.BooleanLiteral)

_call_types: dict[tuple[Any, ...], Any] = {}


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        """Only tidy the code, so that there is less of it to link."""
        if _HAS_NEW_PASS_MANAGER:
            ll_module.data_layout = self._codegen._data_layout
            passes, builder = self._codegen._module_pass_manager(opt=0)
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()
            passes.add_instruction_combine_pass()
            passes.run(ll_module, builder)
        else:
            super()._optimize_functions(ll_module)

    def _optimize_final_module(self) -> None:
        """Skip Numba's first round, which serves to remove reference counts: we have none."""
        if _HAS_NEW_PASS_MANAGER:
            passes, builder = self._codegen._module_pass_manager()
            passes.run(self._final_module, builder)
        else:
            super()._optimize_final_module()


class _HelperLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # callers get this copy, which keeps its bodies
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # so no machine code is made
        super()._finalize_final_module()


class _MemoisedTyping:
    """Numba's typing context, remembering the signature that it found for each call."""

    def __init__(self, context: Any, has_stand_ins: bool) -> None:
        self._context, self._has_stand_ins = context, has_stand_ins

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, args: Any, keywords: Any) -> Any:
        is_helper = isinstance(function, numba.types.Dispatcher)
        if is_helper:
            args = tuple(numba.types.unliteral(a) if isinstance(a, _LITERALS) else a for a in args)
        if keywords or is_helper:
            return self._context.resolve_function_type(function, args, keywords)
        if self._has_stand_ins:
            from metacost_nb.runtime.quick_lowering import builtin_signature

            if signature := builtin_signature(self._context, function, args):
                return signature
        if (key := (function, *args)) not in _call_types:
            _call_types[key] = self._context.resolve_function_type(function, args, keywords)
        return _call_types[key]


class KernelPipeline(Compiler):
    _library_class = _KernelLibrary

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._has_stand_ins = (
            numba.version_info.short <= _LAST_RELEASE_WITH_STAND_INS
            and not self.state.flags.debuginfo  # a debugger needs every variable on the stack
        )
        self.state.typingctx = _MemoisedTyping(self.state.typingctx, self._has_stand_ins)
        self.state.library = self._library_class(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [p for p in pipeline.passes if p[0].name() not in _UNNEEDED_PASSES]
        if self._has_stand_ins:
            from metacost_nb.runtime.quick_passes import quick_passes

            pipeline.passes = quick_passes(pipeline.passes)
        pipeline.finalize()
        return [pipeline]


class HelperPipeline(KernelPipeline):
    _library_class = _HelperLibrary
