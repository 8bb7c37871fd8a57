"""`python -m tests.pickles.freeze NAME` pickles one of each public value, and what each does.

Run it once for each release that changes a pickled class. Never replace a frozen file.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

import metacost_nb as mc
from tests.pickles.classifier import NearestMean

COSTS = {"bad": 3}


def loans():
    """A table with numbers, categories and missing values, and three classes."""
    random = np.random.default_rng(0)
    income, age = random.normal(50, 20, 60).round(1), random.integers(20, 70, 60)
    home = random.choice(["own", "rent", "shared", ""], 60)
    risk = (income < 45) * 1 + (home == "rent") + (random.random(60) < 0.1)
    y = np.array(["good", "late", "bad", "bad"])[risk]
    income = np.where(random.random(60) < 0.1, "", income.astype(str))
    lines = [",".join(map(str, row)) for row in zip(income, age, home, y, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "loans.csv")
        path.write_text("\n".join(["income,age,home,outcome", *lines]), encoding="utf-8")
        return mc.read_table(path)


def values():
    """Each value by name, with rows that it can predict, if it predicts."""
    X, y = loans()
    numbers = np.nan_to_num(np.column_stack([X["income"], X["age"]]), nan=50.0)
    records = [dict(zip(X.columns, row, strict=True)) for row in X]
    structured = np.array(list(map(tuple, numbers)), [("income", "f8"), ("age", "f8")])
    formulas = {"bad": "0.1 * age"}
    policy = ["if income is missing then bad", "if home not in {'own'} then late", "otherwise good"]
    limits = {"monotone": {"bad": {"income": -1}}, "first": policy[0], "max_share": {"bad": 0.5}}
    with_formulas = ["if ratio < 0.5 then bad", "if income < age then late", "otherwise good"]
    small = {"prototypes": 5, "epochs": 2}
    members = {"members": 3, "learner": ["lvq", "tree", "rules"], **small}
    on_table = {
        "tree": mc.fit_tree(X, y, subsets=True),
        "rules": mc.fit_rules(X, y),
        "relabelled tree": mc.fit(X, y, COSTS, m=3, learner="tree"),
        "distilled": mc.distill(X, y, COSTS),
        "constrained": mc.distill(X, y, formulas, max_conditions=4, **limits),
        "parsed": mc.parse_rules("\n".join(policy), X, y, formulas),
        "scorecard": mc.distill(X, y == "bad", {True: 3}, form="scorecard", max_conditions=4),
        "scorecard by class": mc.distill(X, y, COSTS, form="scorecard", max_conditions=4),
        "formulas": mc.parse_rules(["ratio = income / age", *with_formulas], X, y, COSTS),
        "teacher": mc.fit_teacher(X, y, class_shares={"bad": 0.1}),
        "weighted bag": mc.bag(X, y, m=2, sample_weight=[3] * 60, class_shares={"bad": 0.1}),
        "prototypes": mc.fit_lvq(X, y, COSTS, **small),
        "graded ensemble": mc.fit_ensemble(X, y, COSTS, **members),
        "voting ensemble": mc.fit_ensemble(X, y, COSTS, combiner="direct", **members),
        "bag of rules": mc.bag(X, y, m=2),
        "bag of trees": mc.bag(X.to_dict(), y, m=2, learner="tree", features_per_split=2),
        "bag of prototypes": mc.bag(X, y, m=2, learner="lvq", learner_options=small),
        "boosted bag": mc.bag(records, y, m=2, resampling="boosting"),
    }
    given = NearestMean().fit(numbers, y)
    on_numbers = {
        "black box": mc.fit(numbers, y, COSTS, m=2, learner=NearestMean()),
        "bag of black boxes": mc.bag(numbers, y, m=2, learner=NearestMean(), features_per_model=1),
        "bag of a given model": mc.bag(numbers.tolist(), y, probabilities=given),
        "stratified bag": mc.bag(structured, y, m=2, resampling="stratified", final_rows=40),
    }
    comparison = mc.compare(X, y, COSTS, methods=["constant", "rules"], sizes=[2], folds=2)
    breakdowns = {"by": np.arange(60) % 2, "time": np.arange(60) // 20, "capacity": 5}
    others = {
        "table": X,
        "row": X[1],
        "costs": mc.cost_matrix({"bad": {"good": 5}, "good": {"bad": 2}}, rows="true"),
        "evaluation": mc.evaluate(on_table["rules"], X, y, COSTS, baseline=on_table["parsed"]),
        "explanation": mc.explain(on_table["distilled"], X[1]),
        "explanation of points": mc.explain(on_table["scorecard by class"], X[1]),
        "rules as data": on_table["formulas"].rules,
        "evaluation by group": mc.evaluate(on_table["scorecard by class"], X, y, **breakdowns),
        "diff": mc.diff(on_table["formulas"], on_table["distilled"], X, y),
        "validation report": mc.validation_report(on_table["constrained"], X, y),
        "comparison": comparison,
        "drift": mc.drift(on_table["parsed"], X[:30]),
        "estimator": mc.as_estimator(mc.fit, COSTS, m=2).fit(X, y),
        "scorer": mc.cost_scorer(COSTS),
        "sweep": mc.sweep(on_table["bag of rules"], X[:30], y[:30], ratios=[1, 4]),
        "priorities": mc.ahp({("a", "b"): 9, ("b", "c"): 9, ("c", "a"): 9}),
        "optimum": mc.pso(lambda x: x[0] ** 2, [-1], [1], max_evaluations=40),
    }
    groups = (on_table, X[:20]), (on_numbers, numbers[:20]), (others, None)
    return {name: (value, rows) for group, rows in groups for name, value in group.items()}


def behaviour(value, rows):
    """What a program could see of the value, in plain Python types."""
    seen = {"text": str(value)}
    if isinstance(value, mc.Bag):
        seen["refitted"] = mc.refit(value, COSTS).predict(rows).tolist()
    if isinstance(value, mc.Model):
        seen["predictions"] = value.predict(rows).tolist()
    if rows is not None and "the nearest mean" not in seen["text"]:  # relabelled, so it has none
        seen["probabilities"] = mc.predict_proba(value, rows).ravel().tolist()
    if hasattr(value, "model_"):
        seen["predictions"] = value.predict(loans()[0]).tolist()
    if hasattr(value, "columns"):
        seen["cells"] = str(list(value))
    if hasattr(value, "names"):
        seen["income"] = str(value["income"])
    return seen


if __name__ == "__main__":
    frozen = {name: (*pair, behaviour(*pair)) for name, pair in values().items()}
    # Protocol 3 writes module names as lines of text. NumPy 1 and 2 both read NumPy 1's name.
    data = pickle.dumps(frozen, protocol=3).replace(b"cnumpy._core.", b"cnumpy.core.")
    with Path(__file__).with_name(f"{sys.argv[1]}.pickle").open("xb") as file:
        file.write(data)
