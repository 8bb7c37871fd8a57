import json
import pickle

import numpy as np
import pandas as pd
import pytest

import metacost_nb as mc
from metacost_nb.common.arrays import replaced

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.integers(0, 100, (400, 3)), columns=["age", "debt", "pay"])
X["job"] = RANDOM.choice(["chef", "clerk"], 400)
Y = np.where(X["debt"] - X["pay"] + RANDOM.normal(0, 20, 400) > 20, "bad", "good")
OLD = ["if age < 21 then bad", "if debt > 70 and pay <= 50 then bad", "if job = chef then good"]
CARD = "points: 20 to start\n+9 if job = chef\n-1 for each 10 of pay, from 0 to 100\n"


def policy(lines, default="good", C=None):
    return mc.parse_rules("\n".join([*lines, f"otherwise {default}"]), X, Y, C or {"bad": 3})


@pytest.mark.parametrize(
    ("lines", "edits"),
    [
        (OLD, []),
        ([OLD[0], "if pay <= 50 and debt > 70 then bad", OLD[2]], []),
        (
            [OLD[0], "if debt > 60 and pay <= 50 then bad", OLD[2]],
            ["Rule 2: debt > 70 becomes debt > 60."],
        ),
        ([OLD[0], "if debt > 70 then bad", OLD[2]], ["Rule 2: it drops pay <= 50."]),
        (["if age < 21 and pay > 9 then bad", *OLD[1:]], ["Rule 1: it adds pay > 9."]),
        ([*OLD[:2], "if job = chef then bad"], ["Rule 3: good becomes bad."]),
        (OLD[1:], ["Dropped rule 1: if age < 21 then bad."]),
        (["if pay > 95 then good", *OLD], ["New rule 1: if pay > 95 then good."]),
        ([OLD[2], *OLD[:2]], ["Rule 3 (now 1): it moves past other rules."]),
    ],
)
def test_each_edit_is_put_in_words(lines, edits):
    assert list(mc.diff(policy(OLD), policy(lines), X).edits) == edits


def test_edits_to_a_scorecard_a_formula_and_the_default():
    old = policy(["load = debt / pay", CARD, "if load > 2 then bad", "if points > 24 then bad"])
    card = CARD.replace("20", "21").replace("+9", "+7") + "+2 if age < 30"
    new = policy(["load = debt / age", card, "if load > 2 then bad", "if points > 25 then bad"])
    assert set(mc.diff(old, new, X).edits) == {
        "The formula load: debt / pay becomes debt / age.",
        "The starting points: +20 becomes +21.",
        "Line +9 if job = 'chef': +9 becomes +7.",
        "New line: +2 if age < 30.",
        "Rule 2: points > 24 becomes points > 25.",
    }
    assert mc.diff(policy(OLD), policy(OLD, "bad"), X).edits == ("The default: good becomes bad.",)


def test_changes_of_costs_and_constraints_are_sentences():
    new = policy(OLD, C={"bad": 4})
    new = replaced(new, constraints=new.constraints._replace(max_share={"bad": 0.5}))
    assert mc.diff(policy(OLD), new, X).edits == (
        "New cost: Predicting good when the truth is bad costs 4.",
        "New constraint: It predicts bad for at most 50% of the rows.",
        "Dropped cost: Predicting good when the truth is bad costs 3.",
    )


@pytest.mark.parametrize("C", [{"bad": 3}, {"bad": "debt / 10"}])
def test_the_swap_sets_are_the_rows_that_move(C):
    old, new = policy(OLD, C=C), policy(["if debt > 60 and pay <= 60 then bad"], C=C)
    weights = np.arange(400) % 3
    found, was, now = mc.diff(old, new, X, Y, sample_weight=weights), old.predict(X), new.predict(X)
    assert {swap[:2] for swap in found.swaps} == {("bad", "good"), ("good", "bad")}
    for swap in found.swaps:
        moved = weights * ((was == swap.old) & (now == swap.new))
        costs = [mc.mean_cost(Y, each, C, X=X, sample_weight=moved) for each in (was, now)]
        assert (swap.rows, swap.old_cost, swap.new_cost) == pytest.approx((moved.sum(), *costs))
        assert swap.rates[0] == pytest.approx(np.average(Y == "bad", weights=moved))
        rules = pd.Series(moved).groupby([mc.deciding_rule(m, X) for m in (old, new)]).sum()
        assert {each[:2]: each[2] for each in swap.rules} == rules[rules > 0].to_dict()
    against = mc.evaluate(new, X, Y, baseline=old, sample_weight=weights).baseline
    assert (found.changed, found.saved) == pytest.approx((against.changed, against.saved))
    assert found.saved_interval == pytest.approx(against.saved_interval)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["changed"] == found.changed
    assert str(pickle.loads(pickle.dumps(found))) == str(found)


def test_without_labels_or_lists_it_still_counts_who_moves():
    tree = mc.fit_tree(X, Y)
    found = mc.diff(["good"] * 400, tree, X)
    [swap] = found.swaps
    assert (swap.rows, swap.rates, found.saved) == ((tree.predict(X) == "bad").sum(), None, None)
    assert "only their decisions are compared" in str(found)
    assert mc.diff(["good"] * 400, tree, X, Y).swaps[0].new_cost is None


def test_a_decision_that_only_one_model_has_is_priced():
    C = mc.cost_matrix({"refer": {"bad": 0.2, "good": 0.2}}, rows="predicted")
    old = policy(["if debt > 50 then refer"], C=C)
    [swap] = mc.diff(old, policy([]), X, Y).swaps
    assert (swap.old, swap.new, swap.old_cost) == ("refer", "good", pytest.approx(0.2))


def test_bad_input_is_refused():
    model = policy(OLD)
    for arguments, message in [
        ((model, model, X, Y[:3]), "400 rows, but y has 3"),
        ((["good"], model, X), "old has 1 decisions"),
        ((3, model, X), "old must be a model, or a decision for each row"),
        ((model, model, X[:0]), "no rows"),
        ((model, model, X, None, {"bad": 2}), "need y"),
        ((model, model, X.drop(columns="age")), "lacks the training columns 'age'"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            mc.diff(*arguments)


def referring(unit):
    costs = {"good": {"bad": 5 * unit}, "bad": {"good": unit}}
    costs["refer"] = {"bad": unit / 2, "good": unit / 2}
    return policy(["if debt > 50 then refer"], C=mc.cost_matrix(costs, rows="predicted"))


def test_a_class_that_is_only_a_decision_is_never_taken_for_the_truth():
    assert not any("truth is refer" in edit for edit in mc.diff(policy(OLD), referring(1), X).edits)
    large, small = (mc.evaluate(referring(unit), X, Y) for unit in (1, 1e-3))
    assert large.by_rule[0].interval == (0.5, 0.5)
    assert 1e3 * np.array(small.saved_interval) == pytest.approx(large.saved_interval)
