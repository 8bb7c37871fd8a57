"""The table and the model that a command's arguments name."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from metacost_nb.cli.console import Console
from metacost_nb.common.arrays import Array
from metacost_nb.files.model.document import load
from metacost_nb.files.tables.options import ReadingOptions, checked_options
from metacost_nb.files.tables.table_file import read_with_columns
from metacost_nb.model.model import Model
from metacost_nb.table.frame import Frame

INPUT_FILES = ("model", "data", "costs", "rules", "baseline")
# The options that name a column which is no feature, and how each such column is read.
_SIDE_COLUMNS = {"groups": "categorical", "time": "numeric", "baseline_column": "categorical"}


def reading_options(args: Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(args).items() if name in ReadingOptions._fields}


def load_model(args: Namespace, name: str = "model") -> Model:
    check_one_from_input(args)
    return load("/dev/stdin" if (path := getattr(args, name)) == "-" else path)


def read_data(
    args: Namespace, console: Console, model: Model | None = None
) -> tuple[Frame, Array, dict[str, Any]]:
    """`X`, `y`, and the column that each option such as `--groups` names, if it was given."""
    check_one_from_input(args)
    console.begin("Reading")
    keys = {name: key for name in _SIDE_COLUMNS if (key := vars(args).get(name)) is not None}
    kinds = {key: _SIDE_COLUMNS[name] for name, key in keys.items()}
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
    args: Namespace, model: Model, target: str | None, extra: Mapping[Any, str], purpose: str
) -> tuple[Frame, Frame]:
    """The same rows with another model's columns, and the `extra` ones."""
    if not os.path.isfile(args.data):
        raise ValueError(f"{purpose} reads DATA twice, so DATA must be a file and not a pipe")
    options = checked_options(**reading_options(args) | {"target": args.target or target})
    X, _, side = read_with_columns(args.data, options, model, extra)
    return X, side


def check_one_from_input(args: Namespace) -> None:
    if [vars(args).get(name) for name in INPUT_FILES].count("-") > 1:
        raise ValueError("only one file can be standard input")
