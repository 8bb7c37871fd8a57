"""How often `drift` raises a false alarm, and how often it catches a column that has changed."""

from __future__ import annotations

import argparse
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

import metacost_nb as mc
from bench.data import DATASETS
from bench.timing import print_table

TABLES = ("credit", "german", "larger/hypothyroid", "business/bank-marketing")
METHODS = ("distill", "fit", "tree", "weights by class", "heavy-tailed weights")
CHANGES = ("none", "blank", "unit x 2.2", "a tenth to -999", "one category")


def fitted(method: str, X: Any, y: Any, random: np.random.Generator) -> mc.Model:
    rare = Counter(y.tolist()).most_common()[-1][0]
    if method == "distill":
        return mc.distill(X, y, {rare: 5}, random_state=random, n_jobs=1)
    if method == "fit":
        return mc.fit(X, y, {rare: 5}, m=10, random_state=random, n_jobs=1)
    if method == "tree":
        return mc.fit_tree(X, y)
    by_class, heavy = np.where(y == rare, 5, 1), random.lognormal(3, 1.5, len(y))
    return mc.fit_rules(X, y, sample_weight=by_class if method == "weights by class" else heavy)


def changed(model: mc.Model, X: Any, random: np.random.Generator) -> Iterator[tuple[str, Any]]:
    """The rows as they are, and then with each change made to one column that the model uses."""
    new, n_rows = X.to_dict(), len(X)
    yield "none", new
    used = [model.feature_names[feature] for feature in model.used_features]
    if used:
        yield "blank", new | {str(random.choice(used)): [None] * n_rows}
    if numeric := [name for name in used if name not in model.categories]:
        name = str(random.choice(numeric))
        yield "unit x 2.2", new | {name: new[name] * 2.2}
        yield "a tenth to -999", new | {name: np.where(np.arange(n_rows) % 10, new[name], -999)}
    if categorical := [name for name in used if name in model.categories]:
        name = str(random.choice(categorical))
        counts = Counter(new[name].tolist())
        yield (
            "one category",
            new | {name: [min(model.categories[name], key=counts.__getitem__)] * n_rows},
        )


def alarms(method: str, splits: int, most_rows: int) -> list[str]:
    """Fit on 70% of each table's rows, and check the rest."""
    found = defaultdict(list)
    for name in TABLES:
        X, y = mc.read_table(DATASETS / f"{name}.csv")
        for seed in range(splits):
            random = np.random.default_rng(seed)
            rows = random.permutation(len(y))[:most_rows]
            train, test = np.split(rows, [len(rows) * 7 // 10])
            model = fitted(method, X[train], y[train], random)
            for change, new in changed(model, X[test], random):
                found[change].append(mc.drift(model, new).shifted)
    return [method, *(f"{sum(found[change])} of {len(found[change])}" for change in CHANGES)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--splits", type=int, default=25, help="of each of the four tables")
    parser.add_argument("--rows", type=int, default=5000, help="the most to take from a table")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = [alarms(method, options.splits, options.rows) for method in options.methods]
    print_table(["model", "false alarms", *CHANGES[1:]], rows)


if __name__ == "__main__":
    main()
