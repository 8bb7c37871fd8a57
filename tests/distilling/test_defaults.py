"""Tables on which a default once cost far too much."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__

import metacost_nb as mc
from bench import defaults

pytestmark = pytest.mark.compiled


def over_constant(model, test, miss):
    miss = miss * np.ones(len(test.y))
    constant = min(defaults.expected_cost(test, miss, label) for label in (0, 1))
    return defaults.expected_cost(test, miss, model.predict(test.X)) / constant


def tables(make, rate, n_rows):
    random = np.random.default_rng(7)
    return make(rate, n_rows, random), make(rate, 20_000, random)


def test_rare_losses_by_amount_are_caught():
    (X, y, _), test = tables(defaults.two_classes, 0.004, 20_000)
    assert over_constant(mc.distill(X, y, {0: "30 * amount"}), test, 30 * test.X["amount"]) < 0.7


@pytest.mark.parametrize("shift", [4, 0])
def test_eight_rows_of_a_class_in_120_000_are_learnt_unless_they_are_noise(shift):
    X, y = np.random.default_rng(3).normal(size=(120_000, 3)), np.arange(120_000) < 8
    X[y, 1:] -= shift
    teacher = mc.fit_teacher(X, y)
    usual, unusual = mc.predict_proba(teacher, [[0, 0, 0], [0, -4, -4]])[:, 1]
    assert unusual > 100 * usual if shift else unusual == usual


def test_postcodes_without_effect_are_not_learnt():
    (X, y, _), test = tables(defaults.postcodes, 0.05, 6000)
    model = mc.distill(X, y, {0: 10})
    assert over_constant(model, test, 10) < 0.6
    assert "home" not in str(model)
    without = {name: column for name, column in X.items() if name not in ("home", "work")}
    both = (mc.predict_proba(mc.fit_teacher(each, y), each) for each in (X, without))
    assert np.array_equal(*both)


def test_postcodes_that_matter_reach_the_teacher_and_the_model_says_what_it_loses():
    random = np.random.default_rng(0)
    codes = random.integers(1200, size=16_000)
    truth = random.choice([0.1, 0.9], 1200)[codes]
    X = {"code": np.char.mod("p%d", codes), "x": random.random(16_000)}
    y = random.random(16_000) < truth
    teacher = mc.fit_teacher(X, y)
    assert np.abs(mc.predict_proba(teacher, X)[:, 1] - truth).mean() < 0.08
    model = mc.distill(X, y, {True: 1}, teacher=teacher, max_conditions=8)
    assert "More categories of code matter" in " ".join(str(model).split())


@pytest.mark.parametrize("has_groups", [True, False])
def test_a_customers_months_are_not_memorised(has_groups):
    (X, y, _), test = tables(defaults.repeated, 0.1, 6000)
    teacher = mc.fit_teacher(X, y, groups=X["a"] + 1000 * X["b"] if has_groups else None)
    estimates = mc.predict_proba(teacher, test.X)[:, 0]
    assert np.abs(estimates - test.probabilities[:, 0]).mean() < 0.05


def test_two_groups_are_enough_to_learn_from():
    (X, y, _), test = tables(defaults.two_classes, 0.3, 2000)
    assert over_constant(mc.distill(X, y, {0: 2}, groups=np.arange(2000) % 2), test, 2) < 0.6


def test_a_teacher_that_was_not_told_of_the_groups_is_refused():
    X, y, _ = tables(defaults.repeated, 0.3, 300)[0]
    with pytest.raises(ValueError, match="same groups"):
        mc.distill(X, y, {0: 2}, teacher=mc.fit_teacher(X, y), groups=X["a"])


class NearestRow:
    """Certain of everything, and perfect on the rows that it has seen."""

    def fit(self, X, y):
        self.rows, self.y = np.column_stack([X["a"], X["b"]]), y
        return self

    def predict_proba(self, X):
        distances = np.hypot(*(X[name][:, None] - self.rows[:, j] for j, name in enumerate("ab")))
        return np.eye(2)[self.y[distances.argmin(axis=1)]]


@pytest.mark.parametrize("as_function", [False, True])
def test_an_overconfident_teacher_is_calibrated(as_function):
    (X, y, _), test = tables(defaults.two_classes, 0.3, 400)
    teacher = NearestRow().fit if as_function else NearestRow()
    with pytest.warns(UserWarning, match="only one answer"):
        assert over_constant(mc.distill(X, y, {0: 30}, teacher=teacher), test, 30) < 1.01
    assert over_constant(mc.distill(X, y, {0: 2}, teacher=teacher), test, 2) < 0.8


def test_a_teacher_that_memorises_noise_gives_no_rules():
    X, y, _ = tables(defaults.two_classes, 0.4, 400)[0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert mc.distill(X, y[::-1], {0: 1.5}, teacher=NearestRow()).size == 0


def test_an_excluded_column_changes_nothing_in_the_teacher():
    X, y, _ = tables(defaults.two_classes, 0.3, 500)[0]
    without = {name: column for name, column in X.items() if name != "a"}
    expected = mc.predict_proba(mc.fit_teacher(without, y), without)
    assert (mc.predict_proba(mc.fit_teacher(X, y, exclude="a"), X) == expected).all()
    with pytest.raises(ValueError, match="exclude names the column 'A'"):
        mc.fit_teacher(X, y, exclude=["A"])


SCRIPT = """
import hashlib, metacost_nb as mc
from metacost_nb.runtime.jit import forced_tier
with forced_tier("compiled"):
    for name in "german", "glass":
        X, y = mc.read_table(f"datasets/{name}.csv")
        print(hashlib.sha256(mc.predict_proba(mc.fit_teacher(X, y), X).tobytes()).hexdigest())
        print(mc.distill(X, y, {y[0]: 3}))
"""


def test_one_seed_gives_the_same_bits_on_an_older_cpu():
    older = {
        "OPENBLAS_NUM_THREADS": "1",
        "OPENBLAS_CORETYPE": "Nehalem",
        "NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__),
    }
    command, root = [sys.executable, "-c", SCRIPT], Path(__file__).parents[2]
    one, other = (
        subprocess.check_output(command, cwd=root, env=os.environ | more)
        for more in ({"OPENBLAS_NUM_THREADS": "2"}, older)
    )
    assert one == other


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("period", "n_rows"), [(2, 20_000), (2, 32_000), (4, 32_000)])
def test_a_period_in_the_order_of_the_rows_hides_no_class(period, n_rows, seed):
    y = np.arange(n_rows) % period == 0
    X = np.column_stack([y, np.random.default_rng(seed).normal(size=n_rows)])
    assert (mc.distill(X, y, {True: 2 * period}, random_state=seed).predict(X) == y).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_classes", [20, 30, 60])
def test_every_class_gets_a_rule_where_each_would_pay(n_classes, seed):
    y = np.random.default_rng(seed).permutation(30 * n_classes) % n_classes
    X = {"part": [f"p{label}" for label in y]}
    assert (mc.distill(X, y, {0: 3}, random_state=seed).predict(X) == y).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_threshold_can_lie_far_out_in_a_heavy_tail(seed):
    """One order in 1,000 is lost, at random, so checking pays only for those over 1,000."""
    random = np.random.default_rng(seed)
    X, y = {"value": 10 * random.pareto(1.2, 40_000).round(2)}, np.arange(40_000) % 1000 == 0
    model = mc.distill(X, y, {True: "value"})
    assert model.predict({"value": [10, 450, 2500]}).tolist() == [False, False, True]
