"""The steps of fitting a scorecard, against least squares and trying everything."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.distilling.scorecards.lines import Derivatives, Ramp, _add_histograms
from metacost_nb.distilling.scorecards.points import round_steps, tuned_offsets
from metacost_nb.distilling.scorecards.regression import NormalEquations
from metacost_nb.distilling.task import Limits, SearchRows
from tests.support import examples

SEEDS = st.integers(0, 2**32)
N_ROWS, N_LINES, N_TOTALS, RIDGE = 40, 4, 2, 1e-9


@examples(0.5)
@given(SEEDS)
def test_histograms_sum_the_derivatives_of_the_listed_rows(seed):
    random = np.random.default_rng(seed)
    bins = random.integers(5, size=(N_ROWS, 3), dtype=np.uint8)
    quantities, rows = random.random((N_ROWS, 2 * N_TOTALS)), np.arange(0, N_ROWS, 3)
    sums = np.zeros((3, 5, 2 * N_TOTALS))
    _add_histograms(bins, rows, quantities, sums)
    for j, b in np.ndindex(3, 5):
        assert sums[j, b] == pytest.approx(quantities[rows[bins[rows, j] == b]].sum(axis=0))


def least_squares(values, targets, weights):
    """The coefficients, the constant last, and half the weighted sum of squared errors."""
    design = np.column_stack([*values, np.ones(N_ROWS)])
    roots = np.sqrt(weights)
    found = np.linalg.lstsq(design * roots[:, None], targets * roots, rcond=None)[0]
    return found, (weights * (design @ found - targets) ** 2).sum() / 2


@examples(0.5)
@given(SEEDS, st.lists(st.integers(0, N_LINES - 1), max_size=8))
def test_any_toggling_of_lines_leaves_the_least_squares_fit_of_those_that_are_in(seed, toggles):
    random = np.random.default_rng(seed)
    values = random.integers(5, size=(N_LINES, N_ROWS)) / 4
    totals, residuals = random.normal(size=(2, N_TOTALS, N_ROWS))
    curvatures = random.uniform(0.1, 1, (N_TOTALS, N_ROWS))
    equations = NormalEquations(list(values), totals, Derivatives(residuals, curvatures), RIDGE)
    for line in toggles:
        equations.toggle(line)
    is_in, targets = equations.is_in, totals + residuals / curvatures

    def fits(chosen):
        return [
            least_squares(values[chosen], *own) for own in zip(targets, curvatures, strict=True)
        ]

    ours = np.column_stack([equations.weights[:, is_in], equations.start])
    assert ours == pytest.approx(np.array([found for found, _ in fits(is_in)]), abs=1e-6)
    for line in range(N_LINES):
        losses = [
            sum(loss for _, loss in fits(c))
            for c in (is_in, is_in ^ np.eye(N_LINES, dtype=bool)[line])
        ]
        assert equations.gains()[line] == pytest.approx(abs(losses[0] - losses[1]), abs=1e-6)

    if is_in.any():
        line = int(is_in.argmax())
        equations.pin(line, np.full(N_TOTALS, 2.0))
        targets = targets - 2 * values[line]
        expected = [found[-1] for found, _ in fits(equations.is_in)]
        assert equations.start == pytest.approx(expected, abs=1e-6)


@examples(0.5)
@given(SEEDS, st.sampled_from([0.2, 0.5, np.inf]))
def test_a_cut_off_is_the_cheapest_that_keeps_the_share(seed, share):
    random = np.random.default_rng(seed)
    totals, risks = random.integers(-9, 10, N_ROWS), random.random((2, N_ROWS))
    even = np.full(N_ROWS, 1 / N_ROWS)
    rows = SearchRows(None, risks, even, even, even)
    limits = Limits(None, 9, 0, np.array([np.inf, share + 1e-9]), None, None)
    offsets = tuned_offsets(np.array([0 * totals, totals]), np.arange(2), rows, limits)
    ours = totals + offsets[1] > offsets[0]
    allowed = [totals > cut for cut in range(-10, 10) if (totals > cut).mean() <= share]
    assert ours.mean() <= share
    assert np.where(ours, *risks[::-1]).sum() == pytest.approx(
        min(np.where(each, *risks[::-1]).sum() for each in allowed)
    )


@pytest.mark.parametrize(
    ("low", "high", "swing"), list(itertools.product([-3.7, 0, 18], [21, 460, 91_000], [2, 9, 40]))
)
def test_steps_are_round_and_follow_their_ramp(low, high, swing):
    steps = round_steps(Ramp(0, low, high), np.array([swing]), is_whole=False, taken=[])
    assert float(f"{steps.step:.2g}") == steps.step
    assert steps.low / steps.step == pytest.approx(round(steps.low / steps.step))
    assert abs(steps.low - low) <= steps.step / 2
    assert abs(steps.thresholds[-1] - high) <= steps.step / 2
