"""How often `drift` raises a false alarm, and how often it catches a column that has changed."""

from __future__ import annotations

import argparse
import warnings
from collections import Counter

import numpy as np

import metacost_nb as mc
from bench.data import DATASETS
from bench.timing import print_table

TABLES = ("credit", "german", "larger/hypothyroid", "business/bank-marketing")
POUNDS_PER_KILOGRAM = 2.2


def alarms(name: str, method: str, splits: int, most_rows: int) -> list[object]:
    """Fit on 70% of the rows. Check the rest as they are, then with one used column changed."""
    X, y = mc.read_table(DATASETS / f"{name}.csv")
    costs = {Counter(y.tolist()).most_common()[-1][0]: 5}
    found: dict[str, list[bool]] = {"as it is": [], "blank": [], "another unit": []}
    for seed in range(splits):
        random = np.random.default_rng(seed)
        rows = random.permutation(len(y))[:most_rows]
        train, test = np.split(rows, [len(rows) * 7 // 10])
        if method == "distill":
            model = mc.distill(X[train], y[train], costs, random_state=seed)
        else:
            model = mc.fit(X[train], y[train], costs, m=10, n=len(train) // 10, random_state=seed)
        new, used = X[test].to_dict(), [model.feature_names[f] for f in model._used_features]
        found["as it is"].append(mc.drift(model, new).shifted)
        if used:
            blank = {str(random.choice(used)): [None] * len(test)}
            found["blank"].append(mc.drift(model, new | blank).shifted)
        if numeric := [column for column in used if column not in model.categories]:
            column = str(random.choice(numeric))
            scaled = {column: new[column] * POUNDS_PER_KILOGRAM}
            found["another unit"].append(mc.drift(model, new | scaled).shifted)
    return [name, len(test), *(f"{sum(each)} of {len(each)}" for each in found.values())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", choices=("distill", "fit"), default="distill")
    parser.add_argument("--splits", type=int, default=100)
    parser.add_argument("--rows", type=int, default=5000, help="the most to take from a table")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = [alarms(name, options.method, options.splits, options.rows) for name in TABLES]
    print_table(["table", "new rows", "false alarms", "a blank column", "another unit"], rows)


if __name__ == "__main__":
    main()
