"""`evaluate` by group, by period and within capacity."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import metacost_nb as mc

POLICY = "if risk > 0.9 then fraud\nif risk > 0.6 then fraud\notherwise ok"


def payments(n, seed):
    random = np.random.default_rng(seed)
    shop = random.choice(["north", "south", "west"], n)
    X = pd.DataFrame({"shop": shop, "risk": random.random(n) ** np.where(shop == "west", 0.3, 1)})
    X["amount"], X["day"] = random.lognormal(4, 1, n), random.integers(0, 10, n)
    return X, np.where(random.random(n) < X["risk"] ** 4, "fraud", "ok")


X, Y = payments(600, 1)


@pytest.fixture(scope="module")
def model():
    return mc.parse_rules(POLICY, *payments(2000, 0), {"fraud": "amount", "ok": 5})


def test_each_group_has_the_figures_of_its_own_rows(model):
    report, said = mc.evaluate(model, X, Y, by="shop"), model.predict(X)
    assert ([group.name for group in report.by_group], report.wanted) == (
        ["north", "south", "west"],
        "ok",
    )
    best = max(np.mean(said[X["shop"] == shop] == "ok") for shop in set(X["shop"]))
    for group in report.by_group:
        rows = (X["shop"] == group.name).to_numpy()
        alone, passed = mc.evaluate(model, X[rows], Y[rows]), said[rows] == "ok"
        assert (group.rows, group.mean_cost) == pytest.approx((alone.rows, alone.mean_cost))
        assert group.interval == pytest.approx(alone.interval)
        assert (group.decision_rates[1], group.ratios[1]) == pytest.approx(
            (passed.mean(), passed.mean() / best)
        )
        exact = stats.binomtest(passed.sum(), len(passed)).proportion_ci()
        assert group.decision_intervals[1] == pytest.approx(exact, 0.002)
        missed = passed[Y[rows] == "fraud"]
        assert group.error_rates[0] == pytest.approx(missed.mean())
        exact = stats.binomtest(missed.sum(), len(missed)).proportion_ci()
        assert group.error_intervals[0] == pytest.approx(exact, 0.002)
    assert report.by_group[2].ratio_intervals[1][1] < 0.8
    assert "ratio is of each share predicted ok" in str(report)
    assert (
        json.loads(json.dumps(report.to_dict(), allow_nan=False))["by_group"][2]["name"] == "west"
    )
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


def test_the_interval_of_a_ratio_holds(model):
    random, holds = np.random.default_rng(0), []
    rows, by = X[:160].assign(amount=1), np.arange(160) < 60
    for _ in range(60):
        risk = 1.0 * (random.random(160) > np.where(by, 0.4, 0.8))
        report = mc.evaluate(model, rows.assign(risk=risk), Y[:160], {"fraud": 3}, by=by)
        low, high = report.by_group[1].ratio_intervals[1]
        holds.append(0.15 < low <= 0.5 <= high < 1)
    assert np.mean(holds) >= 0.95


def test_a_tiny_group_is_no_yardstick_and_rows_without_a_group_are_kept(model):
    by = np.where(X["risk"] < 0.01, None, "all")
    every, blank = mc.evaluate(model, X, Y, by=by).by_group
    assert (blank.name, every.ratios[1], every.rows + blank.rows) == (None, 1, 600)
    assert blank.ratios[1] > 1


def test_the_wanted_decision_may_be_named(model):
    report = mc.evaluate(model, X, Y, by="shop", wanted="fraud")
    assert (
        max(report.by_group, key=lambda group: group.ratios[0]).ratios[0]
        == 1
        == report.by_group[2].ratios[0]
    )


DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(600)[::-1] // 5, "D")


@pytest.mark.parametrize(
    ("time", "first", "n"),
    [
        ("day", 0, 10),
        (np.arange(600), "0 to 49", 12),
        (DAYS, "2024-01", 4),
        (DAYS.tz_localize("Asia/Tokyo"), "2024-01", 4),
        (DAYS.to_period("Q"), "2024Q1", 2),
        (DAYS.strftime("%Y-%m"), "2024-01", 4),
        (DAYS.to_period("W").start_time, "2024-01-01", 18),
    ],
)
def test_periods_are_in_order_and_few_enough_to_read(model, time, first, n):
    report = mc.evaluate(model, X, Y, time=time)
    assert (report.by_period[0].name, len(report.by_period)) == (first, n)
    assert sum(p.rows * p.mean_cost for p in report.by_period) == pytest.approx(
        600 * report.mean_cost
    )


@pytest.mark.parametrize("limit", [0, 4, 600])
def test_capacity_keeps_the_reviews_of_greatest_expected_saving(model, limit):
    risks, said = mc.expected_costs(model, X), model.predict(X)
    saving = pd.Series(risks[:, 1] - risks[:, 0])[said == "fraud"]
    kept = saving.index[saving.groupby(X["day"]).rank(ascending=False, method="first") <= limit]
    expected = np.where(X.index.isin(kept), "fraud", "ok")
    report = mc.evaluate(model, X, Y, time="day", capacity=limit, baseline=model)
    assert report.mean_cost == pytest.approx(mc.mean_cost(Y, expected, model.costs, X=X))
    unlimited = mc.evaluate(model, X, Y).mean_cost
    assert report.capacity == pytest.approx((limit, len(saving), len(kept), unlimited))
    assert all(round(p.rows * p.decision_rates[0]) <= limit for p in report.by_period)
    assert report.baseline.changed == 0
    assert dict(report.constant_shares).get("fraud", 0) == pytest.approx(min(10 * limit / 600, 1))


def test_capacity_holds_for_a_baseline_without_probabilities(model):
    report = mc.evaluate(model, X, Y, time="day", capacity=4, baseline=["fraud"] * len(Y))
    first = np.where(X.groupby("day").cumcount() < 4, "fraud", "ok")
    assert report.baseline.mean_cost == pytest.approx(mc.mean_cost(Y, first, model.costs, X=X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": ["a", "b"]}, "by has 2 values, but X has 600"),
        ({"by": "amount"}, "by has 600 different values"),
        ({"by": "sex"}, "'sex', which is no column of X"),
        ({"by": "shop", "wanted": "fine"}, "wanted is 'fine', but the classes"),
        ({"time": "shop"}, "it needs numbers, dates"),
        ({"capacity": 3}, "needs time"),
        ({"capacity": 0.5, "time": "day"}, "capacity must be a whole number"),
        ({"capacity": 3, "time": "amount"}, "round time to the day"),
    ],
)
def test_bad_options_are_refused(model, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.evaluate(model, X, Y, **options)
