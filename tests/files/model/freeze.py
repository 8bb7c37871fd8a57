"""`python -m tests.files.model.freeze` saves a model of every kind and form, with its answers.

Run it once for each new version of the file. It never replaces a frozen folder.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import metacost_nb as mc
from metacost_nb.files.model.document import VERSION

COSTS = {"bad": 3}


def loans(n_rows=1500):
    """A table, labels that add up weak signs, labels that follow a ratio, and three grades."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "amount": random.integers(5, 200, n_rows) * 10.0,
            "price": random.integers(20, 200, n_rows) * 10.0,
            "pay": random.integers(0, 300, n_rows) * 1.0,
            "job": random.choice(["chef", "clerk", "nurse", "none"], n_rows),
            "size": pd.Categorical(random.choice(list("SML"), n_rows), list("SML"), ordered=True),
        }
    )
    risk = 2 * (X["job"] == "none") + (X["size"] == "S") - X["pay"] / 80 + X["amount"] / 900
    risk += random.logistic(0, 0.4, n_rows)
    is_stretched = X["amount"] / X["price"] + random.normal(0, 0.1, n_rows) > 1.1
    X["pay"] = X["pay"].where(random.random(n_rows) > 0.05)
    grades = np.array(["good", "late", "bad"])[np.digitize(risk, [-0.5, 1])]
    return X, np.where(risk > 0.8, "bad", "good"), np.where(is_stretched, "bad", "good"), grades


def models(X, y, by_ratio, grades):
    refer = {"bad": {"good": 3, "refer": 0.3}, "good": {"bad": 1, "refer": 0.3}}
    limits = {
        "first": "if job not in {chef, clerk, nurse} and size < M then bad",
        "monotone": {"bad": {"pay": -1}},
        "derived": {"share": "amount / price"},
        "exclude": ["size"],
        "max_share": {"bad": 0.4},
        "min_support": 10,
        "max_conditions": 6,
    }
    banded = {"order": ["bad", "refer", "good"], "max_conditions": 6}
    few, small = (X[:80], y[:80]), {"prototypes": 4, "epochs": 2}
    return {
        "constrained_rules": mc.distill(
            X, by_ratio, {"bad": "amount", "good": 500}, form="rules", **limits
        ),
        "formulas": mc.distill(X, by_ratio, COSTS, form="formulas", max_conditions=4),
        "scorecard": mc.distill(X, y, COSTS, form="scorecard", class_shares={"bad": 0.1}),
        "scorecard_with_refer": mc.distill(
            X, y, mc.cost_matrix(refer, rows="true"), form="scorecard", **banded
        ),
        "scorecard_by_class": mc.distill(X, grades, COSTS, form="scorecard", max_conditions=6),
        "written_scorecard": mc.parse_rules(
            [
                "points: 2 to start",
                "+3 if job != chef and amount > 0.9 * price",
                "-1 for each 0.05 of pay / max(amount, 100), from 0 to 0.3",
                "if job is missing then bad",
                "if points between 3 and 5 then bad",
                "otherwise good",
            ],
            X,
            y,
        ),
        "upgraded_rules": mc.parse_rules(
            [
                "2 rules. The first that matches decides. A new category counts as missing.",
                "if job not in {chef} and pay < 100 then bad",
                "if job is missing and pay > 200 then bad",
                "otherwise good",
            ],
            X,
            y,
        ),
        "tree": mc.fit(*few, COSTS, m=3, learner="tree", sample_weight=np.arange(80) % 3 + 0.5),
        "prototypes": mc.fit_lvq(*few, COSTS, **small),
        "ensemble": mc.fit_ensemble(
            *few, COSTS, members=3, learner=["lvq", "tree", "rules"], **small
        ),
    }


def answers(model, rows):
    found = {
        "labels": model.predict(rows).tolist(),
        "probabilities": mc.predict_proba(model, rows).round(9).tolist(),
    }
    return found | (
        {"points": mc.points(model, rows).tolist()} if model.form == "scorecard" else {}
    )


if __name__ == "__main__":
    X, *labels = loans()
    rows = X[:24].astype(object).where(X.notna(), None).to_numpy().tolist()
    rows += [
        [900, 0, pay, job, size]
        for pay in (None, 50, 250)
        for job, size in (("new", "S"), (None, "XL"))
    ]
    fitted, folder = models(X, *labels), Path(__file__).with_name(f"version_{VERSION}")
    folder.mkdir()
    lines = [f' "rows": {json.dumps(rows)}']
    for name, model in fitted.items():
        mc.save(model, folder / f"{name}.json")
        lines.append(f' "{name}": {json.dumps(answers(model, rows))}')
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
