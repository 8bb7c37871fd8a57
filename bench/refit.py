"""`distill(start=...)` beside a fresh fit, on the two-class business tables.

    python -m bench.refit [--data FOLDER] [--forms FORM ...] [--parts PART ...] [--trials N]

FOLDER is as for bench.business. A planted change flips labels at random, so that the base rate's
odds are four times as high where the numeric column that mattered least is in its top third, and a
third as high where the one that mattered most is past its median on the risky side.
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from bench.business import Case, data_sets
from bench.timing import print_table

REFITS, GROWTH = 6, 1.03


def fitted(case: Case, n_rows: int, **options: Any) -> tuple[Any, float]:
    """A model of so many of the training rows, and its CPU time."""
    started = time.process_time()
    model = case._replace(train=case.train[:n_rows]).distilled(**options)
    return model, time.process_time() - started


def one_more_row(case: Case, **options: Any) -> dict[str, Any]:
    n_rows = len(case.train)
    old, fresh_seconds = fitted(case, n_rows - 1, **options)
    new, seconds = fitted(case, n_rows, start=old)
    is_same = old.definitions == new.definitions and [*map(str, old.rules)] == [
        *map(str, new.rules)
    ]
    return {"same rules": (is_same, 1), "time / fresh": (seconds, fresh_seconds)}


def more_rows(case: Case, **options: Any) -> dict[str, Any]:
    sizes = [round(len(case.train) / GROWTH**left) for left in range(REFITS, -1, -1)]
    X, model, changed = case.data.X[case.test], fitted(case, sizes[0], **options)[0], 0.0
    for n_rows in sizes[1:]:
        old, model = model, fitted(case, n_rows, start=model)[0]
        changed += (old.predict(X) != model.predict(X)).mean()
    fresh = fitted(case, sizes[-1], **options)[0]
    return {
        "changed each time": (changed, REFITS),
        "last / fresh cost": (case.cost(model), case.cost(fresh)),
    }


def in_changed_world(case: Case) -> Case:
    X, y, nominal = case.data.X, case.data.y, case.data.nominal
    random, costly = (
        np.random.default_rng(len(case.train) + case.train[0]),
        case.C.sum(axis=0).argmax(),
    )
    is_costly, odds = y == costly, np.ones(len(y))
    columns = [x for x in X.T[~nominal] if 0.15 < np.mean(x > np.nanquantile(x, 2 / 3)) < 0.5]
    links = np.array([np.corrcoef(x > np.nanmedian(x), is_costly)[0, 1] for x in columns])
    weakest, strongest = columns[np.abs(links).argmin()], np.abs(links).argmax()
    odds[weakest > np.nanquantile(weakest, 2 / 3)] *= 4
    odds[(columns[strongest] > np.nanmedian(columns[strongest])) == (links[strongest] > 0)] /= 3
    rate = is_costly.mean()
    shifted = odds * rate / (odds * rate + 1 - rate)
    chances = np.where(is_costly, 1 - shifted / rate, (shifted - rate) / (1 - rate))
    return case._replace(
        data=case.data._replace(y=np.where(random.random(len(y)) < chances, 1 - y, y))
    )


def planted_change(case: Case, **options: Any) -> dict[str, Any]:
    n_rows, changed = len(case.train), in_changed_world(case)
    old = fitted(case, n_rows, **options)[0]
    fresh, fresh_seconds = fitted(changed, n_rows, **options)
    new, seconds = fitted(changed, n_rows, start=old)
    wins = [1 - changed.cost(model) / changed.cost(old) for model in (new, fresh)]
    return {"share of fresh win": wins, "time / fresh, changed": (seconds, fresh_seconds)}


def main() -> None:
    parts = {"row": one_more_row, "growth": more_rows, "change": planted_change}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--forms", nargs="+", default=["rules", "scorecard"])
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--trials", type=int, choices=range(1, 6), default=1)
    parser.add_argument("--max-conditions", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    sets = {name: cases for name, _, cases in data_sets(options.data) if len(cases[0].C) == 2}
    for form in options.forms:
        settings = {"form": form, "max_conditions": options.max_conditions}
        planted_change(
            next(iter(sets.values()))[0], **settings
        )  # so that nothing is compiled on the clock
        # Each figure is a ratio of sums: by table, over the trials.
        sums: dict[str, dict[str, Any]] = {name: defaultdict(float) for name in sets}
        for name, cases in sets.items():
            for case in cases[: options.trials]:
                case = case._replace(train=np.random.default_rng(0).permutation(case.train))
                for part in options.parts:
                    for figure, pair in parts[part](case, **settings).items():
                        sums[name][figure] += np.array(pair, float)
        figures = list(sums[name])
        rows = [
            [name, *(f"{a / b:.3f}" if b else "" for a, b in own.values())]
            for name, own in sums.items()
        ]
        overall = []
        for figure in figures:
            ours, theirs = np.transpose([own[figure] for own in sums.values()])
            # Where a fresh fit wins next to nothing, a table's own ratio means nothing.
            overall.append(ours.sum() / theirs.sum() if "win" in figure else np.mean(ours / theirs))
        print_table([form, *figures], [*rows, ["all", *(f"{each:.3f}" for each in overall)]])


if __name__ == "__main__":
    main()
