"""Reads a table from CSV, TSV, Excel, Parquet, ARFF or C4.5 files, as people save them."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.checks import listed, shown
from metacost_nb.common.wording import counted
from metacost_nb.costs.forms import cost_columns
from metacost_nb.files.tables.columns import Reading
from metacost_nb.files.tables.declared import is_arff, read_arff, read_c45, sibling
from metacost_nb.files.tables.decoding import as_text, naming_file, open_bytes
from metacost_nb.files.tables.delimited import read_delimited
from metacost_nb.files.tables.guessing import Feature, Labels
from metacost_nb.files.tables.matching import (
    Known,
    expected_names,
    feature_positions,
    find_target,
    known_columns,
    used_features,
)
from metacost_nb.files.tables.options import Key, ReadingOptions, checked_options, option
from metacost_nb.files.tables.raw_table import Block, RawTable
from metacost_nb.files.tables.spelling import text_of
from metacost_nb.model.model import Estimator, Model, as_model
from metacost_nb.table.column_types import LeftOut
from metacost_nb.table.frame import Coded, Frame, new_frame

Keys = Key | Sequence[Key] | None

_FIRST_BYTES = {b"PAR1\x15": "parquet", b"PK\x03\x04": "excel", b"\xd0\xcf\x11\xe0": "excel"}
_ENOUGH_TO_BE_EMPTY = 10  # rows; in fewer, a column of missing values may be chance
# The option that brings back a column left out for each reason.
_REMEDIES = dict.fromkeys([LeftOut.DATES, LeftOut.ROW_NUMBERS], "numeric")
_REMEDIES |= dict.fromkeys([LeftOut.ID, LeftOut.FREE_TEXT, LeftOut.MIXED], "categorical")


class _Plan(NamedTuple):
    """What becomes of each column of a file. Readers are by the column's position."""

    features: Mapping[int, Feature | Known]
    target: int
    labels: Labels
    left_out: dict[str, str]  # the reason, by name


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
    sheet: Key | None = None,
) -> tuple[Frame, Array]:
    """`(X, y)` from a CSV, TSV, Excel, Parquet, ARFF or C4.5 file. Labels are text.

    `target` is the class column's name or position; by default the file's own, else the last.
    With `like=model`, the columns, their types and the labels are read as that model has them.
    `sheet` is a workbook's sheet, by name or position; by default the first with a table.
    `path` may also be a folder of Parquet parts.

    The other options overrule a guess. `categorical`, `numeric` and `ignore` list columns;
    `missing` and `not_missing` list spellings. IDs, dates and free text are left out unless
    listed. `X.notes` holds every guess, and those that could change a result are also warnings.
    """
    given = dict(locals())
    options = checked_options(**{name: given[name] for name in ReadingOptions._fields})
    model = like if like is None or isinstance(like, Estimator) else as_model(like)
    return read_with_columns(path, options, model, {})[:2]


def read_with_columns(
    path: Any, options: ReadingOptions, like: Estimator | None, extra: Mapping[Key, str]
) -> tuple[Frame, Array, Frame]:
    """`read_table`, and a table of the `extra` columns, each read as "numeric" or "categorical".

    These may be features too, but are never guessed to be the target.
    """
    names = [*(expected_names(like) if like else ()), *(k for k in extra if isinstance(k, str))]
    with _open_table(path, options, names) as reading:
        table = reading.table
        places = table.positions([*extra], "a named column")
        aside = Reading(table, options, reading.notes)  # so that no missing cell is counted twice
        beside = {
            j: Feature(table.specs[j], kind, aside)
            for j, kind in zip(places, extra.values(), strict=True)
        }
        plan = _plan_like(like, reading, set(places)) if like else _plan(reading, set(places))
        return _collect(reading, plan, beside, _trained_units(like) if like else {})


def read_features(path: Any, options: ReadingOptions, like: Estimator) -> Frame:
    """The columns that the model uses, from a file that needs no labels."""
    with _open_table(path, options, expected_names(like)) as reading:
        columns = _used_columns(like, reading, warns=False)
        n_rows = _add_blocks(reading.table, list(columns.items()))
        cells = {column.name: column.finish() for column in columns.values()}
        return new_frame(cells, n_rows, _units=_trained_units(like))


def stream_table(
    path: Any, model: Estimator, options: ReadingOptions, kept: Sequence[Key]
) -> Iterator[tuple[Frame, dict[str, Sequence[str]]]]:
    """The columns that the model uses, and the `kept` columns as text, a few rows at a time.

    The first piece has no rows, so that even an empty table shows its columns.
    """
    with _open_table(path, options, expected_names(model)) as reading:
        table, notes, names = reading.table, reading.notes, reading.table.names
        columns = _used_columns(model, reading, warns=True)
        copied = table.positions(kept, "a column to keep")
        _check_readable(table, [*columns, *copied])
        units, n_rows = _trained_units(model), 0
        empty = {column.name for column in columns.values()}
        for cells, lines in itertools.chain([Block([()] * len(names), ())], table.blocks):
            X = {column.name: column.convert(cells[j], lines) for j, column in columns.items()}
            empty, n_rows = {name for name in empty if _is_empty(X[name])}, n_rows + len(lines)
            copies = {names[j]: _as_texts(cells[j]) for j in copied}
            yield new_frame(X, len(lines), _units=units), copies
        for column in columns.values():
            column.finish()
        if empty and n_rows >= _ENOUGH_TO_BE_EMPTY:
            notes.warn(f"no row has a known value for {listed(sorted(empty))}")
        if notes.n_blank_rows:  # the predictions no longer line up with the file's rows
            notes.warn(f"skipped {counted(notes.n_blank_rows, 'blank row')}")


@contextlib.contextmanager
def _open_table(
    source: Any, options: ReadingOptions, expected: Collection[str]
) -> Iterator[Reading]:
    """`expected` are names which show a row to be the header."""
    path = os.fsdecode(source) if isinstance(source, (str, os.PathLike)) else ""
    if path.lower().endswith(".names"):
        source = sibling(path, ".data") or path[: -len("names")] + "data"
    keys = (options.target, *options.categorical, *options.numeric, *options.ignore)
    names = [*expected, *(key for key in keys if isinstance(key, str))]
    if os.path.isdir(path):
        from metacost_nb.files.tables.parquet import read_parquet

        with naming_file(path) as notes:
            yield Reading(read_parquet(path, notes), options, notes)
        return
    with open_bytes(source) as (file_path, content, notes):
        found = (kind for magic, kind in _FIRST_BYTES.items() if content.peek().startswith(magic))
        kind = options.format or next(found, None)
        if options.sheet is not None and kind != "excel":
            raise ValueError(
                f"it is not an Excel workbook, so drop {option('sheet', options.sheet)}"
            )
        if kind == "excel":
            from metacost_nb.files.tables.excel import read_excel

            table = read_excel(content.read(), options, names, notes)
        elif kind == "parquet":
            from metacost_nb.files.tables.parquet import read_parquet

            table = read_parquet(content.read(), notes)
        else:
            text = as_text(file_path, content, options.encoding, notes)
            if kind == "arff" or (kind is None and is_arff(text)):
                table = read_arff(text)
            else:
                declared = None if kind == "csv" else read_c45(text, options)
                table = declared or read_delimited(text, options, names)
        yield Reading(table, options, notes)


def _used_columns(model: Estimator, reading: Reading, warns: bool) -> dict[int, Known]:
    positions = feature_positions(model, reading, _given_target(reading))
    return known_columns(model, {f: positions[f] for f in used_features(model)}, reading, warns)


def _trained_units(model: Estimator) -> dict[str, str]:
    """A file read for a model has had its own units checked against these."""
    pairs = zip(model.schema.names, model.schema.units, strict=True)
    return {name: unit for name, unit in pairs if unit}


def _as_texts(cells: Any) -> Sequence[str]:
    cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
    return [text_of(cell) if cell == cell else "" for cell in cells]


def _check_readable(table: RawTable, positions: list[int]) -> None:
    for spec in (table.specs[j] for j in positions):
        if spec.fault:
            raise ValueError(f"column {shown(spec.name)} {spec.fault}")


def _is_empty(column: Floats | Coded) -> bool:
    return bool((column.codes < 0 if isinstance(column, Coded) else np.isnan(column)).all())


def _given_target(reading: Reading) -> int | None:
    key = reading.options.target
    return reading.table.target if key is None else reading.table.positions([key], "the target")[0]


def _plan_like(model: Estimator, reading: Reading, no_targets: set[int]) -> _Plan:
    if reading.options.categorical or reading.options.numeric:
        raise ValueError("the model sets each column's type, so categorical and numeric cannot")
    target = _given_target(reading)
    positions = feature_positions(model, reading, target)
    features: dict[int, Feature | Known] = {**known_columns(model, positions, reading)}
    table = reading.table
    for name in cost_columns(model.costs) if isinstance(model, Model) else ():
        if name in table.names and (j := table.names.index(name)) not in (*features, target):
            features[j] = Feature(table.specs[j], "numeric", reading)
    if target is None:
        target, reading.table = find_target(model, reading, {*features, *no_targets})
    return _Plan(features, target, Labels(table.specs[target], reading, model.classes), {})


def _plan(reading: Reading, no_targets: set[int]) -> _Plan:
    table, wanted = reading.table, _wanted(reading)
    if len(table.specs) < 2:
        raise ValueError(
            f"it has only one column, {shown(table.names[0])}; if its cells are parted by some "
            f"other character, name that, as in {option('separator', ':')}"
        )
    target = _given_target(reading)
    if target is None:
        unusable = {j for j, spec in enumerate(table.specs) if spec.reason == LeftOut.UNREADABLE}
        usable = {j for j in range(len(table.specs)) if wanted.get(j) != "ignore"}
        target = max(usable - unusable - no_targets, default=0)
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
    spec = table.specs[target]
    spec = spec._replace(kind=wanted.get(target, spec.kind))
    return _Plan(features, target, Labels(spec, reading), left_out)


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


def _add_blocks(table: RawTable, readers: list[tuple[int, Any]]) -> int:
    """Give each reader the cells of its column, and count the rows."""
    _check_readable(table, [j for j, _ in readers])
    n_rows = 0
    for block in table.blocks:
        for j, reader in readers:
            reader.add(block.columns[j], block.lines)
        n_rows += len(block.lines)
        if table.types:
            texts = {j for j, reader in readers if not getattr(reader, "takes_floats", False)}
            for j, _ in readers:
                table.types[j] = object if j in texts else float
    if not n_rows:
        raise ValueError("it has no data rows")
    return n_rows


def _collect(
    reading: Reading, plan: _Plan, beside: dict[int, Feature], units: dict[str, str]
) -> tuple[Frame, Array, Frame]:
    table, notes, left_out = reading.table, reading.notes, dict(plan.left_out)
    _add_blocks(table, [(plan.target, plan.labels), *plan.features.items(), *beside.items()])
    y, rows = plan.labels.finish()
    columns, extra = {}, {}
    for feature in plan.features.values():
        if isinstance(column := feature.finish(), str):
            left_out[feature.name] = column
        else:
            columns[feature.name] = column[rows]
    for j, feature in beside.items():
        if isinstance(column := feature.finish(), str):
            raise ValueError(f"column {shown(feature.name)} is {column}")
        extra[table.names[j]] = column[rows]
    _report(reading, left_out)
    guessed = [feature for feature in plan.features.values() if isinstance(feature, Feature)]
    X = new_frame(
        columns,
        len(y),
        target=table.specs[plan.target].name,
        classes=table.specs[plan.target].values,
        left_out=left_out,
        notes=(*notes.warnings, *notes.remarks),
        _warned=tuple(notes.warnings),
        _units=units | {f.name: f.unit for f in guessed if f.unit},
    )
    return X, y, new_frame(extra, len(y))


def _report(reading: Reading, left_out: dict[str, str]) -> None:
    reading.report_missing()
    for name, reason in left_out.items():
        text = f"left out column {shown(name)} ({reason})"
        if reason in _REMEDIES:
            reading.notes.warn(f"{text}; to use it, give {option(_REMEDIES[reason], [name])}")
        elif reason in (LeftOut.WEIGHTS, LeftOut.UNREADABLE):
            reading.notes.warn(text)
        elif reason not in (LeftOut.EMPTY, LeftOut.MIXED_UNITS):
            reading.notes.remark(text)
