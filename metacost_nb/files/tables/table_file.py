"""Reads a table from CSV, TSV, ARFF or C4.5 files, as people save them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.checks import listed, shown
from metacost_nb.common.wording import counted
from metacost_nb.files.tables.columns.features import Feature
from metacost_nb.files.tables.columns.labels import Labels
from metacost_nb.files.tables.columns.matching import (
    Known,
    expected_names,
    feature_positions,
    find_target,
    known_columns,
)
from metacost_nb.files.tables.columns.reading import Reading
from metacost_nb.files.tables.formats.opening import open_table
from metacost_nb.files.tables.notes import option
from metacost_nb.files.tables.options import Key, ReadingOptions, checked_options
from metacost_nb.files.tables.raw_table import Block, LeftOut
from metacost_nb.model.model import Estimator, as_model
from metacost_nb.table.frame import Coded, Frame, new_frame

Keys = Key | Sequence[Key] | None

_ENOUGH_TO_BE_EMPTY = 10  # rows; in fewer, a column of missing values may be chance
# The option that brings back a column left out for each reason.
_REMEDIES = dict.fromkeys([LeftOut.DATES, LeftOut.ROW_NUMBERS], "numeric")
_REMEDIES |= dict.fromkeys([LeftOut.ID, LeftOut.FREE_TEXT, LeftOut.MIXED], "categorical")


def read_table(
    path: Any,
    *,
    target: Key | None = None,
    like: Estimator | None = None,
    categorical: Keys = None,
    numeric: Keys = None,
    ignore: Keys = None,
    missing: str | Sequence[str] | None = None,
    not_missing: str | Sequence[str] | None = None,
    drop_unlabelled: bool = False,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
) -> tuple[Frame, Array]:
    """`(X, y)` from a CSV, TSV, ARFF or C4.5 file, which may be gzipped. Labels are text.

    `target` is the class column's name or position; by default the file's own, else the last.
    With `like=model`, the columns, their types and the labels are read as that model has them.

    The other options overrule a guess. `categorical`, `numeric` and `ignore` list columns;
    `missing` and `not_missing` list spellings. IDs, dates and free text are left out unless
    listed. `X.notes` holds every guess, and those that could change a result are also warnings.
    """
    given = dict(locals())
    options = checked_options(**{name: given[name] for name in ReadingOptions._fields})
    model = like if like is None or isinstance(like, Estimator) else as_model(like)
    with open_table(path, options, expected_names(model) if model else ()) as (table, notes):
        reading = Reading(table, options, notes)
        return _read_like(model, reading) if model else _read_afresh(reading)


def stream_table(
    path: Any, model: Estimator, options: ReadingOptions, kept: Sequence[Key]
) -> Iterator[tuple[Frame, dict[str, Sequence[str]]]]:
    """The model's features, and the `kept` columns as text, a few rows at a time.

    The first piece has no rows, so that even an empty table shows its columns.
    """
    with open_table(path, options, expected_names(model)) as (table, notes):
        reading = Reading(table, options, notes)
        positions = feature_positions(model, reading, _given_target(reading))
        columns, names = known_columns(model, positions, reading), table.names
        copied = table.positions(kept, "a column to keep")
        empty, n_rows = set(model.feature_names), 0
        for cells, lines in itertools.chain([Block([()] * len(names), ())], table.blocks):
            X = {column.name: column.convert(cells[j], lines) for j, column in columns.items()}
            empty, n_rows = {name for name in empty if _is_empty(X[name])}, n_rows + len(lines)
            yield new_frame(X, len(lines)), {names[j]: cells[j] for j in copied}
        for column in columns.values():
            column.finish()
        if empty and n_rows >= _ENOUGH_TO_BE_EMPTY:
            notes.warn(f"no row has a known value for {listed(sorted(empty))}")
        if notes.n_blank_rows:  # the predictions no longer line up with the file's rows
            notes.warn(f"skipped {counted(notes.n_blank_rows, 'blank row')}")


def _is_empty(column: Floats | Coded) -> bool:
    return bool((column.codes < 0 if isinstance(column, Coded) else np.isnan(column)).all())


def _given_target(reading: Reading) -> int | None:
    key = reading.options.target
    return reading.table.target if key is None else reading.table.positions([key], "the target")[0]


def _read_like(model: Estimator, reading: Reading) -> tuple[Frame, Array]:
    if reading.options.categorical or reading.options.numeric:
        raise ValueError("the model sets each column's type, so categorical and numeric cannot")
    target = _given_target(reading)
    positions = feature_positions(model, reading, target)
    if target is None:
        target, reading.table = find_target(model, reading.table, positions)
    labels = Labels(reading.table.specs[target], reading, model.classes)
    return _collect(reading, known_columns(model, positions, reading), (target, labels), {})


def _read_afresh(reading: Reading) -> tuple[Frame, Array]:
    table, wanted = reading.table, _wanted(reading)
    if len(table.specs) < 2:
        raise ValueError(
            f"it has only one column, {shown(table.names[0])}; if its cells are parted by some "
            f"other character, name that, as in {option('separator', ':')}"
        )
    target = _given_target(reading)
    if target is None:
        usable = (j for j in range(len(table.specs)) if wanted.get(j) != "ignore")
        target = max(usable, default=0)
    if wanted.get(target) == "ignore":
        raise ValueError(f"{shown(table.names[target])} cannot be both the target and ignored")
    features, left_out = {}, {}
    for j, spec in enumerate(table.specs):
        if j == target:
            continue
        if wanted.get(j) == "ignore":
            left_out[spec.name] = LeftOut.IGNORED
        elif j not in wanted and spec.kind in ("unused", "date"):
            left_out[spec.name] = spec.reason or LeftOut.DATES
        else:
            features[j] = Feature(spec, wanted.get(j), reading)
    return _collect(reading, features, (target, Labels(table.specs[target], reading)), left_out)


def _wanted(reading: Reading) -> dict[int, str]:
    """What the user has said of each column."""
    wanted: dict[int, str] = {}
    for kind in ("categorical", "numeric", "ignore"):
        keys = getattr(reading.options, kind)
        positions = reading.table.positions(keys, f"a column listed under {kind}")
        for key, j in zip(keys, positions, strict=True):
            if wanted.setdefault(j, kind) != kind:
                raise ValueError(f"{shown(key)} is listed under both {wanted[j]} and {kind}")
    return wanted


def _collect(
    reading: Reading,
    features: Mapping[int, Feature | Known],
    target: tuple[int, Labels],
    unread: Mapping[str, str],
) -> tuple[Frame, Array]:
    (at, labels), n_rows = target, 0
    for block in reading.table.blocks:
        labels.add(block.columns[at], block.lines)
        for j, feature in features.items():
            feature.add(block.columns[j], block.lines)
        n_rows += len(block.lines)
    if not n_rows:
        raise ValueError("it has no data rows")
    y, has_label = labels.finish()
    columns, left_out = {}, dict(unread)
    for feature in features.values():
        if isinstance(column := feature.finish(), str):
            left_out[feature.name] = column
        else:
            columns[feature.name] = column if has_label is None else column[has_label]
    _report(reading, left_out)
    spec, notes = reading.table.specs[at], (*reading.notes.warnings, *reading.notes.remarks)
    about = {"target": spec.name, "classes": spec.values, "left_out": left_out, "notes": notes}
    return new_frame(columns, len(y), **about, _warned=tuple(reading.notes.warnings)), y


def _report(reading: Reading, left_out: dict[str, str]) -> None:
    reading.report_missing()
    for name, reason in left_out.items():
        text = f"left out column {shown(name)} ({reason})"
        if reason in _REMEDIES:
            reading.notes.warn(f"{text}; to use it, give {option(_REMEDIES[reason], [name])}")
        elif reason == LeftOut.WEIGHTS:
            reading.notes.warn(text)
        elif reason != LeftOut.EMPTY:
            reading.notes.remark(text)
