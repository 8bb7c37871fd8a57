"""Reproduce the tables of Domingos (1999): python -m bench.domingos 2 3 --figure figure-1.png"""

from __future__ import annotations

import argparse
import filecmp
import os
import time
from collections.abc import Sequence
from pathlib import Path

from bench import data, protocol
from bench.domingos import figure
from bench.domingos.runs import measure
from bench.domingos.shuttle import print_table_5
from bench.domingos.summary import RIVALS, Summary

_MAIN = ("constant", "weighted-tree", *RIVALS, "metacost")
_LESIONS = (
    "metacost-m20",
    "metacost-m10",
    "single-model-probabilities",
    "metacost-p-false",
    "metacost-q-true",
    "metacost-laplace",  # these two are not the paper's
    "metacost-laplace-m10",
)
_LEARNERS = ("metacost-whole-cover", "metacost-q-true", "metacost-tree", "metacost-tree-q-true")
_COST_MODELS = {
    "2": protocol.MULTICLASS_MODELS,
    "3": protocol.TWO_CLASS_MODELS,
    "4": protocol.TWO_CLASS_MODELS,
    "learners": protocol.COST_MODELS,
}


def main(arguments: Sequence[str] | None = None) -> None:
    options, start = _options(arguments), time.perf_counter()
    if chosen := [table for table in ("2", "3") if table in options.tables]:
        summary = _summary(options, chosen, _MAIN)
        summary.print_against_others()
        summary.print_claim(_MAIN[:-1])
        if options.figure:
            figure.draw(summary, options.figure)
    for table, variants in (("4", _LESIONS), ("learners", _LEARNERS)):
        if table in options.tables:
            _summary(options, [table], ("metacost", *variants)).print_variants(variants)
    if "5" in options.tables:
        print("## Table 5\n")
        print_table_5(options.data, (options.sets or ["shuttle"])[0], options.repeats)
    print(f"{time.perf_counter() - start:.0f} s in all, with --jobs {options.jobs}.")


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.domingos", description=__doc__)
    add = parser.add_argument
    add("tables", nargs="+", choices=sorted([*_COST_MODELS, "5"]), help="which to print")
    add("--data", type=Path, default=data.DATASETS, help="a folder laid out like datasets/")
    add("--sets", nargs="+", help="only these; Table 5 takes NAME for NAME-train and NAME-test")
    add("--runs", type=int, default=protocol.RUNS, help="splits of each set")
    add("--repeats", type=int, default=1, help="Table 5 gives the least time of this many")
    add("--jobs", type=int, default=os.cpu_count() or 1, help="processes")
    add("--figure", type=Path, help="with Table 2 or 3, the file to draw Figure 1 in")
    options = parser.parse_args(arguments)
    if not (options.data / "catalog.json").is_file():
        parser.error(f"{options.data} has no catalog.json; see datasets/README.md for its form")
    if options.runs < 2 or min(options.jobs, options.repeats) < 1:
        parser.error("--runs must be at least 2, and --jobs and --repeats at least 1")
    if options.figure and not {"2", "3"} & set(options.tables):
        parser.error("--figure needs Table 2 or 3")
    return options


def _summary(options: argparse.Namespace, tables: list[str], methods: Sequence[str]) -> Summary:
    wanted = {cost_model for table in tables for cost_model in _COST_MODELS[table]}
    sets = {name: data.load(name, options.data) for name in options.sets or _names(options.data)}
    sets = {
        name: set_ for name, set_ in sets.items() if wanted & {*protocol.cost_models_for(set_.y)}
    }
    if not sets:
        raise SystemExit(f"no set in {options.data} has the right number of classes")
    results = measure(sets, methods, options.runs, options.jobs)
    is_full = options.runs == protocol.RUNS
    summary = Summary(results, [name for name in sets if is_full and _is_ours(name, options.data)])
    for table in tables:
        print(f"## Table {table}\n")
        summary.print_cells(methods, _COST_MODELS[table])
    return summary


def _names(folder: Path) -> list[str]:
    """All but the sets kept for other experiments. We use the full soybean set."""
    return [
        name
        for name, entry in data.catalog(folder).items()
        if entry.get("group") not in ("scale", "second-paper") and name != "soybean-small"
    ]


def _is_ours(name: str, folder: Path) -> bool:
    """Whether this is the very file that the reference figures were measured on."""
    ours, theirs = data.DATASETS / f"{name}.csv", folder / data.catalog(folder)[name]["file"]
    return ours.exists() and filecmp.cmp(ours, theirs, shallow=False)


if __name__ == "__main__":
    main()
