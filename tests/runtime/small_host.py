"""What a small host does, with NumPy alone. It is given a folder of models saved elsewhere."""

import json
import sys
from pathlib import Path

import numpy as np

import metacost_nb as mc

COSTS = {"high": 4}


def table(n_rows=90):
    random = np.random.default_rng(0)
    numbers, codes = random.normal(size=(2, n_rows)), random.integers(4, size=n_rows)
    score = numbers.sum(axis=0) + codes % 2
    numbers[0, ::10] = np.nan
    X = {"many": numbers[0], "few": numbers[1].round(), "text": np.array(list("wxyz"))[codes]}
    return X, np.where(score > 1, "high", "low")


def fitted_models():
    X, y = table()
    weights, lvq = np.arange(len(y)) % 3 + 1, {"prototypes": 6, "epochs": 2}
    return {
        "tree": mc.fit_tree(X, y, subsets=True, sample_weight=weights),
        "rules": mc.fit_rules(X, y),
        "lvq": mc.fit_lvq(X, y, COSTS, **lvq),
        "fit": mc.fit(X, y, COSTS, m=3, n_jobs=2),
        "boosting": mc.fit(X, y, COSTS, m=3, resampling="boosting", features_per_split=2),
        "refit": mc.refit(mc.bag(X, y, 3, resampling="stratified", learner="tree"), COSTS),
        "ensemble": mc.fit_ensemble(X, y, COSTS, members=3, learner=["lvq", "tree"], **lvq),
        "searched": mc.fit_ensemble(X, y, COSTS, members=3, combiner="ga", **lvq),
        "distill": mc.distill(X, y, COSTS, max_conditions=3),
    }


def outcome(model):
    """All that a user asks of a model, on more rows than it was fitted to."""
    X, y = table(400)
    return {
        "predictions": model.predict(X).tolist(),
        "probabilities": mc.predict_proba(model, X).tolist(),
        "cost": mc.evaluate(model, X, y, COSTS).mean_cost,
        "texts": [
            str(model),
            str(mc.explain(model, {name: column[1] for name, column in X.items()})),
            str(mc.drift(model, X)),
        ],
        "code": [mc.to_python(model), mc.to_c(model)],
    }


def run(folder):
    folder, outcomes = Path(folder), {}
    for name, model in fitted_models().items():
        mc.save(model, folder / f"{name}.small.json")
        outcomes[name] = {
            "fitted": outcome(model),
            "loaded": outcome(mc.load(folder / f"{name}.json")),
        }
    X, y = mc.read_table(folder / "table.csv")
    mc.compare(X, y, COSTS, methods=["weighted_tree", "rules"], folds=2, repeats=1)
    (folder / "outcomes.json").write_text(json.dumps(outcomes))


if __name__ == "__main__":
    assert np.dtype(np.intp).itemsize == 4
    run(sys.argv[1])
