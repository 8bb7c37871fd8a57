"""The time to predict one row with a list of rules, beside scikit-learn's tree on an array row."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from timeit import timeit
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import metacost_nb as mc
from bench.timing import best_times, print_table

CALLS = 2000


def microseconds(n_columns: int) -> list[object]:
    """Sixteen conditions on ten columns, and a row that meets no rule, which is the slowest."""
    X = np.random.default_rng(0).standard_normal((1000, n_columns))
    y = (X[:, :10].sum(axis=1) > 0).astype(int)
    frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(n_columns)])
    rules = [f"if x{j} > -9 and x{j + 2} > 9 then 1" for j in range(8)]
    model = mc.parse_rules([*rules, "otherwise 0"], frame, y)
    tree = DecisionTreeClassifier(max_leaf_nodes=17, random_state=0).fit(X, y)
    rows = [X[:1].tolist(), frame[:1].to_dict("records")[0], X[:1], frame[:1].copy()]
    calls: list[Callable[[], Any]] = [partial(tree.predict, X[:1])]
    calls += [partial(model.predict, row) for row in rows]
    jobs = [partial(timeit, call, number=CALLS) for call in calls]
    return [n_columns, *(f"{1e6 * seconds / CALLS:.1f}" for seconds, _ in best_times(jobs))]


if __name__ == "__main__":
    header = ["columns", "scikit-learn, array (µs)", "list", "dict", "array", "pandas frame"]
    print_table(header, [microseconds(20), microseconds(1000)])
