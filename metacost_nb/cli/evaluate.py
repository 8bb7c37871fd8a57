"""`metacost-nb evaluate`."""

from __future__ import annotations

from argparse import Namespace

from metacost_nb.cli.console import Console
from metacost_nb.cli.inputs import chosen_costs, load_model, read_data
from metacost_nb.cli.outputs import check_plot, give_report
from metacost_nb.report.evaluation import evaluate


def run(args: Namespace, console: Console) -> None:
    check_plot(args)
    model = load_model(args)
    if model.costs is None and args.costs is None and not args.miss:
        raise ValueError("the model has no costs of its own; give them with --costs or --miss")
    X, y = read_data(args, console, model)
    C = chosen_costs(args, X, model.classes.tolist())
    console.begin("Evaluating")
    give_report(evaluate(model, X, y, C), args, console)
