"""Our trees and rules beside C4.5 release 8's and J48's, each fitted to a whole data set."""

from __future__ import annotations

import argparse
import csv
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import metacost_nb as mc
from bench.data import DATASETS, catalog, load
from bench.timing import print_table

_REFERENCE = Path(__file__).parent / "reference" / "c45.csv"


class Agreement(NamedTuple):
    root: str
    tree_errors: int
    tree_agrees: bool
    n_rules: int
    rule_errors: int
    rules_agree: bool


def references(folder: Path = DATASETS) -> dict[str, dict[str, str]]:
    with _REFERENCE.open(newline="", encoding="utf-8") as file:
        return {r["dataset"]: r for r in csv.DictReader(file) if r["dataset"] in catalog(folder)}


def agreement(
    name: str, theirs: dict[str, str], folder: Path = DATASETS, seed: int = 0
) -> Agreement:
    X, y, nominal, names, _ = load(name, folder)
    tree: Any = mc.fit_tree(X, y, categorical_features=nominal)
    rules = mc.fit_rules(X, y, categorical_features=nominal, random_state=seed)
    top = tree._predictor.nodes[0]
    root = names[top["feature"]] if top["n_children"] else ""
    tree_errors, rule_errors = (int((model.predict(X) != y).sum()) for model in (tree, rules))
    tree_agrees = any(
        root == theirs[f"{peer}_root"]
        and abs(tree_errors - int(theirs[f"{peer}_train_errors"])) <= max(2, 0.005 * len(y))
        for peer in ("c45_pruned", "j48")
    )
    count, errors = int(theirs["rules_count"]), int(theirs["rules_train_errors"])
    is_as_long = abs(rules.size - count) <= max(2, 0.25 * count)
    is_as_right = rule_errors <= errors + max(6, 0.015 * len(y))
    return Agreement(
        root, tree_errors, tree_agrees, rules.size, rule_errors, is_as_long and is_as_right
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATASETS, metavar="FOLDER")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    rows, results = [], []
    for name, theirs in references(arguments.data).items():
        results.append(ours := agreement(name, theirs, arguments.data, arguments.seed))
        errors = ours.tree_errors, theirs["c45_pruned_train_errors"], theirs["j48_train_errors"]
        rows.append(
            [
                name,
                " / ".join(map(str, errors)),
                ours.tree_agrees,
                f"{ours.n_rules} / {theirs['rules_count']}",
                f"{ours.rule_errors} / {theirs['rules_train_errors']}",
                ours.rules_agree,
            ]
        )
    print_table(["set", "errors: ours / r8 / J48", "agrees", "rules", "errors", "agree"], rows)
    trees, rules = sum(r.tree_agrees for r in results), sum(r.rules_agree for r in results)
    print(f"Of {len(results)} sets, the tree agrees on {trees} and the rules on {rules}.")


if __name__ == "__main__":
    main()
