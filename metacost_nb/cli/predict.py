"""`metacost-nb predict`. It writes block by block, so that memory does not grow with the file."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Sequence

from metacost_nb.cli.inputs import load_model, reading_options
from metacost_nb.cli.main import Console
from metacost_nb.cli.options import assignments
from metacost_nb.cli.outputs import as_csv, check_output, opened
from metacost_nb.files.tables.options import checked_options
from metacost_nb.files.tables.table_file import stream_table
from metacost_nb.model.model import Model, predict_proba
from metacost_nb.report.explanation import explain_rows
from metacost_nb.rules.reasons import reasons
from metacost_nb.rules.rule_list import RuleList, deciding_rule, points, rule_list_of
from metacost_nb.table.frame import Frame

# So much output is held back, so that a fault in any but a large file leaves none.
_HELD_BYTES = 2**18
_N_REASONS = 4


def run_predict(args: Namespace, console: Console) -> None:
    if (args.wanted is not None and not args.explain) or (args.code and args.wanted is None):
        raise ValueError("--wanted needs --explain, and --code needs both")
    check_output(args.output, args)
    model, held = load_model(args), bytearray()
    with opened(args.output) as file:
        for text in _csv_blocks(model, args, console):
            held += text
            if len(held) > _HELD_BYTES:
                console.clear()
                file.write(held)
                held.clear()
        console.clear()
        file.write(held)


def _csv_blocks(model: Model, args: Namespace, console: Console) -> Iterator[bytes]:
    if args.rule_number and not isinstance(model.predictor, RuleList):
        raise ValueError("--rule-number needs a list of rules; --explain works for any model")
    if args.points and model.form != "scorecard":
        raise ValueError(
            "--points needs a scorecard, as from fit --method distill --form scorecard"
        )
    reading, n_rows = checked_options(**reading_options(args)), 0
    console.begin("Predicting")
    for X, kept in stream_table(args.data, model, reading, args.keep or ()):
        if len(X) == 0:
            yield as_csv([name] for name in (*_header(model, args), *kept))
            continue
        yield as_csv([*_columns(model, X, args), *kept.values()])
        n_rows += len(X)
        console.begin(f"Predicted {n_rows:,} rows")


def _header(model: Model, args: Namespace) -> Iterator[str]:
    yield "predicted"
    if args.probabilities:
        yield from (f"p({label})" for label in model.classes.tolist())
    if args.points:
        scorecard = rule_list_of(model, "it gives no points").scorecard
        is_by_class = scorecard is not None and scorecard.is_by_class
        yield from [f"points({c})" for c in model.classes.tolist()] if is_by_class else ["points"]
    if args.rule_number:
        yield "rule"
    if args.explain:
        yield "reason"
    if args.wanted is not None:
        yield from (f"reason_{rank + 1}" for rank in range(_N_REASONS))


def _columns(model: Model, X: Frame, args: Namespace) -> Iterator[Sequence[str]]:
    yield list(map(str, model.predict(X).tolist()))
    if args.probabilities:
        for shares in predict_proba(model, X).T:
            yield [f"{share:.6g}" for share in shares.tolist()]
    if args.points:
        for totals in points(model, X).reshape(len(X), -1).T:
            yield list(map(str, totals.tolist()))
    if args.rule_number:
        yield list(map(str, deciding_rule(model, X).tolist()))
    if args.explain:
        yield [each.summary for each in explain_rows(model, X, with_risks=False)]
    if args.wanted is not None:
        found = reasons(model, X, args.wanted, assignments(args, "code"), limit=_N_REASONS)
        for rank in range(_N_REASONS):
            yield [own[rank] if rank < len(own) else "" for own in found]
