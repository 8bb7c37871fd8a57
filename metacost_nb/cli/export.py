"""`metacost-nb export`."""

from __future__ import annotations

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import ExitStack
from typing import Any

import metacost_nb
from metacost_nb.cli import options
from metacost_nb.cli.console import Console
from metacost_nb.export.sql_dialects import DIALECTS

SUMMARY = "write a saved model as C, Python, SQL or a Graphviz graph"
USAGE = "MODEL --to c|python|sql|dot [options]"
EXAMPLES = (
    "model.json --to c --name loans -o loans.c",
    "model.json --to c --dtype int16 --scale volts=1000 -o model.c --header model.h",
    "model.json --to sql --dialect postgresql --table bank.loans",
    "model.json --to dot | dot -Tsvg > model.svg",
)

_OPTIONS_OF = {
    "c": ("name", "dtype", "no_missing", "scale", "header", "test_rows"),
    "sql": ("dialect", "table", "rule_number", "probability_of"),
}


def add_options(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "--to", required=True, choices=["c", "python", "sql", "dot"], help="the language"
    )
    options.add_output(parser, "FILE", "write here, not to standard output")
    switch: dict[str, Any] = {"action": "store_true", "default": None}
    add = parser.add_argument_group("C").add_argument
    add("--name", help="the prefix of each name (model)")
    add("--dtype", choices=["float64", "float32", "int16", "int32"], help="the inputs (float64)")
    add("--no-missing", **switch, help="leave out the code for missing values")
    add(
        "--scale",
        type=_scale,
        action="append",
        metavar="COLUMN=FACTOR",
        help="an integer input is the column's value times this; list several if need be (1)",
    )
    add("--header", metavar="FILE", help="write a header too, with enums for the names")
    add("--test-rows", metavar="DATA", help="build these rows in, for a self-test on the device")
    add = parser.add_argument_group("SQL").add_argument
    add("--dialect", choices=DIALECTS, metavar="NAME", help=", ".join(DIALECTS))
    add("--table", help="the alias, table or schema.table that qualifies each column")
    add("--rule-number", **switch, help="give the deciding rule's number, not the class")
    add("--probability-of", metavar="CLASS", help="give this class's probability, not the class")


def run(args: Namespace, console: Console) -> None:
    from metacost_nb.cli.inputs import load_model
    from metacost_nb.cli.outputs import check_output, opened

    for language, names in _OPTIONS_OF.items():
        for name in options.given(args, *names) if language != args.to else ():
            flag = "--" + name.replace("_", "-")
            raise ValueError(f"{flag} is an option of --to {language}, not of {args.to}")
    args.data = args.test_rows  # which no output may replace
    for path in args.output, args.header:
        check_output(path, args)
    if args.header and os.path.realpath(args.header) == os.path.realpath(args.output or "-"):
        raise ValueError("--header and -o must name two different files")
    model = load_model(args)
    keywords = _keywords(args, model)
    outputs = {args.output: getattr(metacost_nb, f"to_{args.to}")(model, **keywords)}
    if args.header is not None:
        outputs[args.header] = metacost_nb.to_c_header(model, **keywords)
    with ExitStack() as files:  # so that neither file is replaced unless both were written
        for path, text in outputs.items():
            files.enter_context(opened(path)).write((text.removesuffix("\n") + "\n").encode())


def _keywords(args: Namespace, model: Any) -> dict[str, Any]:
    from metacost_nb.files.tables.options import checked_options
    from metacost_nb.files.tables.table_file import stream_table

    keywords = options.given(args, "name", "dtype", *_OPTIONS_OF["sql"])
    if args.no_missing:
        keywords["missing"] = False
    if args.scale:
        keywords["scale"] = dict(args.scale)
        if len(keywords["scale"]) < len(set(args.scale)):
            raise ValueError("--scale gives two factors for one column")
    if args.test_rows is not None:
        pieces = stream_table(args.test_rows, model, checked_options(), ())
        rows = (dict(zip(X.columns, row, strict=True)) for X, _ in pieces for row in X)
        keywords["test_rows"] = [[row.get(name) for name in model.feature_names] for row in rows]
    return keywords


def _scale(text: str) -> tuple[str, float]:
    name, sign, factor = text.rpartition("=")
    try:
        return name, float(factor if sign else "")
    except ValueError:
        raise ArgumentTypeError(f"takes COLUMN=FACTOR, such as volts=1000, not {text!r}") from None
