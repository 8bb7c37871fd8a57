"""The built-in teacher: a forest and a linear model, mixed as held-out rows advise."""

from __future__ import annotations

from contextlib import closing
from functools import partial

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.distilling.grid import Grid
from metacost_nb.distilling.teacher.blending import softmax, trusting_mix
from metacost_nb.distilling.teacher.forest import leaves_of, trees, vote
from metacost_nb.distilling.teacher.random_tree import Examples
from metacost_nb.distilling.teacher.ridge import ridge_scores, terms_of
from metacost_nb.runtime.parallel import Workers, stream

_EFFORT = 2.0
_GROVES = 4
_TREES_A_GROVE = 16
# What is added to the classes' shares of the votes, so that none is ever ruled out.
_DOUBT = 0.02
# This puts the linear model's scores roughly on the scale of log odds.
_RIDGE_SCALE = 4.0
# Of the forest, the linear model and the classes' frequencies.
_USUAL_MIX = (0.8, 0.3, 0.0)
_MOST_JURORS = 10_000


def teach(grid: Grid, data: Examples, cells: Array, seed: int, workers: Workers) -> Floats:
    """Class probabilities for rows of `cells`, which begin with the real ones."""
    prior = np.bincount(data.labels, data.weights) / data.weights.sum()
    jury = np.sort(stream(seed, 1).permutation(len(data.labels))[:_MOST_JURORS])
    labels, weights = data.labels[jury], data.weights[jury]

    unseen_votes, votes = _forest_votes(data, cells, seed, workers)
    targets = _RIDGE_SCALE * (labels[:, None] == np.arange(len(prior)))
    unseen_scores, scores = ridge_scores(terms_of(grid), cells[jury], targets, weights, cells)
    usual = np.broadcast_to(np.log(prior), targets.shape)
    opinions = np.array([_log_shares(unseen_votes[jury], prior), unseen_scores, usual])
    forest, linear, common = trusting_mix(opinions, labels, weights, np.array(_USUAL_MIX))
    return softmax(forest * _log_shares(votes, prior) + linear * scores + common * np.log(prior))


def _log_shares(votes: Floats, prior: Floats) -> Floats:
    doubt = _DOUBT * np.sqrt(prior) / np.sqrt(prior).sum()
    return np.asarray(np.log(votes / np.maximum(votes.sum(axis=1, keepdims=True), 1) + doubt))


def _forest_votes(
    data: Examples, cells: Array, seed: int, workers: Workers
) -> tuple[Floats, Floats]:
    """The votes on each real row by the trees that did not see it, and on every row by all."""
    with closing(workers.map(partial(_grove_votes, data, cells, seed), range(_GROVES))) as groves:
        held_out, votes = next(groves)
        for more_held_out, more_votes in groves:
            held_out, votes = held_out + more_held_out, votes + more_votes
    return held_out, votes


def _grove_votes(data: Examples, cells: Array, seed: int, number: int) -> tuple[Floats, Floats]:
    k = int(data.labels.max()) + 1
    held_out, votes = np.zeros((len(data.labels), k)), np.zeros((len(cells), k))
    everyone = np.arange(len(cells), dtype=np.int64)
    for tree, unseen in trees(data, _TREES_A_GROVE, _EFFORT, stream(seed, 2, number)):
        leaves = leaves_of(tree, cells, everyone)
        vote(data, tree, everyone, leaves, votes)
        vote(data, tree, unseen, leaves[unseen], held_out)
    return held_out, votes
