"""The ways to combine the members' votes.

The paper's combiners weigh the members by the cost of their votes on the validation rows. The
`auto` combiner votes softly instead, with `ballots`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, read_only
from metacost_nb.ensemble.members import FittedMember
from metacost_nb.lvq.losses import RowLosses
from metacost_nb.lvq.online import TIE_TOLERANCE
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import kernel
from metacost_nb.search.optimisers import anneal, evolve, swarm
from metacost_nb.search.optimum import Run, Search
from metacost_nb.table.training import Sample

# Costs are rounded to this grain, so that their units and order of summing cannot break a tie.
_GRAIN = 2.0**-40

# The cost of votes is a step function, so a search often stalls early. It restarts until it has
# used this budget.
_EVALUATIONS_PER_MEMBER = 500

# Grades keep this many bits, so that the units of the costs cannot change them.
_BITS = 30


class VoteTable:
    """Rows with the same votes are merged, and unanimous ones are a constant.

    Costs are shares of the most that the rows could lose, so they run from 0 to 1.
    """

    def __init__(self, votes: Array, sample: Sample, by_row: RowLosses, preference: Ints) -> None:
        """`votes` is members x the sample's rows. Classes are kept as ranks in `preference`."""
        self.n_members = len(votes)
        examples, patterns = _patterns(votes, len(preference))
        ranks = np.argsort(preference)[votes[:, examples].T]
        losses = by_row.risks(patterns, len(examples), sample)[:, preference]
        with np.errstate(under="ignore"):
            most = by_row.losses.max(axis=1)[by_row.loss_rows[sample.rows]]
            losses /= (most * sample.weights[sample.rows]).sum() or 1.0
        is_split = (ranks != ranks[:, :1]).any(axis=1)
        self._constant = float(losses[~is_split, ranks[~is_split, 0]].sum())
        self._ranks, self._losses = read_only(ranks[is_split]), read_only(losses[is_split])
        space = np.empty(self.n_members), np.zeros(len(preference))
        self._arguments = self._ranks, self._losses, self._constant, *space

    def costs(self, weights: Floats) -> Floats:
        """The cost of voting by each row of weights, once `normalised`."""
        costs = np.empty(len(weights))
        for batch in in_batches(len(weights), self._ranks.size):
            _costs(*self._arguments, weights[batch], costs[batch])
        return costs

    def member_costs(self) -> Floats:
        return _rounded(self._constant + self._member_losses().sum(axis=0))

    def floor(self) -> float:
        """No weights cost less than the best of the votes cast on each row."""
        return float(_rounded(self._constant + self._member_losses().min(axis=1).sum()))

    def _member_losses(self) -> Floats:
        return np.take_along_axis(self._losses, self._ranks, 1)


def _rounded(costs: Floats) -> Floats:
    return np.asarray(np.rint(costs / _GRAIN) * _GRAIN)


def normalised(weights: Floats) -> Floats:
    """Each row of weights scaled to sum to 1. All zeros mean equal weights."""
    weights = weights + ~weights.any(axis=-1, keepdims=True)
    return np.asarray(weights / weights.cumsum(axis=-1)[..., -1:])


def _patterns(votes: Array, n_classes: int) -> tuple[Ints, Ints]:
    """One row of each distinct pattern of votes, and each row's pattern."""
    keys, limit = np.zeros(votes.shape[1], np.int64), 1
    for cast in votes:
        if limit * n_classes > 2**62:
            keys, limit = np.unique(keys, return_inverse=True)[1].astype(np.int64), len(keys)
        keys, limit = keys * n_classes + cast, limit * n_classes
    _, examples, patterns = np.unique(keys, return_index=True, return_inverse=True)
    return examples, patterns.astype(np.intp)


@kernel
def _costs(
    ranks: Ints,
    losses: Floats,
    constant: float,
    shares: Floats,
    totals: Floats,
    weights: Floats,
    costs: Floats,
) -> None:
    """Weighted plurality voting, counted as `Committee` counts it, to the bit.

    `ranks` is patterns x members: the class that each votes for, as its rank in a tie. `losses`
    is patterns x ranks: what the pattern's rows lose if that class wins. `weights` is candidates
    x members, and `costs` gets each candidate's cost. `shares` (members) and `totals` (classes,
    all zeros between patterns) are scratch space.
    """
    for i in range(costs.size):
        cost, whole = constant, 0.0
        for weight in weights[i]:
            whole += weight
        for member in range(shares.size):
            shares[member] = weights[i, member] / whole if whole > 0 else 1 / shares.size
        for pattern in range(ranks.shape[0]):
            cast = ranks[pattern]
            for member in range(cast.size):
                totals[np.uint64(cast[member])] += shares[member]
            winner, most = cast[0], 0.0
            for rank in cast:
                total = totals[np.uint64(rank)]
                totals[np.uint64(rank)] = 0.0
                if total > most or (total == most and rank < winner):
                    winner, most = rank, total
            cost += losses[pattern, winner]
        costs[i] = np.rint(cost / _GRAIN) * _GRAIN


def _simple(table: VoteTable, random: np.random.Generator) -> Floats:
    return np.ones(table.n_members)


def _direct(table: VoteTable, random: np.random.Generator) -> Floats:
    return np.maximum(1 - table.member_costs(), 0.0)


def _best(table: VoteTable, random: np.random.Generator) -> Floats:
    return np.asarray(np.arange(table.n_members) == table.member_costs().argmin(), np.float64)


def _worst(table: VoteTable, random: np.random.Generator) -> Floats:
    return np.asarray(np.arange(table.n_members) == table.member_costs().argmax(), np.float64)


def _searched(run: Run, table: VoteTable, random: np.random.Generator) -> Floats:
    """What the search finds, unless equal votes are as good or one member is better."""
    equal = _simple(table, random)
    search, floor = Search(table.costs, table.n_members), table.floor()
    search.values(equal[None])
    while search.best > floor and search.evaluations < _EVALUATIONS_PER_MEMBER * table.n_members:
        run(search, random)
    search.values(_best(table, random)[None])
    return search.point


_COMBINERS: dict[str, Callable[[VoteTable, np.random.Generator], Floats]] = {
    "simple": _simple,
    "direct": _direct,
    "pso": partial(_searched, swarm),
    "ga": partial(_searched, evolve),
    "sa": partial(_searched, anneal),
    "best": _best,
    "worst": _worst,
}
COMBINERS = tuple(_COMBINERS)


def combine(name: str, table: VoteTable, random: np.random.Generator) -> Floats:
    with np.errstate(under="ignore"):
        return normalised(_COMBINERS[name](table, random))


def pruned(weights: Floats, least: float, costs: Floats) -> Floats:
    """Drop the lightest member, or the costliest of equals, until each left weighs `least`."""
    for at in np.lexsort((-np.arange(len(costs)), -costs, weights))[:-1]:
        if 0 < weights[at] < least * (1 - 1e-12):  # five fifths may each round to under 0.2
            weights = normalised(np.where(np.arange(len(weights)) == at, 0.0, weights))
    return weights


def ballots(member: FittedMember, sample: Sample, losses: RowLosses) -> Floats:
    """Outcomes x predictions: what each saves a row of that outcome, against the costliest.

    The mean is over one row more than there are, so an outcome seen in few rows has less say.
    """
    outcomes, weights = member.outcomes[sample.rows].astype(np.intp), sample.weights[sample.rows]
    risks = losses.risks(outcomes, len(member.labels), sample)
    costliest = risks.max(axis=1, keepdims=True)
    with np.errstate(under="ignore"):
        support = np.bincount(outcomes, weights, len(risks)) + min(1.0, weights.mean())
        savings = np.where(risks < costliest * (1 - TIE_TOLERANCE), costliest - risks, 0.0)
        fractions, exponents = np.frexp(savings / support[:, None])
        return np.asarray(np.ldexp(np.rint(fractions * 2**_BITS), exponents - _BITS))
