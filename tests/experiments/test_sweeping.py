import json

import numpy as np
import pytest

import metacost_nb as mc

RANDOM = np.random.default_rng(0)
y = RANDOM.choice(["a", "b", "c"], 160, p=[0.5, 0.2, 0.3])
X = RANDOM.normal(size=(160, 2)) + np.c_[y == "b", y == "c"]
TEST = X[80:], y[80:]


@pytest.fixture(scope="module")
def bag():
    return mc.bag(X[:80], y[:80], m=5, n_jobs=1)


def test_each_ratio_is_a_refit_scored_under_its_own_costs(bag):
    weights = 1 + np.arange(80) % 4
    report = mc.sweep(bag, *TEST, ratios=[20, 0.5, 3], sample_weight=weights)
    assert (report.positive, report.ratios.tolist()) == ("b", [0.5, 3, 20])
    is_b = TEST[1] == "b"
    for at, ratio in enumerate(report.ratios):
        said = mc.refit(bag, {"b": ratio}).predict(TEST[0])
        assert report.mean_cost[at] == pytest.approx(
            mc.mean_cost(TEST[1], said, {"b": ratio}, sample_weight=weights)
        )
        rates = [np.average(said == "b", weights=weights * rows) for rows in (is_b, ~is_b)]
        assert [report.true_positive_rate[at], report.false_positive_rate[at]] == rates
    assert report.true_positive_rate[0] < report.true_positive_rate[-1]
    assert json.loads(json.dumps(report.to_dict()))["size"] == [m.size for m in report.models]
    assert "missing b multiplied" in str(report)


def test_a_ratio_scales_the_extra_cost_of_missing_one_class(bag):
    C = [[0, 2, 4], [1, 0, 6], [3, 5, 1]]
    report = mc.sweep(bag, *TEST, C, positive="c", ratios=[10])
    assert report.models[0].costs.matrix.tolist() == [[0, 2, 31], [1, 0, 51], [3, 5, 1]]


@pytest.mark.compiled
def test_a_teacher_is_distilled_for_each_ratio():
    teacher = mc.fit_teacher(X[:80], y[:80], n_jobs=1)
    report = mc.sweep(teacher, *TEST, ratios=[1, 4])
    expected = mc.distill(X[:80], y[:80], {"b": 4}, teacher=teacher)
    assert str(report.models[1]) == str(expected)
    assert report.to_dict()["n_conditions"][1] == expected.n_conditions


def test_a_ratio_multiplies_a_formula(bag):
    report = mc.sweep(bag, *TEST, {"b": "max(x0, 1)"}, ratios=[4])
    expected = mc.evaluate(mc.refit(bag, {"b": "4 * max(x0, 1)"}), *TEST)
    assert report.mean_cost[0] == pytest.approx(expected.mean_cost)


def test_a_class_without_test_rows_has_no_rate(bag):
    report = mc.sweep(bag, X[:2], ["a", "a"], ratios=[2])
    assert report.to_dict()["true_positive_rate"] == [None]


def test_training_rows_get_a_warning(bag):
    with pytest.warns(UserWarning, match="own training rows"):
        mc.sweep(bag, X[:80], y[:80], ratios=[2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ratios": []}, "ratios must be"),
        ({"ratios": [0, 1]}, "above 0"),
        ({"ratios": 3}, "ratios must be"),
        ({"positive": "z"}, "the classes are 'a'"),
        ({"C": np.ones((80, 3, 3))}, "one cost matrix"),
        ({"C": {"b": 1e99}, "ratios": [1e300]}, "must be finite"),
    ],
)
def test_bad_options_are_refused(bag, options, message):
    with pytest.raises(ValueError, match=message):
        mc.sweep(bag, *TEST, **options)


def test_ragged_costs_are_named(bag):
    with pytest.raises(TypeError, match="C must be a regular array"):
        mc.sweep(bag, *TEST, [[0, 1], [1]])


def test_a_model_is_not_a_bag(bag):
    with pytest.raises(TypeError, match="result of bag"):
        mc.sweep(mc.refit(bag, {}), *TEST)
