"""Scores and reports on costs and weights of extreme size, and on models that misbehave."""

import io
import json
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import metacost_nb as mc

# Answering the one column makes 7 mistakes of each kind.
SAID = np.arange(60) % 2
X, Y = SAID[:, None] * 1.0, np.where(np.arange(60) < 14, 1 - SAID, SAID)
C = np.array([[0, 2.0], [1, 0]])
UNITS = [1e-99, 1e99]
ONCE = {"folds": 2, "repeats": 1, "n_jobs": 1}


def box(answers=SAID, **more):
    return SimpleNamespace(predict=lambda X: answers, **more)


def near(value):
    return pytest.approx(value, rel=1e-6, abs=0)


def figures(report):
    assert "nan" not in repr(report)
    return json.loads(json.dumps(report.to_dict(), allow_nan=False))


@pytest.fixture
def raising():
    with np.errstate(all="raise"):
        yield


@pytest.mark.usefixtures("raising")
@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("weight", [1e-100, 1.0, 2.0**47])
def test_scores_do_not_depend_on_the_size_of_costs_or_weights(unit, weight):
    options = {"C": {0: unit, 1: 2 * unit}, "sample_weight": np.full(60, weight)}
    assert mc.mean_cost(Y, SAID, **options) == near(0.35 * unit)
    assert mc.total_cost_ratio(Y, SAID, **options) == near(0.35 * unit)
    report = mc.evaluate(box(), X, Y, **options)
    assert (report.mean_cost, report.constant_cost) == near((0.35 * unit, 0.5 * unit))
    assert report.interval[0] <= report.mean_cost <= report.interval[1]
    assert (report.constant, figures(report)["savings"]) == (1, near(0.3))
    assert [(m.true, m.share) for m in report.mistakes] == [(1, near(2 / 3)), (0, near(1 / 3))]


@pytest.mark.usefixtures("raising")
@pytest.mark.parametrize("unit", UNITS)
def test_comparisons_and_sweeps_do_not_depend_on_the_unit(unit):
    costs, methods = {0: unit, 1: 2 * unit}, ["weighted_tree"]
    usual, report = (mc.compare(X, Y, each, methods=methods, **ONCE) for each in (C, costs))
    assert figures(report)["savings"] == near(usual.savings)
    assert report.test("weighted_tree")[1:] == near(usual.test("weighted_tree")[1:])
    bag = mc.bag(X, Y, m=3, learner="tree")
    usual, report = (mc.sweep(bag, X[:40], Y[:40], each, ratios=[0.5, 1]) for each in (C, costs))
    assert figures(report)["savings"] == near(usual.savings.tolist())


@pytest.mark.usefixtures("raising")
@pytest.mark.compiled
def test_negligible_weights_count_for_nothing():
    weights = np.where(np.arange(60) < 20, 1e-320, 1e9)
    assert figures(mc.evaluate(box(), X, Y, C, sample_weight=weights))["savings"] == 1
    report = mc.compare(X, Y, C, methods=["weighted_tree"], sample_weight=weights, **ONCE)
    assert figures(report)["savings"]["weighted_tree"] == 1


def test_a_models_own_classes_are_read_exactly():
    classes = [-1, 2**63 + 1]
    said, true = ([classes[at] for at in codes] for codes in (SAID, Y))
    report = mc.evaluate(box(said, classes_=classes), X, true, C)
    assert (report.classes.tolist(), report.mean_cost) == (classes, 0.35)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (box(SAID[:3]), "predict gave 3 rows, but y has 60"),
        (box(None), "predict must be one sequence of labels"),
        (box(classes_=2), "classes_ must be one sequence of labels"),
        (box(classes_=[None, 1]), "classes_ has no label"),
        (SimpleNamespace(predict=3), "model must be"),
    ],
)
def test_a_model_that_gives_nonsense_is_named(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.evaluate(model, X, Y, C)


@pytest.mark.parametrize("size", [-3, 10**400, "big"], ids=["negative", "huge", "text"])
def test_a_size_that_is_nonsense_is_unknown(size):
    own = {"own": lambda X, y: SimpleNamespace(predict=lambda X: X[:, 0], size=size)}
    assert mc.compare(X, Y, C, methods=[own], **ONCE).size["own"] is None


def test_a_method_named_by_numpy_text_is_a_plain_key():
    report = mc.compare(X, Y, C, methods=[np.str_("rules")], **ONCE)
    assert list(map(type, report.mean)) == [str, str]


@pytest.mark.parametrize("positive", [pd.NA, [[1], [1, 2]]])
def test_a_positive_class_that_is_no_label_is_named(positive):
    with pytest.raises(ValueError, match="but the classes are 0, 1"):
        mc.sweep(mc.bag(X, Y, m=1), X[:40], Y[:40], positive=positive)


def test_a_search_that_starts_at_a_huge_penalty_is_drawn():
    matplotlib.use("agg")
    penalties = iter([1e280])
    picture = mc.plot(mc.sa(lambda x: next(penalties, 1.0), [-1], [1], max_evaluations=200))
    picture.savefig(file := io.BytesIO(), dpi=20)
    pyplot.close(picture)
    assert file.getvalue().startswith(b"\x89PNG")
