import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.rules.checking import check_constraints
from tests.rules import forms
from tests.support import examples

pytestmark = [pytest.mark.compiled, pytest.mark.filterwarnings("ignore:the model gives only one")]
COSTS = {"bad": 3}
FORMS = ["rules", "formulas", "scorecard"]


def loans(seed, n_rows=3000, temps=0.0):
    """In a changed world, `temps` is how much riskier temporary staff have become."""
    random = np.random.default_rng(seed)
    X = {
        "income": random.integers(20, 200, n_rows),
        "debt": random.integers(0, 100, n_rows),
        "age": random.integers(18, 70, n_rows),
        "job": random.choice(["fixed", "temp", "own"], n_rows),
    }
    logits = 3 * X["debt"] / X["income"] - X["age"] / 20 - 1.5 + temps * (X["job"] == "temp")
    return X, np.where(random.random(n_rows) < 1 / (1 + np.exp(-logits)), "bad", "good")


def text(model):
    return [*model.definitions, *map(str, model.rules)]


def cost(model, X, y):
    return mc.mean_cost(y, model.predict(X), COSTS)


@pytest.fixture(scope="module", params=FORMS)
def start(request):
    return mc.distill(*loans(0), COSTS, form=request.param, max_conditions=10)


def test_one_row_less_gives_the_same_model_also_from_a_file(start, tmp_path):
    X, y = loans(0)
    X = {name: column[1:] for name, column in reversed(X.items())}
    mc.save(start, tmp_path / "model.json")
    refitted = mc.distill(X, y[1:], COSTS, start=mc.load(tmp_path / "model.json"))
    assert text(refitted) == text(start)


def test_a_changed_world_is_followed_in_the_same_form_and_size(start):
    (X, y), test = loans(1, temps=3), loans(2, 20_000, temps=3)
    refitted = mc.distill(X, y, COSTS, start=start)
    fresh = mc.distill(X, y, COSTS, form=start.form, max_conditions=10)
    wins = [cost(start, *test) - cost(model, *test) for model in (refitted, fresh)]
    assert wins[0] > 0.8 * wins[1] > 0
    assert (refitted.form, refitted.n_conditions <= 10) == (start.form, True)


@pytest.mark.parametrize("most", [0, 0.05])
def test_max_changed_caps_the_decisions_that_change(start, most):
    X, y = loans(1, temps=3)
    changed = mc.distill(X, y, COSTS, start=start, max_changed=most).predict(X) != start.predict(X)
    assert most / 3 <= changed.mean() <= most


@pytest.mark.parametrize(
    "constraints",
    [
        {"max_share": {"bad": 0.1}},
        {"monotone": {"bad": {"age": 1, "debt": 1}}},
        {"exclude": ["age"], "first": "if age < 21 then bad"},
        {"max_conditions": 3},
        {"min_support": 400, "max_size": 1},
    ],
)
@pytest.mark.filterwarnings("error:.*can never fire")
def test_new_constraints_are_met_and_then_hold_on(start, constraints):
    refitted = mc.distill(*loans(0), COSTS, start=start, **constraints)
    again = mc.distill(*loans(1, temps=3), COSTS, start=refitted)
    for model in refitted, again:
        assert all(getattr(model.constraints, name) for name in constraints)
        assert [check for check in check_constraints(model) if not check.holds] == []
    assert again.size > 0


def test_a_long_hand_written_policy_is_pruned_and_tuned():
    X, y = loans(3)
    y = np.where((X["debt"] > 60) & (X["income"] <= 100) | (X["age"] < 22), "bad", "good")
    lines = [
        "if age < 22 then bad",
        "if income > 5000 then bad",
        "if age > 60 and job = 'own' and debt < 20 then bad",
        "if debt > 75 and income <= 100 and age > 10 then bad",
        "if income > 150 then good",
        "otherwise good",
    ]
    refitted = mc.distill(X, y, COSTS, start=mc.parse_rules(lines, X, y))
    assert text(refitted) == [lines[0], "if debt > 60 and income <= 100 then bad", lines[-1]]


def test_a_scorecard_by_class_follows_new_costs():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3)).round(2)
    y = (2 * X + random.gumbel(size=X.shape)).argmax(axis=1)
    start = mc.distill(X, y, {0: 1}, form="scorecard", max_conditions=6)
    refitted = mc.distill(X, y, {0: 8}, start=start)
    assert refitted.form == "scorecard"
    before, after = (mc.mean_cost(y, model.predict(X), {0: 8}) for model in (start, refitted))
    assert after < 0.7 * before


def test_costs_by_amount_and_a_class_without_rows():
    X, y = loans(4)
    costs = {"bad": {"good": "debt / 10", "refer": 0.4}, "good": {"bad": 1, "refer": 0.4}}
    costs = mc.cost_matrix(costs, rows="true")
    start = mc.parse_rules("if debt > 90 then bad\notherwise good", X, y)
    limits = {"order": ["bad", "refer", "good"], "monotone": {"bad": {"debt": 1}}}
    refitted = mc.distill(X, y, costs, start=start, **limits)
    assert "refer" in refitted.predict(X)
    assert all(check.holds for check in check_constraints(refitted))
    assert mc.evaluate(refitted, X, y).mean_cost < 0.7 * mc.evaluate(start, X, y, costs).mean_cost


X, Y = loans(5, 300)
POLICY = mc.parse_rules("if debt > 50 and job = 'temp' then bad\notherwise good", X, Y)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"start": "if debt > 5 then bad"}, TypeError, "start must be a list of rules"),
        ({"start": None, "max_changed": 0.1}, ValueError, "needs start="),
        ({"order": ["good", "bad"]}, ValueError, "start contradicts order"),
        ({"max_changed": 3}, ValueError, "from 0 to 1"),
        ({"form": "scorecard"}, ValueError, "keeps the form of start"),
        ({"X": {"debt": X["debt"], "age": X["age"]}}, ValueError, "start uses 'job'"),
        ({"categorical_features": ["debt"]}, ValueError, "'debt' holds numbers in start"),
        ({"y": np.where(Y == "bad", "bad", "fine")}, ValueError, "start has the classes"),
        ({"max_changed": 0.01, "max_share": {"bad": 0.02}}, ValueError, "max_changed is 0.01"),
        ({"max_changed": 0.01, "first": "if age < 30 then bad"}, ValueError, "max_changed is 0.01"),
    ],
)
def test_bad_input_is_refused(changes, error, message):
    with pytest.raises(error, match=message):
        mc.distill(**{"X": X, "y": Y, "C": COSTS, "start": POLICY} | changes)


def test_the_same_call_with_start_keeps_first_and_derived():
    X, y = loans(6)
    options = {
        "derived": {"load": "debt / income"},
        "first": "if load > 3 then bad",
        "monotone": {"bad": {"age": -1}},
        "form": "rules",
    }
    start = mc.distill(X, y, COSTS, **options)
    for again in options, {}, {"derived": options["derived"]}:
        assert text(mc.distill(X, y, COSTS, start=start, max_changed=0.01, **again)) == text(start)


LIMITS = st.fixed_dictionaries(
    {},
    optional={
        "max_changed": st.sampled_from([0, 0.1, 0.5]),
        "max_conditions": st.integers(0, 8),
        "max_size": st.integers(1, 3),
        "min_support": st.integers(1, 30),
        "max_share": st.just({"bad": 0.25}),
        "exclude": st.just(["Net pay"]),
        "monotone": st.just({"bad": {"Amount": 1}}),
        "first": st.just("if Amount > 5 then bad"),
    },
)


@examples(1)
@given(forms.models(), LIMITS)
@pytest.mark.filterwarnings("ignore")
def test_any_policy_is_refitted_within_every_limit_or_refused_for_max_changed(start, limits):
    X, y = forms.table()
    try:
        model = mc.distill(X, y, start.costs, start=start, **limits)
    except ValueError as error:
        if not str(error).startswith("max_changed is") or len(limits) == 1:
            raise
        return
    assert (model.predict(X) != start.predict(X)).mean() <= limits.get("max_changed", 1)
    assert [check for check in check_constraints(model) if not check.holds] == []
    assert (forms.model_of(str(model)).predict(X) == model.predict(X)).all()


def test_a_refit_keeps_the_class_shares_until_they_are_lifted():
    X, y = loans(0)
    start = mc.distill(X, y, COSTS, class_shares={"bad": 0.03}, max_conditions=6)
    refitted = mc.distill(X, y, COSTS, start=start)
    assert text(refitted) == text(start)
    assert refitted.class_factors == pytest.approx(start.class_factors)
    assert mc.distill(X, y, COSTS, start=start, class_shares={}).class_factors is None
