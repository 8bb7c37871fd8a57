"""Particle swarm optimisation, with adaptive inertia and neighbourhoods."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.runtime.jit import helper, kernel
from metacost_nb.runtime.parallel import Seed
from metacost_nb.search.optimum import Optimum, Patience, Search, minimise

# Clerc and Kennedy's constriction gives this pull towards a particle's own best and its leader's.
ATTRACTION = 1.49
# The customary range of inertia, and of rounds without progress before it stops.
MIN_INERTIA, MAX_INERTIA = 0.1, 1.1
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
    points, velocities = random.random(shape), random.uniform(-1.0, 1.0, shape)
    best_points, best_values = points.copy(), search.values(points)
    fewest = max(2, len(points) // 4)
    neighbours, inertia, failures, patience = fewest, MAX_INERTIA, 0, Patience(_PATIENCE)
    for _ in range(200 * search.n_dimensions):
        best_value, ranking = best_values.min(), np.argsort(best_values, kind="stable")
        draws = random.random((shape[0], 2 * shape[1] + 1))
        _move_particles(points, velocities, best_points, ranking, neighbours, inertia, draws)
        values = search.values(points)
        is_better = values < best_values
        best_points[is_better], best_values[is_better] = points[is_better], values[is_better]
        if best_values.min() < best_value:
            failures, neighbours = max(0, failures - 1), fewest
        else:
            failures, neighbours = failures + 1, min(len(points), neighbours + fewest)
        inertia *= 2.0 if failures < 2 else 0.5 if failures > 5 else 1.0
        inertia = min(max(inertia, MIN_INERTIA), MAX_INERTIA)
        if patience.is_over(best_values.min()):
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
def _move_particles(
    points: Floats,
    velocities: Floats,
    best_points: Floats,
    ranking: Ints,
    neighbours: int,
    inertia: float,
    draws: Floats,
) -> None:
    """One velocity and position update of every particle, in place. A wall stops a particle dead.

    points, velocities, best_points: particles x dimensions. ranking: the particles, best first.
    draws: particles x (2 uniform numbers for each dimension, and one to pick the leader).
    """
    for rank in range(ranking.size):
        i = ranking[rank]
        leader = ranking[_leader(rank, ranking.size, neighbours, draws[i, -1])]
        for j in range(points.shape[1]):
            own = draws[i, 2 * j] * (best_points[i, j] - points[i, j])
            social = draws[i, 2 * j + 1] * (best_points[leader, j] - points[i, j])
            velocity = inertia * velocities[i, j] + ATTRACTION * (own + social)
            point = points[i, j] + velocity
            points[i, j] = min(max(point, 0.0), 1.0)
            velocities[i, j] = velocity if points[i, j] == point else 0.0
