"""What the search can find, and what it must not find."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest

import metacost_nb as mc

pytestmark = pytest.mark.compiled
PLAIN = 1 - np.eye(2)


def rules_of(model):
    return re.findall(r"\. if (.*)", str(model))


@pytest.mark.parametrize("n_noise", [0, 7])
def test_parity_takes_four_rules(n_noise):
    X = np.random.default_rng(0).integers(2, size=(2000, 3 + n_noise))
    y = X[:, :3].sum(axis=1) % 2
    model = mc.distill(X, y, PLAIN)
    assert (model.predict(X) == y).all()
    assert model.n_conditions <= 12


def test_a_missing_value_is_a_condition():
    x = np.random.default_rng(0).normal(size=300)
    x[::4] = np.nan
    (rule,) = rules_of(mc.distill({"x": x}, np.isnan(x), PLAIN))
    assert rule in ("x is missing", "x is not missing")


def test_the_shorter_side_of_a_set_of_categories_is_named():
    random = np.random.default_rng(0)
    X = {"kind": random.choice(list("abcdefgh"), 1000), "x": random.integers(2, size=1000)}
    model = mc.distill(X, (X["kind"] != "c") & (X["x"] > 0), PLAIN, max_size=1)
    assert rules_of(model) == ["kind not in {'c'} and x > 0"]
    assert model.n_conditions == 2


def test_ordered_categories_get_thresholds():
    order = ["XS", "S", "M", "L", "XL", "XXL"]
    X = pd.DataFrame({"size": pd.Categorical(order * 50, order, ordered=True)})
    (rule,) = rules_of(mc.distill(X, X["size"] > "M", PLAIN))
    assert rule in ("size >= 'L'", "size <= 'M'")


def test_a_threshold_is_round_where_the_data_allow():
    random = np.random.default_rng(0)
    x = random.uniform(0, 6000, 3000).round(2)
    y = (x > 2497) ^ (random.random(3000) < 0.1)
    assert rules_of(mc.distill({"x": x}, y, PLAIN)) in (["x > 2500"], ["x <= 2500"])


def noise(seed, is_discrete=False):
    """At these costs both predictions are equally good, so any belief would show as a rule."""
    random = np.random.default_rng(seed)
    X = random.integers(3, size=(600, 6)) if is_discrete else random.normal(size=(600, 6))
    return X, random.random(600) < 1 / 6, [[0, 5], [1, 0]]


@pytest.mark.parametrize(("seed", "is_discrete"), [(0, False), (1, False), (2, True)])
def test_noise_has_no_rules_however_it_is_weighted_or_copied(seed, is_discrete):
    X, y, C = noise(seed, is_discrete)
    oversampled = np.append(np.arange(600), np.flatnonzero(y).repeat(3))
    for rows, weights in [
        (slice(None), None),
        (slice(None), np.full(600, 2)),
        (slice(None), np.where(y, 1.5, 1.5 + seed / 10)),
        (np.tile(np.arange(600), 3), None),
        (oversampled, np.where(y[oversampled], 1, 4)),
    ]:
        assert mc.distill(X[rows], y[rows], C, sample_weight=weights).size == 0
    assert mc.distill(X, y, C, max_conditions=16).size == 0


def test_a_table_of_counts_is_learnt():
    X = np.array(list(itertools.product([0, 1], repeat=3)))
    y = X.sum(axis=1) % 2
    assert (mc.distill(X, y, PLAIN, sample_weight=np.full(8, 500)).predict(X) == y).all()


def test_a_given_teacher_that_memorises_noise_is_warned_of():
    X, y, C = noise(0)
    with pytest.warns(UserWarning, match="X does not predict y"):
        mc.distill(X, y, C, teacher=mc.fit_tree(X, y, prune=False), max_conditions=4)


@pytest.mark.parametrize(("max_conditions", "expected"), [(None, 20), (12, 12)])
def test_a_long_set_of_categories_is_cut_to_the_budget(max_conditions, expected):
    random = np.random.default_rng(0)
    merchants = random.integers(200, size=6000)
    y = random.random(6000) < np.where(merchants % 10 == 0, 0.7, 0.02)
    X = {"m": [f"m{number}" for number in merchants]}
    (rule,) = rules_of(mc.distill(X, y, {True: 3}, max_conditions=max_conditions, max_size=1))
    assert [int(number) % 10 for number in re.findall(r"\d+", rule)] == [0] * expected
