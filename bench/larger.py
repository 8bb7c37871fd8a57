"""Sets of 1,000 to 20,000 rows, and what the peers cost on them.

    python -m bench.larger

measures whatever datasets/larger/peer-costs.csv lacks, and appends it there.
"""

from __future__ import annotations

import csv
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from bench.data import DATASETS, Dataset, catalog, load
from bench.peers.programs import WEKA_JAR, arff, weka_metacost
from bench.protocol import trials
from metacost_nb.common.arrays import Floats, Ints

LARGER = DATASETS / "larger"
PEER_COSTS = LARGER / "peer-costs.csv"
RUNS = 2


def waves(n_rows: int = 5000) -> tuple[Floats, Floats]:
    """Three normal classes with overlapping bumps along 21 columns, and their probabilities."""
    random = np.random.RandomState(0)
    means = np.maximum(0, 1 - np.abs(np.arange(21) - np.array([[7], [10], [13]])) / 6)
    X = (1.5 * means[random.randint(3, size=n_rows)] + random.randn(n_rows, 21)).round(2)
    odds = np.exp(-0.5 * ((X[:, None] - 1.5 * means) ** 2).sum(axis=2))
    return X, odds / odds.sum(axis=1, keepdims=True)


def interactions(n_rows: int = 8000) -> tuple[Floats, Floats]:
    """Twelve normal columns, of which five set the odds of the rarer of two classes."""
    X = np.random.RandomState(1).randn(n_rows, 12).round(2)
    signal = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + (X[:, 4] > 1)
    rare = 1 / (1 + np.exp(3 - 2 * signal))
    return X, np.column_stack([1 - rare, rare])


SYNTHETIC: dict[str, Callable[[], tuple[Floats, Floats]]] = {
    "interactions": interactions,
    "waves": waves,
}


def larger_sets() -> Iterator[tuple[str, Dataset]]:
    for name in catalog(LARGER):
        yield name, load(name, LARGER)
    for name, make in SYNTHETIC.items():
        X, probabilities = make()
        draws = np.random.RandomState(2).random_sample((len(X), 1))
        y = (draws > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)
        yield name, Dataset(X, y, np.zeros(X.shape[1], bool), [], [])


def cost_models(y: Ints) -> tuple[str, ...]:
    return ("r5",) if y.max() == 1 else ("fixed", "prior")


def one_hot(data: Dataset) -> Floats:
    """The table as scikit-learn's trees need it."""
    parts = [data.X[:, ~data.nominal]]
    for column in data.X[:, data.nominal].T:
        parts.append(column[:, None] == np.unique(column[~np.isnan(column)]))
    return np.hstack(parts)


def forest_answers(data: Dataset, train: Ints, test: Ints, C: Floats) -> Ints:
    from sklearn.ensemble import RandomForestClassifier

    X = one_hot(data)
    forest = RandomForestClassifier(100, random_state=0).fit(X[train], data.y[train])
    return np.asarray((forest.predict_proba(X[test]) @ C[:, forest.classes_].T).argmin(axis=1))


def weka_answers(data: Dataset, train: Ints, test: Ints, C: Floats) -> Ints:
    learner, *options = weka_metacost(C, 50)
    command = ["java", "-XX:+UseSerialGC", "-cp", WEKA_JAR, learner, "-p", "0"]
    with tempfile.TemporaryDirectory() as folder:
        for option, rows in (("-t", train), ("-T", test)):
            path = Path(folder, f"{len(command)}.arff")
            path.write_text(arff(data, rows), encoding="utf-8")
            command += [option, str(path)]
        done = subprocess.run(command + options, capture_output=True, text=True, check=True)
    lines = [line.split() for line in done.stdout.splitlines() if ":" in line]
    return np.array([int(line[2].partition(":")[0]) - 1 for line in lines])


def peer_costs() -> dict[tuple[str, ...], float]:
    """The mean cost over the first RUNS trials, by (set, cost model, method)."""
    with PEER_COSTS.open(newline="", encoding="utf-8") as file:
        return {tuple(row[:3]): float(row[3]) for row in list(csv.reader(file))[1:]}


def main() -> None:
    known = peer_costs()
    peers = {"weka_metacost_j48": weka_answers, "random_forest_bayes": forest_answers}
    cases = [(name, data, model) for name, data in larger_sets() for model in cost_models(data.y)]
    for name, data, model in sorted(cases, key=lambda case: (case[2] == "prior", case[1].X.size)):
        for method, answers in peers.items():
            if (name, model, method) not in known:
                costs = [
                    C[answers(data, train, test, C), data.y[test]].mean()
                    for train, test, C in trials(data.y, model, RUNS)
                ]
                with PEER_COSTS.open("a", encoding="utf-8") as file:
                    file.write(f"{name},{model},{method},{np.mean(costs):.3f},{RUNS}\n")


if __name__ == "__main__":
    main()
