"""From real weights to what is printed: round steps, and cut-offs within the limits."""

from __future__ import annotations

import math
from decimal import Decimal

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.distilling.scorecards.lines import Ramp
from metacost_nb.distilling.task import Limits, SearchRows
from metacost_nb.rules.definitions import Steps

_MOST_STEPS = 20
# The leading digits that a step may have, each with the points of error that its oddness is worth.
_ROUND_STEPS = {"1": 0.0, "2": 0.05, "2.5": 0.3, "3": 0.3, "4": 0.3, "5": 0.0}
_OFFSET_PASSES = 3


def round_steps(ramp: Ramp, swings: Floats, is_whole: bool, taken: list[Steps]) -> Steps:
    """The steps, of whole points each, that best follow a ramp which spans these points.

    They keep clear of the steps that are already `taken`, which rounding may have brought closer.
    """
    own = [steps for steps in taken if steps.feature == ramp.column]
    floor = max((each.thresholds[-1] for each in own if each.low < ramp.low), default=-math.inf)
    ceiling = min((each.low for each in own if each.low >= ramp.low), default=math.inf)
    low, span = Decimal(ramp.low), Decimal(ramp.high) - Decimal(ramp.low)
    best, least = Steps(ramp.column, ramp.low, ramp.high - ramp.low, 1), math.inf
    for power in range(span.adjusted() - 2, span.adjusted() + 1):
        for digits, oddness in _ROUND_STEPS.items():
            step = Decimal(digits).scaleb(power)
            first = round(max(low, Decimal(floor)) / step)
            last = round(min(low + span, Decimal(ceiling)) / step)
            first += float(first * step) < floor
            n_steps = last - (float(last * step) > ceiling) - first
            if not 2 <= n_steps <= _MOST_STEPS or (is_whole and step % 1):
                continue
            each = swings * float(step / span)
            slope_error = np.abs(np.round(each) - each).max() * n_steps / 3.5
            stair_error = 0 if is_whole and step == 1 else np.abs(each).max() / 3.5
            if (error := math.sqrt(slope_error**2 + stair_error**2) + oddness) < least:
                best, least = Steps(ramp.column, float(first * step), float(step), n_steps), error
    return best


def tuned_offsets(scores: Ints, labels: Ints, rows: SearchRows, limits: Limits) -> Ints | None:
    """What to add to each label's score so that the highest wins at least risk, within the limits.

    `scores` is labels x rows, and a tie goes to the first. It is None if no offsets were found.
    """
    n_labels, risks = len(labels), rows.risks[labels]
    # A score's last digit, to this base, says whose it is.
    keys = scores * n_labels + np.arange(n_labels)[::-1, None]
    offsets, breach = np.zeros(n_labels, np.intp), 0.0
    for _ in range(_OFFSET_PASSES):
        before = offsets.copy()
        for at in range(n_labels):
            rival_keys = np.delete(keys, at, axis=0).max(axis=0)
            rivals = n_labels - 1 - rival_keys % n_labels
            needed = (rival_keys - keys[at]) // n_labels + 1  # the change at which it wins the row
            lowest = min(int(needed.min()) - 1, 0)
            changes = np.arange(lowest, max(int(needed.max()), 0) + 1)
            extra = risks[at] - risks[rivals, np.arange(len(rivals))]
            risk = np.bincount(needed - lowest, extra, len(changes)).cumsum()
            breaches = _breaches(at, rivals, needed - lowest, len(changes), labels, rows, limits)
            best = np.lexsort((np.abs(changes), risk, breaches))[0]
            keys[at] += changes[best] * n_labels
            offsets[at], breach = offsets[at] + changes[best], breaches[best]
        if not breach and (n_labels == 2 or (offsets == before).all()):
            break
    return None if breach else offsets


def _breaches(
    at: int,
    rivals: Ints,
    places: Ints,
    n_changes: int,
    labels: Ints,
    rows: SearchRows,
    limits: Limits,
) -> Floats:
    """For each change to one label's offset, how far `max_share` and `min_support` are missed."""
    breaches = np.zeros(n_changes)

    def by_label(counts: Floats) -> Floats:
        cells = np.bincount(rivals * n_changes + places, counts, len(labels) * n_changes)
        lost = cells.reshape(len(labels), n_changes).cumsum(axis=1)
        kept = lost[:, -1:] - lost
        kept[at] = lost.sum(axis=0)
        return np.asarray(kept)

    if limits.has_shares:
        breaches += (
            (by_label(rows.population) - limits.max_shares[labels, None]).clip(0).sum(axis=0)
        )
    if limits.min_support:
        support = by_label(rows.support)
        breaches += ((support > 1e-9) & (support < limits.min_support)).sum(axis=0)
    return breaches
