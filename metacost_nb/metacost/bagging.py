"""Bagging: the class probabilities that MetaCost relabels by."""

from __future__ import annotations

from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.core.arrays import Floats, Ints
from metacost_nb.core.checks import flag, listed, whole_number
from metacost_nb.core.jit import kernel
from metacost_nb.core.model import Estimator
from metacost_nb.core.parallel import Workers, root_seed, stream
from metacost_nb.core.predictor import Learner, Predictor
from metacost_nb.core.resample import bootstrap
from metacost_nb.core.schema import Encoded
from metacost_nb.core.training import TrainingSet

MAX_RESAMPLES = 1_000_000


class Recipe(NamedTuple):
    """The inputs of the paper's Table 1, but for the data and the costs."""

    learner: Learner
    m: int
    n: int
    p: bool
    q: bool
    seed: int

    def __str__(self) -> str:
        return f"{self.learner.name} (m={self.m}, n={self.n}, p={self.p}, q={self.q})"


class Bag(Estimator):
    """Models fitted to resamples. It holds the training set, so that `refit` can take new costs.

    `probabilities` is training rows x `classes`: the mean vote of the models.
    """

    probabilities: Floats
    _members: tuple[Predictor, ...]
    _recipe: Recipe
    _training: TrainingSet

    def _probabilities(self, data: Encoded, rows: Ints) -> Floats:
        return _mean_vote(self._members, data, rows, self._recipe.p, len(self.classes))

    def __repr__(self) -> str:
        return f"<Bag of {self._recipe}; classes {listed(self.classes)}>"


def recipe_for(
    training: TrainingSet, learner: Learner, m: Any, n: Any, p: Any, q: Any, random_state: Any
) -> Recipe:
    n_rows = max(1, round(float(training.sample.weights.sum())))
    return Recipe(
        learner,
        whole_number(m, "m, the number of resamples,", most=MAX_RESAMPLES),
        n_rows if n is None else whole_number(n, "n, the rows in each resample,"),
        flag(p, "p"),
        flag(q, "q"),
        root_seed(random_state),
    )


def fit_bag(training: TrainingSet, recipe: Recipe, workers: Workers) -> Bag:
    total = float(training.sample.weights.sum())
    smallest = (recipe.n, "n") if recipe.n < total else (total, "the total weight of the rows")
    recipe.learner.prepare(training, *smallest)
    members = []
    votes = np.zeros((len(training.matrix), len(training.classes)))
    voters = np.zeros(len(votes))
    with closing(workers.map(partial(_fit_member, training, recipe), range(recipe.m))) as results:
        for member, rows, cast in results:
            members.append(member)
            _add_votes.sized(cast.size)(rows, cast, votes, voters)

    unheard = np.flatnonzero(voters == 0)  # rows that lay in every resample
    voters[unheard] = 1
    votes /= voters[:, None]
    if len(unheard):
        votes[unheard] = _mean_vote(members, training.encoded(), unheard, recipe.p, votes.shape[1])
    return Bag(
        classes=training.classes,
        probabilities=votes,
        _schema=training.schema,
        _members=tuple(members),
        _recipe=recipe,
        _training=training,
    )


def _fit_member(
    training: TrainingSet, recipe: Recipe, number: int
) -> tuple[Predictor, Ints, Floats]:
    """One model, the rows that it may vote on, and its votes."""
    random = stream(recipe.seed, number)
    sample = bootstrap(training.sample, recipe.n, random)
    member = recipe.learner.fit(training, sample, random)
    rows = np.flatnonzero(recipe.q | (sample.weights == 0))
    return member, rows, _vote(member, training.encoded(), rows, recipe.p, sample.n_classes)


def _vote(member: Predictor, data: Encoded, rows: Ints, p: bool, n_classes: int) -> Floats:
    if p:
        return member.probabilities(data, rows)
    votes = np.zeros((len(rows), n_classes))
    votes[np.arange(len(rows)), member.decide(data, rows)] = 1.0
    return votes


def _mean_vote(members: Any, data: Encoded, rows: Ints, p: bool, n_classes: int) -> Floats:
    total = np.zeros((len(rows), n_classes))
    for member in members:
        total += _vote(member, data, rows, p, n_classes)
    return total / len(members)


@kernel
def _add_votes(rows: Ints, cast: Floats, votes: Floats, voters: Floats) -> None:
    for i in range(rows.size):
        voters[rows[i]] += 1.0
        for c in range(cast.shape[1]):
            votes[rows[i], c] += cast[i, c]
