import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from metacost_nb.experiments import significance as s

tied = st.lists(st.integers(-4, 4), min_size=1, max_size=11).filter(any).map(np.array)


@given(tied)
def test_sign_test_is_scipys_binomial_test(d):
    expected = stats.binomtest(int((d > 0).sum()), int((d != 0).sum())).pvalue
    assert s.sign_test(d) == pytest.approx(expected)


@pytest.mark.parametrize("n", [1, 2, 5, 12, 27, 50])
def test_wilcoxon_is_scipys_exact_test(n):
    d = np.random.default_rng(n).normal(0.4, 1, n)
    assert s.wilcoxon_test(d) == pytest.approx(stats.wilcoxon(d, method="exact").pvalue)


@given(tied)
def test_wilcoxon_with_ties_counts_every_choice_of_signs(d):
    known = d[d != 0]
    ranks = stats.rankdata(np.abs(known))
    sums = np.array(list(itertools.product([-1, 1], repeat=len(known)))) @ ranks
    expected = (np.abs(sums) >= abs(np.sign(known) @ ranks)).mean()
    assert s.wilcoxon_test(d) == pytest.approx(expected)


def test_many_pairs_take_the_normal_curve():
    d = np.random.default_rng(0).normal(0.05, 1, 3000).round(1)
    assert s.wilcoxon_test(d) == pytest.approx(stats.wilcoxon(d).pvalue)
    assert s.sign_test(d) == pytest.approx(stats.binomtest((d > 0).sum(), (d != 0).sum()).pvalue)


def test_rounding_makes_no_difference_and_breaks_no_tie():
    noisy, clean = [0.1 + 0.2, -0.3, 0.3, 1e-17, 0.5, 0.7], [3, -3, 3, 0, 5, 7]
    assert s.wilcoxon_test(noisy) == s.wilcoxon_test(clean)
    assert s.sign_test(noisy) == s.sign_test(clean)


@pytest.mark.parametrize("d", [[], [0, 0, 0]])
def test_no_difference_is_no_evidence(d):
    assert s.sign_test(d) == s.wilcoxon_test(d) == s.corrected_t_test(d, 0.25) == 1


@given(st.floats(-30, 30), st.integers(1, 200))
def test_t_tails_are_scipys(t, freedom):
    assert s.t_tails(t, freedom) == pytest.approx(2 * stats.t.sf(abs(t), freedom), abs=1e-7)


def test_the_correction_widens_students_test():
    d = np.random.default_rng(1).normal(0.5, 1, 10)
    plain = stats.ttest_1samp(d, 0)
    assert s.corrected_t_test(d, 0) == pytest.approx(plain.pvalue)
    expected = 2 * stats.t.sf(plain.statistic / np.sqrt(1 + 10 * 0.25), 9)
    assert s.corrected_t_test(d * 1e200, 0.25) == pytest.approx(expected)


def test_a_few_equal_differences_are_no_certainty():
    assert s.corrected_t_test([0.1, 0.1], 1) == 0.5


def test_holm():
    assert s.holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert s.holm([0.6, 0.7]) == [1, 1]


@pytest.mark.parametrize("d", [[1, np.nan], [[1, 2]]])
def test_bad_differences_are_refused(d):
    with pytest.raises(ValueError, match="differences"):
        s.wilcoxon_test(d)
