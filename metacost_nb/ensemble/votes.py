"""The cost of weighted votes on the validation rows: what the combiners minimise."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, read_only
from metacost_nb.lvq.losses import RowLosses
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import kernel
from metacost_nb.table.training import Sample

# Costs are rounded to this grain, so that their units and order of summing cannot break a tie.
_GRAIN = 2.0**-40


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
    return examples, patterns.astype(np.int64)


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
