"""`metacost-nb evaluate`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from metacost_nb.cli import options
from metacost_nb.cli.console import Console

SUMMARY = "report what a model costs on labelled rows"
USAGE = "MODEL DATA [options]"
EXAMPLES = (
    "model.json test.csv",
    "model.json test.csv --miss bad=10 --json",
)


def add_options(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser, "the class column (the one that holds the model's classes)")
    options.add_report(parser)
    options.add_costs(parser, is_required=False)
    options.add_reading(parser, is_typed=True)


def run(args: Namespace, console: Console) -> None:
    from metacost_nb.cli.inputs import chosen_costs, load_model, read_data
    from metacost_nb.cli.outputs import check_plot, give_report
    from metacost_nb.report.evaluation import evaluate

    check_plot(args)
    model = load_model(args)
    if model.costs is None and args.costs is None and not args.miss:
        raise ValueError("the model has no costs of its own; give them with --costs or --miss")
    X, y = read_data(args, console, model)
    C = chosen_costs(args, X, model.classes.tolist())
    console.begin("Evaluating")
    give_report(evaluate(model, X, y, C), args, console)
