"""The commands that report on a saved model: `show`, `evaluate` and `drift`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import metacost_nb as mc
from metacost_nb.cli.inputs import ClassOptions, load_model, read_again, read_data, reading_options
from metacost_nb.cli.main import Console
from metacost_nb.cli.outputs import check_plot, column_lines, give_report
from metacost_nb.common.checks import muted
from metacost_nb.costs.forms import cost_columns
from metacost_nb.files.tables.options import checked_options
from metacost_nb.files.tables.table_file import read_features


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
    model = load_model(args)
    if model.costs is None and args.costs is None and not args.miss:
        raise ValueError("the model has no costs of its own; give them with --costs or --miss")
    other = None if args.baseline is None else load_model(args, "baseline")
    X, y, side = read_data(args, console, model)
    named = ClassOptions(args, X, model.classes.tolist())
    C, baseline = named.costs() or model.costs, side.get("baseline_column")
    if baseline is not None:
        baseline = named.labels(baseline)
    if other is not None:
        baseline = named.labels(
            other.predict(read_again(args, other, X.target, {}, "--baseline")[0])
        )
    table: Any = X
    if absent := {name: "numeric" for name in cost_columns(C) if name not in X.columns}:
        with muted(UserWarning):  # the first reading gave them
            amounts = read_again(args, model, X.target, absent, "a cost that names a new column")[1]
        table = X.to_dict() | dict(zip(absent, amounts.to_dict().values(), strict=True))
    console.begin("Evaluating")
    report = mc.evaluate(model, table, y, C, baseline=baseline, class_shares=named.class_shares())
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
