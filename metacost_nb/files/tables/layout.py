"""Finds the table in the rows of a CSV file or a sheet: past titles, under a header, no totals."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from metacost_nb.common.checks import shown
from metacost_nb.common.wording import counted
from metacost_nb.files.tables.options import Notes, ReadingOptions, option
from metacost_nb.files.tables.raw_table import (
    Block,
    RawTable,
    Record,
    as_block,
    batches,
    unique_specs,
)
from metacost_nb.files.tables.spelling import (
    Cell,
    MissingValues,
    is_number,
    mark_of,
    name_key,
    parse,
    text_of,
    tidy,
)

SAMPLE_ROWS = 200  # enough to outvote any titles
MOST_TITLE_ROWS = 30  # a title and remarks fit on one screen of a spreadsheet
_MOST_COLUMNS_ASKED = 200  # enough to tell a header, and quick on the widest table
_MOST_CELLS_ASKED = 2000  # for their decimal mark
_MOST_FOOTER_ROWS = 10  # more than these in a row are data
_MOST_CELLS_SUMMED = 100_000  # kept to check a subtotal against
_MISSING = MissingValues()

_SUM = (
    r"(?P<grand>grand |sub-?|gesamt|zwischen)?"
    r"(total(s|e|es)?|sum(me|a)?|gesamt|ergebnis|totaal|average|mean)"
)
TOTAL = re.compile(rf"{_SUM}:?", re.I)
_GROUP_TOTAL = re.compile(
    rf"(?:(?P<before>.+?) )??{_SUM}(?::? (?:for |- )?(?P<after>.+?))?:?", re.I
)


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
    if skipped and skipped[-1][0] == line - 1 and _are_one_header(skipped[-1][1], names):
        header = _joined(skipped.pop(), header[0])
    elif _has_units(body) and _are_one_header(names, body[0]):
        header = _joined(header[0], records[start + 1])
    elif _has_units(body) and options.skip_rows is None:
        skipped.append(records[start + 1])
    last_line = max(line for line, _ in header + skipped)
    return Layout(width, header, last_line + 1, skipped, is_guess)


def table_of(
    layout: Layout, sample: list[Record], records: Iterable[Record], separator: str, notes: Notes
) -> RawTable:
    if skipped := [(line, row) for line, row in layout.skipped if not row[0].startswith("```")]:
        notes.warn(
            f"skipped {quoted(skipped)} as not part of the table; to choose where it starts, "
            f"give the number of lines above it, as in {option('skip_rows', 0)}"
        )
    if not layout.header and layout.is_guess:
        notes.warn(
            f"line {layout.first_line} was read as data, and the columns named x0 to "
            f"x{layout.width - 1}; if it is a header, use {option('header', True)}"
        )
    columns = zip([""] * layout.width, *(row for _, row in layout.header), strict=False)
    headings = [list(dict.fromkeys(filter(None, parts))) for parts in columns]
    specs = unique_specs([" ".join(parts) for parts in headings], notes)
    specs = [
        spec._replace(heading=parts[-1]) if parts[1:] else spec
        for spec, parts in zip(specs, headings, strict=True)
    ]
    rows = [row for line, row in sample if line >= layout.first_line]
    marked = (c for row in rows for c in row if isinstance(c, str) and ("." in c or "," in c))
    decimal = mark_of(map(tidy, itertools.islice(marked, _MOST_CELLS_ASKED)))
    data = itertools.dropwhile(lambda record: record[0] < layout.first_line, records)
    blocks = _Body(layout, rows, separator, decimal, notes).blocks(data)
    return RawTable(specs, blocks, decimal=decimal, separator=separator)


def texts_of(row: list[Cell]) -> list[str]:
    return [text_of(tidy(cell)) for cell in row]


def quoted(records: list[Record]) -> str:
    line, row = records[0]
    more = f" and {counted(len(records) - 1, 'more line')}" if records[1:] else ""
    return f"line {line:,} ({shown(' '.join(filter(None, texts_of(row))))}){more}"


def _are_one_header(upper: list[str], lower: list[str]) -> bool:
    """Whether each row leaves a column for the other to name, as saving merged cells does."""
    kinds = {(bool(above), bool(below)) for above, below in zip(upper, lower, strict=False)}
    is_title = sum(map(bool, upper)) < 2 or len(upper) != len(lower)
    return not is_title and kinds >= {(True, False), (False, True), (True, True)}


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


def _columns(rows: list[list[str]]) -> list[list[str]]:
    """The known cells of the first columns."""
    columns = itertools.zip_longest(*(row[:_MOST_COLUMNS_ASKED] for row in rows), fillvalue="")
    return [[cell for cell in cells if not _MISSING.among_words(cell)] for cells in columns]


def _is_numeric(cells: list[str]) -> bool:
    cells = [cell for cell in cells[-12:] if not _MISSING.among_numbers(cell)]
    return 2 * sum(map(is_number, cells)) > len(cells)


def _is_word(cell: str) -> bool:
    return not is_number(cell) and not _MISSING.among_numbers(cell)


def _names_numbers(row: list[str], body: list[list[str]]) -> bool:
    """Whether the row has a word above every column of numbers, and no value of the others."""
    pairs = list(zip(row, _columns(body), strict=False))
    above = [cell for cell, cells in pairs if _is_numeric(cells)]
    return bool(above) and all(map(_is_word, above)) and not any(c in cells for c, cells in pairs)


def _is_above_names(first: list[str], row: list[str], body: list[list[str]]) -> bool:
    """Whether a half-empty row is followed by one of words that no column repeats."""
    is_new = not any(cell in cells for cell, cells in zip(row, _columns(body), strict=False))
    is_sparse = 2 * _n_names(first) <= len(row) + 1
    return is_sparse and len(body) > 5 and is_new and all(map(_is_word, row))


def _is_header(row: list[str], body: list[list[str]], expected: set[str]) -> bool:
    """Weighs the cells that are unlike their columns against those that are like them."""
    unlike, repeats, numbers = 0, 0, []
    if row in body and _names_numbers(row, [other for other in body if other != row]):
        return True  # joined files repeat their header
    for cell, cells in zip(row, _columns(body) or [[]] * len(row), strict=False):
        if cell in cells and not is_number(cell):
            repeats += 1
        elif name_key(cell) in expected:
            return True
        elif is_number(cell):
            numbers.append(cell)
        elif cell and _MISSING.among_words(cell):
            repeats += 1
        elif _is_word(cell) and (_is_numeric(cells) or len(set(cells)) < len(cells)):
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
        pairs = list(zip(body[0], _columns(body[1:]), strict=False))
        return not any(cell in cells and not _is_numeric(cells) for cell, cells in pairs)
    if len(body) < 3 or any(map(is_number, body[0])):
        return False
    pairs = list(zip(body[0], _columns(body[1:]), strict=False))
    has_unit = any(_is_word(cell) and _is_numeric(cells) for cell, cells in pairs)
    return has_unit and not any(cell in cells for cell, cells in pairs)


class _Body:
    """The data rows: all but blank rows, repeated headers, totals, and remarks at the end."""

    def __init__(
        self,
        layout: Layout,
        sample: list[list[Cell]],
        separator: str,
        mark: str | None,
        notes: Notes,
    ) -> None:
        self._width, self._separator, self._mark, self._notes = layout.width, separator, mark, notes
        self._header = [row[: layout.width] for _, row in layout.header if not is_number(row[-1])]
        columns = _columns(list(map(texts_of, sample)))[: layout.width]
        # A table need not start in a spreadsheet's first column.
        self._margin = next((j for j, cells in enumerate(columns) if cells), 0)
        self._word_columns = [j for j, cells in enumerate(columns) if not _is_numeric(cells)]
        self._label_columns = sorted({self._margin, *self._word_columns})
        self._values: set[str] = set()  # what reads like a total's label, but has been data
        self._group: list[list[Cell]] = []  # the rows since the last total
        self._above: list[Cell] = []  # the last row of data
        self._held: list[Record] = []  # not data, unless data follows
        self._totals: list[Record] = []
        self._n_blank = self._n_headers = 0

    def blocks(self, records: Iterable[Record]) -> Iterator[Block]:
        for batch in batches(records, self._width):
            rows = [row for _, row in batch]
            is_regular = set(map(len, rows)) == {self._width} and all(map(any, rows))
            if is_regular and self._is_all_data(block := as_block(batch)):
                self._remember(rows)
                yield block
            elif data := list(self._data(batch)):
                yield as_block(data)
        if self._totals:
            self._notes.warn(f"skipped {quoted(self._totals)}, as totals")
        if self._held:
            self._notes.warn(f"skipped {quoted(self._held)} at the end, as not data")
        if self._n_headers:
            self._notes.warn(f"skipped {counted(self._n_headers, 'line')} repeating the header")
        if self._notes.n_blank_rows:
            self._notes.remark(f"skipped {counted(self._notes.n_blank_rows, 'blank row')}")

    def _is_all_data(self, block: Block) -> bool:
        """A quick test, which spares most rows a look of their own."""
        last = [column[-1] for column in block.columns]
        if self._held or self._n_blank or self._is_remark(texts_of(last)):
            return False
        cells = set().union(*(block.columns[j] for j in self._label_columns))
        texts = {cell.strip() for cell in cells if isinstance(cell, str)} - self._values
        if any(row[self._margin] in texts for row in self._header):
            return False
        return not any(
            _GROUP_TOTAL.fullmatch(text) for text in texts if text[-1:] > "9" or " " in text
        )

    def _data(self, records: list[Record]) -> Iterator[Record]:
        for line, row in records:
            texts = [cell.strip() if isinstance(cell, str) else text_of(cell) for cell in row]
            if not any(texts):
                self._n_blank += 1
            elif texts[0].startswith(("```", "#")) and len(row) == 1 < self._width:
                continue
            elif texts[: self._width] in self._header:
                self._n_headers += 1
            elif (label := self._label(texts)) and self._is_total(row, texts, *label):
                self._totals.append((line, row))
                self._group.clear()
            elif self._may_end(texts, label) and len(self._held) < _MOST_FOOTER_ROWS:
                self._held.append((line, row))
            else:
                yield from itertools.starmap(self._taken, [*self._held, (line, row)])
                self._notes.n_blank_rows += self._n_blank
                self._held, self._n_blank = [], 0

    def _label(self, texts: list[str]) -> tuple[int, re.Match[str]] | None:
        """The cell that may say that its row is a total, and its position."""
        for j in self._label_columns:
            text = texts[j] if j < len(texts) else ""
            if text not in self._values and (match := _GROUP_TOTAL.fullmatch(text)):
                return j, match
        return None

    def _is_total(self, row: list[Cell], texts: list[str], j: int, label: re.Match[str]) -> bool:
        """`Total loss` may be a category, so a total must name the group above, or add it up."""
        group, above = label["before"] or label["after"], texts_of(self._above)
        if group and group not in above:
            return False
        if (label["grand"] or above[j : j + 1] == [group]) and _has_one_word(texts):
            return True
        are_sums = []
        for k, cell in enumerate(row[: self._width]):
            if total := self._number(cell):
                parts = list(filter(None, (self._number(each[k]) for each in self._group)))
                are_sums.append(len(parts) > 2 and math.isclose(total, sum(parts), rel_tol=1e-4))
        return 2 * sum(are_sums) > len(are_sums)

    def _number(self, cell: Cell) -> float:
        return (parse(tidy(cell), self._mark or ".") or (0.0, ""))[0]

    def _may_end(self, texts: list[str], label: tuple[int, re.Match[str]] | None) -> bool:
        """Whether this is a row of totals or a remark, should no data follow."""
        is_total = label and (self._totals or TOTAL.fullmatch(texts[self._margin]))
        return bool(is_total and self._width > 1 and _has_one_word(texts)) or self._is_remark(texts)

    def _is_remark(self, texts: list[str]) -> bool:
        text = texts[self._margin] if len(texts) > self._margin else texts[0]
        if " " not in text or is_number(text) or self._width == 1 or sum(map(bool, texts)) > 1:
            return False
        is_apart = len(texts) < self._width or bool(self._n_blank or self._held or self._totals)
        return is_apart or ": " in text or self._margin not in self._word_columns

    def _taken(self, line: int, row: list[Cell]) -> Record:
        if len(row) < self._width or any(texts_of(row[self._width :])):
            hint = "; quote any cell that holds the separator" if len(row) > self._width else ""
            raise ValueError(
                f"line {line:,} has {counted(len(row), 'cell')}, but the table has {self._width} "
                f"columns (separated by {self._separator!r}){hint}"
            )
        texts = texts_of([row[j] for j in self._label_columns])
        self._values.update(filter(_GROUP_TOTAL.fullmatch, texts))
        self._remember([row])
        return line, row[: self._width]

    def _remember(self, rows: list[list[Cell]]) -> None:
        self._above = rows[-1]
        if len(self._group) * self._width < _MOST_CELLS_SUMMED:
            self._group += rows


def _has_one_word(texts: list[str]) -> bool:
    return len({text for text in texts if _is_word(text)}) == 1
