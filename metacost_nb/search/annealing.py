"""Simulated annealing, reheated from the best point so that a plateau cannot hold it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.runtime.jit import kernel
from metacost_nb.runtime.parallel import Seed
from metacost_nb.search.optimum import Optimum, Patience, Search, minimise

# The temperature falls by 5% a step, so a cooling ends at under 1% of where it began.
_STEPS, _COOLING = 100, 0.95
_LARGEST_EXPONENT = 700.0  # exp overflows at about 709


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
            temperature, trial = _COOLING**step, np.empty_like(point)
            _step(point[0], directions[step], step_size * temperature, draws[step], trial[0])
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


@kernel
def _step(point: Floats, direction: Floats, length: float, draws: Floats, trial: Floats) -> None:
    """A random-walk proposal in the unit cube, written to `trial`. Every array is by coordinate.

    A coordinate that would leave the cube lands between where it was and that bound, by `draws`.
    """
    for j in range(point.size):
        moved = point[j] + length * direction[j]
        inside = min(max(moved, 0.0), 1.0)
        trial[j] = moved if moved == inside else inside + draws[j] * (point[j] - inside)
