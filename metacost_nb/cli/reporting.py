"""The commands that report on saved models: `show`, `evaluate`, `report`, `diff`, `drift`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import metacost_nb as mc
from metacost_nb.cli.inputs import (
    ClassOptions,
    check_is_file,
    load_model,
    read_again,
    read_data,
    reading_options,
)
from metacost_nb.cli.main import Console
from metacost_nb.cli.options import given
from metacost_nb.cli.outputs import check_output, check_plot, column_lines, give_report, opened
from metacost_nb.common.checks import muted, shown, warn
from metacost_nb.costs.forms import cost_columns
from metacost_nb.files.tables.options import checked_options
from metacost_nb.files.tables.table_file import read_features
from metacost_nb.model.model import Model
from metacost_nb.table.frame import Frame


def run_show(args: Namespace, console: Console) -> None:
    model = load_model(args)
    categories = model.categories
    types = {
        name: "categorical" if name in categories else "numeric" for name in model.feature_names
    }
    columns = [] if args.plain else ["", "It reads these columns:", *column_lines(types)]
    console.result("\n".join([str(model), *columns]))


def run_evaluate(args: Namespace, console: Console) -> None:
    check_plot(args)
    give_report(_evaluated(mc.evaluate, args, console), args, console)


def run_report(args: Namespace, console: Console) -> None:
    check_output(args.output, args)
    report = _evaluated(partial(mc.validation_report, **given(args, "title")), args, console)
    console.clear()
    with opened(args.output) as file:
        file.write(str(report).encode())


def _evaluated(evaluate: Callable[..., Any], args: Namespace, console: Console) -> Any:
    model = load_model(args)
    if model.costs is None and args.costs is None and not args.miss:
        raise ValueError("the model has no costs of its own; give them with --costs or --miss")
    other = None if args.baseline is None else load_model(args, "baseline")
    X, y, side = read_data(args, console, model)
    named = ClassOptions(args, X, model.classes.tolist())
    C = named.costs()
    table = _with_columns_of(other, C, X, model, args)
    keywords = given(args, "capacity") | {"by": side.get("by"), "baseline": other}
    if "time" in side:
        keywords["time"] = _periods(side["time"].tolist())
    if args.wanted is not None:
        [keywords["wanted"]] = named.labels([args.wanted])
    if "baseline_column" in side:
        keywords["baseline"] = named.labels(side["baseline_column"].tolist())
    elif other is not None and not set(other.classes.tolist()) <= set(model.classes.tolist()):
        keywords["baseline"] = named.labels(other.predict(table).tolist())
    console.begin("Evaluating")
    report = evaluate(model, table, y, C, class_shares=named.class_shares(), **keywords)
    _name_guessed_target(X, args, console)
    return report


def _name_guessed_target(X: Frame, args: Namespace, console: Console) -> None:
    """A column of past decisions holds the model's classes too, and would pass for the truth."""
    if args.target is None:
        console.say(f"The true classes are read from the column {shown(X.target)}.")


def _periods(cells: list[Any]) -> list[Any]:
    """Numbers as numbers, and dates as they are written."""
    try:
        return [float(cell) for cell in cells]
    except (TypeError, ValueError):
        return cells


def _with_columns_of(other: Model | None, C: Any, X: Frame, model: Model, args: Namespace) -> Any:
    """The model's table, with any further columns that another model or the costs need."""
    amounts = [] if C is None else [name for name in cost_columns(C) if name not in X.columns]
    if other is None and not amounts:
        return X
    purpose = "a second model" if other else "a cost that names a new column"
    with muted(UserWarning):  # the first reading gave them
        more, side = read_again(args, other or model, X.target, amounts, purpose)
    return more.to_dict() | X.to_dict() | dict(zip(amounts, side.to_dict().values(), strict=True))


def run_diff(args: Namespace, console: Console) -> None:
    old, new = load_model(args, "baseline"), load_model(args)
    check_is_file(args, "diff")
    try:
        X, y, _ = read_data(args, console, new)
    except ValueError as error:
        if given(args, "target", "miss", "costs", "class_shares"):
            raise
        reading = checked_options(**reading_options(args))
        theirs, ours = (read_features(args.data, reading, model).to_dict() for model in (old, new))
        warn(f"true rates and costs are left out, since no labels were read: {error}")
        report = mc.diff(old, new, theirs | ours)
    else:
        named = ClassOptions(args, X, new.classes.tolist())
        C, shares = named.costs(), named.class_shares()
        report = mc.diff(
            old, new, _with_columns_of(old, C, X, new, args), y, C, class_shares=shares
        )
        _name_guessed_target(X, args, console)
    give_report(report, args, console)


def run_drift(args: Namespace, console: Console) -> None:
    model = load_model(args)
    console.begin("Reading")
    report = mc.drift(
        model, read_features(args.data, checked_options(**reading_options(args)), model)
    )
    give_report(report, args, console)
    if args.exit_code and report.shifted:
        raise SystemExit(1)
