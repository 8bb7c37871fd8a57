import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.costs.formulas import parse_formula
from tests.export.models import document_of, loaded
from tests.files.reading import file_of

RANDOM = np.random.default_rng(0)
X = {"risk": RANDOM.random(120), "Loan amount": RANDOM.integers(1, 90, 120).astype(float)}
Y = np.where(RANDOM.random(120) < X["risk"], "bad", "good")
MISS = {"bad": "0.6 * 'Loan amount'", "good": "0.15 * 'Loan amount' + 10"}
BY_ROW = np.zeros((120, 2, 2))
BY_ROW[:, 1, 0], BY_ROW[:, 0, 1] = 0.6 * X["Loan amount"], 0.15 * X["Loan amount"] + 10
FORMULAS = st.recursive(
    st.sampled_from(["a", "b", "2.", "0.5", "3e-1"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*/"), inner)
        | st.builds(str.format, st.sampled_from(["({})", "-{}", "min({}, b)"]), inner)
        | st.builds("max({}, {}, {})".format, inner, inner, inner)
    ),
    max_leaves=8,
)


@given(FORMULAS)
def test_a_formula_means_what_it_does_in_python(text):
    try:
        expected = eval(text, {"a": 1.7, "b": -4.1})
    except ZeroDivisionError:
        return
    assert parse_formula(text).values({"a": np.array(1.7), "b": np.array(-4.1)}) == expected


def test_names_may_be_quoted_three_ways():
    assert parse_formula("""`a b` + "it's" * 'c\\'' - min / é.x""").columns == (
        ("a b", "it's", "c'", "min", "é.x")
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it ends there"),
        ("2 * (a", "expected '\\)'"),
        ("a ** 2", "found '\\*'"),
        ("Loan amount", "put a name with spaces or signs in quotes"),
        ("__import__('os')", "the only functions are min and max"),
        ("min(a)", "two values or more"),
        ("min(a, 2,500)", "without commas"),
        ("1e999 * a", "too large"),
        ("(" * 200 + "a" + ")" * 200, "100 brackets"),
    ],
)
def test_a_malformed_formula_is_refused(text, message):
    with pytest.raises(ValueError, match=rf"in C\['bad'\], .*{message}"):
        mc.mean_cost(Y, Y, {"bad": text}, X=X)


def every_form():
    rows = [[0, MISS["bad"]], [MISS["good"], 0]]
    yield MISS
    yield pd.Series(MISS)
    yield [[0, MISS["good"]], [MISS["bad"], 0]]
    yield mc.cost_matrix(rows, rows="true", classes=["bad", "good"])
    yield mc.cost_matrix({"good": {"bad": MISS["good"]}, "bad": {"good": MISS["bad"]}}, rows="true")
    yield mc.cost_matrix(pd.DataFrame(rows, ["bad", "good"], ["bad", "good"])[::-1], rows="true")
    yield mc.read_costs(
        file_of("true,predicted,cost\nbad,good,{bad}\ngood,bad,={good}".format(**MISS))
    )
    yield mc.read_costs(
        file_of("true\\predicted;bad;good\nbad;0;{bad}\ngood;{good};0".format(**MISS))
    )


@pytest.mark.parametrize("C", list(every_form()))
def test_every_form_gives_each_rows_own_costs(C):
    wrong = np.roll(Y, 1)
    assert mc.mean_cost(Y, wrong, C, X=X) == mc.mean_cost(Y, wrong, BY_ROW) > 0


@pytest.mark.parametrize(
    "fit",
    [
        lambda C: mc.fit(X, Y, C, m=3, n_jobs=1),
        lambda C: mc.refit(mc.bag(X, Y, m=3, learner="tree", n_jobs=1), C),
        lambda C: mc.fit_lvq(X, Y, C, prototypes=4),
        lambda C: mc.parse_rules("if risk > 0.5 then bad\notherwise good", X, Y, C),
    ],
)
def test_the_model_keeps_its_formulas(fit):
    model, by_row = fit(MISS), fit(BY_ROW)
    assert model.predict(X).tolist() == by_row.predict(X).tolist()
    risks = mc.expected_costs(by_row, X, BY_ROW)
    for copy in (model, loaded(document_of(model)), pickle.loads(pickle.dumps(model))):
        assert "Predicting good when the truth is bad costs 0.6 * 'Loan amount'." in str(copy)
        assert copy.costs == model.costs
        assert mc.expected_costs(copy, X).tolist() == risks.tolist()
        row = [X["risk"][3], X["Loan amount"][3]]
        assert list(mc.explain(copy, row).risks.values()) == pytest.approx(risks[3])


def test_an_amount_is_needed_for_costs_but_not_for_predictions():
    model = mc.parse_rules("if risk > 0.5 then bad\notherwise good", X, Y, MISS)
    assert model.predict({"risk": 0.9}).tolist() == ["bad"]
    with pytest.raises(ValueError, match="the costs use the column 'Loan amount', which X lacks"):
        mc.expected_costs(model, {"risk": [0.9]})
    assert mc.expected_costs(model, {"risk": [0.9], "fee": [0]}, {"good": "fee"})[0, 0] == 0


@pytest.mark.parametrize(
    ("amount", "message"),
    [(None, "row 1, is missing"), (np.inf, "row 1, is infinite"), (0, "overflows in row 1")],
)
def test_a_bad_amount_names_its_row(amount, message):
    with pytest.raises(ValueError, match=message):
        mc.mean_cost(["a", "b"], ["b", "a"], {"a": "1 / x"}, X={"x": [1, amount]})


def test_formulas_need_their_rows():
    with pytest.raises(ValueError, match="pass them as X"):
        mc.mean_cost(Y, Y, MISS)
    with pytest.raises(ValueError, match="X has 120 rows, but costs are needed for 5"):
        mc.mean_cost(Y[:5], Y[:5], MISS, X=X)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("0,6 * x", "has decimal points"),
        ("max(1,5 * x)", "may be a decimal mark"),
        ("3-Jan", "date"),
    ],
)
def test_a_doubtful_formula_in_a_file_is_refused(cell, message):
    with pytest.raises(ValueError, match=message):
        mc.read_costs(file_of(f"true;predicted;cost\nbad;good;{cell}\ngood;bad;1\n"))


def test_a_column_of_formulas_is_not_silently_taken_for_remarks():
    text = "true\\predicted,bad,good,refer\nbad,0,5,{0}\ngood,1,0,{0}\n"
    with pytest.warns(UserWarning, match="'refer' was skipped as remarks"):
        mc.read_costs(file_of(text.format("Fee")))
    with pytest.warns(UserWarning, match="no costs for a true 'refer'"):
        assert "refer" in mc.read_costs(file_of(text.format("1 * Fee"))).classes


def test_costs_that_invert_the_policy_on_a_row_are_refused():
    table = X | {"Loan amount": np.where(np.arange(120) == 7, -200, X["Loan amount"])}
    costs = {"bad": {"good": MISS["bad"], "refer": 2}, "good": {"bad": MISS["good"], "refer": 2}}
    for C in MISS, mc.cost_matrix(costs, rows="true"):
        with pytest.raises(
            ValueError, match=r"row 7, where 'Loan amount' is -200.*max\(0, \.\.\.\)"
        ):
            mc.parse_rules("otherwise good", table, Y, C)
    floored = {label: f"max(0, {text})" for label, text in MISS.items()}
    assert mc.mean_cost(Y, Y, floored, X=table) == 0


def test_one_mistake_may_be_cheaper_than_checking_but_a_negative_amount_is_doubted():
    costs = mc.cost_matrix({"bad": {"bad": 5, "good": "amount"}, "good": {"bad": 5}}, rows="true")
    assert mc.mean_cost(["bad", "good"], ["good", "good"], costs, X={"amount": [2, 3]}) == 1
    with pytest.warns(UserWarning, match="row 1, where 'amount' is -3"):
        mc.mean_cost(["bad", "good"], ["good", "good"], costs, X={"amount": [2, -3]})
