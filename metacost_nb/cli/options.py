"""Options that several commands share. A default is given in brackets."""

from __future__ import annotations

import argparse
from typing import Any


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def count(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"must be a whole number from {least} up, not {text!r}")
    return int(text)


def whole(text: str) -> int:
    return count(text, 0)


def share(text: str) -> float:
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = 0.0
    if not 0 < value < 1:
        raise argparse.ArgumentTypeError(f"must lie between 0 and 1, like 0.3, not {text!r}")
    return value


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the options that were given, so that the library's defaults stand for the rest."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def add_model(parser: Any) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file saved by fit -o")


def add_data(parser: Any, target: str = "the class column (the file's own, else the last)") -> None:
    parser.add_argument(
        "data", metavar="DATA", help="a CSV, TSV, ARFF or C4.5 file; - for standard input"
    )
    parser.add_argument("--target", metavar="COLUMN", help=target)


def add_output(parser: Any, metavar: str, text: str) -> None:
    parser.add_argument("-o", "--output", metavar=metavar, help=text)


def add_columns(parser: Any, flag: str, text: str) -> None:
    parser.add_argument(flag, type=names, action="extend", metavar="A,B", help=text)


def add_report(parser: Any) -> None:
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--plot", metavar="FILE", help="draw it too, as .png, .svg or .pdf")


def add_running(group: Any) -> None:
    group.add_argument(
        "--seed", type=whole, default=0, metavar="N", help="for the random draws (0)"
    )
    group.add_argument("--jobs", type=count, metavar="N", help="how many cores to use (all)")


def add_costs(parser: Any, is_required: bool) -> None:
    group = parser.add_argument_group("the costs" if is_required else "the costs (the model's own)")
    either = group.add_mutually_exclusive_group(required=is_required)
    either.add_argument(
        "--miss",
        action="append",
        metavar="CLASS=COST",
        help="the cost of misclassifying a row of this true class; list several if need be (1)",
    )
    either.add_argument(
        "--costs",
        metavar="FILE",
        help="a CSV of true,predicted,cost; a matrix with true\\predicted in its corner; "
        "Weka's .cost; or C5.0's .costs",
    )
    add_columns(group, "--class-order", "the classes of a Weka cost file (as DATA declares them)")


def add_reading(parser: Any, is_typed: bool, has_labels: bool = True) -> None:
    """`is_typed` if a model sets the columns' types."""
    group = parser.add_argument_group(
        "reading DATA", "Each overrules a guess. A column is a name, or a position from 0."
    )
    add = group.add_argument
    if not is_typed:
        add_columns(group, "--categorical", "read these columns as categories")
        add_columns(group, "--numeric", "read these as numbers, and dates as days since 1970")
    add_columns(group, "--ignore", "leave these columns out")
    add("--missing", action="append", metavar="WORD", help="a further spelling of a missing value")
    add("--not-missing", action="append", metavar="WORD", help="a real value, such as NA")
    if has_labels:
        add("--drop-unlabelled", action="store_true", help="skip the rows that have no class")
    add("--format", choices=["csv", "arff", "c4.5"])
    add("--encoding", metavar="NAME", help="such as cp1251")
    add("--separator", metavar="MARK", help="one character, tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    add("--skip-rows", type=whole, metavar="N", help="how many lines lie above the table")
