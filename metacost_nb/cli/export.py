"""`metacost-nb export`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import metacost_nb
from metacost_nb.cli import options
from metacost_nb.cli.console import Console

SUMMARY = "write a saved model as C, Python, SQL or a Graphviz graph"
USAGE = "MODEL --to c|python|sql|dot [options]"
EXAMPLES = (
    "model.json --to c --name loans -o loans.c",
    "model.json --to dot | dot -Tsvg > model.svg",
)

_LANGUAGE_OF = {"name": "c", "dtype": "c", "table": "sql"}


def add_options(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "--to", required=True, choices=["c", "python", "sql", "dot"], help="the language"
    )
    options.add_output(parser, "FILE", "write here, not to standard output")
    parser.add_argument("--name", help="C: the prefix of each name (model)")
    parser.add_argument("--dtype", choices=["float64", "float32"], help="C: the inputs (float64)")
    parser.add_argument("--table", help="SQL: the table or alias that qualifies each column")


def run(args: Namespace, console: Console) -> None:
    from metacost_nb.cli.inputs import load_model
    from metacost_nb.cli.outputs import check_output, opened

    keywords = options.given(args, *_LANGUAGE_OF)
    for name in keywords:
        if (language := _LANGUAGE_OF[name]) != args.to:
            raise ValueError(f"--{name} is an option of --to {language}, not of {args.to}")
    check_output(args.output, args)
    text = getattr(metacost_nb, f"to_{args.to}")(load_model(args), **keywords)
    with opened(args.output) as file:
        file.write((text.removesuffix("\n") + "\n").encode())
