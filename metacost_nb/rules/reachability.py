"""Finds the rules of a list that no row at all could reach."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from metacost_nb.rules.conditions import Rule
from metacost_nb.table.schema import Schema

# The question is satisfiability, so a hard case is given up after this many steps, a few
# milliseconds' work, and taken to be reachable.
_MAX_STEPS = 10_000

# For each feature that it restricts, a bitset of the kinds of value that it allows.
Box = dict[int, int]


def unreachable_rules(rules: Sequence[Rule], schema: Schema) -> Iterator[tuple[int, bool]]:
    """Each such rule's position, and whether its own conditions contradict each other."""
    values = _telling_values(rules, schema)
    boxes: list[Box] = []
    for at, rule in enumerate(rules):
        box: Box = {}
        for condition in rule.conditions:
            meets = map(condition.holds, values[condition.feature])
            allowed = sum(1 << bit for bit, is_met in enumerate(meets) if is_met)
            box[condition.feature] = box.get(condition.feature, allowed) & allowed
        if not all(box.values()):
            yield at, True
        elif _is_covered(box, boxes, {f: (1 << len(v)) - 1 for f, v in values.items()}):
            yield at, False
        else:
            boxes.append(box)


def _telling_values(rules: Sequence[Rule], schema: Schema) -> dict[int, list[float]]:
    """For each feature, one value of each kind that the conditions can tell apart."""
    bounds: dict[int, set[float]] = {}
    for condition in (condition for rule in rules for condition in rule.conditions):
        bounds.setdefault(condition.feature, set()).update((condition.low, condition.high))
    values = {}
    for feature, found in bounds.items():
        known = schema.categories[feature]
        kinds = (found - {-math.inf}) | {math.inf} if known is None else range(len(known) + 1)
        values[feature] = [math.nan, *kinds]
    return values


def _is_covered(box: Box, earlier: Sequence[Box], everything: Box) -> bool:
    """Subtract each earlier box in turn, depth first, and see whether any piece is left."""
    pieces, steps = [(everything | box, 0)], 0
    while pieces:
        piece, start = pieces.pop()
        for at in range(start, len(earlier)):
            if all(piece[feature] & allowed for feature, allowed in earlier[at].items()):
                break
        else:
            return False
        if (steps := steps + 1 + at - start) > _MAX_STEPS:
            return False
        for feature, allowed in earlier[at].items():
            if outside := piece[feature] & ~allowed:
                pieces.append((piece | {feature: outside}, at + 1))
                piece = piece | {feature: piece[feature] & allowed}
    return True
