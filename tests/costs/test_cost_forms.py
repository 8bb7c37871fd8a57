import numpy as np
import pandas as pd
import polars as pl
import pytest

import metacost_nb as mc

# Predicting good when the truth is bad costs 5.
EXPECTED = mc.cost_matrix([[0, 1], [5, 0]], rows="predicted", classes=["bad", "good"])
X, Y = [[0]] * 10 + [[1]] * 10, ["bad"] * 3 + ["good"] * 17


@pytest.mark.parametrize(
    ("values", "keywords"),
    [
        ([[0, 5], [1, 0]], {"rows": "true", "classes": ["bad", "good"]}),
        ([[0, 1], [5, 0]], {"rows": "true", "classes": ["good", "bad"]}),
        ({"bad": {"good": 5}}, {"rows": "true"}),
        ({"good": {"bad": 5}}, {"rows": "predicted", "classes": ["good", "bad"]}),
        (pd.DataFrame([[5, 0], [0, 1]], ["bad", "good"], ["good", "bad"]), {"rows": "true"}),
        (pd.DataFrame({"good": [0, 5], "bad": [1, 0]}), {"rows": "true"}),
        (pd.DataFrame([[0, 1], [5, 0]], ["good", "bad"]), {"rows": "true"}),
        (pd.DataFrame([[0, 1], [5, 0]]), {"rows": "true", "classes": ["good", "bad"]}),
        (pl.DataFrame({"is": ["good", "bad"], "bad": [1, 0], "good": [0, 5]}), {"rows": "true"}),
    ],
)
def test_every_form_names_the_same_costs(values, keywords):
    costs = mc.cost_matrix(values, **keywords)
    assert costs.classes.tolist() == ["bad", "good"]
    assert costs.matrix.tolist() == [[0, 1], [5, 0]]
    assert costs == EXPECTED != mc.cost_matrix([[0, 1], [5, 0]], rows="predicted")
    assert hash(costs) == hash(EXPECTED)
    assert eval(repr(costs), {"cost_matrix": mc.cost_matrix}) == costs


def test_three_classes_are_reordered_on_both_axes():
    costs = mc.cost_matrix([[0, 1, 2], [3, 0, 4], [5, 6, 0]], rows="predicted", classes=[3, 1, 2])
    assert costs.matrix.tolist() == [[0, 4, 3], [6, 0, 5], [1, 2, 0]]


def test_costs_read_in_words():
    assert str(EXPECTED).splitlines() == [
        "Costs:",
        "  Predicting good when the truth is bad costs 5.",
        "  Predicting bad when the truth is good costs 1.",
        "  A correct answer costs nothing.",
    ]
    profit = mc.cost_matrix({"a": {"a": -2}, "b": {}, "c": {}}, rows="true")
    assert "anything but a when the truth is a costs 1." in str(profit)
    assert "Predicting a when the truth is a costs -2." in str(profit)
    assert "each of 3 rows" in str(mc.cost_matrix(np.ones((3, 2, 2)), rows="true"))
    assert len(str(mc.cost_matrix(np.arange(900).reshape(30, 30), rows="true"))) < 2000


def test_mean_cost_reads_rows_as_predictions():
    true, given = ["bad", "bad", "good", "good"], ["good", "good", "bad", "good"]
    for C in (EXPECTED, [[0, 1], [5, 0]], {"bad": 5}):
        assert mc.mean_cost(true, given, C) == 11 / 4
    assert mc.mean_cost(true, given, EXPECTED, sample_weight=[2, 0, 1, 1]) == 11 / 4
    assert mc.mean_cost(true, given, EXPECTED, sample_weight=[1, 0, 0, 1]) == 5 / 2
    by_row = np.array([1, 2, 3, 4])[:, None, None] * EXPECTED.matrix
    assert mc.mean_cost(true, given, by_row) == (5 + 10 + 3) / 4
    assert mc.mean_cost(["good"], ["good"], {"bad": 5}) == 0
    with pytest.raises(ValueError, match=r"the limit is 1e\+100"):
        mc.mean_cost(true, given, [[1e308] * 2] * 2)
    with pytest.raises(ValueError, match=r"pass model\.costs"):
        mc.mean_cost(["good"], ["good"], [[0, 1], [5, 0]])
    with pytest.raises(ValueError, match="y_true has 4 labels, but y_pred has 1"):
        mc.mean_cost(true, ["bad"], EXPECTED)
    with pytest.raises(ValueError, match="no rows"):
        mc.mean_cost([], [], EXPECTED)


def test_expected_costs_use_the_real_classes():
    model = mc.fit(X, ["bad"] * 8 + ["good"] * 12, EXPECTED, m=30)
    assert model.costs == EXPECTED
    assert model.predict([[0], [1]]).tolist() == ["bad", "good"]
    np.testing.assert_allclose(mc.predict_proba(model, [[0], [1]]), [[0.8, 0.2], [0, 1]])
    np.testing.assert_allclose(mc.expected_costs(model, [[0], [1]]), [[0.2, 4], [1, 0]])
    np.testing.assert_allclose(mc.expected_costs(model, [[0]], {"bad": 10}), [[0.2, 8]])


def test_a_class_without_rows_is_a_reject_option():
    refer = {"refer": {"bad": 0.2, "good": 0.2}, "good": {"bad": 5}}
    costs = mc.cost_matrix(refer, rows="predicted")
    model = mc.fit(X, Y, costs, m=30, learner="tree", learner_options={"min_cases": 1}, q=True)
    assert model.classes.tolist() == ["bad", "good", "refer"]
    assert mc.predict_proba(model, X)[:, 2].max() == 0
    assert mc.relabel([[0.3, 0.7], [0, 1]], costs, classes=["bad", "good"]).tolist() == [2, 1]
    assert mc.expected_costs(mc.fit_tree(X, Y), [[0]], costs).shape == (1, 3)


def test_costs_row_by_row_are_not_kept():
    amounts = np.where(np.arange(20) < 10, 1.0, 50.0)
    by_row = np.array([[[0, 1], [amount, 0]] for amount in amounts])
    model = mc.fit(X, ["bad", "good", "good", "good", "good"] * 4, by_row)
    assert model.predict([[0], [1]]).tolist() == ["good", "bad"]
    assert model.costs is None
    with pytest.raises(ValueError, match="pass C"):
        mc.expected_costs(model, X)


def test_costs_that_leave_one_answer_get_a_warning():
    with pytest.warns(UserWarning, match="costs leave only one answer: predicting 'bad'"):
        mc.fit(X, Y, [[0, 0], [5, 1]], m=2)
    with pytest.warns(UserWarning, match="model gives only one answer, 'good'"):
        mc.fit(X, Y, {"good": 100}, m=2)


@pytest.mark.parametrize(
    ("C", "message"),
    [
        ([[0, np.nan], [1, 0]], r"C\[0, 1\] is NaN"),
        ([[0, 1], [1]], "regular array"),
        ([1, 5], "K x K"),
        (5, "must be a cost matrix"),
        (np.ones((3, 3)), "C is for 3 classes, but there are 2"),
        (np.ones((3, 2, 2)), "each of 3 rows, but there are 20"),
        ({"Bad": 5}, "cost for 'Bad', but the labels are 'bad', 'good'"),
        ({"bad": None}, r"C\['bad'\] must be a number"),
        ({"bad": {"good": 5}}, "pass cost_matrix"),
        (pd.DataFrame([[0, 1], [5, 0]]), "pass cost_matrix"),
        (mc.cost_matrix({"bad": {"ok": 5}}, rows="true"), "no costs for 'good'; it knows"),
    ],
)
def test_bad_costs_are_named(C, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.fit(X, Y, C)


@pytest.mark.parametrize(
    ("values", "keywords", "message"),
    [
        (np.eye(2), {"rows": "actual"}, "rows must be one of 'true', 'predicted'"),
        (np.eye(2), {"classes": ["a"]}, "classes has 1 names"),
        (np.eye(2), {"classes": ["a", "a"]}, "names 'a' more than once"),
        ({}, {}, "names no classes"),
        ({"a": 5}, {}, "must be a dict of costs"),
        ({"a": {"z": 5}}, {"classes": ["a", "b"]}, "has costs for 'z'"),
        (pd.DataFrame(np.eye(2), ["a", "b"], ["a", "c"]), {}, "must name the same classes"),
        (pd.DataFrame(np.eye(2), ["a", "b"], ["a", "b"]), {"classes": [1, 2]}, "frame names"),
    ],
)
def test_a_bad_cost_matrix_is_named(values, keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.cost_matrix(values, **{"rows": "true", **keywords})


@pytest.mark.parametrize("slip", ["Good", "good ", "goood", "goo"])
def test_a_misspelt_class_in_named_costs_gets_a_warning(slip):
    costs = mc.cost_matrix({"bad": {slip: 5}, "good": {}}, rows="true")
    with pytest.warns(UserWarning, match=f"C names '{slip}'.* if it means 'good'"):
        mc.fit(X, Y, costs, m=1)


def test_a_further_class_with_a_name_of_its_own_gets_no_warning(recwarn):
    costs = mc.cost_matrix({"grade 1": {"grade 3": 5}, "grade 2": {"refer": 2}}, rows="true")
    assert mc.relabel([[1, 0]], costs, classes=["grade 1", "grade 2"]).tolist() == [0]
    assert not recwarn


def test_predictions_spelt_otherwise_get_a_warning():
    with pytest.warns(UserWarning, match="y_pred has 'BAD' and y_true 'bad'"):
        assert mc.mean_cost(["bad"], ["BAD"], {"bad": 5}) == 5


def test_a_frame_may_have_further_answers():
    columns = {"bad": [0, 1], "good": [5, 0], "refer": [0.4, 0.3]}
    frame = pd.DataFrame(columns, ["bad", "good"])
    for values, rows in (
        (frame, "true"),
        (frame.T, "predicted"),
        (pl.DataFrame({"true": ["bad", "good"], **columns}), "true"),
    ):
        assert mc.cost_matrix(values, rows=rows).matrix[:, :2].tolist() == list(columns.values())
    with pytest.raises(ValueError, match="K x K"):
        mc.cost_matrix(frame, rows="predicted")


REFER = {"good": {"bad": 5}, "bad": {"good": 1}, "refer": {"bad": 0.45, "good": 0.45}}


def test_a_further_answer_on_the_wrong_axis_gets_a_warning():
    with pytest.warns(UserWarning, match="may be transposed: it has costs for a true 'refer'"):
        mc.fit(X, Y, mc.cost_matrix(REFER, rows="true"), m=1)


@pytest.mark.parametrize(
    "costs",
    [
        mc.cost_matrix(REFER, rows="predicted"),
        mc.cost_matrix(
            [[0, 9, 0], [9, 0, 0], [1, 1, 0]], rows="predicted", classes=["bad", "good", "refer"]
        ),
        mc.cost_matrix({"bad": {"good": 5}, "fraud": {"bad": 2, "good": 50}}, rows="true"),
        mc.cost_matrix({"bad": {"good": 5}, "unused": {}}, rows="true"),
    ],
    ids=["a reject option", "of cost 1", "a rare class", "a class without costs"],
)
def test_other_classes_without_rows_get_none(costs, recwarn):
    assert mc.expected_costs(mc.fit_tree(X, Y), X, costs).shape == (20, 3)
    assert [w for w in recwarn if "transposed" in str(w.message)] == []


@pytest.mark.parametrize("labels", [[1, 2], [False, True], [2**53 + 1, 2**53 + 3]])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_leading_column_keeps_its_labels_beside_fractional_costs(frame, labels):
    values = frame({"true": labels, str(labels[1]): [5.5, 0.0], str(labels[0]): [0.0, 1.0]})
    expected = mc.cost_matrix([[0, 5.5], [1, 0]], rows="true", classes=labels)
    assert mc.cost_matrix(values, rows="true") == expected


def test_a_header_may_spell_whole_labels_as_floats():
    values = pl.DataFrame({"true": [1, 2], "1.0": [0.0, 1.0], "2.0": [5.5, 0.0]})
    assert mc.cost_matrix(values, rows="true").matrix.tolist() == [[0, 1], [5.5, 0]]


def test_a_dict_of_too_many_classes_is_refused_before_the_matrix_is_made():
    values = {i: dict.fromkeys(range(1000 * i, 1000 * (i + 1)), 2) for i in range(100)}
    with pytest.raises(ValueError, match="names 100,000 classes; the limit is 2,000"):
        mc.cost_matrix(values, rows="true")


@pytest.mark.parametrize(
    ("C", "message"),
    [
        ({"bad": 10**400}, r"C\['bad'\] is too large for float64"),
        ([[0, 10**400], [1, 0]], "C holds a number too large for float64"),
        (
            np.array([[0, np.finfo(np.longdouble).max], [np.inf, 0]], np.longdouble),
            "must be finite",
        ),
        (np.array([[0, np.complex128(1j)], [1, 0]], object), "regular array of numbers"),
    ],
)
def test_costs_that_float64_cannot_hold_are_named(C, message):
    with np.errstate(all="raise"), pytest.raises((TypeError, ValueError), match=message):
        mc.mean_cost(Y, Y, C)


def test_a_series_is_the_cost_of_missing_each_class():
    true, predicted = ["bad", "good", "good"], ["good", "bad", "good"]
    assert mc.mean_cost(true, predicted, pd.Series({"good": 1, "bad": 5})) == 2
    with pytest.raises(ValueError, match="names 'bad' more than once"):
        mc.mean_cost(true, predicted, pd.Series([1, 2], ["bad", "bad"]))


@pytest.mark.parametrize(
    ("labels", "C"),
    [
        (["10", "2"], {10: 5}),
        ([10, 2], {"10": 5}),
        (["True", "False"], {True: 5}),
        (["10", "2"], mc.cost_matrix({10: {2: 5}}, rows="true")),
    ],
)
def test_costs_may_name_a_class_by_another_type(labels, C):
    assert mc.mean_cost([labels[0], *labels], [labels[1]] * 3, C) == 10 / 3


def test_predictions_may_name_a_class_by_another_type():
    assert mc.mean_cost(["0", "1", "1"], [0, 1, 0], {1: 6}) == 2
