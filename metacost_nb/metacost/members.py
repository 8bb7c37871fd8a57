"""One model of a bag: what it is fitted from, and how it votes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, read_only, replaced
from metacost_nb.common.pickling import pickled
from metacost_nb.metacost.recipe import Recipe
from metacost_nb.model.predictor import Learner, Predictor
from metacost_nb.table.resample import Draw
from metacost_nb.table.schema import Encoded
from metacost_nb.table.training import Sample, TrainingSet

# With this many rows to each one drawn, sorting a resample beats filtering the sorted table.
_SPARSE = 8


@pickled
class Member(NamedTuple):
    """A fitted model of the bag. Its vote is its probabilities if `p`, else its prediction."""

    predictor: Predictor
    columns: list[int] | None = None  # those that it sees, if not all
    reads_user_table: bool = False
    weight: float = 1.0

    def decide(self, data: Encoded, rows: Ints) -> Ints:
        return self.predictor.decide(*self._view(data, rows))

    def vote(self, data: Encoded, rows: Ints, p: bool, n_classes: int) -> Floats:
        if p:
            return self.predictor.probabilities(*self._view(data, rows))
        votes = np.zeros((len(rows), n_classes))
        votes[np.arange(len(rows)), self.decide(data, rows)] = 1.0
        return votes

    def vote_table(self, data: Encoded, rows: Ints, p: bool, n_classes: int) -> tuple[Floats, Ints]:
        """The votes as a table, and each row's position in it."""
        if p:
            return self.predictor.probability_table(*self._view(data, rows))
        return self.vote(data, rows, p, n_classes), np.arange(len(rows))

    def _view(self, data: Encoded, rows: Ints) -> tuple[Encoded, Ints]:
        if self.columns is None or len(rows) == 0:
            return data, rows
        if self.reads_user_table:
            return data._replace(positions=[data.positions[j] for j in self.columns]), rows
        matrix = read_only(data.matrix[rows[:, None], self.columns])
        return data._replace(matrix=matrix), np.arange(len(rows))


class Job(NamedTuple):
    """All that fitting one model needs. For another process, it holds only that model's rows."""

    learner: Learner
    training: TrainingSet
    sample: Sample
    random: np.random.Generator
    columns: list[int] | None

    def run(self) -> Member:
        predictor = self.learner.fit(self.training, self.sample, self.random)
        return Member(predictor, self.columns, self.learner.reads_user_table)


class JobMaker:
    """Turns each resample into a job, on the shared table or on a copy of its own rows."""

    def __init__(self, training: TrainingSet, recipe: Recipe, is_remote: bool) -> None:
        self._training, self._recipe = training, recipe
        per_split = recipe.variant.features_per_split
        self._learner = recipe.learner
        if per_split is not None:
            self._learner = recipe.learner.with_features_per_split(per_split)
        self._shares_table = not (
            is_remote
            or recipe.learner.reads_user_table
            or training.is_on_disk
            or recipe.variant.features_per_model is not None
            or _is_sparse(training, recipe)
        )
        prepare(training, recipe, self._shares_table)

    def job(self, draw: Draw, random: np.random.Generator, has_counts: bool = True) -> Job:
        training, columns, reads_user_table = self._training, None, self._learner.reads_user_table
        if not self._shares_table:
            training = training.take(draw.rows, reads_user_table)
            draw = Draw(training.sample.rows, draw.counts)
        if (count := self._recipe.variant.features_per_model) is not None:
            columns = sorted(random.choice(len(training.schema.names), count, False).tolist())
            training = training.with_columns(columns, reads_user_table)
        sample = replaced(draw.of(training.sample), is_drawn=has_counts)
        return Job(self._learner, training, sample, random, columns)


def _is_sparse(training: TrainingSet, recipe: Recipe) -> bool:
    if recipe.n * _SPARSE > training.n_rows:
        return False
    # With final_rows the whole table is never sorted, and asking the learner would sort it.
    return bool(recipe.variant.final_rows) or not recipe.learner.skips_unused_rows(training)


def prepare(training: TrainingSet, recipe: Recipe, shares_table: bool) -> None:
    """Let the learner refuse, or warn of, the rows that it will get, before any are fitted."""
    sizes = _sample_weights(training.sample, recipe)
    gets_copies = recipe.learner.reads_user_table
    # Too many rows trouble a learner that gets copies of them, and too few trouble the others.
    name = (max if gets_copies else min)(sizes, key=sizes.__getitem__)
    if not (shares_table or gets_copies):
        training = training.take(training.sample.rows[:1])  # or it would sort them all for nothing
    recipe.learner.prepare(training, sizes[name], name)


def _sample_weights(sample: Sample, recipe: Recipe) -> dict[str, float]:
    """How much the final model and each member learn from, by what the user would call it."""
    total, n_rows = float(sample.weights.sum()), len(sample.rows)
    sizes = {"the total weight of the rows": total}
    if (final_rows := recipe.variant.final_rows or n_rows) < n_rows:
        sizes = {"the weight of the final_rows": total * final_rows / n_rows}
    if recipe.variant.resampling == "partition":
        sizes["the weight of each part"] = total * recipe.n / n_rows
    elif recipe.m:
        sizes["n"] = recipe.n
    return sizes
