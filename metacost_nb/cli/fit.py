"""`metacost-nb fit`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from functools import partial

import metacost_nb
from metacost_nb.cli import options
from metacost_nb.cli.console import Console

SUMMARY = "fit a model of low cost to a table, and print it"
USAGE = "DATA (--costs FILE | --miss CLASS=COST ...) [options]"
EXAMPLES = (
    "loans.csv --miss bad=5 --holdout 0.3",
    "loans.csv --miss 'bad=0.6*amount' good=100 --method distill --max-conditions 16",
    "loans.csv --miss bad=5 --method distill --monotone bad:income=-1 --max-share bad=0.2",
    "loans.csv --target status --costs costs.csv -o model.json",
)

# Each method's function, and the options that not every method takes.
_METHODS = {
    "metacost": ("fit", ("m", "n", "learner", "class_shares")),
    "distill": ("distill", (*options.CONSTRAINTS, "class_shares")),
    "ensemble": ("fit_ensemble", ("members",)),
}


def add_options(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_output(parser, "MODEL", "save the model to this JSON file")
    group = parser.add_argument_group("testing on held-out rows")
    group.add_argument(
        "--holdout",
        type=options.share,
        metavar="SHARE",
        help="keep back this share of the rows, such as 0.3, and report the model's cost on them",
    )
    options.add_splitting(group)
    options.add_class_shares(options.add_costs(parser))
    group = parser.add_argument_group("the method")
    add, count = group.add_argument, partial(group.add_argument, type=options.count, metavar="N")
    add(
        "--method",
        choices=["metacost", "distill", "ensemble"],
        default="metacost",
        help="(metacost)",
    )
    count("-m", help="metacost: how many models vote (50)")
    count("-n", help="metacost: the rows drawn for each (as many as there are)")
    add("--learner", metavar="NAME", help="metacost: the kind of model, such as tree (rules)")
    count("--members", help="ensemble: how many members (10)")
    options.add_running(group)
    options.add_constraints(parser)
    options.add_reading(parser, is_typed=False)


def run(args: Namespace, console: Console) -> None:
    import numpy as np

    from metacost_nb.cli.by_class import ClassOptions
    from metacost_nb.cli.holdout import held_out, holdout_report
    from metacost_nb.cli.inputs import read_data
    from metacost_nb.cli.outputs import check_model_output, give_model
    from metacost_nb.cli.summary import table_summary
    from metacost_nb.common.checks import one_of
    from metacost_nb.learners.registry import LEARNER_NAMES

    _check_options(args)
    if args.learner is not None:
        one_of(args.learner, "--learner", LEARNER_NAMES)
    check_model_output(args)
    X, y, splitting = read_data(args, console)
    named = ClassOptions(args, X, np.unique(y).tolist())
    C, shares, (function, names) = named.costs(), named.class_shares(), _METHODS[args.method]
    keywords = options.given(args, *names) | named.constraints()
    keywords |= {"class_shares": shares} if shares else {}
    split = held_out(X, y, args.holdout, args.seed, **splitting) if args.holdout else None
    summary = table_summary(X, y) + "\n"
    if console.is_terminal:  # something to read during the wait
        console.result(summary)

    console.begin("Fitting")
    training = (X, y) if split is None else (X[split.train], y[split.train])
    keywords |= {"random_state": args.seed, "n_jobs": args.jobs, "progress": console.progress}
    model = getattr(metacost_nb, function)(*training, C, **keywords)
    parts = [str(model)] if console.is_terminal else [summary, str(model)]
    if split is not None:
        console.begin("Testing")
        parts += ["", holdout_report(model, X, y, split, shares, args.seed)]
    give_model(model, parts, args, console)


def _check_options(args: Namespace) -> None:
    for name in options.given(args, *(name for _, names in _METHODS.values() for name in names)):
        methods = [method for method, (_, names) in _METHODS.items() if name in names]
        if args.method not in methods:
            raise ValueError(
                f"{options.flag_of(name)} is an option of --method {' or '.join(methods)}, "
                f"not of {args.method}"
            )
    for name in options.given(args, "groups", "time") if args.holdout is None else ():
        raise ValueError(f"--{name} says how to hold rows out, so it needs --holdout")
