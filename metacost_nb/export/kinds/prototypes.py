"""LVQ prototypes in each language. lvq/prototypes.py defines the arithmetic that they repeat."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from metacost_nb.common.checks import shown
from metacost_nb.export.c_source import CSource
from metacost_nb.export.python_source import PythonSource, literal
from metacost_nb.export.sql_source import SqlSource, check_terms, indexed, number
from metacost_nb.lvq.prototypes import FARTHEST, NUMERIC, Prototypes

_C = """
/* The nearest prototype. An axis is a scaled number, or is 1 for one category and else 0. */
static int32_t $self(const $real *x)
{
    $real distance[$n_points];
    volatile $real square; /* a fused multiply-add would round otherwise */
    int32_t point, best = 0;
    for (point = 0; point < $n_points; point++) distance[point] = 0;
    for (int32_t axis = 0; axis < $n_axes; axis++) {
        const $real value = x[$feature[axis]];
        const int32_t n_categories = $n_categories[$feature[axis]];
        $real scaled = $fill[axis];
        if (n_categories) {
            const int32_t category = $code(value, n_categories);
            if (category >= 0) scaled = ($real)(category == $category[axis]);
        } else if (value == value) {
            scaled = (value - $offset[axis]) / $span[axis];
            scaled = scaled > $farthest ? $farthest : scaled < -$farthest ? -$farthest : scaled;
        }
        for (point = 0; point < $n_points; point++) {
            const $real difference = scaled - $points[axis * $n_points + point];
            square = difference * difference;
            distance[point] += square;
        }
    }
    for (point = 1; point < $n_points; point++)
        if (distance[point] < distance[best]) best = point;
    return best;
}
"""

_PYTHON = f'''
def _nearest(axes, points, x):
    """An axis is a scaled number, or is 1 for one category and else 0."""
    coordinates = []
    for feature, category, offset, span, fill in axes:
        value = x[feature]
        if value is None:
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


def c(model: Prototypes, out: CSource) -> str:
    axes = model.axes
    if model.size == 1 or len(axes) == 0:
        return "0"
    if out.real == "float":
        _check_float32(model, out)
    tables = {name: out.reals(name, axes[name]) for name in ("offset", "span", "fill")}
    name = out.function(
        "nearest",
        _C,
        **tables,
        n_points=model.size,
        n_axes=len(axes),
        farthest=int(FARTHEST),
        points=out.reals("points", model.points.T),
        feature=out.integers("feature", axes["feature"]),
        category=out.integers("category", np.maximum(axes["category"], 0)),
        n_categories=out.integers("n_categories", [len(k or ()) for k in out.schema.categories]),
        code=out.category_of(),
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
    row = out.relation([[_coordinate(axis, out) for axis in model.axes.tolist()]])
    points = out.relation([[str(at), *map(number, p)] for at, p in enumerate(model.points)])
    pairs = zip(row.columns, points.columns[1:], strict=True)
    distance = " + ".join(f"({a} - {b}) * ({a} - {b})" for a, b in pairs)
    return indexed(out.argmax(f"-({distance})", [row, points]), results)


def _coordinate(axis: tuple[int, int, float, float, float], out: SqlSource) -> str:
    feature, category, offset, span, fill = axis
    if category != NUMERIC:
        other = f"WHEN {out.is_known(feature)} THEN 0 " if fill else ""
        return (
            f"CASE WHEN {out.is_among(feature, [category])} THEN 1 {other}ELSE {number(fill)} END"
        )
    scaled, far = f"({out.value(feature)} - {number(offset)}) / {number(span)}", number(FARTHEST)
    return (
        f"CASE WHEN {out.column(feature)} IS NULL THEN {number(fill)} "
        f"WHEN {scaled} > {far} THEN {far} WHEN {scaled} < -{far} THEN -{far} ELSE {scaled} END"
    )
