"""What the optimisers share: the box, the budget, and the best point seen."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Frozen
from metacost_nb.common.checks import number_array, shown, whole_number
from metacost_nb.runtime.parallel import root_seed, stream

MAX_DIMENSIONS = 10_000  # far past what a search without gradients can solve
# A run has stalled when its best value falls by no more than this share of itself.
STALL = 1e-6
# Under a budget the search starts afresh, until this many runs in a row have found nothing new.
IDLE_RUNS = 10


class Optimum(Frozen):
    """The best point `x` that a search saw, and its `value`.

    `history` holds the best value so far after each of the `evaluations`.
    """

    x: Floats
    value: float
    evaluations: int
    history: Floats

    def __repr__(self) -> str:
        x = np.array2string(self.x, precision=6, separator=", ", threshold=12)
        return f"<Optimum: value {self.value:.6g} at {x}; {self.evaluations:,} evaluations>"


class _BudgetSpentError(Exception):
    """Ends a run in mid-step, when the budget is used up."""


class Search:
    """An objective on the unit cube, with a budget. It remembers the best `point`."""

    def __init__(
        self, objective: Callable[[Floats], Floats], n_dimensions: int, budget: float = np.inf
    ) -> None:
        """`objective` takes points x dimensions and gives a value for each."""
        self._objective, self.n_dimensions, self._left = objective, n_dimensions, budget
        self._values: list[float] = []
        self.point, self.best = np.zeros(n_dimensions), np.inf

    @property
    def history(self) -> Floats:
        return np.minimum.accumulate(self._values)

    @property
    def evaluations(self) -> int:
        return len(self._values)

    def values(self, points: Floats) -> Floats:
        """The objective at these points in the unit cube."""
        if self._left < len(points):
            if self._left:
                self.values(points[: int(self._left)])
            raise _BudgetSpentError
        values = self._objective(points)
        at = values.argmin()
        if values[at] < self.best or not self._values:
            self.point, self.best = points[at].copy(), float(values[at])
        self._values += values.tolist()
        self._left -= len(points)
        return values


Run = Callable[[Search, np.random.Generator], None]


class Patience:
    """Tells when the best value has stalled for so many rounds."""

    def __init__(self, rounds: int) -> None:
        self._rounds, self._idle, self._best = rounds, 0, np.inf

    def is_over(self, best: float) -> bool:
        best = float(best)
        if best + STALL * abs(best) < self._best:
            self._best, self._idle = best, 0
        else:
            self._idle += 1
        return self._idle >= self._rounds


def minimise(
    run: Run, f: Any, lower: Any, upper: Any, max_evaluations: Any, random_state: Any
) -> Optimum:
    """Check a user's problem, and make one run of it, or as many as the budget allows."""
    if not callable(f):
        raise TypeError(f"f must be a function of one point, not {shown(f)}")
    is_open = max_evaluations is None
    budget = np.inf if is_open else whole_number(max_evaluations, "max_evaluations")
    box = _box(lower, upper)
    search = Search(
        lambda points: np.array([_value(f, x) for x in _in_box(points, *box)]), len(box[0]), budget
    )
    random, patience = stream(root_seed(random_state)), Patience(IDLE_RUNS)
    try:
        run(search, random)
        while not is_open and not patience.is_over(search.best):
            run(search, random)
    except _BudgetSpentError:
        pass
    x = _in_box(search.point, *box)
    return Optimum(x=x, value=search.best, evaluations=search.evaluations, history=search.history)


def _in_box(points: Floats, lower: Floats, upper: Floats) -> Floats:
    with np.errstate(all="ignore"):  # this form can overflow only by its last rounding
        return np.minimum(np.maximum(lower * (1 - points) + upper * points, lower), upper)


def _box(lower: Any, upper: Any) -> tuple[Floats, Floats]:
    low, high = number_array(lower, "lower"), number_array(upper, "upper")
    if low.ndim > 1 or high.ndim > 1 or (low.ndim == high.ndim and low.shape != high.shape):
        raise ValueError(
            "lower and upper must each hold one bound for each coordinate, or be a number; "
            f"their shapes are {low.shape} and {high.shape}"
        )
    low, high = (np.array(bound, ndmin=1) for bound in np.broadcast_arrays(low, high))
    if not 1 <= len(low) <= MAX_DIMENSIONS:
        raise ValueError(f"the box must have 1 to {MAX_DIMENSIONS:,} coordinates, not {len(low):,}")
    if (low > high).any():
        at = int(np.argmax(low > high))
        raise ValueError(f"lower[{at}] is {low[at]}, which is above upper[{at}], {high[at]}")
    return low, high


def _value(f: Callable[[Floats], Any], point: Floats) -> float:
    result = f(point.copy())  # f may keep or change what it is given
    value = result if isinstance(result, float) else _as_float(result)
    if value is None:
        raise TypeError(f"f must return one number, but at {shown(point)} gave {shown(result)}")
    if value != value:
        raise ValueError(f"f returned NaN at {shown(point)}; return inf for a point to avoid")
    return float(value)


def _as_float(result: Any) -> float | None:
    """None unless it is one real number. NumPy would read a masked one as 0."""
    try:
        array = np.asarray(result)
        is_real = array.dtype.kind in "biufO" and not isinstance(array.item(), (str, bytes))
        return float(array.item()) if is_real and not np.ma.is_masked(result) else None
    except (TypeError, ValueError, OverflowError):
        return None
