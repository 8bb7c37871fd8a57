"""Which way a line's points may go: with `monotone`, and with the teacher's trend in the column."""

from __future__ import annotations

import itertools

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.distilling.scorecards.lines import CandidateLine, LineFinder, parts_of, trends_of
from metacost_nb.distilling.task import Limits
from metacost_nb.runtime.numerics import log

# Short steps share an effect between correlated columns, where full ones give it to the first.
_BACKFITTING_PASSES, _BACKFITTING_STEP = 4, 0.5


def ordered_pairs(line: CandidateLine, labels: Ints, limits: Limits) -> list[tuple[int, int]]:
    """Places in `labels`, such that the line must give the first at least the second's points."""
    pairs = []
    for column, trend in trends_of(line):
        if trend and limits.directions[:, column].any():
            if limits.ranks is None:
                pulls = limits.directions[labels, column]
            else:  # the earlier in the order, the more a label follows the first one's direction
                pulls = -limits.ranks[labels] * limits.directions[limits.ranks.argmin(), column]
            for one, other in itertools.permutations(range(len(labels)), 2):
                is_bound = limits.ranks is None and (pulls[one] > 0 or pulls[other] < 0)
                if is_bound or pulls[one] > pulls[other]:
                    pairs.append((one, other) if trend > 0 else (other, one))
    return pairs


def in_order(weights: Array, pairs: list[tuple[int, int]]) -> Array:
    """The weights, raised just enough to keep every one of the `ordered_pairs`."""
    weights = weights.copy()
    while broken := [(one, other) for one, other in pairs if weights[one] < weights[other]]:
        weights[broken[0][0]] = weights[broken[0][1]]
    return weights


class Signs:
    """For a single total, along which the `labels` lie in order."""

    def __init__(
        self, finder: LineFinder, risks: Floats, weights: Floats, labels: Ints, limits: Limits
    ) -> None:
        """`risks` are those of the first and last label. The teacher's trend in a column is its
        term in an additive model of their log-odds, fitted by backfitting."""
        self._finder, self._labels, self._limits = finder, labels, limits
        self._known: dict[CandidateLine, int] = {}
        floor = 0.01 * risks.sum(axis=0) + 1e-300
        residuals = log((risks[0] + floor) / (risks[1] + floor))
        residuals -= (residuals * weights).sum() / weights.sum()
        masses = {j: np.bincount(finder.bins(j), weights) + 1e-300 for j in finder.columns}
        # By column and bin: the term times the weight of the bin's rows.
        self._trends = {j: np.zeros(len(own)) for j, own in masses.items()}
        for _ in range(_BACKFITTING_PASSES):
            for j, own in masses.items():
                step = _BACKFITTING_STEP * np.bincount(finder.bins(j), residuals * weights)
                residuals -= (step / own).take(finder.bins(j))
                self._trends[j] += step

    def of(self, line: CandidateLine) -> int:
        """The sign that its points must have, or 0 if neither would do."""
        if line not in self._known:
            pairs = ordered_pairs(line, self._labels, self._limits)
            signs = {1 if one > other else -1 for one, other in pairs}
            for part in parts_of(line):
                trend = self._trends[part.column]
                signs.add(int(np.sign((trend * self._finder.by_bin(part)[: len(trend)]).sum())))
            self._known[line] = signs.pop() if len(signs) == 1 else 0
        return self._known[line]
