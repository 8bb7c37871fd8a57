import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.testing import costs


@given(st.integers(2, 5).flatmap(costs), st.integers(0, 99), st.booleans())
def test_class_shares_follow_cost_times_prior(C, seed, is_over):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 60, len(C))
    y = random.permutation(np.repeat(np.arange(len(C)), sizes))
    stakes = (C - C.min(axis=0)).sum(axis=0)
    copies = stakes / (stakes.min() if is_over else stakes.max())
    rows = (mc.oversample if is_over else mc.undersample)(y, C, random_state=seed)
    counts = np.bincount(y[rows], minlength=len(C))
    assert (counts >= 1).all()
    assert (np.abs(counts - np.maximum(copies * sizes, 1)) <= 0.5 + 1e-6).all()
    assert (np.abs(np.bincount(rows, minlength=len(y)) - copies[y]) < 1).all()
    assert (np.diff(rows) >= 0).all()


def test_the_dear_class_is_the_one_kept_or_copied():
    y = np.array(["bad"] * 10 + ["good"] * 50)
    assert (y[mc.undersample(y, {"bad": 5})] == "good").sum() == 10
    assert (y[mc.oversample(y, [[0, 1], [5, 0]])] == "bad").sum() == 50


@pytest.mark.parametrize("resample", [mc.undersample, mc.oversample])
def test_the_seed_picks_the_rows_and_the_units_do_not(resample):
    y, C = np.arange(100) % 2, np.array([[0, 1], [2.5, 0]])
    assert resample(y, C).tolist() == resample(y, C * 1e-7 + [3e-7, -1e-7]).tolist()
    assert resample(y, C).tolist() != resample(y, C, random_state=1).tolist()


def test_costs_by_row_are_compared_between_rows():
    C = np.array([1, 2, 3, 4])[:, None, None] * (1 - np.eye(2))
    assert np.bincount(mc.oversample([0, 0, 1, 1], C)).tolist() == [1, 2, 3, 4]


def test_a_class_that_costs_nothing_keeps_a_row():
    with pytest.warns(UserWarning, match="only one answer"):
        assert len(mc.oversample([0, 0, 0, 1], {0: 0})) == 2


@pytest.mark.parametrize(
    ("y", "C", "message"),
    [
        ([0, 1], {1: 1e12}, "more than 100,000,000 rows, as missing 1"),
        ([0, 1], {0: 1e-300, 1: 1e7}, "more than 100,000,000 rows"),
        ([0, 1], np.ones((2, 2)), "nothing to resample by"),
        ([], {}, "no rows"),
    ],
)
def test_bad_input_is_refused(y, C, message):
    with pytest.raises(ValueError, match=message):
        mc.oversample(y, C)


def test_a_vanishing_cost_keeps_one_row_with_numpy_set_to_raise():
    C = [[0, 1e-310, 1], [1, 0, 0.7], [0.7, 3e-310, 0]]
    with np.errstate(all="raise"):
        rows = mc.undersample([0, 0, 1, 1, 2, 2], C)
    assert (rows // 2).tolist() == [0, 0, 1, 2, 2]
