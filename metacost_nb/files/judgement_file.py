"""Reads pairwise judgements from a list of pairs or a labelled matrix."""

from __future__ import annotations

import re
from typing import Any

from metacost_nb.core.checks import listed
from metacost_nb.files.tabular.grid import Entry, Grid, by_pair, check_distinct, names_in
from metacost_nb.files.tabular.numerals import is_number
from metacost_nb.files.tabular.text import open_text
from metacost_nb.files.tabular.words import USUAL_GAPS, Spellings, name_key

_COLUMNS = [
    re.compile(r"worse|first|(class)?[a1]|row"),
    re.compile(r"than|better|second|(class)?[b2]|column"),
    re.compile(r"times|ratio|judge?ment|value|score"),
]


def read_judgements_file(path: Any, encoding: str | None = None) -> dict[tuple[str, str], float]:
    """`{("fire", "ok"): 9}` from a row `fire,ok,9`, or from a 9 in fire's row and ok's column."""
    with open_text(path, encoding) as text:
        grid = Grid(text)
        entries = _entries(grid)
        names = names_in(entries)
        check_distinct(names)
        given = [entry for entry in entries if not USUAL_GAPS.among_numbers(entry.cell)]
        if not given:
            raise ValueError("it has no judgements")
        # A class that has only gaps stays in, so that `ahp` reports it.
        return {(name, name): 1.0 for name in names} | by_pair(given, grid.separator)


def _entries(grid: Grid) -> list[Entry]:
    rows = [row for _, row in grid.start]
    for at, row in enumerate(rows):
        if (corner := _corner(row, rows[at + 1 :])) is not None:
            return grid.matrix(at, corner)
        keys = list(map(name_key, row))
        found = [[j for j, key in enumerate(keys) if name.fullmatch(key)] for name in _COLUMNS]
        if all(len(columns) == 1 for columns in found):
            return grid.pairs(at, [columns[0] for columns in found], len(row))
    start = next((at for at, row in enumerate(rows) if len(row) > 2), None)
    if start is not None and len(rows[start]) == 3 and not _is_bare_matrix(rows[start:]):
        return _plain_pairs(grid, start)
    raise ValueError(
        "it should have the columns worse,than,times (as in fire,ok,9), or be a matrix with the "
        "same classes across its first row and down its first column"
    )


def _is_bare_matrix(rows: list[list[str]]) -> bool:
    has_ones = len(rows) == 3 and all(row[at : at + 1] == ["1"] for at, row in enumerate(rows))
    return has_ones and all(_is_amount(cell) for row in rows for cell in row if cell)


def _plain_pairs(grid: Grid, start: int) -> list[Entry]:
    """Without a header that we know, the columns must come in the order of the sentence."""
    line, first = grid.start[start]
    named = {name for _, row in grid.start[start + 1 :] for name in row[:2]}
    if _is_amount(first[2]) or named & set(first[:2]):
        return grid.pairs(start - 1, [0, 1, 2], 3)
    grid.notes.warn(f"the columns of line {line} ({listed(first)}) were read as worse,than,times")
    return grid.pairs(start, [0, 1, 2], 3)


def _is_amount(cell: str) -> bool:
    return is_number(cell.removeprefix("=").partition("/")[0].strip())


def _corner(header: list[str], below: list[list[str]]) -> int | None:
    """The column that repeats the classes to its right in the header, if one does."""
    for corner in range(min(3, len(header) - 2)):
        across = header[corner + 1 :]
        down = [row[corner] for row in below[: len(across)] if len(row) > corner]
        find = Spellings(across, is_lenient=True).find
        if "" not in across and len(set(down)) == len(down) > 1:
            cells = [cell for row in below[: len(across)] for cell in row[corner + 1 :]]
            has_amounts = 2 * sum(map(_is_amount, cells)) >= sum(map(bool, cells))
            if has_amounts and all(find(name) >= 0 for name in down):
                return corner
    return None
