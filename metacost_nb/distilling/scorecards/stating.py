"""A scorecard as a reader gets it: tidy lines, no negative total, and the rules that read it."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Ints
from metacost_nb.distilling.task import Policy, Task
from metacost_nb.rules.conditions import Condition, Rule, above, among, at_most
from metacost_nb.rules.definitions import Line, Scorecard, winner_rules


def cut_into_bands(
    task: Task, lines: list[Line], labels: Ints, kept: Ints, offsets: Ints, sums: Ints
) -> Policy:
    """Label k of `labels` wins where k * sum + offsets[k] is highest, among those `kept`."""
    lines, feature, ranks = _tidied(lines), len(task.columns), task.limits.ranks
    start, lowest = -sum(min(line.points[0], 0) * line.most_times for line in lines), sums.min()
    scores = kept[:, None] * np.arange(lowest, sums.max() + 1) + offsets[kept, None]
    winners = labels[kept][scores.argmax(axis=0)]
    firsts = np.flatnonzero(np.diff(winners, prepend=-1))  # of each band
    cut_offs, waiting = (start + lowest + firsts - 1).tolist(), list(range(len(firsts)))
    in_turn = waiting[::-1] if ranks is None else np.argsort(ranks[winners[firsts]]).tolist()
    rules = []
    for band in in_turn[:-1]:
        waiting.remove(band)
        conditions: list[Condition] = []
        if waiting[0] < band:
            conditions.append(above(feature, float(cut_offs[band])))
        if waiting[-1] > band:
            conditions.append(at_most(feature, float(cut_offs[band + 1])))
        rules.append(Rule(tuple(conditions), int(winners[firsts[band]])))
    deciders = np.argsort(in_turn)[firsts.searchsorted(sums - lowest, "right") - 1]
    definitions = *task.definitions, Scorecard((start,), tuple(lines))
    default = int(winners[firsts[in_turn[-1]]])
    return Policy(rules, default, definitions, deciders, (start + sums)[:, None])


def won_by_most_points(task: Task, lines: list[Line], labels: Ints, start: Ints) -> Policy:
    """The points are those of the `labels`. Any other class always trails one of them."""
    n_classes, feature, limits = len(task.rows.risks), len(task.columns), task.limits
    is_absent = ~np.isin(np.arange(n_classes), labels)
    ranks = np.arange(n_classes) if limits.ranks is None else limits.ranks
    nearest = np.abs(ranks[:, None] - ranks[labels]).argmin(axis=1)

    def by_class(points: Ints) -> Ints:
        # No points at all read best, but a neighbour's points visibly keep its directions.
        return np.asarray((points - points.min())[nearest] * (limits.directions.any() | ~is_absent))

    lines = [
        line._replace(points=tuple(by_class(np.array(line.points)).tolist())) for line in lines
    ]
    start = by_class(start) + ~is_absent * is_absent.any()
    scorecard = Scorecard(tuple(start.tolist()), tuple(_tidied(lines)))
    rules, default = winner_rules(feature, n_classes)
    # Only the full set of rules reads as "most points wins", which can be shown to be monotone.
    if len(rules) > limits.max_rules or (limits.min_support and not limits.directions.any()):
        rules, default = [rules[label] for label in labels[:-1]], int(labels[-1])
    totals = scorecard.totals(task.values, len(task.rows.bins))
    deciders = np.searchsorted([rule.label for rule in rules], totals.argmax(axis=1))
    return Policy(rules, default, (*task.definitions, scorecard), deciders, totals)


def _tidied(lines: list[Line]) -> list[Line]:
    """Grouped by column, without lines of no points, and with equal categories on one line."""
    merged: dict[object, Line] = {}
    for line in sorted((line for line in lines if any(line.points)), key=_position):
        own = line.conditions[0] if len(line.conditions) == 1 else None
        key = (own.feature, line.points) if own and own.members and not own.operator else line
        if own and key in merged:
            members = sorted({*merged[key].conditions[0].members, *own.members})
            line = Line(line.points, (among(own.feature, members),))
        merged[key] = line
    return list(merged.values())


def _position(line: Line) -> tuple[list[int], float]:
    if line.steps:
        return line.features, line.steps.low
    first = line.conditions[0]
    return line.features, first.high if first.low == -np.inf else first.low
