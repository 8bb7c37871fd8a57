"""`metacost-nb evaluate`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from metacost_nb.cli import options
from metacost_nb.cli.console import Console

SUMMARY = "report what a model costs on labelled rows"
USAGE = "MODEL DATA [options]"
EXAMPLES = (
    "model.json test.csv",
    "model.json test.csv --baseline-column decision",
    "model.json test.csv --miss bad=10 --json",
)


def add_options(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser, "the class column (the one that holds the model's classes)")
    options.add_report(parser)
    either = parser.add_argument_group("what to compare it with").add_mutually_exclusive_group()
    either.add_argument("--baseline", metavar="MODEL", help="another saved model")
    either.add_argument(
        "--baseline-column", metavar="COLUMN", help="a column of DATA that holds other decisions"
    )
    options.add_class_shares(options.add_costs(parser, "the model's own"))
    options.add_reading(parser, is_typed=True)


def run(args: Namespace, console: Console) -> None:
    from metacost_nb.cli.by_class import ClassOptions
    from metacost_nb.cli.inputs import load_model, read_again, read_data
    from metacost_nb.cli.outputs import check_plot, give_report
    from metacost_nb.common.checks import muted
    from metacost_nb.costs.forms import cost_columns
    from metacost_nb.report.evaluation import evaluate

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
    report = evaluate(model, table, y, C, baseline=baseline, class_shares=named.class_shares())
    give_report(report, args, console)
