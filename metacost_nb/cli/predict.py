"""`metacost-nb predict`. Memory does not grow with the file."""

from __future__ import annotations

import itertools
from argparse import Namespace
from collections.abc import Iterator, Sequence

from metacost_nb.cli.console import Console
from metacost_nb.cli.inputs import load_model, reading_options
from metacost_nb.cli.outputs import as_csv, check_output, opened
from metacost_nb.files.tables.options import checked_options
from metacost_nb.files.tables.table_file import stream_table
from metacost_nb.model.model import Model, predict_proba
from metacost_nb.report.explanation import explain_rows
from metacost_nb.table.frame import Frame

# So much output is held back, so that a fault in any but a large file leaves none.
_HELD_BYTES = 2**18
# A few rows at a time run uncompiled, which for so many rows is quicker than loading Numba.
_FEW_ROWS, _SMALL_FILE = 50, 3000


def run(args: Namespace, console: Console) -> None:
    check_output(args.output, args)
    model, held = load_model(args), bytearray()
    with opened(args.output) as file:
        for text in _answers(model, args, console):
            held += text
            if len(held) > _HELD_BYTES:
                console.clear()
                file.write(held)
                held.clear()
        console.clear()
        file.write(held)


def _answers(model: Model, args: Namespace, console: Console) -> Iterator[bytes]:
    options, n_rows = checked_options(**reading_options(args)), 0
    console.begin("Predicting")
    for X, kept in stream_table(args.data, model, options, args.keep or ()):
        if len(X) == 0:
            yield as_csv([name] for name in _header(model, args, list(kept)))
            continue
        step = _FEW_ROWS if n_rows + len(X) <= _SMALL_FILE else len(X)
        pieces = [list(_columns(model, X[at : at + step], args)) for at in range(0, len(X), step)]
        answers = [list(itertools.chain(*column)) for column in zip(*pieces, strict=True)]
        yield as_csv([*answers, *kept.values()])
        n_rows += len(X)
        console.begin(f"Predicted {n_rows:,} rows")


def _header(model: Model, args: Namespace, kept: list[str]) -> list[str]:
    shares = [f"p({label})" for label in model.classes.tolist()] if args.probabilities else []
    return ["predicted", *shares, *["reason"] * args.explain, *kept]


def _columns(model: Model, X: Frame, args: Namespace) -> Iterator[Sequence[str]]:
    yield list(map(str, model.predict(X).tolist()))
    if args.probabilities:
        for shares in predict_proba(model, X).T:
            yield [f"{share:.6g}" for share in shares.tolist()]
    if args.explain:
        yield [explanation.summary for explanation in explain_rows(model, X)]
