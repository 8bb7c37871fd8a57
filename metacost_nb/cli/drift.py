"""`metacost-nb drift`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from metacost_nb.cli import options
from metacost_nb.cli.console import Console

SUMMARY = "check whether new rows still look like a model's training rows"
USAGE = "MODEL DATA [options]"
EXAMPLES = ("model.json this-month.csv", "model.json this-month.csv --json --exit-code")


def add_options(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser, "the class column, if DATA has one and no header")
    options.add_json(parser)
    parser.add_argument(
        "--exit-code", action="store_true", help="exit with status 1 if something has shifted"
    )
    options.add_reading(parser, is_typed=True, has_labels=False)


def run(args: Namespace, console: Console) -> None:
    from metacost_nb.cli.inputs import load_model, reading_options
    from metacost_nb.cli.outputs import give_report
    from metacost_nb.files.tables.options import checked_options
    from metacost_nb.files.tables.table_file import read_features
    from metacost_nb.report.drift import drift

    model = load_model(args)
    console.begin("Reading")
    report = drift(model, read_features(args.data, checked_options(**reading_options(args)), model))
    give_report(report, args, console)
    if args.exit_code and report.shifted:
        raise SystemExit(1)
