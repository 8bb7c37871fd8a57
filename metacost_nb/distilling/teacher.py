"""The built-in teacher: two forests and a linear model, mixed as held-out rows advise."""

from __future__ import annotations

from contextlib import closing
from functools import partial

import numpy as np

from metacost_nb.core.arrays import Array, Floats, Ints
from metacost_nb.core.parallel import Workers, stream
from metacost_nb.distilling.blending import best_mix, softmax
from metacost_nb.distilling.forest import trees, vote
from metacost_nb.distilling.grid import Grid
from metacost_nb.distilling.random_tree import Examples
from metacost_nb.distilling.ridge import ridge_scores, terms_of

# The tests tried at a node, over the root of the number of columns: a smooth forest and a sharp.
_EFFORTS = (1.0, 4.0)
_GROVES = 4
_TREES_A_GROVE = 12
# What is added to a class's share of the votes, so that no class is ever ruled out.
_DOUBT = 0.02
_RIDGE_SCALE = 4.0
# Of the forests, the linear model and the classes' frequencies.
_USUAL_MIX = (0.5, 0.5, 0.0, 0.0)
_MOST_JURORS = 10_000


def teach(grid: Grid, data: Examples, cells: Array, seed: int, workers: Workers) -> Floats:
    """Class probabilities for rows of `cells`, which begin with the real ones."""
    prior = np.bincount(data.labels, data.weights) / data.weights.sum()
    jury = np.sort(stream(seed, 1).permutation(len(data.labels))[:_MOST_JURORS])
    labels, weights = data.labels[jury], data.weights[jury]

    doubt = _DOUBT * np.sqrt(prior) / np.sqrt(prior).sum()
    opinions = [
        (_log_shares(held_out[jury], doubt), _log_shares(votes, doubt))
        for held_out, votes in _forest_votes(data, cells, seed, workers)
    ]
    targets = _RIDGE_SCALE * (labels[:, None] == np.arange(len(prior)))
    opinions.append(ridge_scores(terms_of(grid), cells[jury], targets, weights, cells))
    opinions.append((np.broadcast_to(np.log(prior), targets.shape), np.log(prior)))

    held_out, scores = zip(*opinions, strict=True)
    mix = best_mix(np.array(held_out), labels, weights, np.array(_USUAL_MIX))
    return softmax(sum(share * score for share, score in zip(mix, scores, strict=True)))


def _log_shares(votes: Floats, doubt: Floats) -> Floats:
    return np.asarray(np.log(votes / np.maximum(votes.sum(axis=1, keepdims=True), 1) + doubt))


def _forest_votes(data: Examples, cells: Array, seed: int, workers: Workers) -> list[list[Floats]]:
    """For each forest, its votes on the real rows by trees that did not see them, and on all."""
    k = int(data.labels.max()) + 1
    totals = [[np.zeros((len(data.labels), k)), np.zeros((len(cells), k))] for _ in _EFFORTS]
    numbers = range(_GROVES * len(_EFFORTS))
    with closing(workers.map(partial(_grove_votes, data, cells, seed), numbers)) as groves:
        for number, grove in enumerate(groves):
            for total, votes in zip(totals[number // _GROVES], grove, strict=True):
                total += votes
    return totals


def _grove_votes(data: Examples, cells: Array, seed: int, number: int) -> tuple[Floats, Floats]:
    k = int(data.labels.max()) + 1
    held_out, votes = np.zeros((len(data.labels), k)), np.zeros((len(cells), k))
    everyone: Ints = np.arange(len(cells), dtype=np.int64)
    effort = _EFFORTS[number // _GROVES]
    for tree, unseen in trees(data, _TREES_A_GROVE, effort, stream(seed, 2, number)):
        vote(data, tree, cells, unseen, held_out)
        vote(data, tree, cells, everyone, votes)
    return held_out, votes
