import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import metacost_nb as mc

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(500, 2)).round(1)
Y = np.where(X[:, 0] + RANDOM.logistic(size=500) > 1, "bad", "good")


@pytest.mark.parametrize("fit", [LogisticRegression().fit, mc.fit_tree])
def test_auc_ks_and_calibration_with_ties_and_weights(fit):
    model, weights = fit(X, Y), np.arange(500) % 3
    is_ours = isinstance(model, mc.Model)
    p = (mc.predict_proba(model, X) if is_ours else model.predict_proba(X))[:, 0].repeat(weights)
    is_bad, report = (
        (Y == "bad").repeat(weights),
        mc.evaluate(model, X, Y, {}, sample_weight=weights),
    )
    assert report.auc == pytest.approx(roc_auc_score(is_bad, p))
    assert report.ks == pytest.approx(stats.ks_2samp(p[is_bad], p[~is_bad]).statistic)
    [ranking] = report.rankings
    assert (ranking.label, sum(band.rows for band in ranking.calibration)) == ("bad", len(p))
    for band in ranking.calibration:
        rows = (band.low <= p) & (p <= band.high)
        assert band[2:5] == pytest.approx((rows.sum(), p[rows].mean(), is_bad[rows].mean()))
    assert is_ours or len(ranking.calibration) >= 9
    assert f"bad {report.auc:.3f} {report.ks:.3f}" in " ".join(str(report).split())
    assert "observed" in str(report)


def test_each_of_several_classes_is_ranked_against_the_rest():
    y = np.digitize(X[:, 0] + RANDOM.normal(size=500), [-1, 1])
    model = LogisticRegression().fit(X, y)
    expected = roc_auc_score(y, model.predict_proba(X), multi_class="ovr")
    assert mc.evaluate(model, X, y, {}).auc == pytest.approx(expected)


def test_bands_that_expect_none_of_a_class_are_joined():
    y = X[:, 0] + RANDOM.normal(size=500) / 4 > 1
    lowest, *others = (
        mc.evaluate(LogisticRegression(C=100).fit(X, y), X, y, {}).rankings[0].calibration
    )
    assert lowest.rows > 300 > 60 > max(band.rows for band in others)


def test_a_constant_model_or_one_true_class_has_no_ranking():
    assert mc.evaluate(mc.parse_rules("otherwise good", X, Y), X, Y, {}).auc is None
    assert mc.evaluate(mc.fit_tree(X, Y), X, ["good"] * 500, {}).ks is None


def test_a_rule_is_marked_only_if_it_is_clearly_worse_than_in_training():
    def world(*rates):
        return np.concatenate([np.where(np.arange(200) < 200 * r, "bad", "good") for r in rates])

    kind = {"kind": np.arange(4).repeat(200)}
    text = "if kind < 1 then bad\nif kind < 2 then bad\nif kind < 3 then bad\notherwise good"
    model = mc.parse_rules(text, kind, world(0.7, 0.7, 0.7, 0.1), {"bad": 2})
    report = mc.evaluate(model, kind, world(0.3, 0.67, 0.95, 0.1))
    assert [score.held_up for score in report.by_rule] == [False, True, True, True]
    assert report.by_rule[0].training_rates == pytest.approx((0.7, 0.3))
    assert "1 * bad 200 25.0% 30.0% (23.7% to 36.9%) 70.0%" in " ".join(str(report).split())
