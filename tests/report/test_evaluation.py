import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from scipy import stats

import metacost_nb as mc
from metacost_nb.report.means import ScoredRows, beta_quantile
from metacost_nb.testing import problems
from tests.support import examples


class Says:
    """Another library's model, whose answers are its input."""

    def predict(self, X):
        return X


def interval(values, weights):
    """For rows that each stand for one class, whose value is given."""
    rows = ScoredRows(None, np.arange(len(values)), weights, np.ones(len(values)))
    return rows.interval(values, values)


TRUE = ["bad"] * 4 + ["good"] * 6
SAID = ["bad", "bad", "bad", "good"] + ["bad"] * 2 + ["good"] * 4


def test_every_figure_of_a_worked_example():
    report = mc.evaluate(Says(), SAID, TRUE, {"bad": 4})
    assert (report.rows, report.constant) == (10, "bad")
    assert (report.mean_cost, report.constant_cost) == pytest.approx((0.6, 0.6))
    assert report.accuracy == 0.7
    assert report.confusion.tolist() == [[3, 2], [1, 4]]
    assert report.confusion_costs.tolist() == [[0, 2], [4, 0]]
    assert report.mistakes == (("good", "bad", 1, 4, 4 / 6), ("bad", "good", 2, 2, 2 / 6))
    text = " ".join(str(report).split())
    assert "true bad true good predicted bad 3 2 predicted good 1 4" in text
    assert "do not show that the model beats" in text


@pytest.mark.parametrize(
    ("cost", "verdict", "savings"),
    [(2, "The model beats", 1 / 3), (10, "The constant prediction beats", -1)],
)
def test_the_verdict_follows_the_interval(cost, verdict, savings):
    report = mc.evaluate(Says(), SAID, TRUE, {"bad": cost}, sample_weight=[100] * 10)
    assert verdict in str(report)
    assert report.savings == pytest.approx(savings)
    assert report.saved_interval[0] < report.saved < report.saved_interval[1]


def test_profits_change_the_cost_but_not_the_savings_or_the_mistakes():
    C = np.array([[0, 1], [2, 0]])
    plain, shifted = (mc.evaluate(Says(), SAID, TRUE, c) for c in (C, C - np.array([10, 20])))
    assert shifted.mean_cost == pytest.approx(plain.mean_cost - 16)
    assert shifted.savings == pytest.approx(plain.savings)
    assert shifted.mistakes == plain.mistakes


@examples(0.25)
@given(problems())
def test_the_costs_are_those_of_mean_cost_and_weights_count_rows(problem):
    X, y, C = problem
    model, weights = mc.fit_tree(X, y), np.arange(len(y)) % 3
    per_row = C * np.linspace(1, 9, len(y))[:, None, None]
    rows = np.repeat(np.arange(len(y)), weights)
    for costs, copied in ((C, C), (per_row, per_row[rows])):
        report = mc.evaluate(model, X, y, costs, sample_weight=weights)
        assert report.mean_cost == pytest.approx(
            mc.mean_cost(y, model.predict(X), costs, sample_weight=weights)
        )
        constants = [
            mc.mean_cost(y, [c] * len(y), costs, sample_weight=weights) for c in model.classes
        ]
        assert report.constant_cost == pytest.approx(min(constants))
        copies = mc.evaluate(model, *problem.take(rows)[:2], copied)
        assert report.interval == pytest.approx(copies.interval, rel=0.02, abs=0.02)
        assert report.confusion_costs == pytest.approx(copies.confusion_costs)


@pytest.mark.parametrize(("wrong", "n"), [(0, 50), (1, 50), (20, 50), (50, 50), (3, 10**7)])
def test_two_values_give_the_clopper_pearson_interval(wrong, n):
    values, weights = np.array([2.0, 9.0]), np.array([n - wrong, wrong], float)
    expected = stats.binomtest(wrong, n).proportion_ci()
    assert (np.array(interval(values, weights)) - 2) / 7 == pytest.approx(expected, 0.002)


def test_the_interval_holds_when_the_costly_mistake_is_rare():
    values, costly = np.array([0.0, 1.0, 100.0]), np.arange(9)
    ends = np.array([interval(values, np.array([135.0 - k, 15, k])) for k in costly])
    holds = (ends[:, 0] <= 1.1) & (ends[:, 1] >= 1.1)  # the mean, at one costly row in 100
    assert 0.95 <= stats.binom.pmf(costly, 150, 0.01) @ holds < 0.99


@pytest.mark.parametrize("a", [0.3, 1, 7.5, 1e4, 1e9])
@pytest.mark.parametrize("b", [0.5, 2, 1e6])
def test_the_beta_quantile(a, b):
    for level in 0.025, 0.975:
        assert beta_quantile(a, b, level) == pytest.approx(stats.beta.ppf(level, a, b), rel=0.005)


def test_a_baseline_gets_a_paired_interval():
    """The two differ on 12 rows, which the spread of either one's cost would drown."""
    true, said = np.arange(400) % 2, np.arange(400) // 2 % 2
    other = np.where(np.arange(400) < 24, 1 - true, said)
    report = mc.evaluate(Says(), said, true, {}, baseline=other)
    assert report.baseline[:4] == pytest.approx((0.53, 0.47, 0.03, 0.03))
    assert 0 < report.baseline.saved_interval[0] < 0.03 < report.baseline.saved_interval[1] < 0.06
    assert report.interval[1] > 0.53
    assert "The model beats the baseline." in str(report)
    assert "The baseline beats" in str(mc.evaluate(Says(), other, true, {}, baseline=said))
    same = mc.evaluate(Says(), said, true, {}, baseline=Says())
    assert same.baseline.saved_interval[0] < same.baseline.saved == 0
    assert json.loads(json.dumps(report.to_dict()))["baseline"]["saved"] == report.baseline.saved


@pytest.fixture(scope="module")
def loans():
    X = {"debt": np.arange(100.0), "amount": np.arange(100.0) % 7}
    y = np.where((X["debt"] >= 70) ^ (X["debt"] % 10 == 0), "bad", "good")
    text = "if debt > 200 then bad\nif debt > 59 then bad\notherwise good"
    return mc.parse_rules(text, X, y, {"bad": "2 * amount"}), X, y


def test_each_rule_is_scored_on_the_rows_that_it_decides(loans):
    model, X, y = loans
    report = mc.evaluate(model, X, y)
    empty, high, default = report.by_rule
    assert [score[:4] for score in report.by_rule] == [
        (1, "bad", 0, 0), (2, "bad", 40, 0.4), (0, "good", 60, 0.6)
    ]  # fmt: skip
    assert (*high.rates, high.mean_cost) == pytest.approx((0.7, 0.3, 0.3))
    assert high.rate_intervals[0] == pytest.approx(stats.binomtest(28, 40).proportion_ci(), 0.002)
    assert default.mean_cost == pytest.approx(2 * X["amount"][:60:10].sum() / 60)
    assert default.interval[0] < default.mean_cost < default.interval[1]
    assert report.mean_cost == pytest.approx(0.4 * high.mean_cost + 0.6 * default.mean_cost)
    assert np.isnan(empty.mean_cost)
    assert "2 bad 40 40.0% 70.0% (53.5% to 83.4%) 70.0% 0.3 (" in " ".join(str(report).split())
    assert (report.n_conditions, report._repr_html_().count("<table>")) == (2, 4)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["by_rule"][1]["rule"] == 2
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


def test_class_shares_reweight_the_figures_but_add_no_rows(loans):
    model, X, y = loans
    weights = np.where(y == "bad", 1 / 34, 49 / 66)
    report = mc.evaluate(model, X, y, class_shares={"bad": 0.02}, baseline=["good"] * 100)
    weighted = mc.evaluate(model, X, y, sample_weight=1e4 * weights, baseline=["good"] * 100)
    for name in "mean_cost", "constant_cost", "accuracy", "savings":
        assert getattr(report, name) == pytest.approx(getattr(weighted, name))
    assert report.baseline[:4] == pytest.approx(weighted.baseline[:4])
    assert report.by_rule[1].rates == pytest.approx(weighted.by_rule[1].rates)
    exact = np.array(stats.binomtest(28, 40).proportion_ci())
    odds = exact / (1 - exact) * (1 / 34) / (49 / 66)
    assert report.by_rule[1].rate_intervals[0] == pytest.approx(odds / (1 + odds), 0.005)
    assert (report.rows, report.by_rule[1].rows) == (100, 40)
    assert np.ptp(report.interval) > 10 * np.ptp(weighted.interval)


def test_the_interval_holds_for_a_table_sampled_by_class():
    random, true, holds = np.random.default_rng(0), np.arange(120) % 2, []
    for _ in range(200):
        said = true ^ (random.random(120) < np.where(true, 0.3, 0.03))
        low, high = mc.evaluate(Says(), said, true, {1: 10}, class_shares={1: 0.02}).interval
        holds.append(low <= 0.02 * 0.3 * 10 + 0.98 * 0.03 <= high < 0.3)
    assert np.mean(holds) >= 0.95


@pytest.mark.compiled
@pytest.mark.parametrize("fit", [mc.fit_teacher, mc.bag])
def test_a_teacher_or_a_bag_predicts_by_least_risk(loans, fit):
    model, X, y = loans
    estimator = fit(X, y, class_shares={"bad": 0.1}, n_jobs=1)
    said = estimator.classes[mc.expected_costs(estimator, X, model.costs).argmin(axis=1)]
    report = mc.evaluate(estimator, X, y, model.costs)
    assert report.mean_cost == pytest.approx(mc.mean_cost(y, said, model.costs, X=X))
    against = mc.evaluate(model, X, y, baseline=estimator).baseline
    assert against.mean_cost == pytest.approx(report.mean_cost)
    assert "give the class shares again" in str(report)


def test_a_model_fitted_with_class_shares_is_not_scored_without_them_in_silence(loans):
    plain, X, y = loans
    model = mc.fit(X, y, {"bad": 9}, m=2, class_shares={"bad": 0.1}, n_jobs=1)
    assert "give the class shares again" in str(mc.evaluate(model, X, y))
    assert "again" not in str(mc.evaluate(model, X, y, class_shares={"bad": 0.1}))
    assert "again" not in str(mc.evaluate(plain, X, y))


def test_labels_may_be_numbers_where_the_model_has_their_text():
    X, y = np.arange(20.0)[:, None], np.arange(20) // 10
    report = mc.evaluate(mc.fit_tree(X, y.astype(str)), X, y, {"1": 3}, baseline=np.zeros(20))
    assert (report.mean_cost, report.baseline.mean_cost) == (0, 1.5)


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        ("decision", "must be a model, or a decision for each row"),
        (["bad"], "1 decisions, but y has 10"),
        (["approve"] * 10, "decides 'approve', but the classes are"),
        (["bad"] * 9 + [None], "no label in row 9"),
    ],
)
def test_a_bad_baseline_is_refused(baseline, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.evaluate(Says(), SAID, TRUE, {}, baseline=baseline)


def test_a_model_brings_its_costs_and_a_test_set_may_lack_a_class():
    X, y = np.arange(30.0)[:, None], np.repeat(["a", "b", "c"], 10)
    model = mc.fit(X, y, {"c": 3}, m=3, n_jobs=1)
    for C in (None, {"c": 3}, model.costs.matrix):
        report = mc.evaluate(model, X[:5], y[:5], C)
        assert (report.mean_cost, report.constant, report.confusion.shape) == (0, "a", (3, 3))
    assert "no mistakes" in str(report)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["savings"] is None
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    with pytest.warns(UserWarning, match="'d', which the model never predicts"):
        assert mc.evaluate(model, X[:2], ["a", "d"], {"d": 8}).mean_cost == 4


def test_the_constant_prediction_may_be_to_refer():
    C = mc.cost_matrix({"refer": {"bad": 0.1, "good": 0.1}}, rows="predicted")
    report = mc.evaluate(Says(), SAID, TRUE, C)
    assert (report.constant, report.constant_cost) == ("refer", pytest.approx(0.1))
    assert "true refer" not in str(report)


@pytest.mark.compiled
@pytest.mark.parametrize("cost", [20, "20 + debt / 100"])
def test_under_max_share_the_baseline_keeps_the_limit_too(loans, cost):
    _, X, y = loans
    model = mc.distill(X, y, {"bad": cost}, max_share={"bad": 0.25}, n_jobs=1)
    report = mc.evaluate(model, X, y)
    decline, approve = (mc.mean_cost(y, [c] * 100, model.costs, X=X) for c in ("bad", "good"))
    assert decline < report.mean_cost < report.constant_cost
    assert report.constant_cost == pytest.approx(0.25 * decline + 0.75 * approve)
    assert (report.constant, report.constant_shares) == ("good", (("bad", 0.25), ("good", 0.75)))
    assert report.constant_accuracy == pytest.approx(0.25 * 0.34 + 0.75 * 0.66)
    assert "within max_share, bad for a random 25%, else good, costs" in str(report)
    assert report.saved_interval[0] < report.saved < report.saved_interval[1]


def test_many_classes_print_briefly():
    y = np.arange(100)
    text = str(mc.evaluate(Says(), np.roll(y, 1), y, {}))
    assert "(90 more)" in text
    assert len(text.splitlines()) < 25


def test_labels_stay_text_and_columns_stay_aligned():
    labels = ["<script>x</script>", "a\nb", "漢字"]
    report = mc.evaluate(Says(), labels[::-1], labels, {})
    page = report._repr_html_()
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 5
    assert page.count("<table>") == 2
    lines = str(report).split("\n\n")[1].splitlines()
    assert len({len(line.replace("漢字", "wide")) for line in lines}) == 1


def test_bad_input_is_refused():
    X, y = np.arange(20.0)[:, None], ["a", "b"] * 10
    model = mc.fit_tree(X, y)
    for args, error, message in [
        ((model, X, y), ValueError, "pass C"),
        ((model, X[:3], y, {}), ValueError, "3 rows, but y has 20"),
        ((model, X[:0], [], {}), ValueError, "no rows"),
        ((model, X, [0, 1] * 10, {}), TypeError, "mixes text"),
        ((model, X, y, {"c": 2}), ValueError, "cost for 'c'"),
        ((mc.bag(X, y, m=1), X, y), ValueError, "pass C"),
        ((mc.bag(X, y, m=1), X[:3], y, {}), ValueError, "3 rows, but y has 20"),
    ]:
        with pytest.raises(error, match=message):
            mc.evaluate(*args)


def test_a_dict_of_misses_cannot_price_a_referral():
    X, y = {"debt": [1, 5, 9]}, ["good", "good", "bad"]
    C = mc.cost_matrix({"refer": {"bad": 0.1, "good": 0.1}}, rows="predicted")
    model = mc.parse_rules("if debt > 3 then refer otherwise good", X, y, C)
    with pytest.raises(ValueError, match="no price for the decision 'refer'"):
        mc.evaluate(model, X, y, {"bad": 5})
