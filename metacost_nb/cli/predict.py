"""`metacost-nb predict`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from metacost_nb.cli import options
from metacost_nb.cli.console import Console

SUMMARY = "write a model's prediction for each row, as CSV"
USAGE = "MODEL DATA [options]"
EXAMPLES = (
    "model.json new.csv -o predictions.csv",
    "model.json new.csv --keep customer --explain",
)

# So much output is held back, so that a fault in any but a large file leaves none.
_HELD_BYTES = 2**18


def add_options(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser, "the class column, if DATA has one and no header")
    options.add_output(parser, "FILE", "write here, not to standard output")
    parser.add_argument("--explain", action="store_true", help="add the reason for each prediction")
    parser.add_argument(
        "--probabilities", action="store_true", help="add each class's estimated probability"
    )
    parser.add_argument(
        "--rule-number",
        action="store_true",
        help="add the deciding rule's number, 0 for the default",
    )
    options.add_columns(parser, "--keep", "copy these columns of DATA, such as an ID")
    options.add_reading(parser, is_typed=True, has_labels=False)


def run(args: Namespace, console: Console) -> None:
    from metacost_nb.cli.inputs import load_model
    from metacost_nb.cli.outputs import check_output, opened
    from metacost_nb.cli.predictions import as_csv_blocks

    check_output(args.output, args)
    model, held = load_model(args), bytearray()
    with opened(args.output) as file:
        for text in as_csv_blocks(model, args, console):
            held += text
            if len(held) > _HELD_BYTES:
                console.clear()
                file.write(held)
                held.clear()
        console.clear()
        file.write(held)
