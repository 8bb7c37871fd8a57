"""LVQ prototypes in each language. lvq/prototypes.py defines the arithmetic that they repeat."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from metacost_nb.common.checks import shown
from metacost_nb.export.c_source import CSource
from metacost_nb.export.python import PythonSource, literal
from metacost_nb.export.sql import SqlSource, check_terms, indexed
from metacost_nb.lvq.prototypes import FARTHEST, NUMERIC, Prototypes

_C = """
/* The nearest prototype. An axis is a scaled number, or is 1 for one category and else 0. */
static int $self(const $input *x)
{
    $input distance[$n_points];
    volatile $input square; /* a fused multiply-add would round otherwise */
    int point, best = 0;
    for (point = 0; point < $n_points; point++) distance[point] = 0;
    for (int axis = 0; axis < $n_axes; axis++) {
        const $input value = x[$feature(axis)];
        const int n_categories = $n_categories($feature(axis));
        $input scaled = $fill(axis);
        if (n_categories) {
            if (!($is_no_category)) scaled = ($input)((int)value == $category(axis));
        } else if (value == value) {
            scaled = (value - $offset(axis)) / $span(axis);
            scaled = scaled > $farthest ? $farthest : scaled < -$farthest ? -$farthest : scaled;
        }
        for (point = 0; point < $n_points; point++) {
            const $input difference = scaled - $points(axis * $n_points + point);
            square = difference * difference;
            distance[point] += square;
        }
    }
    for (point = 1; point < $n_points; point++)
        if (distance[point] < distance[best]) best = point;
    return best;
}
"""

_C_NEEDS_ONE_ROUNDING = """
#if defined(FLT_EVAL_METHOD) && FLT_EVAL_METHOD == 2
#error "the x87 unit rounds twice: compile this model with -msse2 -mfpmath=sse"
#endif
"""

_PYTHON = f'''
def _nearest(axes, points, x):
    """An axis is a scaled number, or is 1 for one category and else 0."""
    coordinates = []
    for feature, category, offset, span, fill in axes:
        value = x[feature]
        if value != value:
            coordinates.append(float(fill))
        elif category >= 0:
            coordinates.append(1.0 if value == category else 0.0)
        else:
            scaled = (value - offset) / span
            coordinates.append(float(min(max(scaled, -{literal(FARTHEST)}), {literal(FARTHEST)})))
    best, least = 0, float("inf")
    for at, point in enumerate(points):
        distance = 0.0
        for scaled, own in zip(coordinates, point):
            distance += (scaled - own) * (scaled - own)
        if distance < least:
            best, least = at, distance
    return best
'''

# Within these, no difference or sum of squares leaves float32.
_FLOAT32_SPANS = 1e-37, 1e37
_FLOAT32_COORDINATE = 1e15


def c(model: Prototypes, out: CSource, results: Sequence[int]) -> str:
    return out.indexed(_c_nearest(model, out), results)


def c_probability(model: Prototypes, out: CSource) -> str:
    return out.probability(model.estimates, _c_nearest(model, out))


def _c_nearest(model: Prototypes, out: CSource) -> str:
    axes = model.axes
    if model.size == 1 or len(axes) == 0:
        return "0"
    if out.inputs.dtype == "float32":
        _check_float32(model, out)
    else:
        out.define("guard", _C_NEEDS_ONE_ROUNDING)
    out.stack_bytes = max(out.stack_bytes, model.size * np.dtype(out.inputs.dtype).itemsize)
    name = out.define(
        "nearest",
        _C,
        0,
        **{name: out.values(name, axes[name]) for name in ("offset", "span", "fill")},
        n_points=model.size,
        n_axes=len(axes),
        farthest=int(FARTHEST),
        points=out.values("points", model.points.T),
        feature=out.integers("axis_feature", axes["feature"]),
        category=out.integers("axis_category", np.maximum(axes["category"], 0)),
        n_categories=out.integers("n_categories", [len(k or ()) for k in out.schema.categories]),
        is_no_category=out.is_no_category("value", "n_categories"),
    )
    return f"{name}(x)"


def _check_float32(model: Prototypes, out: CSource) -> None:
    axes, (least, most) = model.axes, _FLOAT32_SPANS
    is_beyond = (axes["span"] < least) | (np.maximum(axes["span"], abs(axes["offset"])) > most)
    is_beyond |= np.maximum(abs(model.points).max(axis=0), abs(axes["fill"])) > _FLOAT32_COORDINATE
    if is_beyond.any():
        name = out.schema.names[axes["feature"][is_beyond.argmax()]]
        raise ValueError(
            f"the scale of column {shown(name)} is beyond float32; use dtype='float64', "
            "or rescale the column and fit again"
        )


def python(model: Prototypes, out: PythonSource) -> str:
    out.define(_PYTHON)
    axes = out.constant("AXES", model.axes.tolist())
    return f"_nearest({axes}, {out.constant('POINTS', model.points.tolist())}, x)"


def sql(model: Prototypes, out: SqlSource, results: Sequence[str]) -> str:
    if model.size == 1 or len(model.axes) == 0:
        return results[0]
    check_terms(len(model.axes), "axes (numeric columns and categories)")
    coordinates = [_coordinate(axis, out) for axis in model.axes.tolist()]
    points = [list(map(out.number, point)) for point in model.points]
    return indexed(out.argmax(coordinates, points, _closeness), results)


def sql_probability(model: Prototypes, out: SqlSource, label: int) -> str:
    return sql(model, out, list(map(out.number, model.estimates[:, label])))


def _closeness(coordinates: Sequence[str], point: Sequence[str]) -> str:
    pairs = zip(coordinates, point, strict=True)
    return "-(" + " + ".join(f"({a} - {b}) * ({a} - {b})" for a, b in pairs) + ")"


def _coordinate(axis: tuple[int, int, float, float, float], out: SqlSource) -> str:
    feature, category = axis[:2]
    offset, span, fill, far = map(out.number, (*axis[2:], FARTHEST))
    if category != NUMERIC:
        other = "" if fill == "0" else f"WHEN {out.is_known(feature)} THEN 0 "
        return f"CASE WHEN {out.is_among(feature, [category])} THEN 1 {other}ELSE {fill} END"
    scaled = f"({out.value(feature)} - {offset}) / {span}"
    return (
        f"CASE WHEN {out.is_missing(feature)} THEN {fill} "
        f"WHEN {scaled} > {far} THEN {far} WHEN {scaled} < -{far} THEN -{far} ELSE {scaled} END"
    )
