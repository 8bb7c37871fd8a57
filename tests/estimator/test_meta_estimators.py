import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import metacost_nb as mc

random = np.random.default_rng(0)
X = pd.DataFrame({"risk": random.normal(size=150), "amount": random.uniform(1, 9, 150)})
IS_BAD = X["risk"].to_numpy() + random.normal(size=150) > 0.7
y, C = np.where(IS_BAD, "bad", "good"), {"bad": 4, "good": 1}
WEIGHTS = random.integers(1, 4, 150) / 3


def quick(costs, **options):
    return mc.as_estimator(mc.fit, costs, m=3, learner="tree", smoothing=0, n_jobs=1, **options)


def by_hand(truth, predicted, sample_weight=None, amount=4):
    costs = np.where(truth == predicted, 0, np.where(truth == "bad", amount, 1))
    return np.average(costs, weights=sample_weight)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize(("bad", "good"), [("bad", "good"), (1, 2), (2, 1), (7, 0)])
@pytest.mark.parametrize("is_matrix", [False, True])
def test_costs_that_name_every_class_follow_recoded_labels(bad, good, is_matrix):
    labels, costs = np.where(IS_BAD, bad, good), {bad: 4, good: 1}
    if is_matrix:
        costs = mc.cost_matrix({bad: {good: 4}}, rows="true")
    estimator = quick(costs, class_shares={bad: 0.2})
    alone = clone(estimator).fit(X, labels)
    voting = VotingClassifier([("ours", estimator)]).fit(X, labels)
    assert (voting.predict(X) == alone.predict(X)).all()
    assert str(voting.estimators_[0].model_) == str(alone.model_)
    halves = [(np.arange(150), np.arange(75)), (np.arange(150), np.arange(75, 150))]
    shares = cross_val_predict(estimator, X, labels, cv=halves, method="predict_proba")
    assert (shares == alone.predict_proba(X)).all()


def test_a_search_inside_a_stack_scores_by_the_named_costs():
    search = GridSearchCV(quick(C), {"n": [80]}, scoring=mc.cost_scorer(C), cv=2)
    stack = StackingClassifier([("ours", search)], cv=2).fit(X, y)
    assert stack.estimators_[0].best_score_ == clone(search).fit(X, y).best_score_


@pytest.mark.parametrize(
    "costs", [{"bad": 4}, mc.cost_matrix({"refer": {"bad": 0.2, "good": 0.2}}, rows="predicted")]
)
def test_other_costs_are_refused_with_recoded_labels(costs):
    with pytest.raises(ValueError, match="scikit-learn has encoded them"):
        VotingClassifier([("ours", quick(costs))]).fit(X, y)
    with pytest.raises(ValueError, match="scikit-learn has encoded them"):
        mc.cost_scorer(costs)(LogisticRegression().fit(X, IS_BAD * 1), X, IS_BAD * 1)


def test_a_class_without_rows_is_predicted_but_not_among_the_classes():
    costs = mc.cost_matrix({"refer": {"bad": 0.3, "good": 0.3}}, rows="predicted")
    estimator = quick(costs).fit(X, y)
    assert estimator.classes_.tolist() == ["bad", "good"]
    assert "refer" in estimator.predict(X)
    np.testing.assert_allclose(estimator.predict_proba(X).sum(axis=1), 1)
    assert cross_val_score(estimator, X, y, scoring="roc_auc", cv=2).min() > 0.5
    assert CalibratedClassifierCV(estimator, cv=2).fit(X, y).predict_proba(X).shape == (150, 2)
    for form in costs, costs.matrix:
        score = mc.cost_scorer(form)(estimator, X, y)
        assert score == -mc.mean_cost(y, estimator.predict(X), costs)


def test_weights_and_groups_are_routed_to_the_fit_and_the_scorer(routing):
    groups, scoring = np.arange(150) // 3, {"cost": mc.cost_scorer(C)}
    scoring["own"] = make_scorer(by_hand).set_score_request(sample_weight=True)
    found = cross_validate(
        quick(C),
        X,
        y,
        scoring=scoring,
        cv=GroupKFold(2),
        params={"sample_weight": WEIGHTS, "groups": groups},
        return_estimator=True,
        return_indices=True,
    )
    np.testing.assert_allclose(found["test_cost"], -found["test_own"])
    rows = found["indices"]["train"][0]
    direct = quick(C).fit(X.iloc[rows], y[rows], WEIGHTS[rows], groups[rows])
    assert str(found["estimator"][0].model_) == str(direct.model_)
    assert str(direct.model_) != str(quick(C).fit(X.iloc[rows], y[rows], WEIGHTS[rows]).model_)


def test_a_request_can_be_changed_and_survives_cloning_and_pickling(routing):
    estimator = pickle.loads(pickle.dumps(clone(quick(C).set_fit_request(sample_weight="ours"))))
    scaler = StandardScaler(with_mean=False, with_std=False).set_fit_request(sample_weight=False)
    pipeline = make_pipeline(scaler, estimator).fit(X, y, ours=WEIGHTS)
    assert str(estimator.model_) == str(quick(C).fit(X.to_numpy(), y, WEIGHTS).model_)
    assert pipeline.score(X, y) == pytest.approx((pipeline.predict(X) == y).mean())


def test_a_search_by_several_metrics_passes_weights_without_routing():
    scoring = {"cost": mc.cost_scorer(C), "own": make_scorer(by_hand, greater_is_better=False)}
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, refit="cost", cv=2)
    results = search.fit(X, y, sample_weight=WEIGHTS).cv_results_
    assert results["mean_test_cost"] == pytest.approx(results["mean_test_own"])


def tuned(scoring, **metadata):
    search = TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring, cv=2, thresholds=9)
    return search.fit(X, y, **metadata).best_threshold_, search.best_score_


def test_the_scorer_tunes_a_threshold():
    own = make_scorer(by_hand, greater_is_better=False)
    assert tuned(mc.cost_scorer({"bad": 4})) == pytest.approx(tuned(own))


def test_a_formula_tunes_a_threshold_by_routed_amounts(routing):
    ours, own = mc.cost_scorer({"bad": "amount"}), make_scorer(by_hand, greater_is_better=False)
    with pytest.raises(ValueError, match=r"set_score_request\(amount=True\)"):
        tuned(ours)
    found = [tuned(each.set_score_request(amount=True), amount=X["amount"]) for each in (ours, own)]
    assert found[0] == pytest.approx(found[1])


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_scorer_chooses_the_penalty_of_a_logistic_regression():
    scores = LogisticRegressionCV(Cs=2, cv=2, scoring=mc.cost_scorer(C)).fit(X, y).scores_["good"]
    assert scores[0, 0] == pytest.approx(-4 * IS_BAD.mean(), abs=0.05)  # it approves everyone
