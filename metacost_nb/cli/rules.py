"""`metacost-nb rules`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from metacost_nb.cli import options
from metacost_nb.cli.console import Console

SUMMARY = "make a model from rules that you wrote or edited"
USAGE = "RULES DATA [options]"
EXAMPLES = ("rules.txt loans.csv --miss bad=5 -o model.json",)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "rules",
        metavar="RULES",
        help="a text file from show --plain, or of lines such as 'if income > 100 then good' and "
        "then 'otherwise bad'; each rule's support is counted on DATA",
    )
    options.add_data(parser)
    options.add_output(parser, "MODEL", "save the model to this JSON file")
    options.add_class_shares(options.add_costs(parser, "none; those printed in RULES are not read"))
    options.add_reading(parser, is_typed=False)


def run(args: Namespace, console: Console) -> None:
    import numpy as np

    from metacost_nb.cli.by_class import ClassOptions
    from metacost_nb.cli.inputs import check_one_from_input, read_data
    from metacost_nb.cli.outputs import check_model_output, give_model
    from metacost_nb.cli.summary import table_summary
    from metacost_nb.files.tables.text.lines import open_text
    from metacost_nb.rules.parsing import parse_rules

    check_model_output(args)
    check_one_from_input(args)
    with open_text(args.rules) as text:
        lines = [line for _, line in text.lines()]
    X, y, _ = read_data(args, console)
    named = ClassOptions(args, X, np.unique(y).tolist())
    model = parse_rules(lines, X, y, named.costs(), class_shares=named.class_shares())
    give_model(model, [table_summary(X, y), "", str(model)], args, console)
