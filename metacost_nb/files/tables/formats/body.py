"""The data rows of a delimited file, each chunk by the quickest way that suits it."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator

from metacost_nb.common.checks import shown
from metacost_nb.common.wording import counted
from metacost_nb.files.tables.formats.layout import Layout, filled_width
from metacost_nb.files.tables.raw_table import Block, in_blocks
from metacost_nb.files.tables.text.lines import Text
from metacost_nb.files.tables.text.numerals import is_number
from metacost_nb.files.tables.text.records import MAX_CELL, Lines, Record
from metacost_nb.files.tables.text.scanner import scan
from metacost_nb.files.tables.text.words import tidy
from metacost_nb.runtime.jit import numba_import_error

TOTAL = re.compile(r"((grand |sub)?total(s|e|es)?|sum(me|a)?|gesamt|totaal|average|mean):?", re.I)

# Below this many bytes, plain Python has finished before the compiled scanner would have loaded.
LARGE_FILE = 2**23
_SCAN_SIZE = 2**20  # enough cells that the Python round each kernel call does not count
_MOST_FOOTER_ROWS = 10  # more than these in a row are data


def quoted(records: list[Record]) -> str:
    line, row = records[0]
    more = f" and {counted(len(records) - 1, 'more line')}" if records[1:] else ""
    return f"line {line:,} ({shown(' '.join(filter(None, row)))}){more}"


class Body:
    """The data rows: all but blank rows, repeated headers, and totals or remarks at the end."""

    def __init__(self, layout: Layout, separator: str, sample: list[list[str]], text: Text) -> None:
        self._width, self._header = layout.width, layout.header
        self._separator, self._notes = separator, text.notes
        self._size = os.path.getsize(text.path) if text.path else 0
        self._can_scan = separator.isascii() and separator != " "
        # A table need not start in a spreadsheet's first column.
        self._margin = min((next(j for j, c in enumerate(row) if c) for row in sample), default=0)
        firsts = (row[self._margin] for row in sample)
        self._has_total_as_value = sum(bool(TOTAL.fullmatch(cell)) for cell in firsts) > 1
        self._footer: list[Record] = []
        self._n_blank = self._n_headers = 0

    def blocks(self, lines: Lines) -> Iterator[Block]:
        while True:
            if not lines.waiting and (block := self._scanned_block(lines)):
                yield block
            elif not lines.refill():
                break
            elif block := self._plain_block(list(lines.waiting), lines.number):
                lines.skip_waiting()
                yield block
            else:
                yield from in_blocks(self._data(lines.records()))
        self._report()

    def _report(self) -> None:
        if self._footer:
            self._notes.warn(f"skipped {quoted(self._footer)} at the end, as not data")
        if self._n_headers:
            self._notes.warn(f"skipped {counted(self._n_headers, 'line')} repeating the header")
        if self._notes.n_blank_rows:
            self._notes.remark(f"skipped {counted(self._notes.n_blank_rows, 'blank row')}")

    def _scanned_block(self, lines: Lines) -> Block | None:
        is_large = max(self._size, lines.number * self._width * 4) > LARGE_FILE
        if not is_large or not self._can_scan or self._footer or self._n_blank:
            return None
        if numba_import_error():
            self._can_scan = False
            return None
        chunk, columns = lines.take(_SCAN_SIZE), None
        last = chunk[chunk.rfind("\n", 0, -1) + 1 :].replace('"', "").split(self._separator)
        if chunk and not self._may_end(last):
            columns = scan(
                chunk, self._separator, self._width, self._header[-1] if self._header else None
            )
        if columns is None:
            lines.give_back(chunk)
            return None
        lines.number += len(columns[0])
        return Block(columns, range(lines.number - len(columns[0]), lines.number))

    def _plain_block(self, lines: list[str], first: int) -> Block | None:
        """Most chunks need no parsing. Splitting one in a single call halves the time."""
        separator, width = self._separator, self._width
        joined = separator.join(lines)
        if (
            self._footer
            or self._n_blank
            or separator == " "
            or '"' in joined
            or set(map(str.count, lines, itertools.repeat(separator))) != {width - 1}
            or not all(map(str.strip, lines, itertools.repeat(separator + " \t\xa0")))
            or max(map(len, lines)) > MAX_CELL
            or self._may_end(lines[-1].split(separator))
        ):
            return None
        cells = joined.split(separator)
        columns = [cells[j::width] for j in range(width)]
        if self._header and self._header[-1] in map(str.strip, columns[-1]):
            return None
        return Block(columns, range(first, first + len(lines)))

    def _data(self, records: Iterator[Record]) -> Iterator[Record]:
        for line, row in records:
            if not any(map(str.strip, row)):
                self._n_blank += 1
            elif row[0].startswith(("```", "#")) and len(row) == 1 < self._width:
                continue
            elif self._repeats_header(row):
                self._n_headers += 1
            elif self._may_end(row) and len(self._footer) < _MOST_FOOTER_ROWS:
                self._footer.append((line, row))
            else:
                if self._footer:
                    yield from itertools.starmap(self._fitted, self._footer)
                    self._footer = []
                self._notes.n_blank_rows += self._n_blank
                self._n_blank = 0
                yield (line, row) if len(row) == self._width else self._fitted(line, row)

    def _repeats_header(self, row: list[str]) -> bool:
        header = self._header
        if not header or row[0].strip() != header[0] or is_number(header[-1]):
            return False
        return list(map(tidy, row[: self._width])) == header

    def _may_end(self, row: list[str]) -> bool:
        """Whether this is a totals row or a remark, should no data follow."""
        if len(row) < max(self._width, self._margin + 1):
            return filled_width(row) == 1 and " " in row[0].strip()
        if self._has_total_as_value or not TOTAL.fullmatch(row[self._margin].strip()):
            return False
        rest = [cell.strip() for cell in row[self._margin + 1 :]]
        return bool(rest) and all(not cell or is_number(cell) for cell in rest)

    def _fitted(self, line: int, row: list[str]) -> Record:
        if len(row) < self._width or filled_width(row) > self._width:
            hint = "; quote any cell that holds the separator" if len(row) > self._width else ""
            raise ValueError(
                f"line {line:,} has {counted(len(row), 'cell')}, but the table has {self._width} "
                f"columns (separated by {self._separator!r}){hint}"
            )
        return line, row[: self._width]
