"""What a command's arguments name: tables, models, and values by class such as `--miss bad=5`."""

from __future__ import annotations

import math
import os
import re
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from metacost_nb.cli import options
from metacost_nb.cli.main import Console
from metacost_nb.common.arrays import Array
from metacost_nb.common.checks import listed, shown
from metacost_nb.costs.formulas import parse_formula
from metacost_nb.files.costs.cost_file import read_costs_for
from metacost_nb.files.model.document import load, read_model
from metacost_nb.files.tables.options import ReadingOptions, checked_options
from metacost_nb.files.tables.spelling import Spellings, mark_shown_by, parse, tidy
from metacost_nb.files.tables.table_file import read_with_columns
from metacost_nb.model.model import Model
from metacost_nb.table.frame import Frame

INPUT_FILES = ("model", "data", "costs", "rules", "baseline", "start", "like")
# The options that name a column which is no feature.
_SIDE_COLUMNS = ("groups", "time", "by", "baseline_column")
_FORMS = {
    "miss": "CLASS=COST, such as bad=5, bad=2.5 or 'bad=0.6*amount'",
    "class_shares": "CLASS=SHARE, such as bad=0.02 or bad=2%",
    "max_share": "CLASS=SHARE, such as bad=0.1 or bad=10%",
    "monotone": "CLASS:COLUMN=SIGN, such as bad:amount=1 or bad:income=-1",
}


def reading_options(args: Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(args).items() if name in ReadingOptions._fields}


def load_model(args: Namespace, name: str = "model") -> Model:
    check_one_from_input(args)
    path = getattr(args, name)
    return read_model(sys.stdin.buffer, "standard input") if path == "-" else load(path)


def read_data(
    args: Namespace, console: Console, model: Model | None = None
) -> tuple[Frame, Array, dict[str, Any]]:
    """`X`, `y`, and the column that each option such as `--groups` names, if it was given."""
    check_one_from_input(args)
    console.begin("Reading")
    keys = {name: key for name in _SIDE_COLUMNS if (key := vars(args).get(name)) is not None}
    kinds = dict.fromkeys(keys.values(), "categorical")
    if "time" in keys and "by" not in args:  # to split by. A report shows periods as written.
        kinds[keys["time"]] = "numeric"
    options = checked_options(**reading_options(args))
    if model is None:  # a column that splits the rows is learnt from only if the user lists it
        unlisted = [key for key in kinds if key not in options.categorical + options.numeric]
        options = options._replace(ignore=(*options.ignore, *unlisted))
    X, y, side = read_with_columns(args.data, options, model, kinds)
    if not X.columns and model is None:
        raise ValueError(f"{args.data} has no columns left to learn from")
    columns = dict(zip(kinds, side.to_dict().values(), strict=True))
    return X, y, {name: columns[key] for name, key in keys.items()}


def read_again(
    args: Namespace, model: Model, target: str | None, amounts: list[str], purpose: str
) -> tuple[Frame, Frame]:
    """The same rows with another model's columns, and the `amounts`."""
    check_is_file(args, purpose)
    options = checked_options(**reading_options(args) | {"target": args.target or target})
    X, _, side = read_with_columns(args.data, options, model, dict.fromkeys(amounts, "numeric"))
    return X, side


def check_is_file(args: Namespace, purpose: str) -> None:
    if not (os.path.isfile(args.data) or os.path.isdir(args.data)):
        raise ValueError(f"{purpose} reads DATA twice, so DATA must be a file and not a pipe")


def encoding_of(path: str, args: Namespace) -> str | None:
    """`--encoding` is for DATA, and for any other file that is not UTF-8, as our own output is."""
    with suppress(UnicodeDecodeError):
        if os.path.isfile(path) and Path(path).read_bytes().decode():
            return None
    return checked_options(encoding=args.encoding).encoding


def check_one_from_input(args: Namespace) -> None:
    if [vars(args).get(name) for name in INPUT_FILES].count("-") > 1:
        raise ValueError("only one file can be standard input")


class ClassOptions:
    """The options in `args`, with their names matched to the `classes` of the table `X`."""

    def __init__(self, args: Namespace, X: Frame, classes: list[Any]) -> None:
        self._args, self._X, self._classes = args, X, classes

    def costs(self) -> Any:
        """What `--costs` or `--miss` says, or None. Later options may name a class that it adds."""
        args = self._args
        if args.class_order and args.costs is None:
            raise ValueError("--class-order is only for a Weka file given to --costs")
        if args.costs is None:
            return self._by_class("miss", _cost, "costs")
        order = list(args.class_order or self._X.classes or ()) or None
        costs = read_costs_for(args.costs, self._classes, order, encoding_of(args.costs, args))
        self._classes = self._classes if costs.classes is None else costs.classes.tolist()
        return costs

    def class_shares(self) -> dict[Any, float] | None:
        return self._by_class("class_shares", options.share, "shares")

    def constraints(self) -> dict[str, Any]:
        """The keywords of `distill` that were given."""
        keywords = options.given(self._args, *options.CONSTRAINTS)
        if "max_share" in keywords:
            keywords["max_share"] = self._by_class("max_share", options.share, "shares")
        if "derived" in keywords:
            keywords["derived"] = options.assignments(self._args, "derived")
        if "order" in keywords:
            keywords["order"] = self.labels(keywords["order"])
        if "monotone" in keywords:
            directions: dict[Any, dict[str, int]] = {}
            for label, (column, sign) in self._pairs("monotone", ":", _direction):
                if directions.setdefault(label, {}).setdefault(column, sign) != sign:
                    raise ValueError(f"--monotone gives both directions for {shown(column)}")
            keywords["monotone"] = directions
        return keywords

    def labels(self, given: list[Any]) -> list[Any]:
        """Each value as the class that it spells, or unchanged if there is none."""
        find = Spellings(self._classes, is_lenient=True).find
        found = {value: find(tidy(str(value))) for value in set(given) if value is not None}
        return [self._classes[at] if (at := found.get(v, -1)) >= 0 else v for v in given]

    def _by_class(self, name: str, read: Callable[[str], Any], noun: str) -> dict[Any, Any] | None:
        values: dict[Any, Any] = {}
        for label, value in self._pairs(name, "=", read):
            if values.setdefault(label, value) != value:
                raise ValueError(f"{options.flag_of(name)} gives two {noun} for {shown(label)}")
        return values or None

    def _pairs(self, name: str, mark: str, read: Callable[[str], Any]) -> list[tuple[Any, Any]]:
        """A label may itself hold the mark, so the longest that names a class is taken."""
        find, pairs = Spellings(self._classes, is_lenient=True).find, []
        for item in getattr(self._args, name) or ():
            usage = f"{options.flag_of(name)} takes {_FORMS[name]}, not {shown(item)}"
            ends = [at for at, letter in enumerate(item) if letter == mark and at]
            if not ends:
                raise ValueError(usage)
            end = next((at for at in ends[::-1] if find(tidy(item[:at])) >= 0), None)
            if end is None:
                raise ValueError(self._unknown(name, item[: ends[-1]]))
            try:
                pairs.append((self._classes[find(tidy(item[:end]))], read(item[end + 1 :].strip())))
            except (ValueError, ArgumentTypeError) as error:
                raise ValueError(f"{usage}: {error}") from None
        return pairs

    def _unknown(self, name: str, label: str) -> str:
        column = shown(self._X.target)
        hint = f"; if {column} is not the class column, name the right one with --target"
        return (
            f"{options.flag_of(name)} names {shown(label)}, but the classes are "
            f"{listed(self._classes)}{'' if self._args.target else hint}"
        )


def _cost(text: str) -> float | str:
    if not (number := parse(text, "," if mark_shown_by(text) == "," else ".")):
        parse_formula(text)
        return text
    if number[1] or re.search(r",\d{3}$", text) or math.isinf(number[0]):
        raise ValueError("a cost must be finite, with no unit or thousands separator")
    return number[0]


def _direction(text: str) -> tuple[str, int]:
    column, _, sign = text.rpartition("=")
    if not column or sign.strip() not in ("1", "+1", "-1"):
        raise ValueError("the sign must be 1 or -1")
    if re.search(r"=\s*[+-]?1\s*,", column):
        raise ValueError("give each column its own CLASS:COLUMN=SIGN, with spaces between them")
    return column.strip(), int(sign)
