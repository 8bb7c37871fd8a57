"""CSV, TSV and their kin."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator

from metacost_nb.common.checks import shown
from metacost_nb.files.tables.formats.body import Body, quoted
from metacost_nb.files.tables.formats.layout import Layout, find_layout
from metacost_nb.files.tables.notes import Notes, option
from metacost_nb.files.tables.options import ReadingOptions
from metacost_nb.files.tables.raw_table import ColumnSpec, RawTable, check_width
from metacost_nb.files.tables.text.lines import Text
from metacost_nb.files.tables.text.numerals import mark_of
from metacost_nb.files.tables.text.records import (
    Lines,
    excel_separator,
    guess_separator,
    sample_lines,
    sample_records,
)
from metacost_nb.files.tables.text.words import name_key, tidy

_CELLS_ASKED = 2000  # for their decimal mark; a bound on the time that a wide table takes


def read_delimited(text: Text, options: ReadingOptions, expected: Collection[str]) -> RawTable:
    hinted = excel_separator(text.head)
    skip = options.skip_rows or int(hinted is not None)
    lines, head = _from_line(text, skip)
    separator = options.separator or hinted or _separator(head, expected)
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
    blocks = Body(layout, separator, rows, text).blocks(source)
    specs = unique_specs(layout.header or [""] * layout.width, text.notes)
    return RawTable(specs, blocks, decimal=decimal, separator=separator)


def _separator(head: str, expected: Collection[str]) -> str:
    """Under a header of one known name, commas and spaces are part of the cells."""
    first = name_key(head.partition("\n")[0].strip('"'))
    return "\t" if list(map(name_key, expected)) == [first] else guess_separator(head)


def _from_line(text: Text, skip: int) -> tuple[Iterator[str], str]:
    """The chunks after so many lines, and enough of their start to guess from."""
    start = ""
    for chunk in text.chunks:
        *skipped, rest = chunk.split("\n", skip)
        skip, start = skip - len(skipped), start + rest
        if start and (not skipped or start.count("\n") > 50):
            break
    return itertools.chain([start], text.chunks), start


def _report(layout: Layout, options: ReadingOptions, notes: Notes) -> None:
    skipped = [(line, row) for line, row in layout.skipped if not row[0].startswith("```")]
    if skipped:
        notes.warn(
            f"skipped {quoted(skipped)} as not part of the table; to choose where it starts, "
            f"give the number of lines above it, as in {option('skip_rows', 0)}"
        )
    if layout.header is None and options.header is None:
        notes.warn(
            f"line {layout.first_line} was read as data, and the columns named x0 to "
            f"x{layout.width - 1}; if it is a header, use {option('header', True)}"
        )


def unique_specs(header: list[str], notes: Notes) -> list[ColumnSpec]:
    """A column for each name in the header, with a new name where that is empty or repeated."""
    given = [" ".join(name.split("\n")) for name in header]
    taken, specs = set(given), {}
    for j, name in enumerate(given):
        unique = name
        if not name or name in specs:
            unique = f"{name}_{j}" if name else f"x{j}"
            while unique in taken:
                unique += "_"
            taken.add(unique)
        if name and unique != name:
            notes.warn(f"two columns are named {shown(name)}; the later is now {shown(unique)}")
        specs[unique] = ColumnSpec(unique, is_named=bool(name))
    return list(specs.values())
