"""Reads pairwise judgements from a list of pairs or a labelled matrix."""

from __future__ import annotations

import re
from typing import Any

from metacost_nb.common.checks import listed
from metacost_nb.files.costs.class_table import (
    DASHES,
    ClassTable,
    Entry,
    amounts,
    by_pair,
    check_distinct,
    columns_named,
    is_amount,
    names_in,
)
from metacost_nb.files.tables.decoding import open_text
from metacost_nb.files.tables.spelling import Spellings
from metacost_nb.table.cells import MISSING_WORDS

_UNANSWERED = MISSING_WORDS.union(DASHES)
_COLUMNS = [
    re.compile(r"worse|first|(class)?[a1]|row"),
    re.compile(r"than|better|second|(class)?[b2]|column"),
    re.compile(r"times|ratio|judge?ment|value|score"),
]


def read_judgements_file(path: Any, encoding: str | None = None) -> dict[tuple[str, str], float]:
    """`{("fire", "ok"): 9}` from a row `fire,ok,9`, or from a 9 in fire's row and ok's column."""
    with open_text(path, encoding) as text:
        table = ClassTable(text)
        entries = _entries(table)
        names = names_in(entries)
        check_distinct(names)
        given = [entry for entry in entries if entry.cell not in _UNANSWERED]
        if not given:
            raise ValueError("it has no judgements")
        judged = {frozenset(entry[1:3]) for entry in given}
        if unjudged := [
            e for e in entries if e.first != e.second and frozenset(e[1:3]) not in judged
        ]:
            text.notes.warn(f"line {unjudged[0].line} leaves {listed(unjudged[0][1:3])} unjudged")
        # A class that has no judgement stays in, so that `ahp` reports it.
        return {(name, name): 1.0 for name in names} | by_pair(
            given, amounts(given, table.separator)
        )


def _entries(table: ClassTable) -> list[Entry]:
    rows = [row for _, row in table.start]
    for at, row in enumerate(rows):
        if (corner := _corner(row, rows[at + 1 :])) is not None:
            return _square(table.matrix(at, corner))
        if columns := columns_named(row, _COLUMNS):
            return table.pairs(at, columns, len(row))
    start = next((at for at, row in enumerate(rows) if len(row) > 2), None)
    if start is not None and len(rows[start]) == 3 and not _is_bare_matrix(rows[start:]):
        return _plain_pairs(table, start)
    raise ValueError(
        "it should have the columns worse,than,times (as in fire,ok,9), or be a matrix with the "
        "same classes across its first row and down its first column"
    )


def _square(entries: list[Entry]) -> list[Entry]:
    down, across = {entry.first for entry in entries}, {entry.second for entry in entries}
    if down - across:
        raise ValueError(f"it has a row for {listed(sorted(down - across))}, but no column")
    return entries


def _is_bare_matrix(rows: list[list[str]]) -> bool:
    rows = rows[-3:] if len(rows) == 4 else rows  # below a header
    has_ones = len(rows) == 3 and all(row[at : at + 1] == ["1"] for at, row in enumerate(rows))
    return has_ones and all(is_amount(cell) for row in rows for cell in row if cell)


def _plain_pairs(table: ClassTable, start: int) -> list[Entry]:
    """Without a header that we know, the columns must come in the order of the sentence."""
    line, first = table.start[start]
    named = {name for _, row in table.start[start + 1 :] for name in row[:2]}
    if is_amount(first[2]) or named & set(first[:2]):
        return table.pairs(start - 1, [0, 1, 2], 3)
    table.notes.warn(f"the columns of line {line} ({listed(first)}) were read as worse,than,times")
    return table.pairs(start, [0, 1, 2], 3)


def _corner(header: list[str], below: list[list[str]]) -> int | None:
    """The column that repeats most of the classes in the rest of the header, if one does."""
    for corner in range(len(header) + 1) if len(header) > 1 else ():
        find = Spellings(header[:corner] + header[corner + 1 :], is_lenient=True).find
        rows = [row for row in below[: len(header)] if len(row) > corner and row[corner]]
        found = {find(row[corner]) for row in rows} - {-1}
        cells = [cell for row in rows for cell in row[:corner] + row[corner + 1 :] if cell]
        has_amounts = 3 * sum(map(is_amount, cells)) > 2 * len(cells) or len(cells) > 2 * len(rows)
        is_numbered = corner < len(header) and is_amount(header[corner])
        if len(found) >= max(2, len(rows) / 2) and has_amounts and not is_numbered:
            return corner
    return None
