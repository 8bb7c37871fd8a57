import io
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import metacost_nb as mc
from bench.data import DATASETS
from tests.metacost.spies import numbered

X, y, C = numbered(90)
X = X[:, 1:]
RANDOM_DRAWS = {
    "check_sample_weight_equivalence_on_dense_data": "random draws follow the order of the rows"
}
RELABELLED = {
    "check_classifiers_train": "MetaCost predicts what its final model learnt from relabelled "
    "rows, which is not always the likeliest class under the real rows' counts"
}


@pytest.mark.compiled
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("function", "options", "expected"),
    [(mc.distill, {}, RANDOM_DRAWS), (mc.fit, {"m": 5}, RANDOM_DRAWS | RELABELLED)],
)
def test_scikit_learns_own_checks_pass(function, options, expected):
    estimator = mc.as_estimator(function, {}, n_jobs=1, **options)
    results = check_estimator(estimator, expected_failed_checks=expected)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize(
    ("function", "costs", "options"),
    [
        (mc.fit, [C], {"m": 3}),
        (mc.fit_tree, [], {"max_depth": 2}),
        (mc.fit_lvq, [C], {"epochs": 1}),
        (mc.fit_ensemble, [C], {"members": 2, "epochs": 1}),
        (lambda X, y, costs, **more: mc.fit(X, y, costs, **more), [C], {"m": 2}),
    ],
)
def test_it_fits_what_the_function_fits(function, costs, options):
    weights = np.arange(90) % 3 / 2
    estimator = clone(mc.as_estimator(function, *costs, **options)).fit(X, y, weights)
    model = function(X, y, *costs, sample_weight=weights, **options)
    assert is_classifier(estimator)
    assert str(estimator.model_) == str(model)
    assert (estimator.predict_proba(X) == mc.predict_proba(model, X)).all()
    assert estimator.score(X, y) == pytest.approx((model.predict(X) == y).mean())


def test_a_bag_predicts_by_least_expected_cost():
    estimator = mc.as_estimator(mc.bag, C, m=3).fit(X, y)
    assert (estimator.predict(X) == (estimator.predict_proba(X) @ C.T).argmin(axis=1)).all()


def test_a_search_sets_options_costs_and_a_learners_parameters():
    estimator = mc.as_estimator(mc.fit, {}, m=2, learner=DecisionTreeClassifier())
    grid = {
        "classifier__C": [[[1] * 3, [0] * 3, [1] * 3], C],
        "classifier__learner__max_depth": [2],
    }
    pipeline = make_pipeline(StandardScaler(), estimator)
    search = GridSearchCV(
        pipeline,
        grid | {"classifier__q": [True]},
        scoring=mc.cost_scorer(C),
        cv=2,
        error_score="raise",
    )
    best = search.fit(X, y).best_estimator_[-1]
    assert (best.C == C).all()
    assert "q=True" in str(best.model_)
    assert "max_depth=2" in str(best.model_)
    assert estimator.learner.max_depth is None


def test_tables_keep_their_names_and_categories():
    table, labels = mc.read_table(DATASETS / "german.csv")
    frame, costs = pd.DataFrame(table.to_dict()), {"bad": 2}
    estimator, options = mc.as_estimator(mc.fit, costs, m=2, n=100), {"cv": 2}
    ours, theirs = (
        cross_val_score(estimator, each, labels, scoring=mc.cost_scorer(costs), **options)
        for each in (table, frame)
    )
    assert ours.tolist() == theirs.tolist()
    assert tuple(estimator.fit(frame, labels).feature_names_in_) == table.columns
    assert (estimator.predict(frame.iloc[:, ::-1]) == estimator.predict(table)).all()


def test_it_pickles_under_public_names():
    estimator = mc.as_estimator(mc.fit, C, m=2).fit(X, y)
    assert b"metacost_nb." not in pickle.dumps((estimator, mc.cost_scorer(C)))
    joblib.dump(estimator, file := io.BytesIO())
    again = joblib.load(io.BytesIO(file.getvalue()))
    assert again.function is mc.fit
    assert (again.predict(X) == estimator.predict(X)).all()


def test_the_scorer_is_the_negative_mean_cost_even_if_a_fold_lacks_a_class():
    tree, rows = DecisionTreeClassifier(max_depth=1).fit(X, y), y == 1
    costs, weights = C[tree.predict(X[rows]), 1], np.arange(rows.sum())
    score = mc.cost_scorer(C)(tree, X[rows], y[rows], sample_weight=weights)
    assert score == pytest.approx(-np.average(costs, weights=weights))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mc.as_estimator("distill", C), "function must be"),
        (lambda: mc.as_estimator(mc.distill, C, size=3), "'size' is none of the parameters"),
        (lambda: mc.as_estimator(mc.fit_tree, C).fit(X, y), "would ignore C"),
        (lambda: mc.as_estimator(mc.fit, C).predict(X), "not fitted yet"),
        (lambda: mc.cost_scorer(np.ones((90, 3, 3))), "cannot split with the rows"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.compiled
def test_it_works_without_importing_scikit_learn():
    code = (
        "import sys, numpy as np, metacost_nb as mc; X = np.arange(20.0)[:, None]; y = X[:, 0] > 9;"
        "estimator = mc.as_estimator(mc.fit, {}, m=2).fit(X, y);"
        "mc.cost_scorer({})(estimator, X, y); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=DATASETS.parent)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (mc.fit, {"m": 3, "final_rows": 60}),
        (mc.fit_lvq, {"epochs": 1}),
        (mc.fit_ensemble, {"members": 2, "epochs": 1}),
        (mc.bag, {"m": 3}),
    ],
)
def test_costs_may_be_formulas_of_the_rows(function, options):
    frame, is_bad = pd.DataFrame({"amount": np.exp(X[:, 1]), "risk": X[:, 0]}), y == 2
    formulas, by_row = {True: "3 * amount"}, np.zeros((90, 2, 2))
    by_row[:, 0, 1], by_row[:, 1, 0] = 3 * frame["amount"], 1
    estimator = mc.as_estimator(function, formulas, **options).fit(frame, is_bad)
    predicted = mc.as_estimator(function, by_row, **options).fit(frame, is_bad).predict(frame)
    assert (estimator.predict(frame) == predicted).all()
    score = mc.cost_scorer(formulas)(estimator, frame, is_bad)
    assert score == pytest.approx(-mc.mean_cost(is_bad, predicted, by_row))
    assert function is mc.bag or "3 * amount" in str(estimator.model_)
