"""Cost ratios as the principal eigenvector of pairwise judgements, and whether those agree."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import shown, warn, whole_number
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import name_text
from metacost_nb.costs.forms import Costs, CostSource, miss_matrix
from metacost_nb.judgements.reading import (
    LARGEST_JUDGEMENT,
    Judgements,
    check_connected,
    connected_groups,
    read_judgements,
)
from metacost_nb.runtime.batches import STEPS_PER_CALL
from metacost_nb.runtime.numerics import exp, log, solve

LARGEST_CR = 0.1  # Saaty's limit
_MAX_TIES_TRIED = 6  # each costs two eigenvectors
# Saaty's scale: 1/9 to 1/2, and 1 to 9.
SCALE = np.concatenate([1 / np.arange(9.0, 1.0, -1.0), np.arange(1.0, 10.0)])
# Saaty's mean CI of random matrices, for 3 to 15 classes, by the year of the table.
RANDOM_INDEX = {
    1980: (0.58, 0.90, 1.12, 1.24, 1.32, 1.41, 1.45, 1.49, 1.51, 1.48, 1.56, 1.57, 1.59),
    2005: (0.52, 0.89, 1.11, 1.25, 1.35, 1.40, 1.45, 1.49, 1.52, 1.54, 1.56, 1.58, 1.59),
}
_PRECISION = 1e-13  # a few hundred roundings of a float64
# Power iteration usually settles within the second number. Past the first, LAPACK takes over.
_MAX_ITERATIONS, _USUAL_ITERATIONS = 500, 20
_WIDEST_LOG_RATIO = 600.0  # exp overflows at about 709
_SIMULATED_ENTRIES = 1_000_000  # enough for the random index to two decimals


@pickled
class Suggestion(NamedTuple):
    """The judgement `pair[0]` over `pair[1]` was `given`. With `value` instead, CR is `cr`."""

    pair: tuple[Any, Any]
    given: float
    value: float
    cr: float

    def __str__(self) -> str:
        outcome = "" if self.cr < LARGEST_CR else ", so others need another look too"
        return (
            f"the worst is {shown(self.pair[0])} over {shown(self.pair[1])}, judged "
            f"{on_scale(self.given)}; {on_scale(self.value)} would make CR {self.cr:.3f}{outcome}"
        )


class Priorities(CostSource):
    """The result of `ahp`. Pass it as `C`, and missing a class costs its ratio.

    `lambda_max` is the principal eigenvalue, `ci` the consistency index and `cr` the consistency
    ratio. `suggestion` is None if the judgements are `consistent`.
    """

    lambda_max: float
    ci: float
    cr: float
    suggestion: Suggestion | None
    _judgements: Judgements
    _weights: Floats

    @property
    def weights(self) -> dict[Any, float]:
        """Each class's share of the principal eigenvector."""
        return dict(zip(self._judgements.names, self._weights.tolist(), strict=True))

    @property
    def ratios(self) -> dict[Any, float]:
        """The cost of missing each class, the cheapest being 1."""
        least = float(self._weights.min())
        return {name: weight / least for name, weight in self.weights.items()}

    @property
    def consistent(self) -> bool:
        return self.cr < LARGEST_CR

    def _as_costs(self) -> Costs:
        if not self.consistent:
            raise ValueError(f"C cannot be used as costs, since {self._verdict()}")
        return Costs(self._judgements.classes, miss_matrix(self._weights / self._weights.min()))

    def _verdict(self) -> str:
        if self.consistent:
            return f"the judgements are consistent (CR {self.cr:.3f}, below {LARGEST_CR})"
        return (
            f"the judgements are inconsistent (CR {self.cr:.3f}, not below {LARGEST_CR}): "
            f"{self.suggestion}"
        )

    def __str__(self) -> str:
        ratios, verdict = self.ratios, self._verdict()
        lines = [
            f"  Missing {name_text(name)} costs {ratios[name]:.4g} (weight {weight:.4g})."
            for name, weight in sorted(self.weights.items(), key=lambda item: -item[1])
        ]
        return "\n".join(["Cost ratios:", *lines, f"{verdict[0].upper()}{verdict[1:]}."])

    def __repr__(self) -> str:
        ratios = {name: round(ratio, 3) for name, ratio in self.ratios.items()}
        return f"<Priorities: ratios {shown(ratios)}; CR {self.cr:.3f}>"


def ahp(judgements: Any, *, classes: Any = None, random_index: int = 1980) -> Priorities:
    """Cost ratios from pairwise judgements, by the analytic hierarchy process.

    `{("fire", "ok"): 9}` says that missing a fire is 9 times as bad as misjudging an ok, as does
    a matrix with 9 in fire's row and ok's column. `classes` names a matrix's axes in the order
    given. Pairs may be left out (None or NaN in a matrix), if the rest link all the classes.
    `random_index` picks Saaty's table of 1980 or of 2005 for the consistency ratio.
    """
    table = whole_number(random_index, "random_index")
    if table not in RANDOM_INDEX:
        raise ValueError(f"random_index must be 1980 or 2005, the year of a table, not {table}")
    given = read_judgements(judgements, classes)
    check_connected(given)
    with np.errstate(under="ignore"):
        weights, value = principal(given.matrix)
        ci, cr = consistency(value, len(weights), table)
        suggestion = None if cr < LARGEST_CR else _suggestion(given, weights, table)
    result = Priorities(
        lambda_max=value, ci=ci, cr=cr, suggestion=suggestion, _judgements=given, _weights=weights
    )
    if not result.consistent:
        warn(result._verdict())
    return result


def _suggestion(given: Judgements, weights: Floats, table: int) -> Suggestion:
    """Revise the judgement that most overstates its ratio of weights.

    Among equals, as all three of three classes are, take the revision that helps most.
    """
    excess = np.nan_to_num(given.matrix * weights / weights[:, None])
    np.fill_diagonal(excess, 0.0)
    while True:
        worst = np.argwhere(excess >= excess.max() * (1 - 1e-9))[:_MAX_TIES_TRIED]
        if found := [it for i, j in worst if (it := _revised(given, i, j, table))]:
            return min(found, key=lambda suggestion: round(suggestion.cr, 9))
        excess[worst[:, 0], worst[:, 1]] = 0.0


def _revised(given: Judgements, i: int, j: int, table: int) -> Suggestion | None:
    """What the other judgements make of this pair, if they link it."""
    matrix = given.matrix.copy()
    matrix[i, j] = matrix[j, i] = np.nan
    if len(connected_groups(matrix)) > 1:
        return None
    weights, _ = principal(matrix)
    ratio = np.clip(weights[i] / weights[j], 1 / LARGEST_JUDGEMENT, LARGEST_JUDGEMENT)
    # A judge who has gone past 9 is not held to the scale.
    is_free = np.nanmax(given.matrix) > SCALE[-1] * 1.05 and not SCALE[0] <= ratio <= SCALE[-1]
    value = float(f"{ratio:.3g}" if is_free else SCALE[abs(np.log(SCALE / ratio)).argmin()])
    matrix[i, j], matrix[j, i] = value, 1 / value
    _, cr = consistency(principal(matrix)[1], len(matrix), table)
    return Suggestion((given.names[i], given.names[j]), float(given.matrix[i, j]), value, cr)


def on_scale(value: float) -> str:
    return f"{value:.4g}" if value >= 1 else f"1/{1 / value:.4g}"


def principal(matrix: Floats) -> tuple[Floats, float]:
    """The weights and the eigenvalue. Missing judgements (NaN) go by Harker's rule."""
    missing = np.isnan(matrix)
    logs = log(np.where(missing, 1.0, matrix))
    # Dividing out the log-least-squares weights leaves an eigenvector near 1 in every place, so
    # that small weights are as exact as large ones, and a consistent matrix is solved already.
    guess = solve(np.diag((~missing).sum(axis=1)) + missing * 1.0, logs.sum(axis=1))
    if np.ptp(guess) > _WIDEST_LOG_RATIO:
        raise ValueError("these judgements multiply up to cost ratios too large for a number")
    balanced = np.where(missing, 0.0, exp(logs - guess[:, None] + guess))
    np.fill_diagonal(balanced, 1 + missing.sum(axis=1))
    with np.errstate(all="ignore"):
        vector, value = _eigenpair(balanced)
        weights = vector / vector.max() * exp(guess - guess.max())
        is_sound = np.allclose(balanced @ vector / vector, value, rtol=1e-8)
    if not (is_sound and weights.min() > np.exp(-_WIDEST_LOG_RATIO) * weights.max()):
        raise ValueError("these judgements contradict each other too much to give any weights")
    is_exact = value < len(matrix) * (1 + 10 * _PRECISION)
    return weights / weights.sum(), float(len(matrix) if is_exact else value)


def consistency(value: float, n_classes: int, table: int) -> tuple[float, float]:
    """CI and CR, given the eigenvalue."""
    if n_classes <= 2 or value == n_classes:
        return 0.0, 0.0
    index, known = (value - n_classes) / (n_classes - 1), RANDOM_INDEX[table]
    mean = known[n_classes - 3] if n_classes - 3 < len(known) else simulated_index(n_classes)
    return index, index / mean


@cache
def simulated_index(n_classes: int) -> float:
    """The mean CI of matrices drawn evenly from the scale, with a fixed seed."""
    shape = max(1, _SIMULATED_ENTRIES // n_classes**2), n_classes, n_classes
    logs = np.triu(np.random.default_rng(0).choice(np.log(SCALE), shape), 1)
    matrices, vectors = np.exp(logs - logs.swapaxes(1, 2)), np.ones((*shape[:2], 1))
    for _ in range(2 * _USUAL_ITERATIONS):
        vectors = matrices @ (vectors / vectors.sum(axis=1, keepdims=True))
    return float(vectors.sum(axis=1).mean() - n_classes) / (n_classes - 1)


def _eigenpair(matrix: Floats) -> tuple[Floats, float]:
    most = min(_MAX_ITERATIONS, max(_USUAL_ITERATIONS, 10 * STEPS_PER_CALL // matrix.size))
    vector, value = _iterated(matrix, np.ones(len(matrix)), most)
    if value:
        return vector, value
    # Strong cycles, or very few judgements, leave other eigenvalues almost as large.
    values, vectors = np.linalg.eig(matrix)
    largest = values.real.argmax()
    # Its smallest entries are only rounding, until iteration has worked them out from the rest.
    vector = np.maximum(np.abs(vectors[:, largest]), _PRECISION)
    return _iterated(matrix, vector, most)[0], float(values[largest].real)


def _iterated(matrix: Floats, vector: Floats, most: int) -> tuple[Floats, float]:
    """Power iteration for at most `most` rounds. The eigenvalue is 0 if it has not settled."""
    for _ in range(most):
        product = (matrix * vector).cumsum(axis=1)[:, -1]  # BLAS's order of adding varies by CPU
        ratios, vector = product / vector, product / product[0]
        low, high = ratios.min(), ratios.max()  # the eigenvalue always lies between these
        if high - low <= _PRECISION * high:
            return vector, float(low + high) / 2
    return vector, 0.0
