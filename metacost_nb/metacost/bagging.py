"""The bag: the class probabilities that MetaCost relabels by, and where they come from.

`Bagging` is the two loops of the paper's Table 1: fit a model to each resample, and average their
votes. Unless `q`, a row gets only out-of-bag votes: those of the models that did not train on its
group.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from typing import Any, NamedTuple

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
from metacost_nb.metacost.members import Job, JobMaker, Member, prepare
from metacost_nb.metacost.recipe import Recipe
from metacost_nb.metacost.schemes import SCHEMES, final_rows, rows_in_all
from metacost_nb.metacost.votes import Panel, RowsToScore, Votes, best_smoothing
from metacost_nb.model.model import Estimator
from metacost_nb.runtime.parallel import Workers, stream
from metacost_nb.table.class_shares import shifted
from metacost_nb.table.schema import Encoded
from metacost_nb.table.tables import row_blocks
from metacost_nb.table.training import Sample, TrainingSet

# A table on disk is voted on in chunks of about this many values (4 MB), which stay in cache.
VALUES_PER_CHUNK = 2**19
_NO_ROWS = np.empty(0, np.intp)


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


class _Fitted(NamedTuple):
    member: Member
    in_bag: Ints  # the rows that it may not vote on
    votes: Votes | None = None


class Bagging:
    """Votes are added in the order of the models, so that every route gives the same bits."""

    def __init__(self, training: TrainingSet, recipe: Recipe, workers: Workers) -> None:
        self._training, self._recipe, self._workers = training, recipe, workers
        self._jobs = JobMaker(training, recipe, workers.is_remote)
        self._scheme = SCHEMES[recipe.variant.resampling](training, recipe)
        self._in_all = _NO_ROWS if recipe.q else rows_in_all(self._scheme, recipe)
        self._panel = Panel((), recipe.p, len(training.classes), self._scheme.correction)

    def count(self, rows: Ints | None, keep: bool) -> tuple[Panel, Floats]:
        """The models if they are to be kept, and the probabilities of these rows, or of all."""
        if keep and self._training.is_on_disk:
            return self._count_in_chunks()
        scored = RowsToScore(self._training, rows, self._recipe.learner)
        members, total = [], scored.no_votes()
        with closing(self._fit_all(scored)) as fitted:
            for member, in_bag, votes in fitted:
                (votes or scored.votes(member, in_bag, self._recipe.p)).add_to(total)
                if keep:
                    members.append(member)
                del member, in_bag, votes  # or they would live while the next is fitted
        return self._panel._replace(members=tuple(members)), self._panel.normalised(total)

    def _count_in_chunks(self) -> tuple[Panel, Floats]:
        """All the models vote on one chunk before the next, so that the file is read once."""
        training, recipe = self._training, self._recipe
        fitted = list(self._fit_all(None))
        total = np.zeros((training.n_rows, len(training.classes)))
        width = max(len(training.schema.names), len(training.classes))

        def count(chunk: slice) -> None:
            scored = RowsToScore(training, np.arange(chunk.start, chunk.stop), recipe.learner)
            for member, in_bag, _ in fitted:
                scored.votes(member, in_bag, recipe.p).add_to(total[chunk])

        list(self._workers.aside().map(count, row_blocks(len(total), width, VALUES_PER_CHUNK)))
        members = tuple(one.member for one in fitted)
        return self._panel._replace(members=members), self._panel.normalised(total)

    def _fit_all(self, scored: RowsToScore | None) -> Generator[_Fitted, None, None]:
        """Each model in turn. Our own threads also take its vote on the `scored` rows if given."""
        numbers = range(self._recipe.m)
        if self._workers.is_remote:
            return self._fit_remotely(numbers)

        def fit_and_vote(number: int) -> _Fitted:
            job, in_bag = self._job(number)
            member = job.run()
            del job  # its copy of the rows is not needed for the vote
            votes = None if scored is None else scored.votes(member, in_bag, self._recipe.p)
            return _Fitted(member, in_bag, votes)

        return self._workers.map(fit_and_vote, numbers)

    def _fit_remotely(self, numbers: range) -> Generator[_Fitted, None, None]:
        in_bag = {}

        def job(number: int) -> Job:
            made, in_bag[number] = self._job(number)
            return made

        with closing(self._workers.map_lazily(Job.run, map(job, numbers), len(numbers))) as members:
            for number, member in enumerate(members):
                yield _Fitted(member, in_bag.pop(number))

    def _job(self, number: int) -> tuple[Job, Ints]:
        random = stream(self._recipe.seed, number)
        draw = self._scheme.draw(number, random)
        in_bag = _NO_ROWS if self._recipe.q else self._scheme.in_bag(draw)
        if len(self._in_all):  # on these every model votes, as none is better placed
            in_bag = np.delete(in_bag, np.searchsorted(in_bag, self._in_all))
        return self._jobs.job(draw, random, self._scheme.has_counts), in_bag
