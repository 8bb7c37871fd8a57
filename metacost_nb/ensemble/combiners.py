"""The paper's ways to weigh the members, each judged on the validation rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.ensemble.votes import VoteTable, normalised
from metacost_nb.search.annealing import anneal
from metacost_nb.search.genetic import evolve
from metacost_nb.search.optimum import Run, Search
from metacost_nb.search.swarm import swarm

# The cost of votes is a step function, so a search often stalls early. It restarts until it has
# used this budget.
_EVALUATIONS_PER_MEMBER = 500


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
