"""The data rows of a CSV file or a sheet: all but blanks, repeated headers, totals and remarks."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from metacost_nb.common.checks import shown
from metacost_nb.common.wording import counted
from metacost_nb.files.tables.layout import Layout, is_numeric, is_word, known_cells, texts_of
from metacost_nb.files.tables.options import Notes, option
from metacost_nb.files.tables.raw_table import (
    Block,
    RawTable,
    Record,
    as_block,
    block_rows,
    unique_specs,
)
from metacost_nb.files.tables.spelling import Cell, is_number, mark_of, parse, text_of, tidy

_MOST_CELLS_ASKED = 2000  # for their decimal mark
_MOST_FOOTER_ROWS = 10  # more than these in a row are data
_MOST_CELLS_SUMMED = 100_000  # kept to check a subtotal against

_SUM = (
    r"(?P<grand>grand |sub-?|gesamt|zwischen)?"
    r"(?:(?P<sum>total(s|e|es)?|sum(me|a)?|gesamt|ergebnis|totaal)|average|mean|count)"
)
TOTAL = re.compile(rf"{_SUM}:?", re.I)
_LABEL = re.compile(rf"(?:(?P<before>.+?) )??{_SUM}(?::? (?:for |- )?(?P<after>.+?))?:?", re.I)

TakeBlock = Callable[[int, list[type], Callable[[Block], bool]], Block | None]


def table_of(
    layout: Layout,
    sample: list[Record],
    records: Iterable[Record],
    separator: str,
    notes: Notes,
    take_block: TakeBlock | None = None,
) -> RawTable:
    """`records` go on from where they stopped. `take_block` is a quicker way to the next ones."""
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
    types: list[type] = [object] * layout.width
    blocks = _Body(layout, rows, separator, decimal, notes).blocks(records, take_block, types)
    return RawTable(specs, blocks, decimal=decimal, separator=separator, types=types)


def quoted(records: list[Record]) -> str:
    line, row = records[0]
    more = f" and {counted(len(records) - 1, 'more line')}" if records[1:] else ""
    return f"line {line:,} ({shown(' '.join(filter(None, texts_of(row))))}){more}"


class _Body:
    def __init__(
        self,
        layout: Layout,
        sample: list[list[Cell]],
        separator: str,
        mark: str | None,
        notes: Notes,
    ) -> None:
        self._width, self._separator, self._mark, self._notes = layout.width, separator, mark, notes
        self._first_line = layout.first_line
        self._header = [row[: layout.width] for _, row in layout.header if not is_number(row[-1])]
        columns = known_cells(list(map(texts_of, sample)))[: layout.width]
        # A table need not start in a spreadsheet's first column.
        self._margin = next((j for j, cells in enumerate(columns) if cells), 0)
        self._word_columns = [
            j for j, cells in enumerate(columns) if cells and not is_numeric(cells)
        ]
        labels = [Counter(filter(_LABEL.fullmatch, cells)) for cells in columns]
        labelled = (j for j, counts in enumerate(labels) if counts)
        self._label_columns = sorted({self._margin, *self._word_columns, *labelled})
        # What reads like the label of a total, but is a category. A group has only one total,
        # unless it lies within the groups of another column.
        self._values: set[str] = set()
        for counts in labels if len(self._word_columns) < 2 else ():
            self._values |= {t for t, n in counts.items() if n > 1 and not TOTAL.fullmatch(t)}
        self._group: list[list[Cell]] = []  # the rows since the last total
        self._held: list[Record] = []  # not data, unless data follows
        self._totals: list[Record] = []
        self._n_blank = self._n_headers = 0

    def blocks(
        self, records: Iterable[Record], take_block: TakeBlock | None, types: list[type]
    ) -> Iterator[Block]:
        n_rows = block_rows(self._width)
        while True:
            take = None if self._keeps_rows() else take_block
            if take and (block := take(n_rows, types, self._is_all_data)):
                yield block
            elif not (batch := list(itertools.islice(records, n_rows))):
                break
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

    def _keeps_rows(self) -> bool:
        return len(self._group) * self._width < _MOST_CELLS_SUMMED

    def _is_all_data(self, block: Block) -> bool:
        """A quick test, which spares most rows a look of their own."""
        last = [column[-1] for column in block.columns]
        if self._held or self._n_blank or self._is_remark(texts_of(last)):
            return False
        columns = (block.columns[j] for j in self._label_columns)
        cells = set().union(*(each for each in columns if isinstance(each, Sequence)))
        texts = {cell.strip() for cell in cells if isinstance(cell, str)} - self._values
        if any(row[self._margin] in texts for row in self._header):
            return False
        return not any(_LABEL.fullmatch(text) for text in texts if text[-1:] > "9" or " " in text)

    def _data(self, records: list[Record]) -> Iterator[Record]:
        rows = [*self._group, *(row for _, row in records)]
        values_in = cache(lambda j: set(texts_of([*{row[j] for row in rows if j < len(row)}])))
        for line, row in records:
            if line < self._first_line:
                continue
            texts = [cell.strip() if isinstance(cell, str) else text_of(cell) for cell in row]
            if not any(texts):
                self._n_blank += 1
            elif texts[0].startswith(("```", "#")) and len(row) == 1 < self._width:
                continue
            elif texts[: self._width] in self._header:
                self._n_headers += 1
            elif (label := self._label(texts)) and self._is_total(row, *label, values_in):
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
            if text not in self._values and (match := _LABEL.fullmatch(text)):
                return j, match
        return None

    def _is_total(
        self, row: list[Cell], j: int, label: re.Match[str], values_in: Callable[[int], set[str]]
    ) -> bool:
        """`Total loss` may be a category, so a total must name a group, stand alone or add up."""
        group = label["before"] or label["after"]
        if group and group not in values_in(j):
            return False
        lacks_words = label["sum"] and any(k != j for k in self._word_columns)
        if (group or label["grand"] or lacks_words) and _is_only_word(label[0], texts_of(row)):
            return True
        return bool(label["sum"]) and self._adds_up(row)

    def _adds_up(self, row: list[Cell]) -> bool:
        """Whether most of its numbers are sums of the rows above, and not by easy chance."""
        totals = {
            k: total for k, total in enumerate(map(self._number, row[: self._width])) if total
        }
        parts = {k: [self._number(each[k]) for each in self._group] for k in totals}
        sums = [parts[k] for k in totals if math.isclose(totals[k], sum(parts[k]), rel_tol=1e-4)]
        return 2 * len(sums) > len(totals) and any(len(each) - each.count(0) > 2 for each in sums)

    def _number(self, cell: Cell) -> float:
        return (parse(tidy(cell), self._mark or ".") or (0.0, ""))[0]

    def _may_end(self, texts: list[str], label: tuple[int, re.Match[str]] | None) -> bool:
        """Whether this is a row of totals or a remark, should no data follow."""
        is_alone = label and self._width > 1 and _is_only_word(label[1][0], texts)
        is_total = is_alone and (self._totals or TOTAL.fullmatch(texts[self._margin]))
        return bool(is_total) or self._is_remark(texts)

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
        self._values.update(filter(_LABEL.fullmatch, texts))
        if self._keeps_rows():
            self._group.append(row)
        return line, row[: self._width]


def _is_only_word(word: str, texts: list[str]) -> bool:
    return not any(is_word(text) for text in texts if text != word)
