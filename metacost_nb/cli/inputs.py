"""The table, costs and model that a command's arguments name."""

from __future__ import annotations

import re
from argparse import Namespace
from typing import Any

from metacost_nb.cli.console import Console
from metacost_nb.common.arrays import Array
from metacost_nb.common.checks import listed, shown
from metacost_nb.files.costs.cost_file import read_costs_for
from metacost_nb.files.model.document import load
from metacost_nb.files.tables.options import ReadingOptions
from metacost_nb.files.tables.table_file import read_table
from metacost_nb.files.tables.text.numerals import mark_shown_by, parse
from metacost_nb.files.tables.text.words import Spellings, tidy
from metacost_nb.model.model import Model
from metacost_nb.table.frame import Frame


def reading_options(args: Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(args).items() if name in ReadingOptions._fields}


def load_model(args: Namespace) -> Model:
    _check_one_from_input(args)
    return load("/dev/stdin" if args.model == "-" else args.model)


def read_data(args: Namespace, console: Console, model: Model | None = None) -> tuple[Frame, Array]:
    _check_one_from_input(args)
    console.begin("Reading")
    X, y = read_table(args.data, like=model, **reading_options(args))
    if not X.columns:
        raise ValueError(f"{args.data} has no columns left to learn from")
    return X, y


def _check_one_from_input(args: Namespace) -> None:
    if [vars(args).get(name) for name in ("model", "data", "costs")].count("-") > 1:
        raise ValueError("only one file can be standard input")


def chosen_costs(args: Namespace, X: Frame, classes: list[Any]) -> Any:
    """What `--costs` or `--miss` says for these classes, or None if neither was given."""
    if args.class_order and args.costs is None:
        raise ValueError("--class-order is only for a Weka file given to --costs")
    hint = f"; if {shown(X.target)} is not the class column, name the right one with --target"
    hint = "" if args.target else hint
    if args.miss:
        return _missed(args.miss, classes, hint)
    if args.costs is None:
        return None
    return read_costs_for(args.costs, classes, list(args.class_order or X.classes or ()) or None)


def _missed(items: list[str], classes: list[Any], hint: str) -> dict[Any, float]:
    find = Spellings(classes, is_lenient=True).find
    costs: dict[Any, float] = {}
    for item in items:
        name, _, text = item.rpartition("=")
        number = parse(text.strip(), "," if mark_shown_by(text) == "," else ".")
        if (
            not name
            or not number
            or number[1]
            or re.search(r",\d{3}$", text)
            or abs(number[0]) == float("inf")
        ):
            raise ValueError(
                f"--miss takes CLASS=COST, such as bad=5 or bad=2.5, not {shown(item)}"
            )
        if (at := find(tidy(name))) < 0:
            raise ValueError(
                f"--miss names {shown(name)}, but the classes are {listed(classes)}{hint}"
            )
        if costs.setdefault(classes[at], number[0]) != number[0]:
            raise ValueError(f"--miss gives two costs for {shown(name)}")
    return costs
