"""Cost ratios from pairwise judgements, with a check that the judgements agree."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import shown, warn, whole_number
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import name_text
from metacost_nb.costs.forms import Costs, CostSource, miss_matrix
from metacost_nb.judgements.eigen import RANDOM_INDEX, SCALE, consistency, principal
from metacost_nb.judgements.reading import (
    LARGEST_JUDGEMENT,
    Judgements,
    check_connected,
    connected_groups,
    read_judgements,
)

LARGEST_CR = 0.1  # Saaty's limit
_MAX_TIES_TRIED = 6  # each costs two eigenvectors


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
