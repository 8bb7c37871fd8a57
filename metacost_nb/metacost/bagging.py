"""The bag: the class probabilities that MetaCost relabels by, and where they come from."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.common.checks import listed, number_array
from metacost_nb.learners.black_box import (
    as_distributions,
    black_box,
    has_probabilities,
    in_order_of,
    unencoded,
)
from metacost_nb.metacost.boosting import boost
from metacost_nb.metacost.members import Member, prepare
from metacost_nb.metacost.out_of_bag import Bagging
from metacost_nb.metacost.recipe import Recipe
from metacost_nb.metacost.schemes import final_rows
from metacost_nb.metacost.votes import Panel, best_smoothing
from metacost_nb.model.model import Estimator
from metacost_nb.runtime.parallel import Workers
from metacost_nb.table.class_shares import shifted
from metacost_nb.table.schema import Encoded
from metacost_nb.table.training import Sample, TrainingSet


class Bag(Estimator):
    """Models fitted to resamples. It holds the training set, so that `refit` can take new costs.

    `probabilities` is training rows x `classes`: the mean vote of the models, smoothed.
    """

    probabilities: Floats
    _panel: Panel
    _recipe: Recipe
    _training: TrainingSet
    _model_hint = "refit(bag, C) makes one"

    @property
    def size(self) -> int:
        return sum(member.predictor.size for member in self._panel.members)

    @property
    def n_conditions(self) -> int:
        return sum(member.predictor.n_conditions for member in self._panel.members)

    @property
    def training(self) -> TrainingSet:
        return self._training

    @property
    def class_factors(self) -> Floats | None:
        return self._recipe.class_factors

    def _probabilities(self, data: Encoded, rows: Ints) -> Floats:
        if not self._panel.members:
            raise ValueError(
                "this bag was given the probabilities of its training rows, so it has no models "
                "for new ones; pass a fitted model as probabilities=, or use refit(bag, C)"
            )
        return shifted(self._panel.probabilities(data, rows), self._recipe.class_factors)

    def __repr__(self) -> str:
        return f"<Bag of {self._recipe}; classes {listed(self.classes)}>"


def fit_bag(training: TrainingSet, recipe: Recipe, workers: Workers, given: Any = None) -> Bag:
    panel, probabilities = estimate(training, recipe, workers, given, keep=True)
    if recipe.repeats is not None and given is None:  # a merged copy got in-bag votes
        probabilities = probabilities[recipe.repeats.first]
    return Bag(
        classes=training.classes,
        probabilities=probabilities,
        _schema=training.schema,
        _panel=panel,
        _recipe=recipe,
        _training=training,
    )


def estimate(
    training: TrainingSet, recipe: Recipe, workers: Workers, given: Any, keep: bool
) -> tuple[Panel, Floats]:
    """The panel, and the probabilities of the training rows, of use where their weight is not 0.

    Unless `keep`, the panel has no models, and the probabilities are only the `final_rows`'.
    """
    rows = final_rows(training.sample, recipe)
    if given is not None:
        panel, votes = _supplied(training, recipe, given)
    elif recipe.variant.resampling == "boosting":
        panel, votes = boost(training, recipe, workers, keep)
    else:
        panel, votes = Bagging(training, recipe, workers).count(None if keep else rows, keep)
    final_votes = votes if rows is None or len(votes) == len(rows) else votes[rows]
    panel = _with_smoothing(panel, training.sample, recipe, rows, final_votes)
    return panel, shifted(panel.smoothed(votes if keep else final_votes), recipe.class_factors)


def _with_smoothing(
    panel: Panel, sample: Sample, recipe: Recipe, rows: Ints | None, votes: Floats
) -> Panel:
    """`votes` are those of the `rows`, or of all. With `q`, no vote is out of bag."""
    smoothing, weights = recipe.variant.smoothing, sample.class_weights()
    if smoothing == 0 or (smoothing == "auto" and recipe.q):
        return panel
    with np.errstate(under="ignore"):
        shares = weights / weights.sum()
    if smoothing == "auto":
        sample = sample if rows is None else sample.take(rows)
        scored = sample.rows[shares[sample.labels[sample.rows]] > 0]
        labels = sample.labels[scored]
        # Half of it, since the final model's pruning smooths again.
        smoothing = 0.5 * best_smoothing(
            votes[scored, labels], shares[labels], recipe.counts(sample)[scored]
        )
    return panel._replace(smoothing=smoothing, shares=shares)


def _supplied(training: TrainingSet, recipe: Recipe, given: Any) -> tuple[Panel, Floats]:
    """The user's model if `given` is one, and the probabilities of the training rows."""
    prepare(training, recipe, shares_table=False)
    classes = training.classes
    if has_probabilities(given):
        member = Member(black_box(given, classes, "given model"), reads_user_table=True)
        panel = Panel((member,), True, len(classes))
        return panel, panel.probabilities(unencoded(training.table), np.arange(training.n_rows))
    votes = number_array(in_order_of(classes, given), "probabilities")
    if votes.shape != (shape := (training.n_rows, len(classes))):
        raise ValueError(
            f"probabilities must have shape {shape}, a row for each row of X and a column for "
            f"each of {listed(classes)}, not {votes.shape}"
        )
    return Panel((), True, len(classes)), as_distributions(votes, "probabilities")
