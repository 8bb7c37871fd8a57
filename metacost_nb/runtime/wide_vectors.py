"""A request, for loops bound by arithmetic, to use 512-bit vectors where the processor has them.

LLVM otherwise stops at 256 bits. The width changes no result.
"""

from __future__ import annotations

from typing import Any

from metacost_nb.runtime.jit import Helper


class _WideVectors(Helper[[], None]):
    def _compiled(self) -> Any:
        if self._dispatcher is None:
            from numba import extending, types

            def typed(context: Any) -> Any:
                return types.none(), _mark_caller

            self._dispatcher = extending.intrinsic(typed)
        return self._dispatcher

    @property
    def _numba_type_(self) -> Any:
        from numba.core.registry import cpu_target

        request = self._compiled()
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(request)


def _mark_caller(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    if isinstance(attributes := builder.function.attributes, set):
        set.add(attributes, '"prefer-vector-width"="512"')  # its own `add` knows only fixed names
    return context.get_dummy_value()


@_WideVectors
def use_wide_vectors() -> None:
    """Call this first in a kernel or helper. Uncompiled, it does nothing."""
