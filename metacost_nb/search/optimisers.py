"""Three searches of the unit cube that need no gradient.

- `swarm`: particle swarm optimisation, with adaptive inertia and neighbourhoods.
- `evolve`: a genetic algorithm on real genes, with an elite and selection by rank.
- `anneal`: simulated annealing, reheated from the best point so that a plateau cannot hold it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.runtime.parallel import Seed
from metacost_nb.search.optimum import Optimum, Patience, Search, minimise

# Clerc and Kennedy's constriction gives this pull towards a particle's own best and its leader's.
ATTRACTION = 1.49
# The customary range of inertia, and of rounds without progress before it stops.
MIN_INERTIA, MAX_INERTIA = 0.1, 1.1
_SWARM_PATIENCE = 20

# The customary settings: generations without progress before it stops, the share that survives
# unchanged, and the share of the other children that come from crossover and not mutation.
_GENETIC_PATIENCE = 50
_ELITE, _CROSSED = 0.05, 0.8
# A mutation's size is drawn over this many powers of ten, so that some explore and some polish.
_MUTATION_DECADES = 4

# The temperature falls by 5% a step, so a cooling ends at under 1% of where it began.
_STEPS, _COOLING = 100, 0.95
_LARGEST_EXPONENT = 700.0  # exp overflows at about 709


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
    neighbours, inertia, failures, patience = fewest, MAX_INERTIA, 0, Patience(_SWARM_PATIENCE)
    for _ in range(200 * search.n_dimensions):
        best_value, ranking = best_values.min(), np.argsort(best_values, kind="stable")
        draws = random.random((shape[0], 2 * shape[1] + 1))
        leaders = _leaders(ranking, neighbours, draws[:, -1])
        own = draws[:, 0:-1:2] * (best_points - points)
        social = draws[:, 1::2] * (best_points[leaders] - points)
        velocities = inertia * velocities + ATTRACTION * (own + social)
        moved = points + velocities
        points = moved.clip(0.0, 1.0)
        velocities[points != moved] = 0.0  # a wall stops a particle dead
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


def _leaders(ranking: Ints, neighbours: int, draws: Floats) -> Ints:
    """The best of each particle's random neighbourhood, found without drawing the rest of it.

    `ranking` has the particles, best first, and `draws` a uniform number for each particle.
    """
    n_others = np.arange(len(ranking) - 1, 0, -1)
    all_absent = np.cumprod(1.0 - (neighbours - 1) / n_others)  # of the best 1, 2, ... particles
    best_ranks = (all_absent > draws[:, None]).sum(axis=1)
    return np.asarray(ranking[np.minimum(best_ranks, np.argsort(ranking))])


def ga(
    f: Callable[[Floats], Any],
    lower: Any,
    upper: Any,
    *,
    max_evaluations: int | None = None,
    random_state: Seed = 0,
) -> Optimum:
    """Minimise `f(x)` for `lower <= x <= upper` with a genetic algorithm.

    It stops when it stalls. Given `max_evaluations`, it starts afresh instead, until they are
    spent or ten runs in a row gain nothing.
    """
    return minimise(evolve, f, lower, upper, max_evaluations, random_state)


def evolve(search: Search, random: np.random.Generator) -> None:
    n_genes = search.n_dimensions
    size, generations = 50 if n_genes <= 5 else 200, 100 * n_genes
    n_elite = int(np.ceil(_ELITE * size))
    n_crossed = round(_CROSSED * (size - n_elite))
    n_mutants = size - n_elite - n_crossed
    population = random.random((size, n_genes))
    values, patience = search.values(population), Patience(_GENETIC_PATIENCE)
    for generation in range(generations):
        ranking = np.argsort(values, kind="stable")
        population, values = population[ranking], values[ranking]
        parents = _parents(size, 2 * n_crossed + n_mutants, random)
        couples = np.sort(parents[: 2 * n_crossed].reshape(-1, 2))
        crossed = _crossed(population[couples[:, 0]], population[couples[:, 1]], random)
        decades = _MUTATION_DECADES * random.random(n_mutants) ** 2
        step_sizes = np.array([10.0**-each for each in decades.tolist()])  # NumPy's varies by CPU
        noise = random.standard_normal((n_mutants, n_genes)) * step_sizes[:, None]
        noise *= 1 - generation / generations
        genes = random.integers(n_genes, size=n_mutants)
        noise[1::2] *= np.arange(n_genes) == genes[1::2, None]  # half change in only one gene
        mutants = population[parents[2 * n_crossed :]] + noise
        children = np.concatenate([crossed, mutants]).clip(0.0, 1.0)
        population[n_elite:], values[n_elite:] = children, search.values(children)
        if patience.is_over(values.min()):
            return


def _parents(size: int, count: int, random: np.random.Generator) -> Ints:
    """Ranks by stochastic universal sampling, with shares of 1 / sqrt(rank), shuffled."""
    ends = np.cumsum(1 / np.sqrt(np.arange(1, size + 1)))
    pointers = (random.random() + np.arange(count)) * (ends[-1] / count)
    return random.permutation(np.searchsorted(ends[:-1], pointers, side="right"))


def _crossed(better: Floats, worse: Floats, random: np.random.Generator) -> Floats:
    """Uniform crossover for even children, and line recombination (to follow valleys) for odd."""
    draws = random.random(better.shape)
    children = np.where(draws < 0.5, better, worse)
    children[1::2] = (better + (2.0 * draws[:, :1] - 0.5) * (better - worse))[1::2]
    return children


def sa(
    f: Callable[[Floats], Any],
    lower: Any,
    upper: Any,
    *,
    max_evaluations: int | None = None,
    random_state: Seed = 0,
) -> Optimum:
    """Minimise `f(x)` for `lower <= x <= upper` by simulated annealing.

    It stops when it stalls. Given `max_evaluations`, it starts afresh instead, until they are
    spent or ten runs in a row gain nothing.
    """
    return minimise(anneal, f, lower, upper, max_evaluations, random_state)


def anneal(search: Search, random: np.random.Generator) -> None:
    annealer, moved = _Annealer(search, random), 1.0
    patience = Patience(5 * search.n_dimensions)
    for cooling in range(30 * search.n_dimensions):
        # Every other cooling searches locally, on the scale by which the best point last moved.
        before = annealer.best
        annealer.cool(min(1.0, 2 * moved) if cooling % 2 else 1.0)
        moved = float(abs(annealer.best - before).max()) or moved * (0.1 if cooling % 2 else 1.0)
        if patience.is_over(annealer.best_value):
            return


class _Annealer:
    def __init__(self, search: Search, random: np.random.Generator) -> None:
        self._search, self._random = search, random
        self.best = random.random((1, search.n_dimensions))
        self.best_value = float(search.values(self.best)[0])

    def cool(self, step_size: float) -> None:
        """From the best point, take steps that shrink from `step_size` as the temperature falls."""
        point, value, rise = self.best, self.best_value, 0.0
        directions = self._directions()
        draws, chances = self._random.random(directions.shape), self._random.random(_STEPS)
        for step, chance in enumerate(chances.tolist()):
            temperature = _COOLING**step
            moved = point + step_size * temperature * directions[step]
            # A coordinate that would leave the cube lands between where it was and that bound.
            inside = moved.clip(0.0, 1.0)
            trial = np.where(moved == inside, moved, inside + draws[step] * (point - inside))
            trial_value = float(self._search.values(trial)[0])
            change = 0.0 if trial_value == value else trial_value - value
            if 0 < change < math.inf:
                rise = 0.8 * rise + 0.2 * change  # the usual rise, so that f's units do not matter
            if chance < acceptance(change, temperature * rise):
                point, value = trial, trial_value
            if value < self.best_value:
                self.best, self.best_value = point, value

    def _directions(self) -> Floats:
        """Half point anywhere, and half along one axis."""
        directions = self._random.standard_normal((_STEPS, self._search.n_dimensions))
        axes = self._random.integers(directions.shape[1], size=(_STEPS // 2, 1))
        directions[::2] *= np.arange(directions.shape[1]) == axes
        directions[1::2] /= math.sqrt(directions.shape[1])
        return directions


def acceptance(change: float, temperature: float) -> float:
    """The chance of taking a step: certain if it is downhill, and otherwise at most a half."""
    if change <= 0:
        return 1.0 if change < 0 else 0.5
    is_possible = change < _LARGEST_EXPONENT * temperature
    return 1 / (1 + math.exp(change / temperature)) if is_possible else 0.0
