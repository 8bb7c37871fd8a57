"""Reads a table from CSV, TSV, Excel, Parquet, ARFF or C4.5 files, as people save them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.checks import listed, shown
from metacost_nb.common.wording import counted
from metacost_nb.costs.forms import cost_columns
from metacost_nb.files.tables.columns.features import Feature
from metacost_nb.files.tables.columns.labels import Labels
from metacost_nb.files.tables.columns.matching import (
    Known,
    expected_names,
    feature_positions,
    find_target,
    known_columns,
    used_features,
)
from metacost_nb.files.tables.columns.reading import Reading
from metacost_nb.files.tables.formats.opening import open_table
from metacost_nb.files.tables.notes import option
from metacost_nb.files.tables.options import Key, ReadingOptions, checked_options
from metacost_nb.files.tables.raw_table import Block, LeftOut, RawTable
from metacost_nb.model.model import Estimator, Model, as_model
from metacost_nb.table.frame import Coded, Frame, new_frame

Keys = Key | Sequence[Key] | None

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
    `sheet` is a workbook's sheet, by name or position; by default the first.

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
    with open_table(path, options, names) as (table, notes):
        places = table.positions([*extra], "a named column")
        reading = Reading(table, options, notes)
        aside = Reading(table, options, notes)  # so that no missing cell is counted twice
        beside = {
            j: Feature(table.specs[j], kind, aside)
            for j, kind in zip(places, extra.values(), strict=True)
        }
        plan = _plan_like(like, reading, set(places)) if like else _plan(reading, set(places))
        return _collect(reading, plan, beside)


def read_features(path: Any, options: ReadingOptions, like: Estimator) -> Frame:
    """The columns that the model uses, from a file that needs no labels. Unseen categories stay."""
    with open_table(path, options, expected_names(like)) as (table, notes):
        columns = _used_columns(like, Reading(table, options, notes), "keep")
        n_rows = _add_blocks(table, list(columns.items()))
        cells = {column.name: column.finish() for column in columns.values()}
        return new_frame(cells, n_rows, _units=_units(columns.values()))


def stream_table(
    path: Any, model: Estimator, options: ReadingOptions, kept: Sequence[Key]
) -> Iterator[tuple[Frame, dict[str, Sequence[str]]]]:
    """The columns that the model uses, and the `kept` columns as text, a few rows at a time.

    The first piece has no rows, so that even an empty table shows its columns.
    """
    with open_table(path, options, expected_names(model)) as (table, notes):
        columns, names = _used_columns(model, Reading(table, options, notes), "warn"), table.names
        copied = table.positions(kept, "a column to keep")
        units, n_rows = _units(columns.values()), 0
        empty = {column.name for column in columns.values()}
        for cells, lines in itertools.chain([Block([()] * len(names), ())], table.blocks):
            X = {column.name: column.convert(cells[j], lines) for j, column in columns.items()}
            empty, n_rows = {name for name in empty if _is_empty(X[name])}, n_rows + len(lines)
            yield new_frame(X, len(lines), _units=units), {names[j]: cells[j] for j in copied}
        for column in columns.values():
            column.finish()
        if empty and n_rows >= _ENOUGH_TO_BE_EMPTY:
            notes.warn(f"no row has a known value for {listed(sorted(empty))}")
        if notes.n_blank_rows:  # the predictions no longer line up with the file's rows
            notes.warn(f"skipped {counted(notes.n_blank_rows, 'blank row')}")


def _used_columns(model: Estimator, reading: Reading, on_unseen: str) -> dict[int, Known]:
    positions = feature_positions(model, reading, _given_target(reading))
    return known_columns(model, {f: positions[f] for f in used_features(model)}, reading, on_unseen)


def _units(columns: Iterable[Feature | Known]) -> dict[str, str]:
    return {column.name: column.unit for column in columns if column.unit}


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
        target, reading.table = find_target(model, table, {*features, *no_targets})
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
        usable = (j for j in range(len(table.specs)) if wanted.get(j) != "ignore")
        target = max(set(usable) - no_targets, default=0)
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
    return _Plan(features, target, Labels(table.specs[target], reading), left_out)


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
    n_rows = 0
    for block in table.blocks:
        for j, reader in readers:
            reader.add(block.columns[j], block.lines)
        n_rows += len(block.lines)
    if not n_rows:
        raise ValueError("it has no data rows")
    return n_rows


def _collect(
    reading: Reading, plan: _Plan, beside: dict[int, Feature]
) -> tuple[Frame, Array, Frame]:
    table, notes, left_out = reading.table, reading.notes, dict(plan.left_out)
    _add_blocks(table, [(plan.target, plan.labels), *plan.features.items(), *beside.items()])
    y, has_label = plan.labels.finish()
    rows = slice(None) if has_label is None else has_label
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
    X = new_frame(
        columns,
        len(y),
        target=table.specs[plan.target].name,
        classes=table.specs[plan.target].values,
        left_out=left_out,
        notes=(*notes.warnings, *notes.remarks),
        _warned=tuple(notes.warnings),
        _units=_units(plan.features.values()),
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
