from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.judgements.priorities import RANDOM_INDEX, simulated_index
from metacost_nb.testing import judgements

pytestmark = pytest.mark.filterwarnings("ignore:the judgements are inconsistent")

LEADER = "4 3 7 | 1/3 3 | 5"
DRINKS = "9 5 2 1 1 1/2 | 1/3 1/9 1/9 1/9 1/9 | 1/3 1/4 1/3 1/9 | 1/2 1 1/3 | 2 1/2 | 1/3"
HOUSE = (
    "5 3 7 6 6 1/3 1/4 | 1/3 5 3 3 1/5 1/7 | 6 3 4 6 1/5 | 1/3 1/4 1/7 1/8 | 1/2 1/5 1/6 "
    "| 1/5 1/6 | 1/2"
)
ALARMS = {("fire", "ok"): 9, ("fire", "smoke"): 3, ("smoke", "ok"): 3}


def triangle(text):
    rows = [[None if it == "?" else Fraction(it) for it in row.split()] for row in text.split("|")]
    return [[None] * at + [1, *row] for at, row in enumerate([*rows, []])]


def weights_of(result):
    return list(result.weights.values())


@pytest.mark.parametrize(
    ("text", "weights", "value", "crs"),
    [
        (LEADER, [5476, 1266, 2699, 559], 4.1184, [0.0439, 0.0444]),
        (DRINKS, [1775, 191, 418, 1164, 1896, 1288, 3268], 7.1766, [0.0223, 0.0218]),
        (HOUSE, [1730, 540, 1881, 175, 310, 363, 1668, 3332], 9.6689, [0.1691, 0.1703]),
        ("1 5 2 | 3 4 | ?", [3736, 3921, 982, 1361], 4.0924, [0.0342, 0.0346]),
    ],
)
def test_the_published_examples(text, weights, value, crs):
    for year, cr in zip((1980, 2005), crs, strict=True):
        result = mc.ahp(triangle(text), random_index=year)
        assert weights_of(result) == pytest.approx(np.array(weights) / 1e4, abs=6e-5)
        assert (result.lambda_max, result.cr) == pytest.approx((value, cr), abs=6e-5)
        assert result.ci == pytest.approx((value - len(weights)) / (len(weights) - 1), abs=6e-5)
        assert result.consistent == (result.suggestion is None) == (cr < 0.1)


def test_ratios_are_weights_over_the_least():
    result = mc.ahp(triangle(LEADER), classes=list("dcba"))
    assert result.ratios == pytest.approx({"d": 9.791, "c": 2.263, "b": 4.827, "a": 1}, abs=6e-4)
    assert str(result).splitlines()[1] == "  Missing d costs 9.791 (weight 0.5476)."
    assert "CR 0.044" in repr(result)


def test_inconsistent_judgements_get_a_mend_and_are_refused_as_costs():
    with pytest.warns(UserWarning, match="3 over 7, judged 6; 1/2 would make CR 0.082$"):
        result = mc.ahp(triangle(HOUSE), classes=range(1, 9))
    assert result.suggestion == ((3, 7), 6, 0.5, pytest.approx(0.0822, abs=6e-5))
    with pytest.raises(ValueError, match=r"inconsistent.*3 over 7"):
        mc.mean_cost([1], [2], result)


def test_a_mend_that_is_not_enough_says_so():
    with pytest.warns(UserWarning, match="others need another look"):
        mc.ahp({("a", "b"): 9, ("b", "c"): 9, ("c", "a"): 9})


def test_a_judge_who_left_the_scale_may_be_mended_off_it():
    assert mc.ahp({("a", "b"): 100, ("b", "c"): 100, ("a", "c"): 1}).suggestion.cr == 0


def test_the_only_link_to_a_class_is_never_the_one_to_mend():
    result = mc.ahp({("a", "b"): 9, ("b", "c"): 9, ("c", "a"): 9, ("d", "a"): 2, ("e", "d"): 2})
    assert set(result.suggestion.pair) <= set("abc")


@given(judgements(max_classes=20), st.floats(0, 0.9))
def test_a_consistent_matrix_gives_back_its_weights_even_with_gaps(matrix, share):
    gaps = np.triu(np.random.default_rng(0).random(matrix.shape) < share, 2)
    result = mc.ahp(np.where(gaps | gaps.T, np.nan, matrix))
    assert weights_of(result) == pytest.approx(matrix[:, 0] / matrix[:, 0].sum(), rel=1e-9)
    assert (result.cr, result.ci, result.lambda_max) == (0, 0, len(matrix))


@given(judgements(consistent=False), st.sampled_from([1, 5]), st.randoms())
def test_the_eigenvector_is_numpys_in_whatever_order_the_classes_come(matrix, power, random):
    matrix, order = matrix**power, random.sample(range(len(matrix)), len(matrix))
    values, vectors = np.linalg.eig(matrix)
    vector = abs(vectors[:, values.real.argmax()])
    result, moved = mc.ahp(matrix), mc.ahp(matrix[np.ix_(order, order)])
    assert weights_of(result) == pytest.approx(vector / vector.sum(), rel=1e-6)
    assert result.lambda_max == pytest.approx(values.real.max())
    assert weights_of(moved) == pytest.approx([result.weights[at] for at in order])
    assert moved.cr == pytest.approx(result.cr)
    assert mc.ahp(matrix[np.ix_(order, order)], classes=order).weights == result.weights


def test_a_wild_contradiction_gives_true_weights_or_an_error():
    def chain(length):
        return mc.ahp({(at, at + 1): 1 for at in range(length)} | {(0, 2): 1e12})

    result = chain(8)
    # The last class has one answer, so its row of Harker's matrix is w[7] + 8 w[8] = lambda w[8].
    assert result.ratios[7] == pytest.approx(result.lambda_max - 8)
    with pytest.raises(ValueError, match="contradict each other too much"):
        chain(90)


@pytest.mark.parametrize("n_classes", [3, 5, 9, 15])
def test_simulation_reproduces_the_table_that_it_extends(n_classes):
    assert simulated_index(n_classes) == pytest.approx(RANDOM_INDEX[2005][n_classes - 3], abs=0.015)


def test_past_the_table_the_index_is_simulated():
    result = mc.ahp(np.where(np.triu(np.ones((16, 16)), 1), 2.0, np.nan))
    assert result.ci / result.cr == pytest.approx(1.595, abs=0.01)


def test_every_form_gives_the_same_result():
    names, rounded = ["ok", "fire", "smoke"], [[1, 0.11, 0.33], [9, 1, 3], [3, 0.33, 1]]
    frame = pd.DataFrame(rounded, names, names)
    masked = np.ma.masked_less(rounded, 1)
    for result in (
        mc.ahp(ALARMS),
        mc.ahp(
            {("ok", "fire"): 1 / 9, ("smoke", "ok"): 3, ("ok", "ok"): 1, ("fire", "smoke"): None}
        ),
        mc.ahp(rounded, classes=names),
        mc.ahp(masked, classes=names),
        mc.ahp(frame[["smoke", "ok", "fire"]]),
    ):
        assert list(result.ratios) == sorted(names)
        assert result.ratios == pytest.approx({"fire": 9, "ok": 1, "smoke": 3})
    assert mc.ahp([[1]]).ratios == {0: 1}


def test_priorities_work_wherever_costs_do():
    result, y = mc.ahp(ALARMS), np.array(["ok"] * 12 + ["fire"] * 4 + ["smoke"] * 4)
    X = np.arange(20.0)[:, None]
    assert mc.mean_cost(["fire", "ok"], ["ok", "ok"], result) == pytest.approx(4.5)
    assert mc.relabel([[0.2, 0.8, 0], [0.05, 0.95, 0]], result).tolist() == [0, 1]
    assert str(mc.fit(X, y, result, m=2)) == str(mc.fit(X, y, result.ratios, m=2))
    assert mc.oversample(y, result).tolist() == mc.oversample(y, result.ratios).tolist()
    assert mc.mean_cost(["a", "b"], ["b", "b"], mc.ahp([[1, 4], [0.25, 1]])) == pytest.approx(2)
    with pytest.raises(ValueError, match="no costs for 'flood'"):
        mc.mean_cost(["flood"], ["ok"], result)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ({("a", "b"): 3, ("b", "a"): 3}, {}, "reciprocal.*'a' over 'b' is 3, 'b' over 'a' is 3"),
        ([[1, 3], [0.32, 1]], {}, "reciprocal"),
        ([[1, 1000], [0.004, 1]], {}, "reciprocal"),
        (np.where(np.eye(9), 1, 2), {}, "and 66 more"),
        ({("a", "b"): 0}, {}, "positive.*'a' over 'b' is 0"),
        ({("a", "b"): -3}, {}, "positive"),
        ({("a", "b"): 1e13}, {}, "must lie from"),
        ({("a", "b"): np.inf}, {}, "'a' over 'b' must be finite"),
        ({("a", "b"): "3"}, {}, "'a' over 'b' must be a number"),
        ({("a", "a"): 2}, {}, "with itself"),
        ({("a", "b"): 2, ("c", "d"): 2}, {}, "links 'a', 'b' with 'c', 'd'.*'a', 'c'"),
        ({("a", "b"): 2}, {"classes": ["a", "b", "c"]}, "with 'c'"),
        ({("a", "b"): 2}, {"classes": ["a", "c"]}, "names 'b'"),
        ({(at, at + 1): 1e12 for at in range(40)}, {}, "too large"),
        ({"a": 2}, {}, "pairs of classes"),
        ({}, {}, "no classes"),
        (3, {}, "square matrix"),
        ([[1, 2]], {}, "K x K"),
        ([[1, 2], [1]], {}, "K x K"),
        ([[1]] * 2001, {}, "limit"),
        ([[1]], {"classes": ["a", "b"]}, "2 names"),
        ([[1]], {"random_index": 1990}, "1980 or 2005"),
    ],
)
def test_bad_judgements_are_named(given, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.ahp(given, **options)


def test_judges_are_merged_by_geometric_mean_over_those_who_answered():
    judges = [{("a", "b"): 2, ("b", "c"): 5}, {("b", "a"): 1 / 8}]
    assert mc.merge_judgements(judges) == pytest.approx({("a", "b"): 4, ("b", "c"): 5})
    assert mc.merge_judgements(judges, weights=[3, 1])["a", "b"] == pytest.approx(2**1.5)
    merged = mc.merge_judgements([[[1, 9], [None, 1]], np.ones((2, 2))])
    assert merged == pytest.approx(np.array([[1, 3], [1 / 3, 1]]))
    assert mc.ahp(mc.merge_judgements([ALARMS] * 3)).ratios == pytest.approx(mc.ahp(ALARMS).ratios)
    with pytest.raises(ValueError, match="with 'c'"):
        mc.ahp(mc.merge_judgements(judges, weights=[0, 1]))


@pytest.mark.parametrize(
    ("judges", "options", "message"),
    [
        (ALARMS, {}, "a list of each judge's"),
        ([], {}, "empty"),
        ([ALARMS, {("a", "b"): 0}], {}, r"in judges\[1\], judgements must be positive"),
        ([ALARMS, np.ones((3, 3))], {}, r"judges\[1\] does not name"),
        ([np.ones((2, 2)), np.ones((3, 3))], {}, "differ in size"),
        ([ALARMS], {"weights": [1, 1]}, "weights"),
        ([ALARMS], {"weights": [0]}, "weights"),
    ],
)
def test_bad_judges_are_named(judges, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.merge_judgements(judges, **options)


@pytest.mark.parametrize(
    "matrix", [np.broadcast_to(1.0, (1000, 10**7)), [np.ones((2, 2)), np.ones((2, 3))]]
)
def test_a_matrix_of_the_wrong_shape_is_refused_before_it_is_copied(matrix):
    with pytest.raises(ValueError, match="must be K x K"):
        mc.ahp(matrix)


def test_a_suggestion_is_a_judgement_that_can_be_given():
    answers = {(0, 1): 1e12, (1, 2): 1e12, (2, 0): 1e12}
    suggestion = mc.ahp(answers).suggestion
    assert suggestion.value == 1e-12
    assert mc.ahp(answers | {suggestion.pair: 1e-12}).cr == pytest.approx(suggestion.cr)


@pytest.mark.parametrize("value", [1e12, 1e-12])
def test_merged_judgements_stay_within_the_limits(value):
    for count in range(1, 30):
        merged = mc.merge_judgements([{(0, 1): value}] * count, weights=np.arange(count) + 0.3)
        assert max(mc.ahp(merged).ratios.values()) == pytest.approx(1e12)


@pytest.mark.parametrize("weights", [(1e308, 1e-308), (1, 5e-324)])
def test_the_lightest_judge_is_heard_where_no_other_answers(weights):
    with np.errstate(all="raise"):
        merged = mc.merge_judgements([{(0, 1): 3}, {(0, 1): 9, (1, 2): 5}], weights=weights)
    assert merged == pytest.approx({(0, 1): 3, (1, 2): 5})


def test_the_limit_on_classes_holds_for_all_judges_together():
    judges = [{(first, first + at): 2 for at in range(1, 700)} for first in (0, 700, 1400)]
    with pytest.raises(ValueError, match="2,100 classes; the limit is 2,000"):
        mc.merge_judgements(judges)
