"""`metacost-nb compare`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from metacost_nb.cli import options
from metacost_nb.cli.console import Console

SUMMARY = "cross-validate the methods on a table, and rank them by cost"
USAGE = "DATA (--costs FILE | --miss CLASS=COST ...) [options]"
EXAMPLES = (
    "loans.csv --miss bad=5",
    "loans.csv --miss bad=5 --methods distill --sizes 4,8,16,32 --groups customer",
    "loans.csv --costs costs.csv --methods rules,metacost --plot costs.png",
)


def add_options(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_report(parser)
    options.add_class_shares(options.add_costs(parser))
    group = parser.add_argument_group("the comparison")
    group.add_argument(
        "--methods", type=options.names, action="extend", metavar="A,B", help="only these (all)"
    )
    group.add_argument(
        "--sizes",
        type=options.counts,
        metavar="N,N",
        help="add the teacher, and a distilled list for each of these limits on its conditions",
    )
    group.add_argument("--folds", type=options.count, metavar="N", help="(5)")
    group.add_argument("--repeats", type=options.count, metavar="N", help="(2)")
    options.add_splitting(group)
    options.add_running(group)
    options.add_constraints(parser)
    options.add_reading(parser, is_typed=False)


def run(args: Namespace, console: Console) -> None:
    import numpy as np

    from metacost_nb.cli.by_class import ClassOptions
    from metacost_nb.cli.inputs import read_data
    from metacost_nb.cli.outputs import check_plot, give_report
    from metacost_nb.cli.summary import table_summary
    from metacost_nb.common.checks import one_of
    from metacost_nb.costs.forms import stated_costs
    from metacost_nb.report.comparison import compare
    from metacost_nb.report.methods import BUILT_IN

    check_plot(args)
    for name in args.methods or ():
        one_of(name, "each of --methods", BUILT_IN)
    if args.time is not None and args.repeats not in (None, 1):
        raise ValueError("--repeats cannot go with --time, which allows only one set of folds")
    X, y, splitting = read_data(args, console)
    labels = np.unique(y)
    named = ClassOptions(args, X, labels.tolist())
    C, keywords = named.costs(), options.given(args, "methods", "sizes", "folds", "repeats")
    keywords |= {"class_shares": named.class_shares(), "distill_options": named.constraints()}
    if not args.json:
        console.result(f"{table_summary(X, y)}\n\n{stated_costs(C, labels)}\n")
    console.begin("Comparing")
    keywords |= {"random_state": args.seed, "n_jobs": args.jobs, "progress": console.progress}
    give_report(compare(X, y, C, **keywords, **splitting), args, console)
