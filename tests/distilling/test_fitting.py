from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import metacost_nb as mc
from bench.data import load
from bench.larger import interactions

COSTS = np.array([[0.0, 5.0], [1.0, 0.0]])


def step(n_rows=60):
    x = np.arange(float(n_rows))
    return {"x": x, "noise": x * 7 % 5}, np.where(x >= n_rows // 2, "high", "low")


@pytest.mark.compiled
def test_a_step_takes_one_rule_whose_support_is_the_real_rows():
    X, y = step()
    model = mc.distill(X, y, 1 - np.eye(2), max_size=1)
    assert model.predict(X).tolist() == y.tolist()
    assert "[30 rows: high 30]" in str(model)
    assert "[30 rows: low 30]" in str(model)
    assert " 29\n" in str(model)


def test_counted_rows_give_their_frequencies_and_the_costs_decide():
    X, y = {"kind": list("aabbcc")}, [0, 1] * 3
    weights = np.array([95, 5, 65, 35, 10, 90])
    model = mc.distill(X, y, COSTS, sample_weight=weights)
    assert model.predict({"kind": list("abc")}).tolist() == [0, 1, 1]
    assert mc.predict_proba(model, {"kind": ["a"]})[0, 1] < 1 / 6


@pytest.mark.compiled
@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_weights_of_any_size_count(unit):
    X, y = {"kind": list("aabb") * 50}, [0, 1] * 100
    weights = np.tile([19, 1, 1, 19], 50) * unit
    model = mc.distill(X, y, 1 - np.eye(2), sample_weight=weights)
    assert model.predict({"kind": list("ab")}).tolist() == [0, 1]


def test_each_row_is_judged_by_its_own_costs():
    amounts = np.tile([1.0, 50.0], 40)
    y = np.arange(80) % 8 < 2
    C = np.array([[[0, amount], [4, 0]] for amount in amounts])
    weights = (np.arange(80) != 0) * 1.0  # so that a row's place differs from its number
    model = mc.distill({"amount": amounts}, y, C, sample_weight=weights)
    assert model.predict({"amount": [1, 50]}).tolist() == [False, True]
    assert model.costs is None


def test_rows_costs_keep_their_sizes_relative_to_each_other():
    y = np.arange(40) % 2 == 0
    C = np.array([100 * COSTS] * 4 + [COSTS.T] * 36)
    with pytest.warns(UserWarning, match="only one answer, True"):
        mc.distill(np.zeros((40, 1)), y, C)


def test_doubtful_rows_are_referred():
    X, y = {"x": np.repeat([0, 1, 2], 30)}, ["no"] * 30 + ["no", "yes"] * 15 + ["yes"] * 30
    table = [[0, 9, 10], [2, 0, 2], [10, 9, 0]]
    C = mc.cost_matrix(table, rows="predicted", classes=["no", "refer", "yes"])
    model = mc.distill(X, y, C)
    assert model.predict({"x": [0, 1, 2]}).tolist() == ["no", "refer", "yes"]
    assert not mc.predict_proba(model, X)[:, 1].any()


@pytest.mark.parametrize("max_size", [1, 32])
@pytest.mark.parametrize("of_gaps", [0, 1])
def test_a_gap_can_be_the_evidence_for_either_class(of_gaps, max_size):
    X, y = {"x": [1.0, 2.0, None] * 20}, [1 - of_gaps, 1 - of_gaps, of_gaps] * 20
    assert mc.distill(X, y, COSTS, max_size=max_size).predict(X).tolist() == y


@pytest.mark.parametrize("column", [[np.nan] * 4, [3.0] * 4, ["a"] * 4])
def test_nothing_to_learn_gives_the_cheapest_constant(column):
    with pytest.warns(UserWarning, match="only one answer, 1"):
        assert mc.distill({"x": column}, [0, 1, 0, 1], COSTS).size == 0


def test_costs_that_leave_one_answer_are_named_as_the_cause():
    with pytest.warns(UserWarning, match="the costs leave only one answer"):
        assert mc.distill(*step(10), np.zeros((2, 2))).size == 0


@pytest.mark.compiled
@pytest.mark.parametrize("x", [[0.0, 1.0], [-1.7e308, 1.7e308], [5e-324, 1e-323]])
def test_extreme_values_are_told_apart(x):
    X = {"x": x * 10}
    with np.errstate(all="raise"):
        assert mc.distill(X, [0, 1] * 10, COSTS).predict(X).tolist() == [0, 1] * 10
    assert mc.distill({"x": x}, [0, 1], COSTS).size <= 1


@pytest.mark.compiled
def test_a_wide_table_is_learnt():
    X = np.random.default_rng(0).normal(size=(400, 350))
    model = mc.distill(X[:200], X[:200, 340] > 0, 1 - np.eye(2))
    assert (model.predict(X[200:]) == (X[200:, 340] > 0)).mean() > 0.9


@pytest.mark.parametrize(
    ("max_size", "error"),
    [(0, ValueError), (1001, ValueError), (2.5, TypeError), (True, TypeError)],
)
def test_max_size_is_checked(max_size, error):
    with pytest.raises(error, match="max_size"):
        mc.distill(*step(), COSTS, max_size=max_size)


@pytest.mark.compiled
def test_progress_seeds_and_processes():
    X, y, *_ = load("iris")
    calls, C = [], 1 - np.eye(3)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        model = mc.distill(X, y, C, executor=pool, progress=lambda *done: calls.append(done))
    assert calls == [(1, 4), (2, 4), (3, 4), (4, 4)]
    assert str(model) == str(mc.distill(X, y, C)) != str(mc.distill(X, y, C, random_state=1))


@pytest.mark.compiled
def test_it_nears_the_least_possible_risk_and_estimates_real_probabilities():
    X, truth = interactions(8000)
    y = np.random.default_rng(0).random(8000) < truth[:, 1]
    model = mc.distill(X[:4000], y[:4000], COSTS)
    risks, estimates = truth[4000:] @ COSTS.T, mc.predict_proba(model, X[4000:])[:, 1]
    ours = risks[np.arange(4000), model.predict(X[4000:]).astype(int)].mean()
    least, constant = risks.min(axis=1).mean(), risks.mean(axis=0).min()
    assert ours - least < 0.3 * (constant - least)
    for half in (estimates < 1 / 6, estimates >= 1 / 6):
        assert estimates[half].mean() == pytest.approx(truth[4000:, 1][half].mean(), abs=0.05)
