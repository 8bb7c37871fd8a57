"""Particle swarm optimisation, with adaptive inertia and neighbourhoods."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.runtime.jit import helper, kernel
from metacost_nb.runtime.parallel import Seed
from metacost_nb.search.optimum import Optimum, Patience, Search, minimise

ATTRACTION = 1.49
LEAST_INERTIA, MOST_INERTIA = 0.1, 1.1
_PATIENCE = 20


def pso(
    f: Callable[[Floats], Any],
    lower: Any,
    upper: Any,
    *,
    max_evaluations: int | None = None,
    random_state: Seed = 0,
) -> Optimum:
    """Minimise `f(x)` for `lower <= x <= upper` with a particle swarm.

    It stops when it stalls. Given `max_evaluations`, it starts afresh instead, until they are
    spent or ten runs in a row gain nothing.
    """
    return minimise(swarm, f, lower, upper, max_evaluations, random_state)


def swarm(search: Search, random: np.random.Generator) -> None:
    shape = min(100, 10 * search.n_dimensions), search.n_dimensions
    places, speeds = random.random(shape), random.uniform(-1.0, 1.0, shape)
    bests, records = places.copy(), search.values(places)
    fewest = max(2, len(places) // 4)
    neighbours, inertia, failures, patience = fewest, MOST_INERTIA, 0, Patience(_PATIENCE)
    for _ in range(200 * search.n_dimensions):
        record, ranking = records.min(), np.argsort(records, kind="stable")
        draws = random.random((shape[0], 2 * shape[1] + 1))
        _fly(places, speeds, bests, ranking, neighbours, inertia, draws)
        values = search.values(places)
        is_better = values < records
        bests[is_better], records[is_better] = places[is_better], values[is_better]
        if records.min() < record:
            failures, neighbours = max(0, failures - 1), fewest
        else:
            failures, neighbours = failures + 1, min(len(places), neighbours + fewest)
        inertia *= 2.0 if failures < 2 else 0.5 if failures > 5 else 1.0
        inertia = min(max(inertia, LEAST_INERTIA), MOST_INERTIA)
        if patience.is_over(records.min()):
            return


@helper
def _leader(rank: int, n_particles: int, neighbours: int, draw: float) -> int:
    """The best rank in a random neighbourhood that includes `rank`, found without drawing it."""
    all_absent = 1.0
    for better in range(rank):
        all_absent *= 1.0 - (neighbours - 1) / (n_particles - 1 - better)
        if draw >= all_absent:
            return better
    return rank


@kernel
def _fly(
    places: Floats,
    speeds: Floats,
    bests: Floats,
    ranking: Ints,
    neighbours: int,
    inertia: float,
    draws: Floats,
) -> None:
    for rank in range(ranking.size):
        i = ranking[rank]
        leader = ranking[_leader(rank, ranking.size, neighbours, draws[i, -1])]
        for j in range(places.shape[1]):
            own = draws[i, 2 * j] * (bests[i, j] - places[i, j])
            social = draws[i, 2 * j + 1] * (bests[leader, j] - places[i, j])
            speed = inertia * speeds[i, j] + ATTRACTION * (own + social)
            place = places[i, j] + speed
            places[i, j] = min(max(place, 0.0), 1.0)
            speeds[i, j] = speed if places[i, j] == place else 0.0
