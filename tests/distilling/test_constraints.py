import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.rules.checking import check_constraints
from tests.support import examples

pytestmark = pytest.mark.compiled
GRADES = ["D", "C", "B", "A"]


def loans(seed, n_rows=400, n_classes=2):
    """The risk rises and falls with each number, so that any direction binds."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "Income": random.normal(size=n_rows).round(2),
            "Amount": np.where(
                random.random(n_rows) < 0.15, np.nan, random.integers(1, 40, n_rows)
            ),
            "Job": random.choice(list("pqrst"), n_rows),
            "Grade": pd.Categorical(random.choice(GRADES, n_rows), GRADES, ordered=True),
        }
    )
    score = np.cos(2 * X["Income"]) + np.sin(X["Amount"].fillna(6) / 5) + (X["Job"] == "q")
    score += X["Grade"].isin(["D", "B"]) + random.normal(size=n_rows) / 2
    edges = np.quantile(score, [0.7] if n_classes == 2 else [0.45, 0.75])
    return X, np.array(["good", "bad", "fraud"])[np.digitize(score, edges)]


def assert_monotone(model, label, column, direction):
    X, _ = loans(99, 300)
    values = GRADES if column == "Grade" else np.linspace(-4, 45, 197)
    rows = X.loc[X.index.repeat(len(values))].assign(**{column: np.tile(values, len(X))})
    has_label = np.isin(model.predict(rows), label).reshape(len(X), -1).astype(int)
    assert (direction * np.diff(has_label) >= 0).all()


OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "form": st.sampled_from(["rules", "formulas", "scorecard"]),
        "derived": st.just({"load": "Amount / (Income + 5)", "gap": "Amount - 10 * Income"}),
        "exclude": st.sampled_from([["Job"], ["Income", "Grade"]]),
        "order": st.just(["bad", "fraud", "good"]),
        "max_conditions": st.integers(0, 20),
        "max_size": st.integers(1, 5),
        "monotone": st.dictionaries(
            st.sampled_from(["Income", "Amount", "Grade"]), st.sampled_from([-1, 1]), min_size=1
        ).map(lambda directions: {"bad": directions}),
        "first": st.just("if Job = 'p' and Amount is missing then bad\nif Job = 't' then good"),
        "min_support": st.integers(1, 150),
        "max_share": st.floats(0.08, 0.5).map(lambda share: {"bad": share}),
        "class_shares": st.just({"bad": 0.15}),
        "sample_weight": st.just(np.arange(400) % 3),
    },
)
COSTS = st.sampled_from([{"bad": 4}, {"bad": "3 + max(Income, 0)"}])


@examples(2)
@given(st.integers(0, 1000), st.sampled_from([2, 3]), OPTIONS, COSTS)
def test_every_constraint_holds_alone_and_with_the_others(seed, n_classes, options, C):
    X, y = loans(seed, n_classes=n_classes)
    if "order" in options:
        options["order"] = [label for label in options["order"] if label in y]
    model = mc.distill(X, y, C, **options)
    weights = options.get("sample_weight", np.ones(400))
    n_given, given_size = (2, 3) if "first" in options else (0, 0)
    assert model.size - n_given <= options.get("max_size", 128)
    assert model.n_conditions - given_size <= options.get("max_conditions", 128)
    if n_given:
        assert "1. if Job = 'p' and Amount is missing\n" in str(model)
        assert set(model.predict(X[X["Job"] == "t"])) == {"good"}
    for column, direction in options.get("monotone", {}).get("bad", {}).items():
        for n in range(1, len(order := options.get("order", ["bad", None]))):
            assert_monotone(model, order[:n], column, direction)
    if not n_given:
        assert not {X.columns[j] for j in model.used_features} & set(options.get("exclude", ()))
    assert [check for check in check_constraints(model) if not check.holds] == []
    # Without Income, the rest is a table of counts, in which a weight is a number of rows.
    counts = weights if "Income" in options.get("exclude", ()) else weights > 0
    support = np.bincount(mc.deciding_rule(model, X), counts, model.size + 1)
    assert (support[1 + n_given :] >= options.get("min_support", model.form != "scorecard")).all()
    if "max_share" in options:
        if "class_shares" in options:
            rate = np.average(y == "bad", weights=weights)
            weights = weights * np.where(y == "bad", 0.15 / rate, 0.85 / (1 - rate))
        share = np.average(model.predict(X) == "bad", weights=weights)
        assert share <= options["max_share"]["bad"] + 1e-9
        (printed,) = re.findall(r"predicts bad for ([\d.]+)% of the rows", str(model))
        assert float(printed) == pytest.approx(100 * share, abs=0.0051)


def test_directions_for_two_classes_hold_together():
    X, y = loans(0, 1500, 3)
    monotone = {"bad": {"Income": 1}, "fraud": {"Income": -1, "Amount": 1}}
    model = mc.distill(X, y, {"bad": 2, "fraud": 4}, monotone=monotone)
    assert model.size > 1
    for label, directions in monotone.items():
        for column, direction in directions.items():
            assert_monotone(model, label, column, direction)


@pytest.mark.parametrize("limit", [0.03, 0.1, 0.2])
def test_a_limited_share_is_used_on_the_costliest_rows(limit):
    X, y = loans(0, 3000)
    is_flagged = mc.distill(X, y, {"bad": 5}, max_share={"bad": limit}).predict(X) == "bad"
    assert 0.9 * limit <= is_flagged.mean() <= limit
    assert (y[is_flagged] == "bad").mean() > 0.8


@pytest.mark.parametrize("n_bad", [300, 700])
@pytest.mark.parametrize("kind", [float, str])
def test_a_share_is_filled_from_rows_that_are_all_worth_flagging(n_bad, kind):
    x = np.arange(1000) // 20
    X, y = {"x": x if kind is float else np.char.add("v", x.astype(str))}, np.arange(1000) < n_bad
    is_flagged = mc.distill(X, y, {True: 5}, max_share={True: 0.1}).predict(X)
    assert is_flagged.sum() == y[is_flagged].sum() == 100


@pytest.mark.parametrize("shares", [(0.4, 0.4, 0.4), (0.1, 0.6, 0.6)])
def test_every_class_can_have_a_limit(shares):
    X = np.random.default_rng(0).normal(size=(600, 1))
    y, limits = np.digitize(X[:, 0], [0, 1]), dict(enumerate(shares))
    predicted = mc.distill(X, y, 1 - np.eye(3), max_share=limits).predict(X)
    assert (np.bincount(predicted) <= 600 * np.array(shares)).all()
    assert (predicted == y).mean() > np.minimum(np.bincount(y) / 600, shares).sum() - 0.03


def test_a_flag_can_be_given_a_direction():
    X = {"flag": np.arange(200) % 2 == 0, "x": np.arange(200) // 2 % 2}
    y, C = X["flag"] ^ (X["x"] > 0), [[0, 2], [1, 0]]
    model = mc.distill(X, y, C, monotone={True: {"flag": 1}}, teacher=mc.fit_teacher(X, y))
    rows = {"flag": [False, True] * 2, "x": [0, 0, 1, 1]}
    assert model.predict(rows).tolist() == [False, True, True, True]
    assert "flag = " in str(model)


def test_the_rest_is_learnt_around_the_users_rules():
    x = np.arange(300.0)
    model = mc.distill({"x": x}, x >= 100, 1 - np.eye(2), first="if x < 200 then False")
    assert model.size == 1
    assert model.predict({"x": [150, 200]}).tolist() == [False, True]


def test_rules_that_take_every_row_leave_nothing_to_learn():
    X, y = loans(0)
    model = mc.distill(X, y, {"bad": 4}, first="if Income is not missing then bad", min_support=9)
    assert model.size == 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_conditions": -1}, ValueError, "max_conditions must be at least 0"),
        ({"max_conditions": 2.5}, TypeError, "max_conditions must be a whole number"),
        ({"monotone": {"Income": -1}}, ValueError, "names the class 'Income', but the classes"),
        ({"monotone": {"bad": {"Incme": -1}}}, ValueError, "names the column 'Incme'"),
        ({"monotone": {"bad": {"Income": 2}}}, ValueError, "must be 1 or -1"),
        ({"monotone": {"bad": ["Income"]}}, TypeError, "dict by column"),
        ({"monotone": {"bad": {"Job": 1}}}, ValueError, "'Job', whose categories have no order"),
        ({"monotone": {"bad": {"Income": 1}, "good": {"Income": 1}}}, ValueError, "contradicts"),
        (
            {"monotone": {"bad": {"Income": -1}}, "first": "if Income > 1 then bad"},
            ValueError,
            "rule 1 of first contradicts monotone.*Income > 1",
        ),
        (
            {"monotone": {"bad": {"Grade": -1}}, "first": "if Grade = 'B' then good"},
            ValueError,
            "first contradicts monotone",
        ),
        (
            {"max_share": {"bad": 0.1}, "first": "if Income > 0 then bad"},
            ValueError,
            "first contradicts max_share",
        ),
        ({"first": "if Income > 0 then bad\notherwise good"}, ValueError, "nothing to learn"),
        ({"form": "tree"}, ValueError, "form must be one of"),
        ({"order": "bad"}, TypeError, "order must be a list"),
        ({"order": ["bad"]}, ValueError, "order must name each of"),
        ({"order": ["bad", "god"]}, ValueError, "names the class 'god'"),
        ({"exclude": ["Agee"]}, ValueError, "names the column 'Agee'"),
        ({"derived": {"ltv": "Amount / Prize"}}, ValueError, "Prize"),
        ({"min_support": 401}, ValueError, "there are 400 rows"),
        ({"min_support": 0.05}, ValueError, "a number of rows"),
        ({"max_share": 0.1}, TypeError, "dict by class"),
        ({"max_share": {"bad": 10}}, ValueError, "from 0 to 1"),
        ({"max_share": {"bda": 0.1}}, ValueError, "names the class 'bda'"),
        ({"max_share": {"bad": 0.1, "good": 0.5}}, ValueError, "sum to 0.6"),
        ({"max_share": {"bad": 0.5, "good": 0.6}, "max_conditions": 0}, ValueError, "no model was"),
    ],
)
def test_a_wrong_constraint_is_named(options, error, message):
    with pytest.raises(error, match=message):
        mc.distill(*loans(0), {"bad": 4}, **options)
