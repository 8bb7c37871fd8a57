"""The built-in teacher: boosting, a forest and a linear model, stacked on held-out rows.

Stacking finds the weights with which the members' logits best predict held-out labels. For that,
the rows' weights sum to the effective number of rows, which is the evidence.
"""

from __future__ import annotations

from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.pickling import pickled
from metacost_nb.distilling.sample import FOLD_STREAM, MEMBER_STREAM, BinnedSample, thinned_rows
from metacost_nb.distilling.teacher.boosting import Booster, BoostingOptions, fit_booster
from metacost_nb.distilling.teacher.forest import RandomTree, forest_votes, random_trees
from metacost_nb.distilling.teacher.ridge import Ridge, fit_ridge
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.runtime.numerics import log, matmul, softmax, solve
from metacost_nb.runtime.parallel import Workers, stream

# Each fold is held out from one booster, which stops early on it.
FOLDS = 4
# Two boosters do as well as four, and hold out rows enough, with so many rows and rare rows.
_ROWS_FOR_TWO_FOLDS, _RARE_ROWS_FOR_TWO_FOLDS = 100_000, 1000
# A booster grows a tree a round for each class. Past this many, the forest does its work.
_MOST_CLASSES_BOOSTED = 32
# With fewer rows outside the commonest class, a booster would stop by the luck of one or two.
_FEWEST_MINORITY_ROWS_BOOSTED = 16
# The forest is the best member on a small table, and there it has the most trees. Otherwise it is
# judged by its first few, and dropped if they get little stacking weight, or have many nodes: that
# means noisy labels, on which a forest is slow and adds next to nothing to boosting.
_FEWEST_TREES, _FEWER_TREES, _MOST_TREES = 8, 32, 64
_FEWEST_ROWS_TO_JUDGE, _LEAST_FOREST_WEIGHT, _MOST_NODES = 1000, 0.08, 1500
# Shared among the classes' shares of the votes, so that none is ever ruled out.
_VOTE_SMOOTHING = 0.04
# Of the boosters, the forest, the linear model and the prior: typical weights on small tables.
_USUAL_WEIGHTS = (0.35, 0.6, 0.3, 0.0)
# Where too few rows are left to boost, the forest too would make a peak of each one.
_WEIGHTS_IF_SCARCE = (0.0, 0.25, 0.4, 0.6)
# So many probabilities are worked out of fold, and so many rows fit the ridge and the stacking.
_MOST_SCORED_VALUES, _MOST_CALIBRATION_ROWS = 2**20, 10_000
# The penalty, in log-likelihood, on the squared distance from the usual weights. It decides the
# matter for a few dozen rows, and is nothing beside a thousand.
PRIOR_STRENGTH = 3.0
# Newton's method is done when a step promises less log-likelihood than this; it takes about four.
_TOLERANCE, _MOST_STEPS = 0.05, 12
# A mix must beat the prior by this much held-out log-likelihood, which pure noise does about once
# in a hundred. A small table could not show that much, and need only show this much a row.
_LEAST_EVIDENCE, _LEAST_EVIDENCE_A_ROW = 7.0, 0.03


@pickled
class Mixture(NamedTuple):
    boosters: tuple[Booster, ...]
    trees: tuple[RandomTree, ...]
    ridge: Ridge
    prior: Floats
    weights: Floats  # of the logits of the boosters, the forest, the linear model and the prior

    @property
    def has_learnt(self) -> bool:
        """Whether it is more than the prior."""
        return bool(self.weights[:-1].any())

    def probabilities(self, bins: Array) -> Floats:
        """Classes x rows, for rows x columns of bins."""
        columns, (boosting, forest, linear, prior) = bins.T.copy(), self.weights
        logits = linear * self.ridge.logits(columns) + prior * log(self.prior)[:, None]
        for booster in self.boosters:
            logits += boosting / len(self.boosters) * booster.logits(columns)
        if self.trees:
            logits += forest * _vote_logits(forest_votes(self.trees, bins), self.prior)
        return softmax(logits)


@pickled
class OutOfFold(NamedTuple):
    """Probabilities of training rows, from the members that did not learn from them."""

    rows: Ints  # of the binned sample
    weights: Floats  # raised where a class was thinned
    probabilities: Floats  # classes x rows


def fit_mixture(sample: BinnedSample, seed: int, workers: Workers) -> tuple[Mixture, OutOfFold]:
    random, prior, table = stream(seed, FOLD_STREAM), sample.prior, sample.teacher_table
    folds, n_members = sample.folds(FOLDS, random), min(FOLDS, int(sample.groups.max()) + 1)
    if (
        len(folds) > _ROWS_FOR_TWO_FOLDS
        and np.bincount(sample.labels).min() >= _RARE_ROWS_FOR_TWO_FOLDS
    ):
        n_members = min(n_members, 2)
    rows, most = np.flatnonzero(folds < n_members), _MOST_SCORED_VALUES // len(prior)
    kept, weights = thinned_rows(sample.labels[rows], sample.weights[rows], most, random)
    rows = rows[kept]
    at, evidence = thinned_rows(sample.labels[rows], weights, _MOST_CALIBRATION_ROWS, random)
    evidence *= sample.effective_rows / len(folds)
    labels, columns = sample.labels[rows[at]], table.columns.take(rows, axis=1)

    is_scarce = sample.minority_rows < _FEWEST_MINORITY_ROWS_BOOSTED
    usual = np.array(_WEIGHTS_IF_SCARCE if is_scarce else _USUAL_WEIGHTS)

    # The held-out logits of the boosters, the forest, the linear model and the prior.
    logits = np.zeros((4, len(prior), len(rows)))
    logits[3] = log(prior)[:, None]
    boosters: list[Booster] = []
    trees: list[RandomTree] = []
    votes = np.zeros(logits.shape[1:])
    task = partial(_fit_member, sample, folds, rows, _FEWEST_TREES // n_members, seed)
    with closing(workers.map(task, range(n_members))) as members:
        for fold, (booster, boosted, own_trees, own_votes) in enumerate(members):
            logits[0][:, folds[rows] == fold] = boosted
            boosters, trees, votes = [*boosters, booster], trees + own_trees, votes + own_votes
    ridge, left_out = fit_ridge(
        columns[:, at], table.is_unordered, labels, evidence, folds[rows[at]], prior
    )
    if len(at) < len(rows):
        logits[2] = ridge.logits(columns)
    logits[2][:, at] = left_out

    if not _is_boosted(sample):
        logits[0] = usual[0] = 0

    def stacked(forest: Floats) -> Floats:
        logits[1] = forest
        return stacking_weights(logits.take(at, axis=2), labels, evidence, usual)

    # A row has only two or three votes so far, so they are smoothed as much again.
    first_votes = log((votes + 2 * prior[:, None]) / (votes.sum(axis=0) + 2))
    is_small = sum(len(tree.nodes) for tree in trees) <= _MOST_NODES * len(trees)
    is_needed = len(rows) < _FEWEST_ROWS_TO_JUDGE or not _is_boosted(sample)
    if is_needed or (is_small and stacked(first_votes)[1] >= _LEAST_FOREST_WEIGHT):
        n_trees = _MOST_TREES if is_needed else _FEWER_TREES
        grow = partial(_fit_trees, sample, rows, (n_trees - len(trees)) // FOLDS, seed)
        with closing(workers.aside().map(grow, range(FOLDS, 2 * FOLDS))) as more:
            for own_trees, own_votes in more:
                trees, votes = trees + own_trees, votes + own_votes
        mix = stacked(_vote_logits(votes, prior))
    else:
        others = logits.take([0, 2, 3], axis=0).take(at, axis=2)
        mix = np.insert(stacking_weights(others, labels, evidence, np.delete(usual, 1)), 1, 0)
    mix = unless_noise(mix, logits.take(at, axis=2), labels, evidence)
    if is_scarce:  # a mix that so few rows chose is too sure, so the prior counts as one row more
        mix += (np.eye(len(mix))[-1] - mix) / (sample.minority_rows + 1)
    used = tuple(boosters if mix[0] else ()), tuple(trees if mix[1] else ())
    return Mixture(*used, ridge, prior, mix), OutOfFold(rows, weights, mixed(mix, logits))


def _is_boosted(sample: BinnedSample) -> bool:
    is_too_wide = len(sample.present_classes) > _MOST_CLASSES_BOOSTED
    return not is_too_wide and sample.minority_rows >= _FEWEST_MINORITY_ROWS_BOOSTED


def _fit_member(
    sample: BinnedSample, folds: Array, scored: Ints, n_trees: int, seed: int, fold: int
) -> tuple[Booster, Floats, list[RandomTree], Floats]:
    """A booster and its logits on the `scored` rows of its fold; some trees and their votes."""
    table, is_held_out, options = sample.teacher_table, folds == fold, BoostingOptions()
    if len(sample.present_classes) > 2:  # each class has trees of its own, so they can be smaller
        options = options._replace(leaves=options.leaves // 2)
    if not _is_boosted(sample) or is_held_out.all():
        options = options._replace(rounds=0)
    random = stream(seed, MEMBER_STREAM, fold, 0)
    with np.errstate(under="ignore"):
        booster = fit_booster(table, sample.labels, sample.weights, is_held_out, options, random)
    logits = booster.logits(table.columns.take(scored[is_held_out[scored]], axis=1))
    return booster, logits, *_fit_trees(sample, scored, n_trees, seed, fold)


def _fit_trees(
    sample: BinnedSample, scored: Ints, n_trees: int, seed: int, member: int
) -> tuple[list[RandomTree], Floats]:
    """Trees, and their out-of-bag votes (classes x rows) on the `scored` rows."""
    bins, groups, trees = sample.teacher_table.bins[scored], sample.groups[scored], []
    votes = np.zeros((len(sample.present_classes), len(scored)))
    for tree, _, is_left_out in random_trees(sample, n_trees, stream(seed, MEMBER_STREAM, member)):
        tree.add_votes(bins, np.flatnonzero(is_left_out[groups]), votes)
        trees.append(tree)
    return trees, votes


def _vote_logits(votes: Floats, prior: Floats) -> Floats:
    smoothing = _VOTE_SMOOTHING * np.sqrt(prior) / np.sqrt(prior).sum()
    return log(votes / np.maximum(votes.sum(axis=0), 1) + smoothing[:, None])


def mixed(mix: Floats, logits: Floats) -> Floats:
    """Probabilities, classes x rows, from logits that are models x classes x rows."""
    return softmax(matmul(mix[None], logits.reshape(len(mix), -1)).reshape(logits.shape[1:]))


def unless_noise(mix: Floats, logits: Floats, labels: Ints, weights: Floats) -> Floats:
    """The mix, or the last model alone, which is the prior, if the mix does not clearly beat it."""
    rows = np.arange(len(labels))
    gains = log(mixed(mix, logits)[labels, rows]) - logits[-1, labels, rows]
    needed = min(_LEAST_EVIDENCE, _LEAST_EVIDENCE_A_ROW * weights.sum())
    return mix if (weights * gains).sum() >= needed else np.eye(len(mix))[-1]


def stacking_weights(logits: Floats, labels: Ints, weights: Floats, usual: Floats) -> Floats:
    """Stacking weights, kept non-negative for every model but the last, which is the prior.

    Holding a row out makes its own class look rarer, so on noise a negative weight seems to pay.
    """
    kept, mix = np.arange(len(logits)), np.zeros(len(logits))
    while True:
        mix[kept] = unconstrained_weights(logits[kept], labels, weights, usual[kept])
        if mix[lowest := mix[:-1].argmin()] >= 0:
            return mix
        kept, mix[lowest] = kept[kept != lowest], 0.0


def unconstrained_weights(logits: Floats, labels: Ints, weights: Floats, usual: Floats) -> Floats:
    """Newton's method on the log loss of softmax(mix @ logits); logits is models x K x rows."""
    rows, flat = np.arange(len(labels)), logits.reshape(len(logits), -1)
    of_labels, ridge = (logits[:, labels, rows] * weights).sum(axis=1), 2 * PRIOR_STRENGTH

    def loss_at(mix: Floats) -> tuple[float, Floats]:
        probabilities = mixed(mix, logits)
        penalty = PRIOR_STRENGTH * np.square(mix - usual).sum()
        return float(penalty - (weights * log(probabilities[labels, rows])).sum()), probabilities

    mix = usual
    loss, probabilities = loss_at(mix)
    for _ in range(_MOST_STEPS):
        checkpoint()
        expected = (logits * probabilities).sum(axis=1)
        gradient = (expected * weights).sum(axis=1) - of_labels + ridge * (mix - usual)
        centred = (logits - expected[:, None]).reshape(flat.shape)
        weighted = centred * (probabilities * weights).ravel()
        hessian = np.array([(weighted * line).sum(axis=1) for line in centred])
        step = solve(hessian + ridge * np.eye(len(mix)), gradient)
        while (gradient * step).sum() > _TOLERANCE and (trial := loss_at(mix - step))[0] >= loss:
            step /= 2
        if not (gradient * step).sum() > _TOLERANCE:
            break
        mix, (loss, probabilities) = mix - step, trial
    return mix
