"""The built-in teacher: boosting, a forest and a linear model, stacked on held-out rows."""

from __future__ import annotations

from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.pickling import pickled
from metacost_nb.distilling.sample import FOLD_STREAM, MEMBER_STREAM, BinnedSample, class_thinning
from metacost_nb.distilling.teacher.boosting import Booster, BoostingOptions, fit_booster
from metacost_nb.distilling.teacher.forest import RandomTree, forest_votes, random_trees
from metacost_nb.distilling.teacher.ridge import Ridge, fit_ridge
from metacost_nb.distilling.teacher.stacking import softmax, stacking_weights
from metacost_nb.runtime.parallel import Workers, stream

# Each fold is held out from one booster, which stops early on it.
_FOLDS = 4
# Past this many rows two boosters do as well as four, and hold out rows enough.
_MOST_ROWS_FOR_ALL_FOLDS = 100_000
# A booster grows a tree a round for each class. Past this many, the forest does its work.
_MOST_CLASSES_BOOSTED = 32
# The forest has this many trees in all...
_TREES = 64
# ...unless its first quarter gets less stacking weight than this, on rows enough to judge it.
_LEAST_FOREST_WEIGHT, _FEWEST_ROWS_TO_JUDGE = 0.03, 1000
# Shared among the classes' shares of the votes, so that none is ever ruled out.
_VOTE_SMOOTHING = 0.04
# Of the boosters, the forest, the linear model and the prior: typical weights on small tables.
_USUAL_WEIGHTS = (0.35, 0.6, 0.25, 0.0)
# So many rows get out-of-fold probabilities, and so many of those fit the ridge and the stacking.
_MOST_SCORED_ROWS, _MOST_CALIBRATION_ROWS = 40_000, 10_000
# The mixture must beat the prior by this much held-out log-likelihood, which pure noise does about
# once in a hundred. A small table could not show that much, and need only show this much a row.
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
        logits = linear * self.ridge.logits(columns) + prior * np.log(self.prior)[:, None]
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


def scored_rows(
    sample: BinnedSample, rows: Ints, most: int, random: np.random.Generator
) -> tuple[Ints, Floats]:
    """About `most` of these rows, sparing the rare classes, and weights that make up for it."""
    shares = class_thinning(sample.labels[rows], most)[sample.labels[rows]]
    is_kept = random.random(len(rows)) < shares
    return rows[is_kept], sample.weights[rows[is_kept]] / shares[is_kept]


def fit_mixture(sample: BinnedSample, seed: int, workers: Workers) -> tuple[Mixture, OutOfFold]:
    random, n_classes = stream(seed, FOLD_STREAM), len(sample.present_classes)
    prior = np.bincount(sample.labels, sample.weights) / sample.weights.sum()
    folds = _stratified_folds(sample, random)
    n_members = _FOLDS if len(folds) <= _MOST_ROWS_FOR_ALL_FOLDS else 2
    held_out = np.flatnonzero(folds < n_members)
    rows, weights = scored_rows(sample, held_out, _MOST_SCORED_ROWS, random)
    labels, columns = sample.labels[rows], sample.table.columns[:, rows]

    # The held-out logits of the boosters, the forest, the linear model and the prior.
    logits = np.zeros((4, n_classes, len(rows)))
    logits[3] = np.log(prior)[:, None]
    boosters: list[Booster] = []
    trees: list[RandomTree] = []
    votes = np.zeros(logits.shape[1:])
    task = partial(_fit_member, sample, folds, rows, _TREES // 4 // n_members, seed)
    with closing(workers.map(task, range(n_members))) as members:
        for fold, (booster, boosted, own_trees, own_votes) in enumerate(members):
            logits[0][:, folds[rows] == fold] = boosted
            boosters, trees, votes = [*boosters, booster], trees + own_trees, votes + own_votes

    at = np.sort(random.permutation(len(rows))[:_MOST_CALIBRATION_ROWS])
    # Scaled to sum to the effective number of rows, which is what the evidence rests on.
    evidence = weights[at] * (weights[at].sum() / (weights[at] @ weights[at]))
    known = columns[:, at], sample.table.is_unordered, labels[at], evidence, n_classes
    ridge, left_out = fit_ridge(*known)
    logits[2] = ridge.logits(columns)
    logits[2][:, at] = left_out

    def stacked() -> Floats:
        logits[1] = _vote_logits(votes, prior)
        return stacking_weights(logits[:, :, at], labels[at], evidence, np.array(_USUAL_WEIGHTS))

    mix = stacked()
    if mix[1] >= _LEAST_FOREST_WEIGHT or len(rows) < _FEWEST_ROWS_TO_JUDGE:
        grow = partial(_fit_trees, sample, rows, _TREES * 3 // 16, seed)
        with closing(workers.aside().map(grow, range(_FOLDS, _FOLDS + 4))) as more:
            for own_trees, own_votes in more:
                trees, votes = trees + own_trees, votes + own_votes
        mix = stacked()
    probabilities = softmax(np.tensordot(mix, logits, 1))
    gained = evidence @ np.log(probabilities[labels[at], at] / prior[labels[at]])
    if gained < min(_LEAST_EVIDENCE, _LEAST_EVIDENCE_A_ROW * len(at)):
        mix, probabilities = np.array([0.0, 0.0, 0.0, 1.0]), softmax(logits[3])
    used = tuple(boosters if mix[0] else ()), tuple(trees if mix[1] else ())
    return Mixture(*used, ridge, prior, mix), OutOfFold(rows, weights, probabilities)


def _stratified_folds(sample: BinnedSample, random: np.random.Generator) -> Array:
    """Each row's fold. Groups are dealt out like cards, class by class."""
    labels = np.zeros(sample.groups.max() + 1, np.int16)
    labels[sample.groups] = sample.labels
    order = random.permutation(len(labels))
    folds = np.empty(len(labels), np.uint8)
    folds[order[np.argsort(labels[order], kind="stable")]] = np.arange(len(labels)) % _FOLDS
    return folds[sample.groups]


def _fit_member(
    sample: BinnedSample, folds: Array, scored: Ints, n_trees: int, seed: int, fold: int
) -> tuple[Booster, Floats, list[RandomTree], Floats]:
    """A booster and its logits on the `scored` rows of its fold; some trees and their votes."""
    is_held_out, options = folds == fold, BoostingOptions()
    if len(sample.present_classes) > 2:  # each class has trees of its own, so they can be smaller
        options = options._replace(leaves=options.leaves // 2)
    if (
        len(sample.present_classes) > _MOST_CLASSES_BOOSTED
        or is_held_out.all()
        or not is_held_out.any()
    ):
        options = options._replace(rounds=0)
    known = sample.table, sample.labels, sample.weights, is_held_out
    with np.errstate(under="ignore"):
        booster = fit_booster(*known, options, stream(seed, MEMBER_STREAM, fold, 0))
    logits = booster.logits(sample.table.columns.take(scored[is_held_out[scored]], axis=1))
    return booster, logits, *_fit_trees(sample, scored, n_trees, seed, fold)


def _fit_trees(
    sample: BinnedSample, scored: Ints, n_trees: int, seed: int, member: int
) -> tuple[list[RandomTree], Floats]:
    """Trees, and their out-of-bag votes (classes x rows) on the `scored` rows."""
    bins, groups, trees = sample.table.bins[scored], sample.groups[scored], []
    votes = np.zeros((len(sample.present_classes), len(scored)))
    for tree, _, is_left_out in random_trees(sample, n_trees, stream(seed, MEMBER_STREAM, member)):
        tree.add_votes(bins, np.flatnonzero(is_left_out[groups]), votes)
        trees.append(tree)
    return trees, votes


def _vote_logits(votes: Floats, prior: Floats) -> Floats:
    smoothing = _VOTE_SMOOTHING * np.sqrt(prior) / np.sqrt(prior).sum()
    return np.asarray(np.log(votes / np.maximum(votes.sum(axis=0), 1) + smoothing[:, None]))
