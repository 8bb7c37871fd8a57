"""An edited policy keeps what was agreed for the model that it came from."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.common.arrays import replaced
from metacost_nb.model.record import StatedConstraints
from metacost_nb.rules.checking import check_constraints, direction
from tests.rules.forms import CLASSES, hand_built, model_of, policies, probes, table

ORDER = ("bad", "refer", "good")
RISING = sorted([-9, -1, -0.5, 0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 2, 3, 7.5, 9])
pytestmark = pytest.mark.filterwarnings("ignore:.*new category")


def under(model, **constraints):
    return replaced(model, constraints=StatedConstraints(**constraints))


def holds(text, **constraints):
    return all(check.holds for check in check_constraints(under(model_of(text), **constraints)))


@given(
    policies(), st.sampled_from(CLASSES), st.sampled_from([1, -1]), st.sampled_from([None, ORDER])
)
def test_a_model_that_passes_as_monotone_is_monotone(policy, label, sign, order):
    model = under(model_of(policy.text), monotone={label: {"Amount": sign}}, order=order)
    if check_constraints(model)[0].holds:
        rows = [row | {"Amount": amount} for row in probes(40) for amount in RISING[::sign]]
        ranking = {"bad": ORDER, "good": ORDER[::-1]}.get(label, [label]) if order else [label]
        ranks = [ranking.index(p) if p in ranking else 9 for p in model.predict(rows)]
        assert (np.diff(np.reshape(ranks, (40, -1))) <= 0).all()


CARD, BANDS = (
    "points: 0 to start\n",
    "\nif points > 5 then bad\nif points > 2 then refer\notherwise good",
)
BY_CLASS, WINS = (
    "points by class:\nbad good refer\n0 0 0 to start\n",
    "\notherwise the class with most points",
)


@pytest.mark.parametrize(
    ("text", "alone", "along_the_order"),
    [
        ("if Amount > 5 then bad\nif Amount > 2 then refer\notherwise good", True, True),
        ("if Amount between 1 and 2 then bad\nif Amount > 2 then bad\notherwise good", True, True),
        ("if Amount between 1 and 2 then bad\notherwise good", False, False),
        ("if Amount > 5 then bad\nif Amount < 2 then refer\notherwise good", True, False),
        ("if Amount / top-up > 1 then bad\notherwise good", False, False),
        ("if Amount / max(top-up, 1) > 1 then bad\notherwise good", True, True),
        ("if Amount > 2 * top-up then bad\notherwise good", True, True),
        (CARD + "+4 if Amount > 1\n+1 for each 1 of Amount, from 0 to 3" + BANDS, True, True),
        (CARD + "+4 if Amount > 1\n-1 if Amount > 1\n+2 if Amount is missing" + BANDS, True, True),
        (CARD + "+4 if Amount > 1\n-1 if Amount > 2" + BANDS, False, False),
        (CARD + "+4 if Amount < 1 and Job = chef" + BANDS, False, False),
        (BY_CLASS + "3 1 2 if Amount > 1" + WINS, True, True),
        (BY_CLASS + "3 2 1 if Amount > 1" + WINS, True, False),
        (BY_CLASS + "1 2 0 if Amount > 1" + WINS, False, False),
    ],
)
def test_monotone_is_followed_through_formulas_and_points(text, alone, along_the_order):
    for order, expected in (None, alone), (ORDER, along_the_order):
        model = under(model_of(text), monotone={"bad": {"Amount": 1}}, order=order)
        assert check_constraints(model)[0].holds == expected


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("Amount - top-up", 1),
        ("-2 * Amount", -1),
        ("top-up + 1", 0),
        ("Amount * top-up", None),
        ("Amount * max(top-up, 0)", 1),
        ("max(top-up, 0) / max(Amount, 5)", -1),
        ("max(top-up, 0) / max(Amount, 0)", None),
        ("Amount / min(top-up, 0)", -1),
    ],
)
def test_the_direction_of_a_formula(formula, expected):
    [defined] = model_of(f"if {formula} > 1 then bad otherwise good").predictor.definitions
    assert direction(defined, 0) == expected


LIST = "if Job = chef then refer\nif Amount / top-up > 1 then bad\n"
LIST += "if size = S then refer\notherwise good"
FIRST = ("if Job = 'chef' then refer",)


@pytest.mark.parametrize(
    ("kept", "broken"),
    [
        ({"first": FIRST}, {"first": ("if Job = 'chef' then bad",)}),
        ({"exclude": ("Job",), "first": FIRST}, {"exclude": ("Job",)}),
        ({"exclude": ("Net pay",)}, {"exclude": ("top-up",)}),
        ({"order": ORDER, "first": FIRST}, {"order": ORDER}),
        ({"max_conditions": 3, "first": FIRST}, {"max_conditions": 3}),
        ({"max_size": 3}, {"max_size": 2}),
        ({"min_support": 2}, {"min_support": 60}),
        ({"max_share": {"bad": 0.5}}, {"max_share": {"good": 0.1}}),
    ],
)
def test_each_constraint_is_checked(kept, broken):
    assert (holds(LIST, **kept), holds(LIST, **broken)) == (True, False)


def test_an_edit_takes_costs_classes_and_constraints_from_its_source():
    source = under(hand_built("scorecard"), monotone={"bad": {"size": -1}}, order=ORDER)
    X, y = table()
    X = X.astype({"size": object})  # as a file would give it, without its order
    edited = mc.parse_rules(str(source).replace("+9 if", "+7 if"), X, y, like=source)
    assert (edited.costs, edited.constraints) == (source.costs, source.constraints)
    assert "refer" in edited.predict(X)
    assert "Lowering size never moves a prediction away from bad." in str(edited)
    with pytest.raises(ValueError, match=r"break a constraint.*Lowering size.*may move a row"):
        mc.parse_rules(str(source).replace("+3 if", "-3 if"), X, y, like=source)
    with pytest.raises(ValueError, match="y has 'late', but the classes of like are"):
        mc.parse_rules(str(source), X, np.where(y == "bad", "late", y), like=source)


def test_rules_can_be_edited_as_data():
    X = pd.DataFrame({"age": [18, 30, 40, 50], "zone": [1, 2, 1, 3]})
    text, y = "if age < 21 and zone in {1, 2} then a otherwise b", list("abba")
    model = mc.parse_rules(text, X, y, class_shares={"a": 0.2}, categorical_features=["zone"])
    rule, default = model.rules
    assert rule == (1, (("age", "<", 21), ("zone", "in", (1, 2))), "a", {"a": 1, "b": 0})
    assert default == (0, (), "b", {"a": 1, "b": 2})
    older = rule._replace(conditions=(rule.conditions[0]._replace(value=35), rule.conditions[1]))
    edited = mc.parse_rules([older, default], X, y, like=model)
    assert edited.predict(X).tolist() == list("aabb")
    assert edited.class_factors == pytest.approx(model.class_factors)
    assert not hasattr(mc.fit_tree(X, y), "rules")


def test_a_distilled_model_keeps_its_own_constraints_when_it_is_read_back():
    X, y = table()
    limits = {
        "monotone": {"bad": {"Amount": 1}},
        "first": "if top-up < -1 then bad",
        "min_support": 5,
    }
    model = mc.distill(X, y, {"bad": 2}, max_conditions=3, max_share={"bad": 0.6}, **limits)
    copy = mc.parse_rules(str(model), X, y, like=model)
    assert (copy.constraints, len(check_constraints(copy))) == (model.constraints, 5)


def test_an_edited_cost_is_not_silently_dropped():
    X, y = table()
    model = mc.parse_rules("if Amount > 5 then bad otherwise good", X, y, {"bad": 2})
    edited = str(model).replace("costs 2", "costs 9")
    with pytest.raises(ValueError, match=r"costs are not read from the text.*costs 9"):
        mc.parse_rules(edited, X, y, like=model)
    assert "costs 9" in str(mc.parse_rules(edited, X, y, {"bad": 9}, like=model))
