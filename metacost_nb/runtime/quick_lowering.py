"""Short LLVM code for the few things that kernels do most: indexing, slicing and counting loops.

Numba's own code for these serves every kind of array and is several times as long. LLVM reduces
both to the same machine code, but writing and reducing the long form was a third of a compile.
Whatever is not recognised here is left to Numba.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from typing import Any

from numba import types
from numba.core import cgutils, ir, ir_utils
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs
from numba.core.lowering import Lower
from numba.core.typing.templates import signature

_INTP = cgutils.intp_t
_ZERO, _ONE = _INTP(0), _INTP(1)
_COMPARISONS: dict[Any, Any] = {min: operator.lt, max: operator.gt}


def builtin_signature(context: Any, function: Any, args: tuple[Any, ...]) -> Any:
    """That of `min`, `max` or `int` on plain numbers, or None. Numba would compile a function."""
    builtin, args = getattr(function, "typing_key", None), tuple(map(types.unliteral, args))
    if not all(isinstance(arg, (types.Integer, types.Float)) for arg in args):
        return None
    if builtin in (min, max) and len(args) == 2:
        return signature(context.unify_types(*args), *args)
    if builtin is int and len(args) == 1:
        return signature(args[0] if isinstance(args[0], types.Integer) else types.intp, *args)
    return None


class QuickLower(Lower):
    """Each `_short_OP` gives the value of an expression of that kind, or None to leave it."""

    def init(self) -> None:
        super().init()
        self._singly_assigned_vars |= _set_once_before_use(self.blocks)
        self._checks_bounds = self.context.enable_boundscheck

    def lower_inst(self, inst: Any) -> Any:
        if isinstance(inst, ir.Assign):
            name = inst.target.name
            return self.storevar(self.lower_assign(self.typeof(name), inst), name)
        if isinstance(inst, ir.StaticSetItem) and self._is_element(inst.target, inst.index_var):
            return self.lower_setitem(inst.target, inst.index_var, inst.value, None)
        return super().lower_inst(inst)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._singly_assigned_vars:
            self._blk_local_varmap[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def lower_setitem(self, array: Any, index: Any, value: Any, sig: Any) -> Any:
        if not self._is_element(array, index):
            return super().lower_setitem(array, index, value, sig)
        dtype = self.typeof(array.name).dtype
        pointer, _ = self._indexed(array, index)
        return self.context.pack_value(self.builder, dtype, self._as(value, dtype), pointer)

    def lower_expr(self, result: Any, expr: Any) -> Any:
        short_form = getattr(self, f"_short_{expr.op}", None)
        value = short_form and short_form(result, expr)
        return super().lower_expr(result, expr) if value is None else value

    def _short_binop(self, result: Any, expr: Any) -> Any:
        """Numba first looks for three forms with constant operands, which only powers have."""
        sig = self.fndesc.calltypes[expr]
        function = expr.fn if expr.op == "binop" else expr.immutable_fn
        if function is operator.pow or not all(isinstance(t, types.Number) for t in sig.args):
            return None
        args = self._as(expr.lhs, sig.args[0]), self._as(expr.rhs, sig.args[1])
        value = self.context.get_function(function, sig)(self.builder, args)
        return self.context.cast(self.builder, value, sig.return_type, result)

    _short_inplace_binop = _short_binop

    def _short_call(self, result: Any, expr: Any) -> Any:
        function, sig = self.typeof(expr.func.name), self.fndesc.calltypes[expr]
        builtin, context = getattr(function, "typing_key", None), self.context
        if expr.vararg or expr.kws:
            return None
        if builtin is range and sig.args in ((types.intp,), (types.intp, types.intp)):
            bounds = [_ZERO, *(self._as(arg, types.intp) for arg in expr.args)][-2:]
            return self._struct(result, start=bounds[0], stop=bounds[1], step=_ONE)
        if builtin_signature(context.typing_context, function, sig.args) is None:
            return None
        kind = sig.return_type
        value, *others = (self._as(arg, kind) for arg in expr.args)
        for other in others:
            beats = context.get_function(
                _COMPARISONS[builtin], signature(types.boolean, kind, kind)
            )
            value = self.builder.select(beats(self.builder, (other, value)), other, value)
        return context.cast(self.builder, value, kind, result)

    def _short_getiter(self, result: Any, expr: Any) -> Any:
        call = ir_utils.guard(ir_utils.get_definition, self.func_ir, expr.value)
        is_range = (
            result == types.RangeIteratorType(types.intp) and getattr(call, "op", 0) == "call"
        )
        if not is_range or getattr(self.typeof(call.func.name), "typing_key", None) is not range:
            return None
        if call.vararg or len(call.args) == 3:
            return None
        start, stop = self._field(expr.value, "start"), self._field(expr.value, "stop")
        position, count = (
            cgutils.alloca_once_value(self.builder, value)
            for value in (start, self.builder.sub(stop, start))
        )
        return self._struct(result, iter=position, stop=stop, step=_ONE, count=count)

    def _short_iternext(self, result: Any, expr: Any) -> Any:
        if self.typeof(expr.value.name) != types.RangeIteratorType(types.intp):
            return None
        builder = self.builder
        position, count, step = (self._field(expr.value, f) for f in ("iter", "count", "step"))
        value, left = builder.load(position), builder.load(count)
        builder.store(builder.add(value, step), position)
        builder.store(builder.sub(left, _ONE, flags=["nsw"]), count)
        return self._struct(result, first=value, second=builder.icmp_signed(">", left, _ZERO))

    def _short_pair_first(self, result: Any, expr: Any) -> Any:
        return self._field(expr.value, "first")

    def _short_pair_second(self, result: Any, expr: Any) -> Any:
        return self._field(expr.value, "second")

    def _short_getattr(self, result: Any, expr: Any) -> Any:
        field = {"size": "nitems", "shape": "shape"}.get(expr.attr)
        is_array = isinstance(self.typeof(expr.value.name), types.Array)
        return self._field(expr.value, field) if is_array and field else None

    def _short_getitem(self, result: Any, expr: Any) -> Any:
        array, builder = expr.value, self.builder
        index = expr.index if expr.op == "getitem" else expr.index_var
        if not self._is_simple(array, index):
            return None
        pointer, shape = self._indexed(array, index)
        kind = self.typeof(array.name)
        if not shape:
            value = self.context.unpack_value(builder, kind.dtype, pointer)
            return self.context.cast(builder, value, kind.dtype, result)
        view = kind.copy(ndim=len(shape))
        strides = [self._field(array, "strides", axis) for axis in range(-len(shape), 0)]
        size = shape[0]
        for length in shape[1:]:
            size = builder.mul(size, length)
        value = self._struct(
            view,
            nitems=size,
            itemsize=self._field(array, "itemsize"),
            data=pointer,
            shape=cgutils.pack_array(builder, shape),
            strides=cgutils.pack_array(builder, strides),
        )
        return self.context.cast(builder, value, view, result)

    _short_static_getitem = _short_getitem

    def _is_simple(self, array: Any, index: Any) -> bool:
        """Whether a C-ordered array of numbers is indexed by integers, and perhaps a last slice."""
        kind = self.typeof(array.name)
        if self._checks_bounds or index is None or type(kind) is not types.Array:
            return False
        *leading, last = self._index_types(index) or [None]
        return (
            kind.layout == "C"
            and kind.aligned
            and isinstance(kind.dtype, (types.Number, types.Boolean))
            and all(isinstance(each, types.Integer) for each in leading)
            and (isinstance(last, types.Integer) or last == types.slice2_type)
        )

    def _is_element(self, array: Any, index: Any) -> bool:
        if not self._is_simple(array, index):
            return False
        kinds = self._index_types(index)
        return len(kinds) == self.typeof(array.name).ndim and isinstance(kinds[-1], types.Integer)

    def _index_types(self, index: Any) -> list[Any]:
        kind = self.typeof(index.name)
        is_tuple = isinstance(kind, types.BaseTuple)
        return list(kind.types) if is_tuple else [kind]

    def _indexed(self, array: Any, index: Any) -> tuple[Any, list[Any]]:
        """The address of the first element that the index selects, and the shape of them all."""
        builder, whole, kinds = self.builder, self.loadvar(index.name), self._index_types(index)
        is_tuple = isinstance(self.typeof(index.name), types.BaseTuple)
        offset, shape = None, []
        for axis in range(self.typeof(array.name).ndim):
            length, position = self._field(array, "shape", axis), _ZERO
            if axis >= len(kinds):
                shape.append(length)
            elif kinds[axis] == types.slice2_type:
                ends = (builder.extract_value(whole, [axis, end][not is_tuple :]) for end in (0, 1))
                position, stop = (self._clipped(self._wrapped(end, length), length) for end in ends)
                shape.append(self._clipped(builder.sub(stop, position), length))
            else:
                position = builder.extract_value(whole, axis) if is_tuple else whole
                position = self.context.cast(builder, position, kinds[axis], types.intp)
                position = self._wrapped(position, length) if kinds[axis].signed else position
            offset = builder.add(builder.mul(offset, length), position) if axis else position
        return builder.gep(self._field(array, "data"), [offset]), shape

    def _wrapped(self, position: Any, length: Any) -> Any:
        """A negative position counts from the end."""
        if isinstance(position, type(_ZERO)) and position.constant >= 0:
            return position
        is_negative = self.builder.icmp_signed("<", position, _ZERO)
        return self.builder.select(is_negative, self.builder.add(position, length), position)

    def _clipped(self, position: Any, length: Any) -> Any:
        builder = self.builder
        position = builder.select(builder.icmp_signed("<", position, _ZERO), _ZERO, position)
        return builder.select(builder.icmp_signed(">", position, length), length, position)

    def _as(self, variable: Any, kind: Any) -> Any:
        name = variable.name
        return self.context.cast(self.builder, self.loadvar(name), self.typeof(name), kind)

    def _field(self, variable: Any, field: str, *axis: int) -> Any:
        kind = self.typeof(variable.name)
        path = [self.context.data_model_manager[kind].get_field_position(field)]
        path += [each % kind.ndim for each in axis]
        return self.builder.extract_value(self.loadvar(variable.name), path)

    def _struct(self, kind: Any, **fields: Any) -> Any:
        """A value of this type, whose other fields are zero."""
        model = self.context.data_model_manager[kind]
        value = model.get_value_type()(None)
        for name, field in fields.items():
            value = self.builder.insert_value(value, field, model.get_field_position(name))
        return value


def _set_once_before_use(blocks: Any) -> set[str]:
    """The variables that need no place on the stack, since one assignment precedes every use."""
    assigned_in, used_in = defaultdict(list), defaultdict(list)
    for label, block in blocks.items():
        for assignment in block.find_insts(ir.Assign):
            assigned_in[assignment.target.name].append(label)
    for label, names in compute_use_defs(blocks).usemap.items():
        for name in names:
            used_in[name].append(label)
    dominators = compute_cfg_from_blocks(blocks).dominators()
    return {
        name
        for name, (first, *others) in assigned_in.items()
        if not others and all(first < use and first in dominators[use] for use in used_in[name])
    }
