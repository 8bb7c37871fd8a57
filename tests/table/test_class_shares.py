import numpy as np
import pandas as pd
import pytest

from metacost_nb.table.class_shares import share_factors, shifted

CLASSES, WEIGHTS = np.array(["bad", "good", "late", "refer"]), np.array([50.0, 30, 20, 0])


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ({"bad": 0.02}, [2, 58.8, 39.2, 0]),
        (pd.Series({"late": 0.1, "bad": 0.1}), [10, 80, 10, 0]),
        ({"bad": 0.333, "good": 0.333, "late": 0.333}, [100 / 3] * 3 + [0]),
    ],
)
def test_classes_left_out_share_the_rest_and_the_total_is_kept(shares, expected):
    assert WEIGHTS * share_factors(shares, CLASSES, WEIGHTS) == pytest.approx(expected)


def test_shifting_is_bayes_rule():
    factors = share_factors({"bad": 0.1}, CLASSES[:2], np.ones(2))
    probabilities = shifted(np.array([[0.5, 0.5], [0.9, 0.1], [1, 0]]), factors)
    assert probabilities[:, 0] == pytest.approx([0.1, 0.5, 1])


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ([0.1, 0.9], "must be a dict"),
        ({"Bad": 0.1}, "names the class 'Bad', but the classes are"),
        ({"refer": 0.1}, "no row has that class"),
        ({"bad": 2}, "between 0 and 1"),
        ({"bad": 0}, "between 0 and 1"),
        ({"bad": "2%"}, "must be a number"),
        ({"bad": 0.5, "good": 0.5}, "leaves nothing for 'late'"),
        ({"bad": 0.5, "good": 0.2, "late": 0.2}, "must sum to 1, not 0.9"),
    ],
)
def test_bad_shares_are_named(shares, message):
    with pytest.raises((TypeError, ValueError), match=message):
        share_factors(shares, CLASSES, WEIGHTS)


def test_a_number_names_the_class_that_a_file_has_as_text():
    assert share_factors({1: 0.1}, np.array(["0", "1"]), np.ones(2)) == pytest.approx([1.8, 0.2])
