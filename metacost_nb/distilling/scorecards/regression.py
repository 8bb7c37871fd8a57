"""Cost-weighted logistic regression by Newton's method, with stepwise choice of its lines.

Each Newton step is a weighted least-squares problem. On its normal equations, the sweep operator
puts a line in or takes it out exactly, and shows what doing so for any other line would gain.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.distilling.scorecards.lines import Derivatives
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import kernel
from metacost_nb.runtime.numerics import exp, log

# No row asks for a change of more than this in its log-odds, so that a step cannot overshoot.
_LONGEST_STEP = 3.0
# A row whose curvature is under this share of the mean is left out of the step.
_NEGLIGIBLE = 0.002


class PairwiseLoss:
    """A logistic loss between each row's best prediction and each other one.

    A pair weighs what choosing wrongly between them would cost, so the fit is closest where it
    decides the most.
    """

    def __init__(self, risks: Floats, is_soft: bool) -> None:
        """`risks` is predictions x rows. A soft loss fits the log-odds of the risks themselves,
        which ranks the rows all along the scale, and not only near the one cut-off."""
        self._best, self._rows = risks.argmin(axis=0), np.arange(risks.shape[1])
        least = risks.min(axis=0)
        # Of each pair: the weight on the worse prediction's side, and on both sides together.
        self._against = np.repeat([least * is_soft], len(risks), axis=0)
        self._against[self._best, self._rows] = 0
        self._weights = risks - least + 2 * self._against
        self.total_weight = float(self._weights.sum()) / (len(risks) - 1)

    def derivatives(self, totals: Floats) -> Derivatives:
        """`totals` is predictions x rows, or of two predictions, only the second's lead."""
        is_single = len(totals) == 1
        wrong = 1 / (1 + exp(self._margins(totals, self._rows)))
        residuals, curvatures = self._against - self._weights * wrong, self._weights * wrong
        curvatures = np.maximum(curvatures * (1 - wrong), np.abs(residuals) / _LONGEST_STEP)
        residuals[self._best, self._rows] = -residuals.sum(axis=0)
        curvatures[self._best, self._rows] = curvatures.sum(axis=0)
        if is_single:
            residuals, curvatures = residuals[1:], curvatures[1:]
        else:
            curvatures *= 2  # each total steps alone, and its rival will step as far
        is_kept = curvatures > _NEGLIGIBLE * curvatures.mean(axis=1, keepdims=True)
        return Derivatives(residuals * is_kept, curvatures * is_kept)

    def value(self, totals: Floats, rows: Ints) -> float:
        """On these rows, whose `totals` are given."""
        margins = self._margins(totals, rows)
        losses = self._weights[:, rows] * log(1 + exp(-margins)) + self._against[:, rows] * margins
        return float(losses.sum())

    def _margins(self, totals: Floats, rows: Ints) -> Floats:
        scores = np.concatenate([np.zeros_like(totals), totals]) if len(totals) == 1 else totals
        return np.asarray(np.clip(scores[self._best[rows], np.arange(len(rows))] - scores, -30, 30))

    def underestimate(
        self, totals: Floats, derivatives: Derivatives, values: Floats, weights: Floats
    ) -> float:
        """How many times more a line's removal would lose than a Newton step expects.

        A strong line leaves its rows with little curvature, so it can look idle. This is the
        Hauck-Donner effect.
        """
        rows = np.flatnonzero(values)
        now, change = totals[:, rows], weights[:, None] * values[rows]
        residuals, curvatures = (each[:, rows] for each in derivatives)
        lost = self.value(now - change, rows) - self.value(now, rows) - (residuals * change).sum()
        return max(1.0, float(lost / ((curvatures * change * change).sum() / 2 + 1e-300)))


class NormalEquations:
    """One Newton step for each total, over a pool of lines, of which some are in the scorecard."""

    def __init__(
        self, values: list[Floats], totals: Floats, derivatives: Derivatives, ridge: float
    ) -> None:
        """`values` has each line's value in each row. `totals` are the present ones."""
        n_lines, (residuals, curvatures) = len(values), derivatives
        design = np.array([*values, np.ones(totals.shape[1])], np.float32).T.copy()
        # Totals x n x n, where the lines are followed by the starting points and the target.
        lower = np.zeros((len(totals), n_lines + 2, n_lines + 2))
        targets = residuals + curvatures * totals
        for at in in_batches(len(design), lower.size // 8):
            own = np.ascontiguousarray(curvatures[:, at]), np.ascontiguousarray(targets[:, at])
            _add_products.sized(len(design) * lower.size / 8)(design[at], *own, lower)
        self._matrix = lower + np.tril(lower, -1).transpose(0, 2, 1)
        self._diagonal = np.einsum("tii->ti", self._matrix)  # a view
        self._diagonal[:, :n_lines] += ridge
        self._diagonal[:, n_lines] += ridge / 1000
        self._ridge = ridge
        self._is_in = np.zeros(n_lines + 1, bool)
        self.toggle(n_lines)

    @property
    def is_in(self) -> Bools:
        return self._is_in[:-1]

    @property
    def start(self) -> Floats:
        return self._matrix[:, -2, -1].copy()

    @property
    def weights(self) -> Floats:
        """Totals x lines. For a line that is out, only the sign that it would get is right."""
        return self._matrix[:, :-2, -1]

    def gains(self) -> Floats:
        """For each line, what it takes off the loss if it is in, or what it would if it is out."""
        pivots = self._diagonal[:, :-2]
        # Only the ridge tells such a line from those that are in.
        is_copy = ~self.is_in & (pivots < 3 * self._ridge)
        return np.asarray((~is_copy * self.weights**2 / np.abs(pivots)).sum(axis=0) / 2)

    def toggle(self, line: int) -> None:
        """Put a line in, or take it out."""
        matrix, sign = self._matrix, -1.0 if self._is_in[line] else 1.0
        pivots = self._diagonal[:, line].copy()
        scaled = matrix[:, line] / pivots[:, None]
        matrix -= matrix[:, :, line, None] * scaled[:, None]
        matrix[:, line] = matrix[:, :, line] = sign * scaled
        self._diagonal[:, line] = -1 / pivots
        self._is_in[line] ^= True

    def pin(self, line: int, weights: Floats) -> None:
        """Hold a line at these weights from now on. Those that are still in make up for it."""
        self._matrix[:, line, -1] -= weights
        self._matrix[:, -1, line] = self._matrix[:, line, -1]
        self.toggle(line)


def select_lines(
    equations: NormalEquations,
    sizes: Ints,
    signs: Ints,
    clashes: Bools,
    budget: int,
    floor: float,
    factors: Floats,
) -> None:
    """Add the best lines to past the budget, and then drop the weakest; twice over.

    A line must gain `floor` for each condition. If `signs` has one for it, its weight must have
    that sign. `clashes` (lines x lines) are the pairs that may not both stay. `factors` correct
    the lines' gains, as `PairwiseLoss.underestimate` gives them.
    """

    def gain_by_condition() -> Floats:
        return np.asarray(equations.gains() * factors / sizes)

    for _ in range(2):
        is_open = ~equations.is_in
        while sizes[equations.is_in].sum() < budget + 3:
            is_open &= ~equations.is_in
            gains = gain_by_condition() * (is_open & (equations.weights[0] * signs >= 0))
            if gains.max(initial=0) <= floor:
                break
            equations.toggle(int(gains.argmax()))
        while (is_in := equations.is_in).any():
            gains = np.where(is_in, gain_by_condition(), np.inf)
            is_barred = is_in & ((equations.weights[0] * signs < 0) | clashes[is_in].any(axis=0))
            if is_barred.any():
                gains[~is_barred] = np.inf
            elif gains.min() > floor and sizes[is_in].sum() <= budget:
                break
            equations.toggle(int(gains.argmin()))


@kernel
def _add_products(design: Array, curvatures: Floats, targets: Floats, lower: Floats) -> None:
    """The lower triangle of design' diag(curvatures) design, and below it design' targets."""
    for total in range(lower.shape[0]):
        sums = lower[total]
        for row in range(design.shape[0]):
            curvature, values = curvatures[total, row], design[row]
            if curvature > 0:
                for i in range(values.size):
                    if values[i] != 0:
                        value, line = np.float64(values[i]), sums[i]
                        sums[values.size, i] += targets[total, row] * value
                        for j in range(i + 1):
                            line[j] += curvature * value * np.float64(values[j])
