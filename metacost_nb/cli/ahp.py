"""`metacost-nb ahp`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from metacost_nb.cli import options
from metacost_nb.cli.console import Console

SUMMARY = "work out costs from judgements of which mistake is worse"
USAGE = "(FILE ... | --classes A,B,C) [-o COSTS]"
EXAMPLES = (
    "--classes fire,smoke,ok -o costs.csv",
    "judgements.csv -o costs.csv",
)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="a file for each judge: rows like fire,ok,9 under worse,than,times (missing a fire is "
        "9 times as bad as missing an ok), or a labelled matrix",
    )
    parser.add_argument(
        "--classes", type=options.names, metavar="A,B,C", help="ask about each pair of these"
    )
    options.add_output(parser, "COSTS", "write a cost file for --costs")
    parser.add_argument("--encoding", metavar="NAME", help="such as cp1251 (guessed)")


def run(args: Namespace, console: Console) -> None:
    from metacost_nb.cli import judging
    from metacost_nb.cli.outputs import check_output, opened

    if bool(args.files) == (args.classes is not None):
        raise ValueError(
            "give either a FILE of judgements, or --classes A,B,C to be asked for them"
        )
    check_output(args.output, args)
    result = judging.from_files(args) if args.files else judging.interview(args.classes, console)
    if args.output is not None and not result.consistent:
        raise ValueError(f"no costs were written, since {result._verdict()}")
    if args.output is not None:
        with opened(args.output) as file:
            file.write(judging.cost_file(result))
    if args.output != "-":
        console.result(result)
    if args.output not in (None, "-"):
        console.result(f"Saved the costs to {args.output}.")
