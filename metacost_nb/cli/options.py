"""Options that several commands share. A default is given in brackets."""

from __future__ import annotations

import argparse
import math
from typing import Any

_LIMITS = ("max_conditions", "max_size", "min_support", "max_share")
CONSTRAINTS = ("form", "derived", "exclude", "first", "monotone", "order", *_LIMITS)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def count(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"must be a whole number from {least} up, not {text!r}")
    return int(text)


def whole(text: str) -> int:
    return count(text, 0)


def counts(text: str) -> list[int]:
    return [count(part.strip()) for part in text.split(",")]


def share(text: str, least: float = math.ulp(0)) -> float:
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = -1.0
    if not least <= value < 1:
        raise argparse.ArgumentTypeError(f"must lie between 0 and 1, like 0.3, not {text!r}")
    return value


def scale(text: str) -> tuple[str, float] | str:
    if text == "auto":
        return text
    name, sign, factor = text.rpartition("=")
    try:
        return name, float(factor if sign else "")
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"takes COLUMN=FACTOR, such as volts=1000, or auto, not {text!r}"
        ) from None


def assignments(args: argparse.Namespace, name: str) -> dict[str, str] | None:
    """The values of a repeated NAME=TEXT option, by name."""
    found: dict[str, str] = {}
    for item in getattr(args, name) or ():
        key, sign, text = (part.strip() for part in item.partition("="))
        if not (key and sign and text):
            raise ValueError(f"{flag_of(name)} takes a name, then =, then its text, not {item!r}")
        if found.setdefault(key, text) != text:
            raise ValueError(f"{flag_of(name)} gives two texts for {key!r}")
    return found or None


def flag_of(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the options that were given, so that the library's defaults stand for the rest."""
    values = {name: getattr(args, name) for name in names}
    return {name: v for name, v in values.items() if v is not None and v is not False}


def check_belong(args: argparse.Namespace, choice: str, taken: dict[str, tuple[str, ...]]) -> None:
    """`taken` lists, for each value of the option `choice`, the options that not all take."""
    for name in given(args, *(name for names in taken.values() for name in names)):
        owners = [value for value, names in taken.items() if name in names]
        if (chosen := getattr(args, choice)) not in owners:
            raise ValueError(
                f"{flag_of(name)} is an option of --{choice} {' or '.join(owners)}, not of {chosen}"
            )


def add(group: Any, usage: str, text: str, read: Any = None, **settings: Any) -> None:
    """An option as `--help` shows it: "--seed N" takes a value to `read`, and "--json" none."""
    flags = usage.split()
    if not flags[-1].startswith("-"):
        settings |= {"metavar": flags.pop(), "type": read}
    group.add_argument(*flags, help=text, **settings or {"action": "store_true"})


def add_model(parser: Any) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file saved by fit -o or rules -o")


def add_data(parser: Any, target: str = "the class column (the file's own, else the last)") -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="a CSV, TSV, Parquet, Excel, ARFF or C4.5 file; - for standard input",
    )
    add(parser, "--target COLUMN", target)


def add_columns(parser: Any, flag: str, text: str) -> None:
    add(parser, f"{flag} A,B", text, names, action="extend")


def add_reasons(group: Any, text: str) -> None:
    add(group, "--wanted CLASS", text)
    add(
        group,
        "--code COLUMN=TEXT",
        "your own wording of a column's reason; repeatable",
        action="append",
    )


def add_evaluation(parser: Any) -> None:
    add_model(parser)
    add_data(parser, "the class column (the one that holds the model's classes)")
    either = parser.add_argument_group("what to compare it with").add_mutually_exclusive_group()
    add(either, "--baseline MODEL", "another saved model")
    add(either, "--baseline-column COLUMN", "a column of DATA that holds other decisions")
    group = parser.add_argument_group("by group, by period, within capacity")
    add(group, "--by COLUMN", "give the rates and costs of each group in this column")
    add(group, "--time COLUMN", "give them for each period of this column")
    add(group, "--capacity N", "review only the N cases of most expected saving a period", count)
    add(group, "--wanted CLASS", "the decision that a case would like, and that needs no review")
    add_class_shares(add_costs(parser, "the model's own"))
    add_reading(parser, is_typed=True)


def add_json(parser: Any) -> None:
    add(parser, "--json", "print the report as JSON")


def add_report(parser: Any) -> None:
    add_json(parser)
    add(parser, "--plot FILE", "draw it too, as .png, .svg or .pdf")


def add_running(group: Any) -> None:
    add(group, "--seed N", "for the random draws (0)", whole, default=0)
    add(group, "--jobs N", "how many cores to use (all)", count)


def add_splitting(group: Any) -> None:
    add(
        group,
        "--groups COLUMN",
        "keep rows with the same value here, such as a customer, on one side of each split",
    )
    add(group, "--time COLUMN", "train on earlier rows and test on later ones")


def add_constraints(parser: Any) -> None:
    group = parser.add_argument_group("form, limits and constraints, for distill")
    forms = ["auto", "rules", "formulas", "scorecard"]
    add(group, "--form", "the kind of model (auto: rules, unless another saves)", choices=forms)
    add(
        group,
        "--derived NAME=FORMULA",
        "offer a formula, as in 'ltv=amount/price'; repeatable",
        action="append",
    )
    add_columns(group, "--exclude", "learn nothing from these; --first and costs may use them")
    add_columns(group, "--order", "group the rules by class, in this order")
    add(
        group,
        "--max-conditions N",
        "the most conditions in all (the fewest that do as well as any)",
        whole,
    )
    add(group, "--max-size N", "the most rules (no limit)", count)
    add(
        group,
        "--monotone CLASS:COLUMN=SIGN",
        "1 if a higher value may only move a row towards the class, -1 if only away from it, "
        "as in bad:income=-1; list several if need be",
        action="append",
    )
    add(
        group,
        "--first RULE",
        "a rule of your own that stands first, as in 'if age < 21 then bad'; repeatable",
        action="append",
    )
    add(group, "--min-support N", "the fewest training rows for each rule", count)
    add(
        group,
        "--max-share CLASS=SHARE",
        "predict this class for at most this share of the rows, as in bad=0.1",
        action="append",
    )


def add_class_shares(group: Any) -> None:
    add(
        group,
        "--class-shares CLASS=SHARE",
        "the real base rates, as in bad=0.02, if DATA was sampled by class",
        action="append",
    )


def add_costs(parser: Any, default: str | None = None) -> Any:
    """They are required unless `default` says what stands in for them. Returns their group."""
    group = parser.add_argument_group("the costs" + (f" ({default})" if default else ""))
    either = group.add_mutually_exclusive_group(required=default is None)
    add(
        either,
        "--miss CLASS=COST",
        "the cost of misclassifying a row of this true class: a number, or a formula such as "
        "'bad=0.6*amount'; list several if need be (1)",
        action="append",
    )
    add(
        either,
        "--costs FILE",
        "a CSV of true,predicted,cost; a matrix with true\\predicted in its corner; "
        "Weka's .cost; or C5.0's .costs",
    )
    add_columns(group, "--class-order", "the classes of a Weka cost file (as DATA declares them)")
    return group


def add_reading(parser: Any, is_typed: bool, has_labels: bool = True) -> None:
    """`is_typed` if a model sets the columns' types."""
    group = parser.add_argument_group(
        "reading DATA", "Each overrules a guess. A column is a name, or a position from 0."
    )
    if not is_typed:
        add_columns(group, "--categorical", "read these columns as categories")
        add_columns(group, "--numeric", "read these as numbers, and dates as days since 1970")
    add_columns(group, "--ignore", "leave these columns out")
    add(group, "--missing WORD", "a further spelling of a missing value", action="append")
    add(group, "--not-missing WORD", "a real value, such as NA", action="append")
    if has_labels:
        add(group, "--drop-unlabelled", "skip the rows that have no class")
    group.add_argument("--format", choices=["csv", "arff", "c4.5", "parquet", "excel"])
    add(group, "--sheet NAME", "the sheet of an Excel workbook (the first)")
    add(group, "--encoding NAME", "such as cp1252 (UTF-8, or as its byte order mark says)")
    add(group, "--separator MARK", "one character, tab or space")
    add(group, "--decimal MARK", "the decimal mark: . or ,", choices=[".", ","])
    add(group, "--header", "whether a row names the columns", action=argparse.BooleanOptionalAction)
    add(group, "--skip-rows N", "how many lines lie above the table", whole)
