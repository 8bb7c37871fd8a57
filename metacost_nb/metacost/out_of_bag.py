"""The two loops of the paper's Table 1: fit a model to each resample, and average their votes.

Unless `q`, a row gets only out-of-bag votes: those of the models that did not train on its group.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.metacost.members import Job, JobMaker, Member
from metacost_nb.metacost.recipe import Recipe
from metacost_nb.metacost.schemes import SCHEMES, rows_in_all
from metacost_nb.metacost.votes import Panel, RowsToScore, Votes
from metacost_nb.runtime.parallel import Workers, stream
from metacost_nb.table.tables import row_blocks
from metacost_nb.table.training import TrainingSet

# A table on disk is voted on in chunks of about this many values (4 MB), which stay in cache.
VALUES_PER_CHUNK = 2**19
_NO_ROWS = np.empty(0, np.intp)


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
