"""CSV, TSV and their kin: finds the separator, and splits the lines into cells."""

from __future__ import annotations

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np

from metacost_nb.files.tables.body import table_of
from metacost_nb.files.tables.decoding import Text
from metacost_nb.files.tables.layout import SAMPLE_ROWS, find_layout
from metacost_nb.files.tables.options import ReadingOptions
from metacost_nb.files.tables.raw_table import (
    MAX_CELL,
    Block,
    RawTable,
    Record,
    check_width,
    long_cell,
)
from metacost_nb.files.tables.spelling import name_key

# The rarer first: where two split every line alike, commas are decimal marks or punctuation.
_SEPARATORS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=([^"])"?[,;\t]*\n', re.I)
_SAMPLE_SIZE = 2**21  # characters that are quick to read in five ways


def read_delimited(text: Text, options: ReadingOptions, expected: Collection[str]) -> RawTable:
    if text.head.lstrip().startswith(('{"', "[{", "{\n", "[\n", "<?xml", "<!DOCTYPE", "<html")):
        raise ValueError("it is JSON, XML or HTML, not a table; save the table as CSV")
    separator, sample, records = split_text(text, options, expected)
    if not any(any(row) for _, row in sample):
        list(itertools.islice(records, SAMPLE_ROWS))  # says why, if a fault is the reason
    layout = find_layout(sample, options, expected)
    return table_of(layout, sample, records, separator, text.notes, records.block)


def split_text(
    text: Text, options: ReadingOptions, expected: Collection[str] = ()
) -> tuple[str, list[Record], Rows]:
    """The separator, the first rows, and all the rows."""
    hint = _EXCEL_HINT.match(text.head)
    skip = options.skip_rows or int(hint is not None)
    lines = itertools.islice(text.content, skip, None)
    start: list[str] = []
    for line in itertools.islice(lines, SAMPLE_ROWS):
        start.append(line)
        if len(start) >= 12 and sum(map(len, start)) > _SAMPLE_SIZE:
            break
    separator = options.separator or (hint[1] if hint else _guess_separator(start, expected))
    if separator != " ":
        check_width(max((line.count(separator) + 1 for line in start), default=0))
    records = Rows(itertools.chain(start, lines), separator, skip + 1)
    return separator, _sample_records(start, separator, skip + 1), records


def _guess_separator(start: list[str], expected: Collection[str]) -> str:
    """The one that splits the most lines into the same number of cells."""
    lines = [line for line in start if line.strip()]
    if expected and list(map(name_key, expected)) == [
        name_key(line.strip('"\n')) for line in lines[:1]
    ]:
        return "\t"  # under a header of one known name, commas and spaces are part of the cells
    agreeing = {mark: _agreeing(lines, mark) for mark in _SEPARATORS}
    best = max(_SEPARATORS, key=agreeing.__getitem__)
    # A wrong one misses the quotes round a line break, and so finds more rows than there are.
    n_rows = {mark: len(_sample_records(lines, mark, 1)) for mark in _SEPARATORS}
    for mark in _SEPARATORS:
        if 1 < agreeing[mark] == n_rows[mark] < n_rows[best] and agreeing[best] < n_rows[best]:
            return mark
    is_tie = (agreeing[","], n_rows[","]) == (agreeing[best], n_rows[best])
    if best == "\t" and is_tie and ",\t" in "".join(lines[-1:]):
        return ","
    if 2 * agreeing[best] < len(lines) and _agreeing(lines, " ") >= 0.8 * len(lines):
        return " "
    return best if agreeing[best] else ","


def _agreeing(lines: list[str], separator: str) -> int:
    rows = _sample_records(lines, separator, 1)
    widths = Counter(len(row) for _, row in rows if len(row) > 1)
    return max(widths.values(), default=0)


def _sample_records(lines: list[str], separator: str, first_line: int) -> list[Record]:
    """As many rows as can be read. A fault is reported when the file is read in earnest."""
    reader, records, line = _reader(lines, separator), [], first_line
    with contextlib.suppress(csv.Error):
        for row in reader:
            records.append((line, row))
            line = first_line + reader.line_num
    return records


class Rows:
    """The rows that are still to be read. `number` is that of the next line."""

    def __init__(self, lines: Iterator[str], separator: str, number: int) -> None:
        self._source, self._separator, self._number = lines, separator, number
        self._lines = lines  # the source, after any lines that were given back

    def __iter__(self) -> Iterator[Record]:
        lines, separator = self._lines, self._separator
        dialect = _reader([], separator).dialect
        for line in lines:
            taken, number = [_spaced(line) if separator == " " else line], self._number
            try:
                row = next(csv.reader(_continued(taken, lines), dialect))
                if len(taken) > 1:  # a stray quote would swallow every row up to the next one
                    list(_reader([re.sub('" +', '"', "".join(taken))], separator, is_strict=True))
            except csv.Error:
                fault = f'line {number:,} opens a quote (") that is not closed at the end of a cell'
                raise ValueError(fault if len(taken) > 1 else long_cell(number)) from None
            self._number += len(taken)
            yield number, row

    def block(
        self, n_rows: int, types: list[type], is_good: Callable[[Block], bool]
    ) -> Block | None:
        """The next rows, parsed by NumPy in half the time, unless one of them needs more care.

        `types` has `float` or `object` for each column. After None, read `n_rows` one by one.
        """
        lines, separator = list(itertools.islice(self._source, n_rows)), self._separator
        self._lines, text = itertools.chain(lines, self._source), "".join(lines)
        has_odd_quote = '"' in text and (' "' in text or text.count('"') % 2)
        is_filled = all(line.strip(separator + ' \t\n"') for line in lines)
        is_too_long = max(map(len, lines), default=0) > MAX_CELL
        if not lines or not is_filled or has_odd_quote or is_too_long or separator == " ":
            return None
        try:
            rows = np.loadtxt(
                lines, [("", each) for each in types], None, separator, quotechar='"', ndmin=1
            )
        except ValueError:
            return None
        columns = [rows[name] for name in rows.dtype.names or ()]
        columns = [each.tolist() if each.dtype == object else each for each in columns]
        block = Block(columns, range(self._number, self._number + len(lines)))
        if len(rows) < len(lines) or not is_good(block):
            return None
        self._lines, self._number = self._source, block.lines[-1] + 1
        return block


def _continued(taken: list[str], lines: Iterator[str]) -> Iterator[str]:
    """The line in `taken`, and then any that a quoted line break draws in, which join it."""
    yield taken[0]
    for line in itertools.chain(lines, ["\n"]):  # so an open quote always spans lines
        taken.append(line)
        yield line


def _reader(lines: Iterable[str], separator: str, is_strict: bool = False) -> Any:
    if separator == " ":
        lines = map(_spaced, lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=is_strict)


def _spaced(line: str) -> str:
    return line.replace("\t", " ").strip() + "\n"
