"""Boosting in place of bagging: multiclass AdaBoost (SAMME), by resampling."""

from __future__ import annotations

import math

import numpy as np

from metacost_nb.common.arrays import Bools, Floats
from metacost_nb.metacost.members import Fitter, Member
from metacost_nb.metacost.recipe import Recipe
from metacost_nb.metacost.votes import Audience, Panel
from metacost_nb.runtime.parallel import Workers, stream
from metacost_nb.table.resample import Urn
from metacost_nb.table.training import Sample, TrainingSet

# The say of a model no better than chance: not nothing, since all of them may be so.
_LEAST_SAY = 1e-3
_CORRECTION_ROUNDS = 12


def boost(
    training: TrainingSet, recipe: Recipe, workers: Workers, keep: bool = True
) -> tuple[Panel, Floats]:
    """The models if they are to be kept, and the probabilities of the training rows."""
    sample, fitter = training.sample, Fitter(training, recipe, is_remote=False)
    audience, rows = Audience(training, None, recipe.is_raw), np.arange(training.n_rows)
    by_all, by_outsiders = audience.no_votes(), audience.no_votes()
    emphasis = sample.weights.copy()

    def next_member(number: int) -> Member:
        random = stream(recipe.seed, number)
        draw = Urn(sample.rows, emphasis).draw(recipe.n, random)
        member = fitter.job(draw, random).run()
        say = _reweigh(emphasis, member.decide(audience.data, rows) != sample.labels, sample)
        votes = say * member.vote(audience.data, rows, recipe.p, sample.n_classes)
        np.add(by_all, votes, out=by_all)
        votes[draw.rows] = 0.0
        np.add(by_outsiders, votes, out=by_outsiders)
        return member._replace(weight=say)

    with np.errstate(under="ignore"):
        members = tuple(one for one in workers.in_turn().map(next_member, range(recipe.m)) if keep)
    np.copyto(by_outsiders, by_all, where=~by_outsiders.any(axis=1, keepdims=True))
    panel = Panel(members, recipe.p, sample.n_classes, _prior_correction(by_outsiders, sample))
    return panel, panel.shares(by_all if recipe.q else by_outsiders)


def _prior_correction(votes: Floats, sample: Sample) -> Floats:
    """A factor for each class that brings its mean probability back to its share of the rows.

    Boosting dwells on a rare class until it is no longer rare, and so overstates it.
    """
    wanted, factors = sample.class_weights() + 1.0, np.ones(sample.n_classes)
    with np.errstate(under="ignore"):
        for _ in range(_CORRECTION_ROUNDS):
            per_vote = sample.weights / (votes * factors).sum(axis=1)
            factors *= wanted / (factors * (votes * per_vote[:, None]).sum(axis=0) + 1.0)
    return factors


def _reweigh(emphasis: Floats, is_wrong: Bools, sample: Sample) -> float:
    """Shift the emphasis to the rows that a model got wrong, and return its say in the vote.

    After a model that is perfect, or no better than chance, boosting starts afresh.
    """
    total, wrong = float(emphasis.sum()), float(emphasis[is_wrong].sum())
    half_a_row = max(0.5 * total / len(sample.rows), math.ulp(0.0))
    odds = (sample.n_possible - 1) * (total - wrong) / max(wrong, half_a_row)
    if wrong == 0 or odds <= 1:
        emphasis[:] = sample.weights
    else:
        emphasis[is_wrong] *= odds
        emphasis /= emphasis.sum()
    return max(math.log(max(odds, 1.0)), _LEAST_SAY)
