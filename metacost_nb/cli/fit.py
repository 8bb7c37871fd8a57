"""`metacost-nb fit`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

import metacost_nb
from metacost_nb.cli import options
from metacost_nb.cli.console import Console

SUMMARY = "fit a model of low cost to a table, and print it"
USAGE = "DATA (--costs FILE | --miss CLASS=COST ...) [options]"
EXAMPLES = (
    "loans.csv --miss bad=5 --holdout 0.3",
    "loans.csv --target status --costs costs.csv -o model.json",
)

# Each method's function, and the options that only it takes.
_METHODS = {
    "metacost": ("fit", ("m", "n", "learner")),
    "distill": ("distill", ("max_size",)),
    "ensemble": ("fit_ensemble", ("members",)),
}


def add_options(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_output(parser, "MODEL", "save the model to this JSON file")
    parser.add_argument(
        "--holdout",
        type=options.share,
        metavar="SHARE",
        help="keep back this share of the rows, such as 0.3, and report the model's cost on them",
    )
    options.add_costs(parser, is_required=True)
    group = parser.add_argument_group("the method")
    add, count = group.add_argument, {"type": options.count, "metavar": "N"}
    add(
        "--method",
        choices=["metacost", "distill", "ensemble"],
        default="metacost",
        help="(metacost)",
    )
    add("-m", **count, help="metacost: how many models vote (50)")
    add("-n", **count, help="metacost: the rows drawn for each (as many as there are)")
    add("--learner", metavar="NAME", help="metacost: the kind of model, such as tree (rules)")
    add("--max-size", **count, help="distill: the most rules (32)")
    add("--members", **count, help="ensemble: how many members (10)")
    options.add_running(group)
    options.add_reading(parser, is_typed=False)


def run(args: Namespace, console: Console) -> None:
    import numpy as np

    from metacost_nb.cli.holdout import held_out, holdout_report
    from metacost_nb.cli.inputs import chosen_costs, read_data
    from metacost_nb.cli.outputs import check_output
    from metacost_nb.cli.summary import table_summary
    from metacost_nb.common.checks import one_of
    from metacost_nb.files.model.document import save
    from metacost_nb.learners.registry import LEARNER_NAMES

    keywords = _method_options(args)
    if args.learner is not None:
        one_of(args.learner, "--learner", LEARNER_NAMES)
    if args.output == "-":
        raise ValueError("-o needs a file name, since standard output has the printed model")
    check_output(args.output, args)
    X, y = read_data(args, console)
    C = chosen_costs(args, X, np.unique(y).tolist())
    is_test = held_out(y, args.holdout, args.seed) if args.holdout else None
    summary = table_summary(X, y) + "\n"
    if console.is_terminal:  # something to read during the wait
        console.result(summary)

    console.begin("Fitting")
    training = (X, y) if is_test is None else (X[~is_test], y[~is_test])
    fit = getattr(metacost_nb, _METHODS[args.method][0])
    model = fit(
        *training,
        C,
        **keywords,
        random_state=args.seed,
        n_jobs=args.jobs,
        progress=console.progress,
    )
    parts = [str(model)] if console.is_terminal else [summary, str(model)]
    if is_test is not None:
        console.begin("Testing")
        parts += ["", holdout_report(model, training, (X[is_test], y[is_test]), args.seed)]
    if args.output is not None:  # before printing, so that `| head` cannot lose it
        save(model, args.output)
        parts += ["", f"Saved the model to {args.output}."]
    console.result("\n".join(parts))


def _method_options(args: Namespace) -> dict[str, Any]:
    for method, (_, names) in _METHODS.items():
        for name in options.given(args, *names) if method != args.method else ():
            flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
            raise ValueError(f"{flag} is an option of --method {method}, not of {args.method}")
    return options.given(args, *_METHODS[args.method][1])
