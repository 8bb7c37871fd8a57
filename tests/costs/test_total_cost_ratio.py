import numpy as np
import pytest

import metacost_nb as mc

TRUE, GIVEN = ["a", "a", "b", "c"], ["a", "b", "c", "a"]
MATRIX = np.array([[-1, 2, 9], [3, 0, 5], [7, 4, 1]])  # mean extra costs: 6, 3 and 6


@pytest.mark.parametrize(
    ("C", "weights", "expected"),
    [
        ({"a": 1}, None, 3 / 4),
        ({"a": 5, "c": 2, "absent": 9}, None, (5 + 1 + 2) / 4),
        (MATRIX, None, (6 + 3 + 6) / 4),
        (MATRIX, [1, 0, 3, 1], (9 + 6) / 5),
        (MATRIX * np.array([1, 2, 3, 4])[:, None, None], None, (12 + 9 + 24) / 4),
        (MATRIX * 1e90, None, 15 / 4 * 1e90),
    ],
)
def test_each_error_weighs_its_true_classs_ratio(C, weights, expected):
    assert mc.total_cost_ratio(TRUE, GIVEN, C, sample_weight=weights) == pytest.approx(expected)


def test_one_class_has_no_errors():
    assert mc.total_cost_ratio(["a"], ["a"], {"a": 3}) == 0
