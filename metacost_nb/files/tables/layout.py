"""Finds the table in the first rows of a CSV file or a sheet: past titles, under a header."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from metacost_nb.files.tables.options import ReadingOptions
from metacost_nb.files.tables.raw_table import Record
from metacost_nb.files.tables.spelling import (
    Cell,
    MissingValues,
    is_number,
    name_key,
    text_of,
    tidy,
)

SAMPLE_ROWS = 200  # enough to outvote any titles
MOST_TITLE_ROWS = 30  # a title and remarks fit on one screen of a spreadsheet
_MOST_COLUMNS_ASKED = 200  # enough to tell a header, and quick on the widest table
_MISSING = MissingValues()


class Layout(NamedTuple):
    width: int
    header: list[Record]  # one row, several whose names are to be joined, or none
    first_line: int  # of the data
    skipped: list[Record]  # rows with text that are neither header nor data
    is_guess: bool  # whether the user left it open if there is a header


def find_layout(sample: list[Record], options: ReadingOptions, expected: Collection[str]) -> Layout:
    """`expected` are names that a header may hold."""
    records = [(line, texts) for line, row in sample if any(texts := texts_of(row))]
    if not records:
        raise ValueError("it has no table in its first lines")
    width = _width([row for _, row in records])
    has_names = {name_key(name) for name in expected if not is_number(name)}
    start = 0 if options.skip_rows is not None else _start(records, width, options.header)
    (line, first), body = records[start], [row for _, row in records[start + 1 :]]
    names, is_guess = _aligned(first, body, width), options.header is None
    if not (_is_header(names, body, has_names) if is_guess else options.header):
        return Layout(width, [], line, records[:start], is_guess)
    if len(names) < width:
        raise ValueError(f"line {line} names {len(names)} columns, but the rows have {width}")
    width, header, skipped = max(width, filled_width(names)), [(line, names)], records[:start]
    above = skipped[-1][1] if skipped and skipped[-1][0] == line - 1 else []
    if _leaves_gap(names, above) and _leaves_gap(above, names):
        header = _joined(skipped.pop(), header[0])
    elif _has_units(body) and _leaves_gap(names, body[0]):
        header = _joined(header[0], records[start + 1])
    elif _has_units(body) and options.skip_rows is None:
        skipped.append(records[start + 1])
    last_line = max(line for line, _ in header + skipped)
    return Layout(width, header, last_line + 1, skipped, is_guess)


def texts_of(row: list[Cell]) -> list[str]:
    return [text_of(tidy(cell)) for cell in row]


def _leaves_gap(row: list[str], other: list[str]) -> bool:
    """Whether a row of names leaves a column for the other to name, as saving merged cells does."""
    is_title = sum(map(bool, row)) < 2 or len(row) != len(other)
    return not is_title and any(is_word(b) and not a for a, b in zip(row, other, strict=True))


def _joined(upper: Record, lower: Record) -> list[Record]:
    """Two rows as a header. A group's name reaches right, over the names of its members."""
    groups, members = upper[1].copy(), lower[1]
    for j in range(1, len(groups)):
        if not groups[j] and members[j] and members[j - 1]:
            groups[j] = groups[j - 1]
    return [(upper[0], groups), lower]


def filled_width(row: list[str]) -> int:
    return next((j + 1 for j in range(len(row) - 1, -1, -1) if row[j].strip()), 0)


def _width(rows: list[list[str]]) -> int:
    """The usual number of cells in a row, without the columns at the end that are always empty."""
    lengths = Counter(len(row) for row in rows if len(row) > 1) or Counter([1])
    usual = max(lengths, key=lengths.__getitem__)
    return max(filled_width(row) for row in rows if len(row) == usual)


def _aligned(first: list[str], body: list[list[str]], width: int) -> list[str]:
    """R writes no name above its row names."""
    if len(first) != width - 1 or len(body) < 2:
        return first
    has_row_names = len({row[0] for row in body}) == len(body)
    return ["", *first] if has_row_names and all(len(row) == width for row in body) else first


def _start(records: list[Record], width: int, header: bool | None) -> int:
    """The first row that is about as full as the table's."""
    rows = [row for _, row in records[: MOST_TITLE_ROWS + 1]]
    start = next((at for at, row in enumerate(rows) if not _is_title(row, width)), 0)
    if header is False:
        return start
    # Export details or group names can be as wide as the table, but its header is still to come.
    best = start
    for at in range(start + 1, len(rows) - 1):
        if any(map(is_number, rows[at - 1][:1])) or sum(map(is_number, rows[at - 1])) > 1:
            break
        is_apart = records[at][0] > records[at - 1][0] + 1
        is_fuller = _n_names(rows[at]) > _n_names(rows[best]) - is_apart
        body = [row for _, row in records[at + 1 :]]
        if is_fuller and (
            _names_numbers(rows[at], body)
            or (at == start + 1 and _is_above_names(rows[start], rows[at], body))
        ):
            best = at
    if best == start and start and not _is_header(rows[start], rows[start + 1 :], set()):
        # Without a header to end them, only rows that cannot be data are titles.
        return next(at for at, row in enumerate(rows) if at == start or _may_be_data(row, width))
    return best


def _is_title(row: list[str], width: int) -> bool:
    n_filled = sum(map(bool, row))
    is_comment = row[0].startswith(("# ", "```")) and len(row) != width
    return (
        is_comment
        or (width > 1 and n_filled == 1)
        or (n_filled <= width / 2 and len(row) < width - 1)
    )


def _may_be_data(row: list[str], width: int) -> bool:
    return len(row) >= width and (not row[0] or is_number(row[0]) or any(row[1:]))


def _n_names(row: list[str]) -> int:
    return len(set(row) - {""})


def known_cells(rows: list[list[str]]) -> list[list[str]]:
    """The known cells of the first columns."""
    columns = itertools.zip_longest(*(row[:_MOST_COLUMNS_ASKED] for row in rows), fillvalue="")
    return [[cell for cell in cells if not _MISSING.among_words(cell)] for cells in columns]


def is_numeric(cells: list[str]) -> bool:
    cells = [cell for cell in cells[-12:] if not _MISSING.among_numbers(cell)]
    return 2 * sum(map(is_number, cells)) > len(cells)


def is_word(cell: str) -> bool:
    return not is_number(cell) and not _MISSING.among_numbers(cell)


def _names_numbers(row: list[str], body: list[list[str]]) -> bool:
    """Whether the row has a word above every column of numbers, and no value of the others."""
    pairs = list(zip(row, known_cells(body), strict=False))
    above = [cell for cell, cells in pairs if is_numeric(cells)]
    return bool(above) and all(map(is_word, above)) and not any(c in cells for c, cells in pairs)


def _is_above_names(first: list[str], row: list[str], body: list[list[str]]) -> bool:
    """Whether a half-empty row is followed by one of words that no column repeats."""
    is_new = not any(cell in cells for cell, cells in zip(row, known_cells(body), strict=False))
    is_sparse = 2 * _n_names(first) <= len(row) + 1
    return is_sparse and len(body) > 5 and is_new and all(map(is_word, row))


def _is_header(row: list[str], body: list[list[str]], expected: set[str]) -> bool:
    """Weighs the cells that are unlike their columns against those that are like them."""
    unlike, repeats, numbers = 0, 0, []
    if row in body and _names_numbers(row, [other for other in body if other != row]):
        return True  # joined files repeat their header
    for cell, cells in zip(row, known_cells(body) or [[]] * len(row), strict=False):
        if cell in cells and not is_number(cell):
            repeats += 1
        elif name_key(cell) in expected:
            return True
        elif is_number(cell):
            numbers.append(cell)
        elif cell and _MISSING.among_words(cell):
            repeats += 1
        elif is_word(cell) and (is_numeric(cells) or len(set(cells)) < len(cells)):
            unlike += 1
    if len(numbers) > 1 and not repeats and _are_column_numbers(numbers, unlike > 0):
        return True
    return unlike >= repeats + len(numbers)


def _are_column_numbers(numbers: list[str], has_word: bool) -> bool:
    """Such as years beside a word, or the 0, 1, 2, ... of a frame that nobody named."""
    if not all(number.isdecimal() and len(number) < 10 for number in numbers):
        return False
    steps = {int(b) - int(a) for a, b in itertools.pairwise(numbers)}
    if has_word:
        return steps == {1} or (min(steps) > 0 and len(numbers) > 4)
    return steps == {1} and numbers[0] == "0" and len(numbers) > 3


def _has_units(body: list[list[str]]) -> bool:
    """Whether the row under the header has words over numbers, and no value of any column."""
    if body and all(cell.strip(":-") == "" and len(cell) != 1 for cell in body[0]):
        return True  # the rule under a Markdown header
    if len(body) > 2 and len(body[0]) > 1 and not "".join(body[0]).strip("-\u2013\u2014"):
        # Dashes, for "no unit", unless a dash is one of a column's categories.
        pairs = list(zip(body[0], known_cells(body[1:]), strict=False))
        return not any(cell in cells and not is_numeric(cells) for cell, cells in pairs)
    if len(body) < 3 or any(map(is_number, body[0])):
        return False
    pairs = list(zip(body[0], known_cells(body[1:]), strict=False))
    has_unit = any(is_word(cell) and is_numeric(cells) for cell, cells in pairs)
    return has_unit and not any(cell in cells for cell, cells in pairs)
