"""Lists, formulas and scorecards: each is found where it is the truth, and none in noise."""

import re
import warnings
from itertools import pairwise

import numpy as np
import pytest

import metacost_nb as mc
from bench.data import DATASETS

pytestmark = pytest.mark.compiled
FORMS = ["auto", "rules", "formulas", "scorecard"]
MISTAKES = 1 - np.eye(2)


def table(truth, seed=0, n_rows=3000):
    random = np.random.default_rng(seed)
    X = {name: random.normal(size=n_rows).round(2) for name in "abcdefgh"}
    X["price"] = np.exp(random.normal(7, 1, n_rows)).round()
    X["amount"] = (X["price"] * random.uniform(0.4, 1.2, n_rows)).round()
    chance = truth(X)
    return X, (random.random(n_rows) < chance).astype(int), chance


def many_weak_signs(X):
    return 1 / (1 + np.exp(-sum(X[name] for name in "abcdefgh")))


def ratio(X):
    return np.where(X["amount"] / X["price"] > 0.9, 0.95, 0.05)


def pocket(X):
    return np.where((X["a"] > 0) & (X["b"] < 0.5), 0.95, 0.05)


def excess_errors(model, truth):
    X, _, chance = table(truth, seed=1)
    return (np.abs(2 * chance - 1) * (model.predict(X) != (chance > 0.5))).mean()


@pytest.mark.parametrize("max_conditions", [None, 10])
@pytest.mark.parametrize(
    ("truth", "form"), [(many_weak_signs, "scorecard"), (ratio, "formulas"), (pocket, "rules")]
)
def test_auto_takes_the_form_of_the_truth(truth, form, max_conditions):
    X, y, _ = table(truth)
    model = mc.distill(X, y, MISTAKES, max_conditions=max_conditions)
    assert model.form == form
    assert excess_errors(model, truth) < 0.03


def test_a_ratio_takes_one_threshold_and_a_formula():
    X, y, _ = table(ratio)
    model = mc.distill(X, y, MISTAKES, max_conditions=2)
    assert re.search(r"if amount / price (>|<=) 0\.9\d*\n", str(model))
    assert model.n_conditions == 2


@pytest.mark.parametrize("form", FORMS)
def test_a_users_formula_is_offered_to_every_form(form):
    X, y, _ = table(ratio)
    model = mc.distill(X, y, MISTAKES, form=form, derived={"ltv": "amount / price"})
    assert "ltv = amount / price" in str(model)
    assert excess_errors(model, ratio) < 0.02


def test_a_plain_list_gets_no_formula_of_its_own():
    X, y, _ = table(ratio)
    assert mc.distill(X, y, MISTAKES, form="rules").form == "rules"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_no_rules(form, seed):
    X, y, _ = table(lambda X: 0.2, seed, 1500)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*only one answer")
        assert mc.distill(X, y, {1: 4}, form=form).n_conditions == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_scorecard_reads_as_its_owner_would_write_it(seed):
    X, y, _ = table(many_weak_signs, seed)
    lines = mc.distill(X, y, MISTAKES, form="scorecard").predictor.scorecard.lines
    columns = [line.features for line in lines]
    assert columns == sorted(columns)
    assert max(abs(line.points[0]) for line in lines) <= 50
    steps = [line for line in lines if line.steps]
    assert len({np.sign(line.points[0]) for line in steps if line.features[0] < 8}) == 1
    for one, other in pairwise(steps):
        if one.features == other.features:
            assert one.steps.thresholds[-1] <= other.steps.low


def test_a_scorecard_ranks_by_calibrated_probabilities():
    model = mc.distill(*table(many_weak_signs)[:2], {1: 3}, form="scorecard")
    X, _, chance = table(many_weak_signs, seed=1)
    estimates, totals = mc.predict_proba(model, X)[:, 1], mc.points(model, X)
    assert np.abs(estimates - chance).mean() < 0.07
    changes = np.diff(estimates[np.argsort(totals)])
    assert (changes >= 0).all() or (changes <= 0).all()


def test_a_scorecard_refers_the_band_between_its_cut_offs():
    X, y, _ = table(many_weak_signs)
    classes = ["no", "refer", "yes"]
    C = mc.cost_matrix([[0, 0, 10], [2, 0, 2], [10, 0, 0]], rows="predicted", classes=classes)
    model = mc.distill(X, np.where(y, "yes", "no"), C, form="scorecard")
    in_turn = model.predict(X)[np.argsort(mc.points(model, X))]
    bands = in_turn[np.append(True, in_turn[1:] != in_turn[:-1])].tolist()
    assert bands in (classes, classes[::-1])


def test_a_scorecard_follows_costs_by_amount():
    X, y, chance = table(many_weak_signs)
    model = mc.distill(X, y, {1: "amount / 1000"}, form="scorecard")
    risks = np.array([chance * X["amount"] / 1000, 1 - chance])
    ours, blind = (risks[1 * each, range(3000)].mean() for each in (model.predict(X), chance > 0.5))
    assert ours < 0.9 * blind


def test_with_more_classes_the_most_points_win():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 6))
    y = (X[:, :3] + X[:, 3:]).argmax(axis=1)
    model = mc.distill(X, y, 1 - np.eye(3), max_conditions=8)
    assert mc.points(model, X).argmax(axis=1).tolist() == model.predict(X).tolist()
    plain = mc.distill(X, y, 1 - np.eye(3), form="rules", max_conditions=8)
    assert (model.predict(X) != y).mean() < 0.5 * (plain.predict(X) != y).mean()


def test_every_one_of_many_classes_is_predicted_unless_a_limit_says_why_not():
    y = np.arange(2400) % 60
    X = {"row": y // 8 + np.random.default_rng(0).uniform(0, 0.8, 2400), "seat": y % 8}
    assert (mc.distill(X, y, 1 - np.eye(60)).predict(X) == y).mean() > 0.98
    limited = " ".join(str(mc.distill(X, y, 1 - np.eye(60), max_size=9)).split())
    assert "Within max_size it never predicts 50 classes that would pay" in limited


@pytest.mark.parametrize("seed", range(4))
def test_a_short_scorecard_keeps_the_sign_that_settles_its_rows(seed):
    X, y = mc.read_table(DATASETS / "business" / "bank-marketing.csv")
    model = mc.distill(X, y, {"yes": 5}, form="scorecard", max_conditions=8, random_state=seed)
    assert "poutcome = 'success'" in str(model)
