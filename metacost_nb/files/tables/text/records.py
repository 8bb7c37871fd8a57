"""Splits delimited text into rows of cells."""

from __future__ import annotations

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import Any

MAX_CELL = 131_072  # the csv module's own limit

Record = tuple[int, list[str]]  # a row's line number and its cells

# The rarer first: where two split every line alike, commas are decimal marks or punctuation.
_SEPARATORS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.I)
_SAMPLE_LINES, _SAMPLE_SIZE = 200, 2**21  # enough to outvote any titles, and quick to read 5 ways


def long_cell(line: int) -> str:
    return f"line {line:,} has a cell of over {MAX_CELL:,} characters, which is the limit"


def excel_separator(head: str) -> str | None:
    """What a first line of `sep=;` says."""
    match = _EXCEL_HINT.match(head)
    return match[1] if match and match[1] != '"' else None


def guess_separator(head: str) -> str:
    """The one that splits the most lines into the same number of cells."""
    lines = [line for line in sample_lines(head) if line.strip()]
    agreeing = {mark: _agreeing(lines, mark) for mark in _SEPARATORS}
    best = max(_SEPARATORS, key=agreeing.__getitem__)
    # A wrong one misses the quotes round a line break, and so finds more rows than there are.
    n_rows = {mark: len(sample_records(lines, mark, 1)) for mark in _SEPARATORS}
    for mark in _SEPARATORS:
        if 1 < agreeing[mark] == n_rows[mark] < n_rows[best] and agreeing[best] < n_rows[best]:
            return mark
    is_tie = (agreeing[","], n_rows[","]) == (agreeing[best], n_rows[best])
    if best == "\t" and is_tie and ",\t" in "".join(lines[-1:]):
        return ","
    if 2 * agreeing[best] < len(lines) and _agreeing(lines, " ") >= 0.8 * len(lines):
        return " "
    return best if agreeing[best] else ","


def sample_lines(head: str) -> list[str]:
    """The first lines: at least a few, however long they are."""
    lines = head[:-1].split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    longest = max(map(len, lines), default=0)
    return lines[: max(12, _SAMPLE_SIZE // (longest + 1))]


def _agreeing(lines: list[str], separator: str) -> int:
    rows = sample_records(lines, separator, 1)
    widths = Counter(len(row) for _, row in rows if len(row) > 1)
    return max(widths.values(), default=0)


def sample_records(lines: list[str], separator: str, first_line: int) -> list[Record]:
    """As many rows as can be read. A fault is reported when the file is read in earnest."""
    reader = _reader((line + "\n" for line in lines), separator)
    records: list[Record] = []
    line = first_line
    try:
        for row in reader:
            records.append((line, row))
            line = first_line + reader.line_num
    except csv.Error:
        pass
    return records


def _reader(lines: Iterable[str], separator: str, is_strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=is_strict)


class Lines:
    """A file's lines, a chunk at a time. `number` is that of the first line in `waiting`."""

    def __init__(self, chunks: Iterator[str], separator: str) -> None:
        self.waiting: deque[str] = deque()
        self.number = 1
        self._chunks, self._separator = chunks, separator

    def refill(self) -> bool:
        if not self.waiting:
            self.give_back(self.take(1))
        return bool(self.waiting)

    def take(self, size: int) -> str:
        """Whole chunks, unsplit, of at least this size unless the file ends."""
        chunks: list[str] = []
        while sum(map(len, chunks)) < size and (chunk := next(self._chunks, None)):
            chunks.append(chunk)
        return "".join(chunks)

    def give_back(self, text: str) -> None:
        self.waiting.extend(text[:-1].split("\n") if text else ())

    def skip_to(self, number: int) -> None:
        while self.number < number and self.refill():
            self.waiting.popleft()
            self.number += 1

    def skip_waiting(self) -> None:
        self.number += len(self.waiting)
        self.waiting.clear()

    def records(self) -> Iterator[Record]:
        """The waiting lines as rows. A quoted line break may draw in the next chunk."""
        taken: list[str] = []
        reader = _reader(self._feed(taken), self._separator)
        while self.waiting:
            try:
                row = next(reader)
            except csv.Error:
                fault = self._open_quote() if len(taken) > 1 else long_cell(self.number)
                raise ValueError(fault) from None
            if len(taken) > 1:
                self._check_quotes("".join(taken))
            yield self.number, row
            self.number += len(taken)
            taken.clear()

    def _feed(self, taken: list[str]) -> Iterator[str]:
        while self.waiting or self.refill():
            taken.append(self.waiting.popleft() + "\n")
            yield taken[-1]
        raise ValueError(self._open_quote())

    def _check_quotes(self, record: str) -> None:
        """A stray quote would swallow every row up to the next one."""
        try:
            list(_reader([re.sub('" +', '"', record)], self._separator, is_strict=True))
        except csv.Error:
            raise ValueError(self._open_quote()) from None

    def _open_quote(self) -> str:
        return f'line {self.number:,} opens a quote (") that is not closed at the end of a cell'
