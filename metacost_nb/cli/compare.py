"""`metacost-nb compare`."""

from __future__ import annotations

from argparse import Namespace

import numpy as np

from metacost_nb.cli.console import Console
from metacost_nb.cli.inputs import chosen_costs, given, read_data
from metacost_nb.cli.outputs import check_plot, give_report
from metacost_nb.cli.summary import table_summary
from metacost_nb.common.checks import one_of
from metacost_nb.costs.forms import Costs, bind_costs
from metacost_nb.report.comparison import compare
from metacost_nb.report.methods import BUILT_IN


def run(args: Namespace, console: Console) -> None:
    check_plot(args)
    for name in args.methods or ():
        one_of(name, "each of --methods", BUILT_IN)
    X, y = read_data(args, console)
    labels = np.unique(y)
    C = chosen_costs(args, X, labels.tolist())
    if not args.json:
        console.result(f"{table_summary(X, y)}\n\n{Costs(*bind_costs(C, labels, len(y)))}\n")
    console.begin("Comparing")
    options = given(args, "methods", "folds", "repeats")
    report = compare(
        X, y, C, **options, random_state=args.seed, n_jobs=args.jobs, progress=console.progress
    )
    give_report(report, args, console)
