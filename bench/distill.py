"""What `distill` costs on the MetaCost paper's sets and some larger ones, beside its peers.

    python -m bench.distill [paper] [larger] [shuttle] [--data FOLDER] [--runs N]

Exits 1 if a target is missed. The peers' costs on the paper's sets are for 20 runs, so with fewer
the ratios are only a smoke test.
"""

from __future__ import annotations

import argparse
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import metacost_nb as mc
from bench import larger, protocol
from bench.data import DATASETS, Dataset, catalog, load, shuttle
from bench.reference import peer_costs
from bench.timing import print_table
from metacost_nb.common.arrays import Floats, Ints

FOREST = "random_forest_bayes"
ENSEMBLES = (FOREST, "lightgbm_bayes")
# Not one of the paper's sets, but the small form of one.
SPARE = "soybean-small"


def geometric_mean(ratios: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(ratios)))))


def paper_sets(folder: Path) -> Iterator[tuple[str, Dataset]]:
    for name, entry in catalog(folder).items():
        if entry["group"] in ("multiclass", "two-class") and name != SPARE:
            if (folder / entry["file"]).exists():
                yield name, load(name, folder)
            else:
                print(f"{name} is not in {folder}, and is left out")


def distilled(data: Dataset, train: Ints, C: Floats, **options: Any) -> mc.Model:
    named = mc.cost_matrix(C, rows="predicted", classes=range(len(C)))  # a split can lose a class
    X, y = data.X[train], data.y[train]
    return mc.distill(X, y, named, categorical_features=data.nominal, n_jobs=1, **options)


def paper(options: argparse.Namespace) -> bool:
    peers, rows = peer_costs(), []
    ratios: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name, data in paper_sets(options.data):
        for costs in protocol.cost_models_for(data.y):
            results = []
            for train, test, C in protocol.trials(data.y, costs, options.runs):
                model = distilled(data, train, C)
                cost = C[model.predict(data.X[test]), data.y[test]].mean()
                results.append((cost, model.n_conditions))
            cost, size = np.mean(results, axis=0)
            for (*case, peer), theirs in peers.items():
                if case == [name, costs]:
                    ratios[peer][costs].append(cost / theirs)
                    ratios[peer]["all"].append(cost / theirs)
            rows.append([name, costs, f"{cost:.1f}", f"{ratios[FOREST][costs][-1]:.3f}", size])
    print_table(["set", "costs", "distill", "/ forest", "conditions"], rows)
    print(f"Mean conditions: {np.mean([row[-1] for row in rows]):.1f}\n")
    columns = [*protocol.COST_MODELS, "all"]
    means = {p: {c: geometric_mean(r) for c, r in by.items()} for p, by in ratios.items()}
    print_table(
        ["distill's cost over", *columns],
        [[p, *(f"{m[c]:.3f}" if c in m else "" for c in columns)] for p, m in means.items()],
    )
    single = [m for peer, by in means.items() if peer not in ENSEMBLES for m in by.values()]
    return means[FOREST]["all"] <= 0.98 and max(single) < 1


def weighted_tree_answers(data: Dataset, train: Ints, test: Ints, C: Floats, leaves: int) -> Ints:
    """Each class weighs what it costs, on average, to miss."""
    from sklearn.tree import DecisionTreeClassifier

    X, weights = larger.one_hot(data), (C - C.min(axis=0)).sum(axis=0)
    tree = DecisionTreeClassifier(max_leaf_nodes=max(leaves, 2), random_state=0)
    return np.asarray(tree.fit(X[train], data.y[train], weights[data.y[train]]).predict(X[test]))


def larger_data(options: argparse.Namespace) -> bool:
    """The tree is tried with as many leaves as distill used, and as it was allowed."""
    peers, rows, ratios = larger.peer_costs(), [], []
    for name, data in larger.larger_sets():
        for costs in larger.cost_models(data.y):
            if (name, costs, FOREST) not in peers:
                print(f"{name}, {costs} is left out: python -m bench.larger measures its peers")
                continue
            results = []
            for train, test, C in protocol.trials(data.y, costs, larger.RUNS):
                model = distilled(data, train, C)
                answers = [model.predict(data.X[test])] + [
                    weighted_tree_answers(data, train, test, C, leaves)
                    for leaves in (model.size + 1, 33)
                ]
                results.append([model.size, *(C[each, data.y[test]].mean() for each in answers)])
            size, cost, *trees = np.mean(results, axis=0)
            stored = [peers[name, costs, peer] for peer in ("weka_metacost_j48", FOREST)]
            ratios.append(cost / np.array([*stored, *trees]))
            rows.append([name, costs, size, f"{cost:.1f}", *(f"{r:.3f}" for r in ratios[-1])])
    means = [geometric_mean(column) for column in np.transpose(ratios)]
    rows.append(["geometric mean", "", "", "", *(f"{mean:.3f}" for mean in means)])
    names = ["/ Weka", "/ forest", "/ tree as large", "/ tree of 33"]
    print_table(["set", "costs", "rules", "distill", *names], rows)
    return means[0] <= 0.95 and max(means[2:]) < 1


def shuttles(options: argparse.Namespace) -> bool:
    rows, is_met = [], True
    for noisy in (False, True):
        X, y, X_test, y_test, C = shuttle(noisy)
        models = [mc.distill(X, y, C, random_state=s, n_jobs=1) for s in range(options.seeds)]
        costs = [C[model.predict(X_test), y_test].mean() for model in models]
        figures = np.mean(costs), np.max(costs), C[:, y_test].mean(axis=1).min()
        is_met &= bool(figures[0] <= figures[2])
        rows.append(["noisy" if noisy else "clean", *(f"{figure:.2f}" for figure in figures)])
    print_table(["shuttle", "distill", "its worst seed", "best constant"], rows)
    return is_met


def main() -> None:
    parts = {"paper": paper, "larger": larger_data, "shuttle": shuttles}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--data", type=Path, default=DATASETS, metavar="FOLDER")
    parser.add_argument("--runs", type=int, default=protocol.RUNS, help="on the paper's sets")
    parser.add_argument("--seeds", type=int, default=5, help="on shuttle")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    warnings.filterwarnings("ignore", ".*only one answer")
    if missed := [name for name in options.parts or parts if not parts[name](options)]:
        sys.exit(f"Missed the target for: {', '.join(missed)}")


if __name__ == "__main__":
    main()
