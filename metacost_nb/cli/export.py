"""`metacost-nb export`."""

from __future__ import annotations

import os
from argparse import Namespace
from contextlib import ExitStack
from typing import Any

import metacost_nb
from metacost_nb.cli import options
from metacost_nb.cli.inputs import load_model
from metacost_nb.cli.main import Console
from metacost_nb.cli.outputs import check_output, opened
from metacost_nb.files.tables.options import checked_options
from metacost_nb.files.tables.table_file import stream_table

_REASONS = ("wanted", "code")
_SQL_OUTPUTS = ("rule_number", "probability_of", "points", "points_of", "reason")
_OPTIONS_OF = {
    "c": ("name", "dtype", "no_missing", "scale", "header", "test_rows", "encoding"),
    "sql": ("dialect", "table", *_SQL_OUTPUTS, *_REASONS),
    "pmml": _REASONS,
}


def run_export(args: Namespace, console: Console) -> None:
    options.check_belong(args, "to", _OPTIONS_OF)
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
    keywords = options.given(args, "name", "dtype", "dialect", "table", "wanted", *_SQL_OUTPUTS)
    if args.code:
        keywords["codes"] = options.assignments(args, "code")
    if args.no_missing:
        keywords["missing"] = False
    if "auto" in (args.scale or ()):
        if len(set(args.scale)) > 1:
            raise ValueError("--scale auto chooses every factor, so it goes with no other --scale")
        keywords["scale"] = "auto"
    elif args.scale:
        keywords["scale"] = dict(args.scale)
        if len(keywords["scale"]) < len(set(args.scale)):
            raise ValueError("--scale gives two factors for one column")
    if args.test_rows is not None:
        pieces = stream_table(args.test_rows, model, checked_options(encoding=args.encoding), ())
        rows = (dict(zip(X.columns, row, strict=True)) for X, _ in pieces for row in X)
        keywords["test_rows"] = [[row.get(name) for name in model.feature_names] for row in rows]
    return keywords
