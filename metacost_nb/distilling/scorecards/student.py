"""The stages of learning a scorecard: choose its lines, refit them on all rows, and round them.

Lines are chosen by stepwise logistic regression, growing the card through the sizes that are to be
compared. Rounding then pins one line at a time to whole points, while the rest make up for it.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Bools, Floats, Ints
from metacost_nb.distilling.bin_conditions import BinCondition
from metacost_nb.distilling.scorecards.lines import CandidateLine, LineFinder, Ramp, trends_of
from metacost_nb.distilling.scorecards.points import round_steps, tuned_offsets
from metacost_nb.distilling.scorecards.regression import (
    NormalEquations,
    PairwiseLoss,
    select_lines,
)
from metacost_nb.distilling.scorecards.signs import Signs, in_order, ordered_pairs
from metacost_nb.distilling.scorecards.stating import cut_into_bands, won_by_most_points
from metacost_nb.distilling.task import Policy, SearchRows, Sketch, Task, opening_multipliers
from metacost_nb.rules.definitions import Line
from metacost_nb.runtime.numerics import matmul

_SIZES = (3, 6, 10, 16, 24, 32, 48, 64, 96)
_STEPS_PER_SIZE, _FINAL_STEPS = 2, 2
_EXPLORING_ROWS, _REFINING_ROWS = 3000, 12_000
_LEAST_STAKES = 0.1
_RIDGE = 1e-5  # as a share of the loss's weight
_NEW_LINES = 16  # offered at each step
_MOST_COLUMNS = 64
# From this size on, each step tries to join a further condition to so many of the lines.
_JOINING_SIZE, _CONTEXTS, _MOST_JOINED = 17, 4, 3
# The points of a middling line and of the largest: for a single total, and for one by class.
_USUAL_POINTS, _MOST_POINTS = (7, 16), (50, 99)
_POINTS_PER_LOGIT = 20  # while sizes are compared


class _Card(NamedTuple):
    """A scorecard of real weights."""

    lines: list[CandidateLine]
    weights: Floats  # totals x lines
    start: Floats

    def totals(self, finder: LineFinder, n_rows: int) -> Floats:
        values = np.reshape([finder.values(line) for line in self.lines], (len(self.lines), n_rows))
        return np.asarray(matmul(self.weights, values) + self.start[:, None])


class _Problem(NamedTuple):
    """The regression on one set of rows."""

    rows: SearchRows
    finder: LineFinder
    loss: PairwiseLoss
    drawn: Ints  # where its rows are among those that they were drawn from


class ScorecardStudent:
    form = "scorecard"

    def __init__(self, task: Task, random: np.random.Generator) -> None:
        self._task, self._random, self._size = task, random, 0
        self._multipliers = opening_multipliers(task.rows, task.limits.max_shares)
        self._labels = _useful_labels(task, self._lagrangian(task.exploring_rows))
        self._is_single = len(self._labels) == 2 or len(task.present_classes) == 2
        if self._is_single:
            self._labels = _from_low_total_to_high(task, self._labels)
        columns = np.sort(task.strongest_columns()[:_MOST_COLUMNS])
        self._is_hopeless = len(self._labels) < 2 or not len(columns)
        if self._is_hopeless:
            return
        self._exploring = self._problem(task.exploring_rows, _EXPLORING_ROWS, columns)
        self._refining = self._problem(task.rows, _REFINING_ROWS, columns)
        self._all_rows = LineFinder(task, task.rows.bins, columns, 0.0)
        n_totals = 1 if self._is_single else len(self._labels)
        self._card = _Card([], np.zeros((n_totals, 0)), np.zeros(n_totals))
        if self._is_single:
            rows, finder, *_ = self._exploring
            ends = self._lagrangian(rows)[self._labels[[0, -1]]]
            self._signs = Signs(finder, ends, rows.weights, self._labels, task.limits)

    def explore(self, budget: int) -> list[Sketch]:
        sketches, n_cut_offs = [], (len(self._labels) - 2) * self._is_single
        for size in [] if self._is_hopeless else [*_SIZES, budget]:
            if max(self._size, n_cut_offs) < size <= budget:
                for _ in range(_STEPS_PER_SIZE):
                    self._card = self._stepped(self._exploring, self._card, size - n_cut_offs)
                self._size, card = size, self._card
                totals = card.totals(self._all_rows, len(self._task.rows.bins))
                scores = self._scores(np.round(totals * _POINTS_PER_LOGIT).astype(np.intp))
                is_plain = not (n_cut_offs or self._task.limits.has_shares)
                offsets = np.zeros(len(scores), np.intp) if is_plain else self._offsets(scores)
                if card.lines and offsets is not None:
                    own_size = int(self._sizes(card.lines).sum()) + n_cut_offs
                    labels = self._labels[(scores + offsets[:, None]).argmax(axis=0)]
                    finish = partial(self._finish, card, n_cut_offs)
                    sketches.append(self._task.sketch(self.form, own_size, labels, finish))
        return sketches

    def _finish(
        self, card: _Card, n_cut_offs: int, budget: int, _penalty: float
    ) -> Iterator[Policy]:
        for _ in range(_FINAL_STEPS):
            card = self._stepped(self._refining, card, budget - n_cut_offs)
        if not card.lines:
            return
        lines, start, totals = self._rounded(card)
        scores = self._scores(totals + start[:, None])
        if (offsets := self._offsets(scores)) is None:
            return
        # A label that no real row gets could not be checked by a reader, and so never wins.
        winners = (scores + offsets[:, None]).argmax(axis=0)
        kept = np.unique(winners[self._task.n_synthetic :])
        if len(kept) < 2:
            return
        offsets += self._scores(start[:, None])[:, 0]
        if self._is_single:
            yield cut_into_bands(self._task, lines, self._labels, kept, offsets, totals[0])
        elif len(kept) == 2:  # one class's lead over the other says it all
            a, b = kept.tolist()
            lines = [line._replace(points=(line.points[b] - line.points[a],)) for line in lines]
            labels, lead = self._labels[kept], totals[b] - totals[a]
            yield cut_into_bands(self._task, lines, labels, np.arange(2), offsets[kept], lead)
        else:
            lines = [line._replace(points=tuple(line.points[at] for at in kept)) for line in lines]
            yield won_by_most_points(self._task, lines, self._labels[kept], offsets[kept])

    def _problem(self, rows: SearchRows, most_rows: int, columns: Ints) -> _Problem:
        """On a systematic sample of the rows, drawn by what a wrong prediction would cost."""
        labels = self._labels[[0, -1]] if self._is_single else self._labels
        risks = self._lagrangian(rows)[labels]
        stakes = np.sqrt((risks.mean(axis=0) - risks.min(axis=0)) * rows.weights)
        stakes += _LEAST_STAKES * stakes.mean() * (rows.weights > 0) + 1e-300
        chances = np.minimum(stakes * (most_rows / stakes.sum()), 1)
        if len(chances) <= most_rows:
            chances[:] = 1
        drawn = np.flatnonzero(np.diff(np.floor(chances.cumsum() + 0.5), prepend=0))
        rows = rows.standing_for_all(drawn, chances[drawn])
        loss = PairwiseLoss(self._lagrangian(rows)[labels], len(labels) < len(self._labels))
        return _Problem(rows, LineFinder(self._task, rows.bins, columns, _ridge(loss)), loss, drawn)

    def _lagrangian(self, rows: SearchRows) -> Floats:
        return np.asarray(rows.risks + self._multipliers[:, None] * rows.weights)

    def _stepped(self, problem: _Problem, card: _Card, budget: int) -> _Card:
        """After one Newton step, in which lines may come and go."""
        rows, finder, loss, _ = problem
        totals = card.totals(finder, len(rows.bins))
        derivatives = loss.derivatives(totals)
        contexts = self._contexts(card) if budget >= _JOINING_SIZE else []
        offered = finder.candidates(derivatives, card.lines, card.weights, contexts, _NEW_LINES)
        pool = list(dict.fromkeys([*card.lines, *offered]))
        signs = np.zeros(len(pool), np.intp)
        if self._is_single:
            pool = [line for line in pool if self._signs.of(line)]
            signs = np.array([self._signs.of(line) for line in pool], np.intp)

        values = [finder.values(line) for line in pool]
        equations = NormalEquations(values, totals, derivatives, _ridge(loss))
        for at in range(len(card.lines)):
            equations.toggle(at)
        factors = np.ones(len(pool))
        for at, line in enumerate(card.lines):
            if not isinstance(line, Ramp):
                factors[at] = loss.underestimate(
                    totals, derivatives, values[at], card.weights[:, at]
                )
        sizes, clashes = self._sizes(pool), _overlapping_ramps(pool)
        select_lines(equations, sizes, signs, clashes, budget, self._task.least_penalty, factors)
        chosen = np.flatnonzero(equations.is_in).tolist()
        pinned = {}
        for at in [] if self._is_single else chosen:
            if pairs := ordered_pairs(pool[at], self._labels, self._task.limits):
                pinned[at] = in_order(equations.weights[:, at], pairs)
                equations.pin(at, pinned[at])
        weights = equations.weights.copy()
        for at, own in pinned.items():
            weights[:, at] = own
        finder.keep_only(lines := [pool[at] for at in chosen])
        return _Card(lines, weights[:, chosen], equations.start)

    def _contexts(self, card: _Card) -> list[tuple[BinCondition, ...]]:
        short = [
            line for line in card.lines if not isinstance(line, Ramp) and len(line) < _MOST_JOINED
        ]
        return [short[at] for at in self._random.permutation(len(short))[:_CONTEXTS]]

    def _sizes(self, lines: list[CandidateLine]) -> Ints:
        columns = self._task.columns
        sizes = [sum(1 + columns[j].surcharge for j, _ in trends_of(line)) for line in lines]
        return np.array(sizes, np.intp)

    def _rounded(self, card: _Card) -> tuple[list[Line], Ints, Ints]:
        """The lines in whole points, the starting points, and the lines' sum (totals x rows)."""
        task, (rows, finder, loss, drawn) = self._task, self._refining
        centred = card.weights if self._is_single else card.weights - card.weights.min(axis=0)
        swings, is_by_class = np.abs(centred).max(axis=0), not self._is_single
        is_ramp = np.array([isinstance(line, Ramp) for line in card.lines])
        largest = (swings / np.where(is_ramp, 3, 1)).max() + 1e-100
        usual = np.median(swings) + 1e-100
        scale = min(_USUAL_POINTS[is_by_class] / usual, _MOST_POINTS[is_by_class] / largest)

        lines: list[Line] = []
        times = []
        for line, own in zip(card.lines, centred.T, strict=True):
            if isinstance(line, Ramp):
                values = task.values(line.column)
                taken = [each.steps for each in lines if each.steps]
                steps = round_steps(line, own * scale, not np.any(values % 1 > 0), taken)
                lines.append(Line((), steps=steps))
                times.append(lines[-1].times(task.values))
            else:
                lines.append(Line((), tuple(task.stated(condition) for condition in line)))
                times.append(self._all_rows.values(line).astype(np.intp))
        real_totals = card.totals(finder, len(rows.bins))
        derivatives = loss.derivatives(real_totals)
        values_by_line = [
            own[drawn] / line.most_times for own, line in zip(times, lines, strict=True)
        ]
        equations = NormalEquations(values_by_line, real_totals, derivatives, _ridge(loss))
        for at in range(len(lines)):
            equations.toggle(at)

        totals = np.zeros((len(real_totals), len(task.rows.bins)), np.intp)
        for at in np.lexsort((-swings, ~is_ramp)).tolist():  # the coarsest to round go first
            unit = scale / lines[at].most_times
            wanted = equations.weights[:, at] * unit
            shift = wanted.min() if is_by_class else 0.0
            points = self._within_signs(card.lines[at], np.round(wanted - shift).astype(np.intp))
            equations.pin(at, (points + shift) / unit)
            points -= points.min() * is_by_class
            lines[at] = lines[at]._replace(points=tuple(points.tolist()))
            totals += points[:, None] * times[at]
        return lines, np.round(equations.start * scale).astype(np.intp), totals

    def _within_signs(self, line: CandidateLine, points: Ints) -> Ints:
        if self._is_single:
            return np.asarray(points * (points * self._signs.of(line) > 0))
        return in_order(points, ordered_pairs(line, self._labels, self._task.limits))

    def _scores(self, totals: Ints) -> Ints:
        """Labels x rows. The highest of some multiples of one total cuts that total into bands."""
        return np.arange(len(self._labels))[:, None] * totals if self._is_single else totals

    def _offsets(self, scores: Ints) -> Ints | None:
        return tuned_offsets(scores, self._labels, self._task.rows, self._task.limits)


def _ridge(loss: PairwiseLoss) -> float:
    return _RIDGE * loss.total_weight + 1e-100


def _useful_labels(task: Task, risks: Floats) -> Ints:
    """The predictions that save something worth a condition, and no more than the rules allowed."""
    labels = np.unique(risks.argmin(axis=0))
    while len(labels) > 1:
        least, second = np.partition(risks[labels], 1, axis=0)[:2]
        savings = np.bincount(risks[labels].argmin(axis=0), second - least, len(labels))
        if savings.min() > task.least_penalty and len(labels) <= task.limits.max_rules + 1:
            break
        labels = np.delete(labels, savings.argmin())
    return labels


def _from_low_total_to_high(task: Task, labels: Ints) -> Ints:
    """Points count towards the first of the user's order, or else towards the rarer class."""
    best, weights = task.rows.risks[labels].argmin(axis=0), task.rows.weights
    is_other = ~np.isin(task.present_classes, labels) * (len(task.present_classes) > 2)
    rare = task.probabilities[(task.probabilities.sum(axis=1) + is_other).argmin()]
    rates = np.bincount(best, rare, len(labels)) / (
        np.bincount(best, weights, len(labels)) + 1e-300
    )
    labels, ranks = labels[np.argsort(rates, kind="stable")], task.limits.ranks
    return labels[::-1] if ranks is not None and ranks[labels[0]] < ranks[labels[-1]] else labels


def _overlapping_ramps(pool: list[CandidateLine]) -> Bools:
    """Lines x lines. Two ramps over the same values of a column would be hard to read."""
    ramps = np.array([line if isinstance(line, Ramp) else (-1, 0, 0) for line in pool]).reshape(
        -1, 3
    )
    column, low, high = ramps.T
    overlap = (column == column[:, None]) & (low < high[:, None]) & (low[:, None] < high)
    return np.asarray(overlap & ~np.eye(len(pool), dtype=bool))
