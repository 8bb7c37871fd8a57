"""`metacost-nb show`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from metacost_nb.cli import options
from metacost_nb.cli.console import Console

SUMMARY = "print a saved model, its costs and the columns that it needs"
USAGE = "MODEL [--plain]"
EXAMPLES = ("model.json", "model.json --plain > rules.txt")


def add_options(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "--plain", action="store_true", help="leave out the columns, as the rules command needs"
    )


def run(args: Namespace, console: Console) -> None:
    from metacost_nb.cli.inputs import load_model
    from metacost_nb.cli.summary import column_lines

    model = load_model(args)
    categories = model.categories
    types = {
        name: "categorical" if name in categories else "numeric" for name in model.feature_names
    }
    columns = [] if args.plain else ["", "It reads these columns:", *column_lines(types)]
    console.result("\n".join([str(model), *columns]))
