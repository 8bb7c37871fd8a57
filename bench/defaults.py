"""`distill` and `fit` with default settings, on generated tables of known true probabilities.

    python -m bench.defaults [--tables KIND ...] [--rates RATE ...] [--methods NAME ...] ...

A cell is a table and its costs. It fails if a method costs over 5% more than the best constant, or
if `distill` keeps under half of a clear saving of its teacher. The exit status is 1 if any fails.
A table's cells share one teacher and one bag, which gives the same models as fitting each afresh.
"""

from __future__ import annotations

import argparse
import itertools
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import metacost_nb as mc
from metacost_nb.common.arrays import Floats, Ints

KINDS = ("plain", "repeated", "postcodes", "classes")
RATES = (0.0001, 0.001, 0.01, 0.1, 0.5)  # of class 0, which is the costly one
CLASSES = (3, 10, 100)
RATIOS = (1, 10, 100, 1000)
AMOUNTS = ("flat", "heavy")

MOST_OVER_CONSTANT = 1.05
CLEAR_SAVING, LEAST_KEPT = 0.1, 0.5
TEST_ROWS = 100_000
ROWS_AN_ENTITY, POSTCODES = 10, 3000


class Table(NamedTuple):
    X: dict[str, Any]
    y: Ints
    probabilities: Floats  # the true ones, rows x classes


def _columns(n_rows: int, random: np.random.Generator) -> dict[str, Any]:
    X = {name: random.normal(size=n_rows).round(3) for name in "abcd"}
    # Of mean 1. A hundredth of the rows hold a third of the total.
    return X | {"amount": np.exp(random.normal(-2, 2, n_rows)).round(4)}


def _risk_score(X: dict[str, Any]) -> Floats:
    return np.asarray(1.5 * X["a"] + X["b"] + 1.5 * (X["c"] > 1))


def two_classes(rate: float, n_rows: int, random: np.random.Generator) -> Table:
    scores = _risk_score(_columns(TEST_ROWS, np.random.default_rng(0)))
    low, high = -30.0, 30.0
    while high - low > 1e-3:
        offset = (low + high) / 2
        is_too_rare = np.mean(1 / (1 + np.exp(offset - scores))) < rate
        low, high = (low, offset) if is_too_rare else (offset, high)
    X = _columns(n_rows, random)
    p = 1 / (1 + np.exp(offset - _risk_score(X)))
    return Table(X, (random.random(n_rows) >= p).astype(np.intp), np.column_stack([p, 1 - p]))


def repeated(rate: float, n_rows: int, random: np.random.Generator) -> Table:
    """Each entity has a row for each month, with one label, and a balance that moves."""
    X, y, probabilities = two_classes(rate, n_rows // ROWS_AN_ENTITY, random)
    entities, months = np.divmod(random.permutation(len(y) * ROWS_AN_ENTITY), ROWS_AN_ENTITY)
    X = {name: column[entities] for name, column in X.items()}
    X |= {"month": months, "balance": random.normal(size=len(months)).round(2)}
    return Table(X, y[entities], probabilities[entities])


def postcodes(rate: float, n_rows: int, random: np.random.Generator) -> Table:
    """Two columns of thousands of categories, which are noise."""
    table, codes = two_classes(rate, n_rows, random), np.char.mod("z%d", np.arange(POSTCODES))
    noise = {name: random.choice(codes, n_rows) for name in ("home", "work")}
    return table._replace(X=table.X | noise)


def many_classes(n_classes: int, n_rows: int, random: np.random.Generator) -> Table:
    """Each class is likeliest round a centre of its own, in two of the columns."""
    X, centres = _columns(n_rows, random), np.random.default_rng(0).normal(size=(2, n_classes))
    distances = (X["a"][:, None] - centres[0]) ** 2 + (X["b"][:, None] - centres[1]) ** 2
    odds = np.exp(n_classes / 3 * (distances.min(axis=1, keepdims=True) - distances))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    y = (random.random((n_rows, 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return Table(X, y, probabilities)


def tables(options: argparse.Namespace) -> Iterator[tuple[str, Table, Table]]:
    """The name, the training rows and the test rows of each."""
    makers: dict[str, Callable[..., Table]] = {
        "plain": two_classes,
        "repeated": repeated,
        "postcodes": postcodes,
        "classes": many_classes,
    }
    for kind, seed in itertools.product(options.tables, options.seeds):
        for level in options.classes if kind == "classes" else options.rates:
            n_rows = 5000 if kind == "classes" else int(np.clip(50 / level, 4000, 100_000))
            if kind == "repeated" and n_rows * level < 5 * ROWS_AN_ENTITY:
                continue  # hardly an entity would be of class 0
            make = partial(makers[kind], level, random=np.random.default_rng(seed + 1))
            yield f"{kind} {level:g}, seed {seed}", make(n_rows), make(TEST_ROWS)


def expected_cost(test: Table, miss: Floats, predictions: Any) -> float:
    """Missing class 0 costs `miss`, by row, and any other mistake 1."""
    of_first = test.probabilities[:, 0]
    of_predicted = test.probabilities[np.arange(len(miss)), predictions]
    return float(
        np.where(predictions == 0, 1 - of_first, (miss - 1) * of_first + 1 - of_predicted).mean()
    )


def cells(
    train: Table, test: Table, options: argparse.Namespace
) -> Iterator[tuple[str, dict[str, float]]]:
    """The name of each cell's costs, and each method's cost over the best constant's."""
    X, y, _ = train
    if "distill" in options.methods:
        teacher = mc.fit_teacher(X, y, n_jobs=1)
        estimates = mc.predict_proba(teacher, test.X)
    if "fit" in options.methods:
        bag = mc.bag(X, y, n_jobs=1)
    for ratio, amounts in itertools.product(options.ratios, options.amounts):
        C = {0: ratio if amounts == "flat" else f"{ratio} * amount"}
        miss = ratio * (np.ones(len(test.y)) if amounts == "flat" else test.X["amount"])
        predictions = {}
        if "distill" in options.methods:
            gains = np.column_stack([miss * estimates[:, 0], estimates[:, 1:]])
            predictions["teacher"] = teacher.classes[gains.argmax(axis=1)]
            predictions["distill"] = mc.distill(X, y, C, teacher=teacher, n_jobs=1).predict(test.X)
        if "fit" in options.methods:
            predictions["fit"] = mc.refit(bag, C).predict(test.X)
        candidates = 0, 1 + test.probabilities[:, 1:].sum(axis=0).argmax()
        constant = min(expected_cost(test, miss, label) for label in candidates)
        costs = {name: expected_cost(test, miss, own) for name, own in predictions.items()}
        yield f"{ratio:g} {amounts}", {name: cost / constant for name, cost in costs.items()}


def failures(costs: dict[str, float]) -> list[str]:
    """`costs` are over the best constant's."""
    found = [
        f"{method} loses to the constant"
        for method in ("distill", "fit")
        if costs.get(method, 0) > MOST_OVER_CONSTANT
    ]
    saving = 1 - costs.get("teacher", 1)
    if saving >= CLEAR_SAVING and 1 - costs["distill"] < LEAST_KEPT * saving:
        found.append("distill keeps under half of the saving")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--methods", nargs="+", choices=("distill", "fit"), default=("distill", "fit")
    )
    parser.add_argument("--tables", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--rates", nargs="+", type=float, default=RATES)
    parser.add_argument("--classes", nargs="+", type=int, default=CLASSES)
    parser.add_argument("--ratios", nargs="+", type=float, default=RATIOS)
    parser.add_argument("--amounts", nargs="+", choices=AMOUNTS, default=AMOUNTS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="of the tables")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| table | cost of a miss | cost over the best constant's | fails |\n|---|---|---|---|")
    n_cells = n_failed = 0
    for table, train, test in tables(options):
        for name, costs in cells(train, test, options):
            figures = ", ".join(f"{method} {cost:.3f}" for method, cost in costs.items())
            print(f"| {table} | {name} | {figures} | {'; '.join(failures(costs))} |", flush=True)
            n_cells, n_failed = n_cells + 1, n_failed + bool(failures(costs))
    print(f"\n{n_failed} of {n_cells} cells fail.")
    sys.exit(n_failed > 0)


if __name__ == "__main__":
    main()
