"""The two loops of Table 1: fit a model to each resample, and let the models vote."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.metacost.members import Fitter, Job, Member
from metacost_nb.metacost.recipe import Recipe
from metacost_nb.metacost.schemes import rows_in_all, scheme_for
from metacost_nb.metacost.votes import Audience, Ballot, Panel
from metacost_nb.runtime.parallel import Workers, stream
from metacost_nb.table.training import TrainingSet

# A table on disk is voted on in chunks of about this many cells.
CELLS_A_CHUNK = 2**19
_NO_ROWS = np.empty(0, np.int64)


class _Voter(NamedTuple):
    member: Member
    barred: Ints  # the rows that it may not vote on
    ballot: Ballot | None = None


class Poll:
    """Votes are added in the order of the models, so that every route gives the same bits."""

    def __init__(self, training: TrainingSet, recipe: Recipe, workers: Workers) -> None:
        self._training, self._recipe, self._workers = training, recipe, workers
        self._fitter = Fitter(training, recipe, workers.is_remote)
        self._scheme = scheme_for(training.sample, recipe)
        self._in_all = _NO_ROWS if recipe.q else rows_in_all(self._scheme, recipe)
        self._panel = Panel((), recipe.p, len(training.classes), self._scheme.correction)

    def estimate(self, rows: Ints | None) -> Floats:
        """The probabilities of these rows, or of all. Each model is dropped once it has voted."""
        return self._count(rows, keep=False)[1]

    def panel(self) -> tuple[Panel, Floats]:
        """The models, and the probabilities of all rows."""
        return self._count_in_chunks() if self._training.is_on_disk else self._count(None, True)

    def _count(self, rows: Ints | None, keep: bool) -> tuple[Panel, Floats]:
        audience = Audience(self._training, rows, self._recipe.is_raw)
        members, total = [], audience.no_votes()
        with closing(self._voters(audience)) as voters:
            for member, barred, ballot in voters:
                (ballot or audience.ballot(member, barred, self._recipe.p)).add_to(total)
                members += [member] * keep
                del member, barred, ballot  # or they would live while the next is fitted
        return self._panel._replace(members=tuple(members)), self._panel.shares(total)

    def _count_in_chunks(self) -> tuple[Panel, Floats]:
        """All the models vote on one chunk before the next, so that the file is read once."""
        training, recipe = self._training, self._recipe
        voters = list(self._voters(None))
        total = np.zeros((training.n_rows, len(training.classes)))
        length = max(1, CELLS_A_CHUNK // max(len(training.schema.names), len(training.classes)))

        def count(start: int) -> None:
            chunk = total[start : start + length]
            audience = Audience(training, np.arange(start, start + len(chunk)), recipe.is_raw)
            for member, barred, _ in voters:
                audience.ballot(member, barred, recipe.p).add_to(chunk)

        list(self._workers.aside().map(count, range(0, len(total), length)))
        members = tuple(voter.member for voter in voters)
        return self._panel._replace(members=members), self._panel.shares(total)

    def _voters(self, audience: Audience | None) -> Generator[_Voter, None, None]:
        """Each model in turn. Our own threads also take its vote, if there is an audience."""
        numbers = range(self._recipe.m)
        if self._workers.is_remote:
            return self._remote_voters(numbers)

        def fit_and_vote(number: int) -> _Voter:
            job, barred = self._job(number)
            member = job.run()
            del job  # its copy of the rows is not needed for the vote
            ballot = None if audience is None else audience.ballot(member, barred, self._recipe.p)
            return _Voter(member, barred, ballot)

        return self._workers.map(fit_and_vote, numbers)

    def _remote_voters(self, numbers: range) -> Generator[_Voter, None, None]:
        barred = {}

        def job(number: int) -> Job:
            made, barred[number] = self._job(number)
            return made

        with closing(self._workers.map_lazily(Job.run, map(job, numbers), len(numbers))) as members:
            for number, member in enumerate(members):
                yield _Voter(member, barred.pop(number))

    def _job(self, number: int) -> tuple[Job, Ints]:
        random = stream(self._recipe.seed, number)
        draw = self._scheme.draw(number, random)
        barred = _NO_ROWS if self._recipe.q else draw.rows
        if len(self._in_all):  # on these every model votes, as none is better placed
            barred = np.delete(barred, np.searchsorted(barred, self._in_all))
        return self._fitter.job(draw, random, self._scheme.has_counts), barred
