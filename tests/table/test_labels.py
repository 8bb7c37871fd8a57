import numpy as np
import pandas as pd
import polars as pl
import pytest

import metacost_nb as mc
from metacost_nb.table.labels import order_by_name

X = [[0]] * 4 + [[1]] * 4


@pytest.mark.parametrize(
    "pair",
    [
        ["b", "a"],
        ["a\0", "a"],
        [True, False],
        [7, -3],
        [2.0, 1.0],
        [2**64 + 1, 2**64],
        [2**63, -1],
        np.array([200, 100], np.uint8),
        np.array([127, -128], np.int8),
        np.array([2**63 - 1, -(2**63)]),
        np.array([2**64 - 1, 2**64 - 2], np.uint64),
        np.array([2, 1], np.float32),
    ],
)
def test_labels_come_back_as_they_were_given(pair):
    y = np.repeat(pair, 4) if isinstance(pair, np.ndarray) else [pair[0]] * 4 + [pair[1]] * 4
    model = mc.fit_tree(X, y)
    assert model.classes.tolist() == [pair[1], pair[0]]
    predicted = model.predict(X)
    assert predicted.tolist() == list(y)
    if isinstance(pair, np.ndarray):
        assert predicted.dtype == pair.dtype
    else:
        assert type(predicted.tolist()[0]) is type(pair[0])


@pytest.mark.parametrize(
    "form", [tuple, pd.Series, pd.Categorical, pl.Series, pd.DataFrame, lambda y: np.c_[y]]
)
def test_every_form_of_y(form):
    y = ["b"] * 4 + ["a"] * 4
    assert mc.fit_tree(X, form(y)).predict(X).tolist() == y


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"] * 8, "only one class, 'a'"),
        ([0, 1] * 3 + [None, 1], "no label in row 6"),
        (np.array([0, 1] * 3 + [1, np.nan]), "no label in row 7"),
        (pd.array([0, 1] * 3 + [1, pd.NA]), "no label in row 7"),
        ([0, 0.5] * 4, "has 0.5 in row 1"),
        ([0, np.inf] * 4, "infinite"),
        ([0, "a"] * 4, "mixes text"),
        ("abababab", "one sequence of labels"),
        (np.zeros((8, 2)), "one value a row"),
        (range(2001), "the limit is 2,000"),
    ],
)
def test_bad_labels_are_named(y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.fit_tree(X, y)


def test_labels_are_found_among_names_that_may_be_their_text():
    assert order_by_name([1, 2], ["2.0", "1"]) == order_by_name([1.0, 2.0], [2, 1]) == [1, 0]
    assert order_by_name(["1", "1.0"], ["1.0", "1"]) == [1, 0]
    assert order_by_name([1, 2], ["1", "3"]) is order_by_name([1], ["1", "2"]) is None
