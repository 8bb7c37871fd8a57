"""Fewer and lighter compiler passes, for kernels that only loop over arrays of numbers."""

from __future__ import annotations

from typing import Any

from numba.core.compiler_machinery import register_pass
from numba.core.ir_utils import build_definitions
from numba.core.ssa import reconstruct_ssa
from numba.core.typed_passes import NativeLowering, PreLowerStripPhis
from numba.core.untyped_passes import ReconstructSSA

from metacost_nb.runtime.quick_lowering import QuickLower

_UNNEEDED_PASSES = (
    # Kernels have no `with`, inner functions, literal arguments or Numba's own inlining.
    "with_lifting",
    "make_function_op_code_to_jit_function",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "inline_inlinables",
    "inline_overloads",
    "Rewrite dynamic raises",
    "rewrite_semantic_constants",
    "nopython_supported_feature_validation",
    # These find where each variable dies, so as to free it. Kernels own no memory.
    "ir_processing",
    "ir_legalization",
)


@register_pass(mutates_CFG=False, analysis_only=False)
class _ToSSA(ReconstructSSA):
    """Numba's pass, less its search for where variables die. So is the next."""

    _name = "metacost_nb_ssa"

    def run_pass(self, state: Any) -> bool:
        return _set_code(state, reconstruct_ssa(state.func_ir))


@register_pass(mutates_CFG=False, analysis_only=False)
class _FromSSA(PreLowerStripPhis):
    _name = "metacost_nb_strip_phis"

    def run_pass(self, state: Any) -> bool:
        return _set_code(state, self._strip_phi_nodes(state.func_ir))


@register_pass(mutates_CFG=False, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "metacost_nb_lowering"
    lowering_class = QuickLower


def _set_code(state: Any, code: Any) -> bool:
    state.func_ir = code
    code._definitions = build_definitions(code.blocks)
    return True


def quick_passes(passes: list[tuple[Any, str]]) -> list[tuple[Any, str]]:
    stand_ins = {ours.__base__: ours for ours in (_ToSSA, _FromSSA, _Lowering)}
    return [
        (stand_ins.get(step, step), description)
        for step, description in passes
        if step.name() not in _UNNEEDED_PASSES
    ]
