"""What the columns of one file share while it is read."""

from __future__ import annotations

from collections import Counter

from metacost_nb.common.checks import listed, shown
from metacost_nb.files.tables.notes import Notes, option
from metacost_nb.files.tables.options import ReadingOptions
from metacost_nb.files.tables.raw_table import RawTable
from metacost_nb.files.tables.text.words import MissingValues


class Reading:
    def __init__(self, table: RawTable, options: ReadingOptions, notes: Notes) -> None:
        self.table, self.options, self.notes = table, options, notes
        self.missing = MissingValues(options)
        self.has_header = any(spec.is_named for spec in table.specs)
        self.n_missing: Counter[str] = Counter()  # by spelling
        self.maybe_categories: dict[str, list[str]] = {}  # the text columns with each spelling

    def report_missing(self) -> None:
        for text, names in self.maybe_categories.items():
            self.notes.warn(
                f"{text!r} was read as missing in {listed(names, 4)}; if it is a category, "
                f"use {option('not_missing', [text])}"
            )
        if counts := (+self.n_missing).most_common():
            each = ", ".join(f"{n:,} {shown(text) if text else 'empty'}" for text, n in counts)
            self.notes.remark(f"missing cells: {each}")
