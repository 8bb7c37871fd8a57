import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.testing import costs

MATRICES = st.integers(2, 5).flatmap(costs)


def probabilities_for(C, seed):
    return np.random.default_rng(seed).dirichlet(np.ones(len(C)), 30)


@given(MATRICES, st.integers(0, 99))
def test_relabel_minimises_the_conditional_risk(C, seed):
    P = probabilities_for(C, seed)
    assert mc.relabel(P, C).tolist() == [np.argmin([p @ row for row in C]) for p in P]


@given(MATRICES, st.integers(0, 99), st.sampled_from([1e-300, 0.1, 7, 1e90]))
def test_units_and_offsets_change_nothing(C, seed, scale):
    P, offsets = probabilities_for(C, seed), np.random.default_rng(seed).normal(0, 50, len(C))
    assert (mc.relabel(P, (C + offsets) * scale) == mc.relabel(P, C)).all()


@given(MATRICES, st.integers(0, 99))
def test_permuting_the_classes_permutes_the_answers(C, seed):
    P, order = probabilities_for(C, seed), np.random.default_rng(seed).permutation(len(C))
    assert (order[mc.relabel(P[:, order], C[order][:, order])] == mc.relabel(P, C)).all()


def test_a_tie_goes_to_the_first_class_despite_rounding():
    assert mc.relabel([[0.3, 0.7], [0.29, 0.71]], [[0, 0.3], [0.7, 0]]).tolist() == [0, 1]


def test_every_form_of_costs():
    P, names = [[0.3, 0.7], [0.1, 0.9]], ["bad", "good"]
    assert mc.relabel(P, {"bad": 5}, classes=names).tolist() == [0, 1]
    assert mc.relabel(P, mc.cost_matrix([[0, 5], [1, 0]], rows="true", classes=names))[0] == 0
    assert mc.relabel(P, [[[0, 1], [1, 0]], [[0, 1], [20, 0]]]).tolist() == [1, 0]
    ask = mc.cost_matrix({"ask": {"bad": 0.2, "good": 0.2}}, rows="predicted")
    assert mc.relabel(P, ask, classes=names).tolist() == [0, 2]
    assert mc.relabel(np.empty((0, 2)), [[0, 1], [1, 0]]).shape == (0,)


@pytest.mark.parametrize(
    ("P", "C", "classes", "message"),
    [
        ([0.5, 0.5], [[0, 1], [1, 0]], None, "rows x classes"),
        ([[1, 0], [-1, 2]], [[0, 1], [1, 0]], None, "row 1 of probabilities"),
        ([[0, 0]], [[0, 1], [1, 0]], None, "all zero"),
        ([[np.nan, 1]], [[0, 1], [1, 0]], None, "NaN"),
        ([[0, 1]], {"a": 2}, None, "pass classes="),
        ([[0, 1]], {"a": 2}, ["b", "a"], "must be sorted"),
        ([[0, 1]], {"a": 2}, ["a", "b", "c"], "has 2 columns"),
    ],
)
def test_bad_input_is_refused(P, C, classes, message):
    with pytest.raises(ValueError, match=message):
        mc.relabel(P, C, classes=classes)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frames_columns_are_matched_to_named_classes(frame):
    P = frame({"good": [0.9, 0.7], "bad": [0.1, 0.3]})
    assert mc.relabel(P, {"bad": 5}, classes=["bad", "good"]).tolist() == [1, 0]
    assert mc.relabel(P, mc.ahp({("bad", "good"): 5})).tolist() == [1, 0]


@pytest.mark.parametrize("unit", [5e-324, 4e307])
def test_the_scale_of_a_row_changes_nothing(unit):
    P = [[3 * unit, 3 * unit, 3 * unit, 4 * unit], [0.1, 0.6, 0.1, 0.2]]
    with np.errstate(all="raise"):
        assert mc.relabel(P, (1 - np.eye(4)) * [1, 1, 1.1, 0.9]).tolist() == [3, 1]
