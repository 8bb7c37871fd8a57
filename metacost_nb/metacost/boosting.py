"""Boosting in place of bagging: multiclass AdaBoost (SAMME), by resampling."""

from __future__ import annotations

import math

import numpy as np

from metacost_nb.common.arrays import Bools, Floats, replaced
from metacost_nb.metacost.members import JobMaker, Member
from metacost_nb.metacost.recipe import Recipe
from metacost_nb.metacost.schemes import Bootstrap
from metacost_nb.metacost.votes import Panel, RowsToScore
from metacost_nb.runtime.parallel import Workers, stream
from metacost_nb.table.training import Sample, TrainingSet

# The vote weight of a model no better than chance: above 0, since all of them may be so.
_LEAST_VOTE_WEIGHT = 1e-3
# Rounds of iterative proportional fitting; the factors have all but settled by then.
_CORRECTION_ROUNDS = 12


def boost(
    training: TrainingSet, recipe: Recipe, workers: Workers, keep: bool
) -> tuple[Panel, Floats]:
    """The models if they are to be kept, and the probabilities of the training rows."""
    sample, jobs = training.sample, JobMaker(training, recipe, is_remote=False)
    scored, rows = RowsToScore(training, None, recipe.learner), np.arange(training.n_rows)
    from_all, out_of_bag = scored.no_votes(), scored.no_votes()
    row_weights = sample.weights.copy()

    def next_member(number: int) -> Member:
        random = stream(recipe.seed, number)
        scheme = Bootstrap(replaced(training, sample=replaced(sample, weights=row_weights)), recipe)
        draw = scheme.draw(number, random)
        member = jobs.job(draw, random).run()
        is_wrong = member.decide(scored.data, rows) != sample.labels
        vote_weight = _update_weights(row_weights, is_wrong, sample)
        votes = vote_weight * member.vote(scored.data, rows, recipe.p, sample.n_classes)
        np.add(from_all, votes, out=from_all)
        votes[scheme.in_bag(draw)] = 0.0
        np.add(out_of_bag, votes, out=out_of_bag)
        return member._replace(weight=vote_weight)

    with np.errstate(under="ignore"):
        members = tuple(one for one in workers.in_turn().map(next_member, range(recipe.m)) if keep)
    np.copyto(out_of_bag, from_all, where=~out_of_bag.any(axis=1, keepdims=True))
    panel = Panel(members, recipe.p, sample.n_classes, _prior_correction(out_of_bag, sample))
    return panel, panel.normalised(from_all if recipe.q else out_of_bag)


def _prior_correction(votes: Floats, sample: Sample) -> Floats:
    """A factor for each class that brings its mean probability back to its share of the rows.

    Boosting upweights a rare class until it is no longer rare, and so overstates it.
    """
    wanted, factors = sample.class_weights() + 1.0, np.ones(sample.n_classes)
    with np.errstate(under="ignore"):
        for _ in range(_CORRECTION_ROUNDS):
            per_vote = sample.weights / (votes * factors).sum(axis=1)
            factors *= wanted / (factors * (votes * per_vote[:, None]).sum(axis=0) + 1.0)
    return factors


def _update_weights(row_weights: Floats, is_wrong: Bools, sample: Sample) -> float:
    """SAMME's update: raise the weights of misclassified rows, and return the vote weight.

    After a model that is perfect, or no better than chance, boosting starts afresh.
    """
    total, wrong = float(row_weights.sum()), float(row_weights[is_wrong].sum())
    half_a_row = max(0.5 * total / len(sample.rows), math.ulp(0.0))
    odds = (sample.n_possible - 1) * (total - wrong) / max(wrong, half_a_row)
    if wrong == 0 or odds <= 1:
        row_weights[:] = sample.weights
    else:
        row_weights[is_wrong] *= odds
        row_weights /= row_weights.sum()
    return max(math.log(max(odds, 1.0)), _LEAST_VOTE_WEIGHT)
