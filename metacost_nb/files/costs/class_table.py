"""Small tables of classes and amounts, as costs and judgements are written."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from metacost_nb.common.checks import listed, shown
from metacost_nb.common.wording import literal
from metacost_nb.costs.formulas import parse_formula
from metacost_nb.files.tables.body import TOTAL
from metacost_nb.files.tables.decoding import Text
from metacost_nb.files.tables.delimited import split_text
from metacost_nb.files.tables.layout import MOST_TITLE_ROWS, filled_width
from metacost_nb.files.tables.options import ReadingOptions
from metacost_nb.files.tables.raw_table import Record
from metacost_nb.files.tables.spelling import (
    Spellings,
    fits_unit,
    is_ambiguous,
    is_number,
    lookalikes,
    mark_of,
    name_key,
    parse,
    tidy,
    undefused,
    usual_unit,
)
from metacost_nb.table.column_types import MONTHS
from metacost_nb.table.labels import MAX_CLASSES
from metacost_nb.table.tables import repeated

V = TypeVar("V")

DASHES = ("-", "\u2013", "\u2014")  # which people write in a cell that has no amount
# These would parse as formulas: words for no value, and a fraction that became a date.
_NO_FORMULA = re.compile(rf"[-+]?(n/?a|nan|null|none|inf|infinity)|\d+-({MONTHS})", re.I)


class Entry(NamedTuple):
    """The cell that a file gives for a pair of classes."""

    line: int
    first: str
    second: str
    cell: str


class ClassTable:
    """A file's rows that are not blank. `start` has the first few, to find the header in."""

    def __init__(self, text: Text) -> None:
        self.separator, _, records = split_text(text, ReadingOptions())
        self.notes, self._rest = text.notes, self._filled(records)
        self.start = list(itertools.islice(self._rest, MOST_TITLE_ROWS))

    @staticmethod
    def _filled(records: Iterable[Record]) -> Iterator[Record]:
        for line, row in records:
            cells = [undefused(tidy(cell)) for cell in row]
            if any(cells) and not (cells[0].startswith(("```", "#")) and not any(cells[1:])):
                yield line, cells[: filled_width(cells)]

    def pairs(self, after: int, columns: Sequence[int], width: int) -> list[Entry]:
        """A row for each pair. `columns` hold the first class, the second, and the amount."""
        entries = []
        for line, row in self._below(after, width):
            first, second, cell = (row[j] for j in columns)
            if TOTAL.fullmatch(row[0]) and not (first and second):
                self.notes.warn(f"skipped the totals on line {line:,}")
            elif not (first or second or is_amount(cell)):
                continue  # a row of units
            elif not first or not second:
                raise ValueError(f"line {line:,} should name two classes, not {listed(row)}")
            else:
                entries.append(Entry(line, first, second, cell))
        return entries

    def matrix(self, after: int, corner: int) -> list[Entry]:
        """Classes across the header, and down the column of its `corner` cell."""
        line, header = self.start[after]
        check_count(len(header) - 1)
        rows = self._named_rows(after, corner, max(len(header), corner + 1))
        # A header is often capitalised or wrapped where the rows are not.
        down = list(rows)
        find, across = Spellings(down, is_lenient=True).find, {}
        for j, name in enumerate(header):
            cells = [row[j] for _, row in rows.values()]
            has_amounts = any(is_amount(c) or ("*" in c and formula_in(c)) for c in cells)
            if j != corner and (has_amounts or find(name) >= 0):
                across[j] = down[find(name)] if find(name) >= 0 else name
            elif j != corner and cells and all(map(formula_in, cells)):
                self.notes.warn(
                    f"the column {shown(name)} was skipped as remarks; if it holds costs, write "
                    f"one of them as a product, such as 1 * ({cells[0]})"
                )
        if "" in across.values() or repeated(list(across.values())):
            raise ValueError(f"line {line:,} should name each class once, not {listed(header)}")
        return [
            Entry(line, first, second, row[j])
            for first, (line, row) in rows.items()
            for j, second in across.items()
        ]

    def _named_rows(self, after: int, corner: int, width: int) -> dict[str, Record]:
        rows: dict[str, Record] = {}
        for line, row in self._below(after, width):
            name = row[corner]
            if TOTAL.fullmatch(name) and name not in self.start[after][1]:
                self.notes.warn(f"skipped the totals on line {line:,}")
            elif name and name not in rows:
                rows[name] = line, row
                check_count(len(rows))
            elif name or any(map(is_amount, row)):  # else it gives units
                raise ValueError(f"line {line:,} should have a class that has no other row")
        return rows

    def _below(self, after: int, width: int) -> Iterator[Record]:
        for line, row in itertools.chain(self.start[after + 1 :], self._rest):
            if len(row) > width:
                raise ValueError(
                    f"line {line:,} has {len(row)} cells, but there are {width} columns; "
                    "quote any cell that holds the separator"
                )
            yield line, row + [""] * (width - len(row))


def columns_named(header: list[str], names: Sequence[re.Pattern[str]]) -> list[int] | None:
    """Where each of these names is, if the row has each exactly once."""
    keys = list(map(name_key, header))
    found = [[j for j, key in enumerate(keys) if name.fullmatch(key)] for name in names]
    return [each[0] for each in found] if all(len(each) == 1 for each in found) else None


def is_amount(cell: str) -> bool:
    return is_number(cell.removeprefix("=").partition("/")[0].strip())


def formula_in(cell: str) -> str | None:
    """The formula that a cell holds, if it names a column. A spreadsheet's "=" may lead."""
    if _NO_FORMULA.fullmatch(cell):
        return None
    try:
        formula = parse_formula(cell.removeprefix("="))
    except ValueError:
        return None
    return formula.text if formula.columns else None


def check_count(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(f"it names over {MAX_CLASSES:,} classes, which is the limit")


def names_in(entries: Sequence[Entry]) -> list[str]:
    names = list(dict.fromkeys(name for entry in entries for name in (entry.first, entry.second)))
    check_count(len(names))
    return names


def check_distinct(names: Iterable[str]) -> None:
    if pair := lookalikes(names):
        raise ValueError(
            f"it names both {shown(pair[0])} and {shown(pair[1])}, which differ only in case, "
            "spacing or a period; if they are one class, spell them alike"
        )


def amounts(entries: Sequence[Entry], separator: str) -> list[float]:
    """Each entry's number, which may be a fraction. All must share a decimal mark and a unit."""
    cells = {entry.cell: entry for entry in reversed(entries)}
    mark = mark_of(part.strip() for cell in cells for part in cell.split("/"))
    found = {cell: _amount(entry, mark, separator) for cell, entry in cells.items()}
    units = [unit for size, unit in found.values() if size]
    usual = usual_unit(units)
    if not all(fits_unit(unit, usual) for unit in units):
        raise ValueError(f"its amounts are in different units, {listed(sorted(set(units)))}")
    return [found[entry.cell][0] for entry in entries]


def _amount(entry: Entry, mark: str | None, separator: str) -> tuple[float, str]:
    place = (
        f"line {entry.line:,} has {shown(entry.cell)} for {shown(entry.first)} and "
        f"{shown(entry.second)}"
    )
    if mark is None and is_ambiguous(entry.cell, separator):
        raise ValueError(
            f"{place}, whose mark may be a decimal or a thousands mark; "
            "write it without that mark, or with a fourth decimal"
        )
    top, slash, bottom = entry.cell.removeprefix("=").partition("/")
    number = parse(top.strip(), mark or ".")
    divisor = parse(bottom.strip() if slash else "1", mark or ".")
    if number and divisor and divisor[0] and not divisor[1] and number[1] != "%":
        size = number[0] / divisor[0]
        if math.isfinite(size):
            return size, number[1]
    hint = ""
    if "-" in top[1:] or "/" in bottom:
        hint = "; a spreadsheet may have turned a fraction into a date"
    elif re.search(r"[*+(]", entry.cell):
        hint = "; a formula names a column and has decimal points, as 0.6 * 'Loan amount' does"
    raise ValueError(f"{place}, which is not a finite number or a fraction such as 1/3{hint}")


def by_pair(entries: Sequence[Entry], values: Iterable[V]) -> dict[tuple[str, str], V]:
    found: dict[tuple[str, str], V] = {}
    for entry, value in zip(entries, values, strict=True):
        if (before := found.setdefault((entry.first, entry.second), value)) != value:
            raise ValueError(
                f"line {entry.line:,} gives {literal(value)} for {shown(entry.first)} and "
                f"{shown(entry.second)}, but an earlier line gives {literal(before)}"
            )
    return found
