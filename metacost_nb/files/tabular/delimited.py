"""CSV, TSV and their kin."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator

from metacost_nb.core.checks import shown
from metacost_nb.core.wording import counted
from metacost_nb.files.tabular.layout import Layout, filled_width, find_layout
from metacost_nb.files.tabular.notes import Notes, option
from metacost_nb.files.tabular.numerals import is_number, mark_of
from metacost_nb.files.tabular.options import Options
from metacost_nb.files.tabular.records import (
    Lines,
    excel_separator,
    guess_separator,
    sample_lines,
    sample_records,
)
from metacost_nb.files.tabular.sheet import (
    MAX_CELL,
    Block,
    Field,
    Record,
    Sheet,
    check_width,
    in_blocks,
)
from metacost_nb.files.tabular.text import Text
from metacost_nb.files.tabular.words import tidy

TOTAL = re.compile(r"((grand |sub)?total(s|e|es)?|sum(me|a)?|gesamt|totaal|average|mean):?", re.I)

_MOST_FOOTER_ROWS = 10
_CELLS_ASKED = 2000


def read_delimited(text: Text, options: Options, expected: Collection[str]) -> Sheet:
    hinted = excel_separator(text.head)
    skip = options.skip_rows or int(hinted is not None)
    lines, head = _from_line(text, skip)
    separator = options.separator or hinted or guess_separator(head)
    sample = sample_lines(head)
    check_width(max(line.count(separator) for line in sample) + 1 if separator != " " else 0)
    tidied = (
        (line, list(map(tidy, row))) for line, row in sample_records(sample, separator, skip + 1)
    )
    records = [(line, row) for line, row in tidied if any(row)]
    source = Lines(lines, separator)
    source.number = skip + 1
    if not records:
        source.refill()
        list(source.records())  # says why, if a fault is the reason
        raise ValueError("it has no table in its first lines")
    layout = find_layout(records, options, expected)
    check_width(layout.width)
    _report(layout, options, text.notes)
    source.skip_to(layout.first_line)
    rows = [row for line, row in records if line >= layout.first_line]
    marked = (cell for row in rows for cell in row if "." in cell or "," in cell)
    decimal = mark_of(itertools.islice(marked, _CELLS_ASKED))
    blocks = _Body(layout, separator, rows, text.notes).blocks(source)
    return Sheet(_fields(layout, text.notes), blocks, None, decimal, separator)


def _from_line(text: Text, skip: int) -> tuple[Iterator[str], str]:
    """The chunks after so many lines, and enough of their start to guess from."""
    start = ""
    for chunk in text.chunks:
        *skipped, rest = chunk.split("\n", skip)
        skip, start = skip - len(skipped), start + rest
        if start and (not skipped or start.count("\n") > 50):
            break
    return itertools.chain([start], text.chunks), start


def _report(layout: Layout, options: Options, notes: Notes) -> None:
    skipped = [(line, row) for line, row in layout.skipped if not row[0].startswith("```")]
    if skipped:
        notes.warn(
            f"skipped {_quoted(skipped)} as not part of the table; to choose where it starts, "
            f"give the number of lines above it, as in {option('skip_rows', 0)}"
        )
    if layout.header is None and options.header is None:
        notes.warn(
            f"line {layout.first_line} was read as data, and the columns named x0 to "
            f"x{layout.width - 1}; if it is a header, use {option('header', True)}"
        )


def _quoted(records: list[Record]) -> str:
    line, row = records[0]
    more = f" and {counted(len(records) - 1, 'more line')}" if records[1:] else ""
    return f"line {line:,} ({shown(' '.join(filter(None, row)))}){more}"


def _fields(layout: Layout, notes: Notes) -> list[Field]:
    given = [" ".join(name.split("\n")) for name in layout.header or [""] * layout.width]
    taken, fields = set(given), {}
    for j, name in enumerate(given):
        unique = name
        if not name or name in fields:
            unique = f"{name}_{j}" if name else f"x{j}"
            while unique in taken:
                unique += "_"
            taken.add(unique)
        if name and unique != name:
            notes.warn(f"two columns are named {shown(name)}; the later is now {shown(unique)}")
        fields[unique] = Field(unique, is_named=bool(name))
    return list(fields.values())


class _Body:
    """The data rows: all but blank rows, repeated headers, and totals or remarks at the end."""

    def __init__(
        self, layout: Layout, separator: str, sample: list[list[str]], notes: Notes
    ) -> None:
        self._width, self._header = layout.width, layout.header
        self._separator, self._notes = separator, notes
        self._has_total_as_value = sum(bool(TOTAL.fullmatch(row[0])) for row in sample) > 1
        self._footer: list[Record] = []
        self._n_blank = self._n_blank_inside = self._n_headers = 0

    def blocks(self, lines: Lines) -> Iterator[Block]:
        while lines.refill():
            if block := self._plain_block(list(lines.waiting), lines.number):
                lines.skip_waiting()
                yield block
            else:
                yield from in_blocks(self._data(lines.records()))
        if self._footer:
            self._notes.warn(f"skipped {_quoted(self._footer)} at the end, as not data")
        if self._n_headers:
            self._notes.warn(f"skipped {counted(self._n_headers, 'line')} repeating the header")
        if self._n_blank_inside:
            self._notes.remark(f"skipped {counted(self._n_blank_inside, 'blank row')}")

    def _plain_block(self, lines: list[str], first: int) -> Block | None:
        """Most chunks need no parsing, and can be split in one call."""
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
                self._n_blank_inside += self._n_blank
                self._n_blank = 0
                yield (line, row) if len(row) == self._width else self._fitted(line, row)

    def _repeats_header(self, row: list[str]) -> bool:
        header = self._header
        if not header or row[0].strip() != header[0] or is_number(header[-1]):
            return False
        return list(map(tidy, row[: self._width])) == header

    def _may_end(self, row: list[str]) -> bool:
        """Whether this is a totals row or a remark, should no data follow."""
        if len(row) < self._width:
            return filled_width(row) == 1 and " " in row[0].strip()
        if self._has_total_as_value or not TOTAL.fullmatch(row[0].strip()):
            return False
        rest = [cell.strip() for cell in row[1:]]
        return bool(rest) and all(not cell or is_number(cell) for cell in rest)

    def _fitted(self, line: int, row: list[str]) -> Record:
        if len(row) < self._width or filled_width(row) > self._width:
            hint = "; quote any cell that holds the separator" if len(row) > self._width else ""
            raise ValueError(
                f"line {line:,} has {counted(len(row), 'cell')}, but the table has {self._width} "
                f"columns (separated by {self._separator!r}){hint}"
            )
        return line, row[: self._width]
