"""Charts as inline SVG, which needs no script or library and prints sharply."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

from metacost_nb.common.layout import figure
from metacost_nb.model.model import Model
from metacost_nb.report.means import Interval
from metacost_nb.rules.rule_list import RuleList

# In pixels. Names are in letters of one width, since SVG cannot measure its own text.
_WIDTH, _ROW, _AXIS, _LETTER = 720, 21, 24, 7
_LONGEST_NAME, _MOST_ROWS = 40, 41


class Point(NamedTuple):
    """One row of a chart: a dot, a bar for its interval, and a ring to compare it with."""

    name: str
    value: float
    interval: Interval = (math.nan, math.nan)
    ring: float = math.nan
    is_marked: bool = False


def most_points(model: Model) -> list[tuple[str, list[int]]]:
    """Each line of the model's scorecard, if it has one, and the most that it can add or take."""
    rule_list = model.predictor
    if not isinstance(rule_list, RuleList) or rule_list.scorecard is None:
        return []
    words = rule_list.wording(model.schema, model.classes.tolist())
    lines = rule_list.scorecard.lines
    return [(words.line(line), [p * line.most_times for p in line.points]) for line in lines]


def dot_chart(
    caption: str, points: Sequence[Point], written: Callable[[float], str] = figure
) -> str:
    """A figure with a row for each point, or nothing if they are too few or too many to read."""
    points = [point for point in points if math.isfinite(point.value)]
    if not 1 < len(points) <= _MOST_ROWS:
        return ""
    values = [v for p in points for v in (p.value, *p.interval, p.ring) if math.isfinite(v)]
    ticks = _round_ticks(min(0.0, *values), max(0.0, *values))
    names = [
        p.name if len(p.name) <= _LONGEST_NAME else p.name[: _LONGEST_NAME - 1] + "…"
        for p in points
    ]
    left, bottom = 16 + _LETTER * max(8, *map(len, names)), _ROW * len(points)

    def x(value: float) -> str:
        return f"{left + (_WIDTH - left - 30) * (value - ticks[0]) / (ticks[-1] - ticks[0]):.1f}"

    shapes = []
    for tick in ticks:
        shapes.append(f'<path class="{"grid" if tick else "zero"}" d="M{x(tick)} 0V{bottom}"/>')
        shapes.append(f'<text class="tick" x="{x(tick)}" y="{bottom + 16}">{written(tick)}</text>')
    for at, (point, name) in enumerate(zip(points, names, strict=True)):
        y, (low, high) = _ROW * (at + 0.5), point.interval
        shapes.append(f'<text class="name" x="{left - 12}" y="{y + 4}">{escape(name)}</text>')
        shapes.append(f'<g class="{"marked" if point.is_marked else "plain"}">')
        if math.isfinite(low + high):
            shapes.append(f'<path class="bar" d="M{x(low)} {y}H{x(high)}"/>')
        if math.isfinite(point.ring):
            shapes.append(f'<circle class="ring" cx="{x(point.ring)}" cy="{y}" r="5.5"/>')
        shapes.append(f'<circle class="dot" cx="{x(point.value)}" cy="{y}" r="3.5"/></g>')
    size = f'viewBox="0 0 {_WIDTH} {bottom + _AXIS}"'
    return (
        f"<figure><figcaption>{escape(caption)}</figcaption>"
        f'<svg {size} role="img" aria-label="{escape(caption)}">{"".join(shapes)}</svg></figure>'
    )


def _round_ticks(low: float, high: float) -> list[float]:
    """About five round numbers that span these two."""
    high = high if high > low else low + 1
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(size * unit for size in (1, 2, 5, 10) if (high - low) / (size * unit) <= 7)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]
