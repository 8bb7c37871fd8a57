import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

import metacost_nb as mc
from metacost_nb.report.explanation import explain_rows
from tests.export.models import FEATURES, KINDS, Maker, document, loaded, probes, tree_of

CLASSES = ["bad", "good"]


@pytest.fixture(scope="module")
def tree():
    inner = {"feature": "wood", "in": [["ash"], ["elm"]]}, [[6, 2], [0, 0], [1, 3]]
    nested = {"feature": "u", "at_most": 2.5}, [[1, 7], inner]
    entry = document({"u": None, "wood": ["ash", "elm", "fir"]}, CLASSES, tree_of(nested, CLASSES))
    return loaded(entry | {"costs": {"rows": "predicted", "matrix": [[0, 1], [5, 0]]}})


def test_it_gives_the_conditions_support_and_risks(tree):
    why = mc.explain(tree, [3, "ash"])
    assert (why.label, why.least_risk, why.missing) == ("bad", "bad", ())
    assert (why.conditions, why.support) == (("u > 2.5", "wood = 'ash'"), {"bad": 6, "good": 2})
    assert why.summary == "leaf: u > 2.5 and wood = 'ash'"
    assert str(why).splitlines() == [
        "Prediction: bad",
        "  leaf: u > 2.5 and wood = 'ash' -> bad  [8 rows: bad 6, good 2]",
        "class  probability  risk of predicting it",
        "bad          0.750                   0.25",
        "good         0.250                   3.75",
    ]


def test_it_says_when_the_answer_is_not_the_least_risk_one(tree):
    why = mc.explain(tree, [3, "fir"])
    assert (why.label, why.least_risk, why.risks) == ("good", "bad", {"bad": 0.75, "good": 1.25})
    assert "not its least-risk one: by these estimates, bad has" in str(why)
    assert "least-risk" not in str(mc.explain(tree, [3, "fir"], {"bad": 3}))  # a tie


def test_a_missing_value_shows_every_leaf_that_it_reaches(tree):
    why = mc.explain(tree, [None, "yew"])
    assert why.missing == ("u", "wood")
    assert [(r.conditions[-1], r.share) for r in why.reasons] == [
        ("perhaps u <= 2.5", pytest.approx(0.4)),
        ("perhaps wood = 'ash'", pytest.approx(0.4)),
        ("perhaps wood = 'fir'", pytest.approx(0.2)),
    ]
    assert why.support == pytest.approx({"bad": 3.0, "good": 4.2})
    assert why.summary == "leaf: perhaps u <= 2.5 (and 2 more)"
    assert "Missing or unseen: u, wood." in str(why)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_agrees_with_the_other_functions(kind):
    model, C = Maker(1, FEATURES, [0, 1, 2]).model(kind), [[0, 1, 9], [2, 0, 3], [4, 7, -1]]
    rows = probes(model, count=10)[::5]
    found = list(explain_rows(model, rows, C))
    assert [why.label for why in found] == model.predict(rows).tolist()
    assert [list(why.risks.values()) for why in found] == mc.expected_costs(model, rows, C).tolist()
    assert np.allclose([sum(reason.share for reason in why.reasons) for why in found], 1)


def test_a_rule_is_named_as_it_is_printed():
    model = mc.fit_rules({"x": [0] * 9 + [1] * 8}, ["a"] * 9 + ["b"] * 8)
    why = mc.explain(model, [1])
    assert f"{why.reasons[0].title.removeprefix('rule ')}. if x > 0" in str(model)
    assert mc.explain(model, [None]).summary.startswith("the default: no rule matches; rule ")
    assert (why.risks, why.least_risk) == (None, None)
    assert "pass C" in str(why)


FRAME = pd.DataFrame({"wood": ["ash"], "spare": [0], "u": [3]})


@pytest.mark.parametrize(
    "row",
    [
        (3, "ash"),
        [[3, "ash"]],
        np.array([3, "ash"], object),
        np.array([[3, "ash"]], object),
        pd.Series([3, "ash"]),
        FRAME,
        FRAME.iloc[0],
        FRAME.to_dict("list"),
        FRAME.to_dict("records"),
        FRAME.to_dict("records")[0],
        FRAME.to_records()[0],
        pl.DataFrame(FRAME.to_dict("list")),
    ],
    ids=lambda row: type(row).__name__,
)
def test_a_row_comes_in_any_form(tree, row):
    assert mc.explain(tree, row).conditions == ("u > 2.5", "wood = 'ash'")


@pytest.mark.parametrize(
    ("row", "error", "message"),
    [
        ([[3, "ash"]] * 2, ValueError, "table of 2"),
        ([3], ValueError, "has 1 columns"),
        ([], ValueError, "has 0 columns"),
        (3, TypeError, "row must be"),
    ],
)
def test_anything_else_is_refused(tree, row, error, message):
    with pytest.raises(error, match=message):
        mc.explain(tree, row)


def test_costs_may_add_an_answer(tree):
    C = mc.cost_matrix(
        [[0, 1, 0], [5, 0, 0], [0.1, 0.1, 0]], rows="predicted", classes=[*CLASSES, "ask"]
    )
    why = mc.explain(tree, [3, "fir"], C)
    assert why.risks == pytest.approx({"ask": 0.1, "bad": 0.75, "good": 1.25})
    assert why.least_risk == "ask"


def test_a_black_box_gives_its_answer_and_no_more():
    X, y = np.c_[range(20)], [0] * 10 + [1] * 10
    why = mc.explain(mc.fit(X, y, {1: 2}, m=3, learner=DecisionTreeClassifier()), X[19])
    assert (why.label, why.conditions, why.support, why.risks) == (1, (), {}, None)
    assert why.summary == "a black box"
    assert "no estimate of the real probabilities" in why._repr_html_()


def test_in_a_notebook_text_stays_text():
    labels = ["<script>$a$"] * 2 + ["b&c"] * 2
    model = mc.fit_tree({"<img src=x>": ["</li>"] * 2 + ["z"] * 2}, labels)
    html = mc.explain(model, [None], {"b&c": 9})._repr_html_()
    assert not any(raw in html for raw in ("<script", "<img", "'</li>", "b&c"))
    assert "mathjax_ignore" in html  # or a notebook would typeset $a$
    assert all(text in html for text in ("&lt;script&gt;", "&lt;img src=x&gt;", "b&amp;c"))


def test_a_long_list_of_reasons_is_cut_short():
    model = mc.fit_tree({"id": [f"n{at}" for at in range(20)] * 2}, [0, 1] * 20, prune=False)
    assert "and 8 more (40%)" in str(mc.explain(model, [None]))


def test_wide_letters_keep_the_table_in_line():
    model = mc.fit_tree([[0]] * 3 + [[1]] * 3, ["\u826f\u54c1"] * 3 + ["bad"] * 3)
    lines = str(mc.explain(model, [0])).splitlines()
    assert lines[2:5] == ["class  probability", "bad          0.000", "\u826f\u54c1         1.000"]


def test_a_near_miss_on_a_missing_value_reads_as_a_sentence():
    text = "if a is missing then 1 if b is not missing then 1 otherwise 0"
    model = mc.parse_rules(text, {"a": [1, None, 2], "b": [None, 1, 2]}, [0, 1, 1])
    assert list(map(str, mc.explain(model, {"a": 7, "b": None}).near_misses)) == [
        "rule 1 (1) needs a to be missing (it is 7)",
        "rule 2 (1) needs b to be known (it is missing or unseen)",
    ]


def test_a_float32_series_is_explained_as_it_is_predicted():
    table = np.column_stack([np.ones(44), np.tile(np.arange(11) / 10, 4)])
    model = mc.fit_rules(table, table[:, 1] > 0.35)
    assert mc.explain(model, pd.DataFrame(table.astype("f4")).iloc[3]).label is False


def test_a_rows_points_do_not_read_as_the_points_for_each_step():
    card = "points: 0 to start\n+2 for each 10 of debt, from 0 to 50\nif points > 4 then bad"
    X, y = {"debt": [5, 15, 35, 45]}, ["good", "good", "bad", "bad"]
    why = mc.explain(mc.parse_rules(f"{card}\notherwise good", X, y, {"bad": 1e6}), {"debt": 35})
    assert "for each 10 of debt, from 0 to 50: 6; in all: 6" in why.summary
    assert "e+" not in str(why)
