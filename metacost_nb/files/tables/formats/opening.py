"""Opens a table file as whichever format it is."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterator
from typing import Any

from metacost_nb.files.tables.formats.arff import is_arff, read_arff
from metacost_nb.files.tables.formats.c45 import (
    DATA_SUFFIXES,
    is_description,
    read_c45,
    read_names,
    sibling,
)
from metacost_nb.files.tables.formats.delimited import read_delimited
from metacost_nb.files.tables.formats.excel import read_excel
from metacost_nb.files.tables.notes import Notes, option
from metacost_nb.files.tables.options import ReadingOptions
from metacost_nb.files.tables.raw_table import RawTable
from metacost_nb.files.tables.text.lines import Text, as_text, open_bytes

_FIRST_BYTES = {b"PAR1\x15": "parquet", b"PK\x03\x04": "excel", b"\xd0\xcf\x11\xe0": "excel"}


@contextlib.contextmanager
def open_table(
    source: Any, options: ReadingOptions, expected: Collection[str] = ()
) -> Iterator[tuple[RawTable, Notes]]:
    """`expected` are names which show a row to be the header."""
    if isinstance(source, (str, os.PathLike)) and os.fsdecode(source).lower().endswith(".names"):
        path = os.fsdecode(source)
        source = sibling(path, ".data") or path[: -len("names")] + "data"
    keys = (options.target, *options.categorical, *options.numeric, *options.ignore)
    names = [*expected, *(key for key in keys if isinstance(key, str))]
    with open_bytes(source) as (file_path, content, notes):
        start = content.peek()
        found = (kind for magic, kind in _FIRST_BYTES.items() if start.startswith(magic))
        kind = options.format or next(found, None)
        if options.sheet is not None and kind != "excel":
            raise ValueError(
                f"it is not an Excel workbook, so drop {option('sheet', options.sheet)}"
            )
        if kind == "excel":
            yield read_excel(content.read(), options, names, notes), notes
        elif kind == "parquet":
            from metacost_nb.files.tables.formats.parquet import read_parquet

            yield read_parquet(content.read(), options.decimal, notes), notes
        else:
            text = as_text(file_path, content, options.encoding, notes)
            yield _from_text(text, options, names), notes


def _from_text(text: Text, options: ReadingOptions, expected: Collection[str]) -> RawTable:
    if options.format == "arff" or (options.format is None and is_arff(text)):
        return read_arff(text)
    names_path = sibling(text.path, ".names")
    if options.format == "c4.5":
        if names_path is None:
            raise ValueError("a C4.5 file needs a .names file of the same name beside it")
        return read_c45(text, read_names(names_path, options.encoding, text.notes))
    if options.format is None and names_path and text.suffix() in DATA_SUFFIXES:
        try:
            return read_c45(text, read_names(names_path, options.encoding, text.notes))
        except ValueError as error:
            if not is_description(names_path, options.encoding):
                hint = f"correct it, or pass it over with {option('format', 'csv')}"
                raise ValueError(f"{error}; {hint}") from None
            text.notes.warn(f"read as plain CSV, since its names are not C4.5's ({error})")
    if text.head.lstrip().startswith(('{"', "[{", "{\n", "[\n", "<?xml", "<!DOCTYPE", "<html")):
        raise ValueError("it is JSON, XML or HTML, not a table; save the table as CSV")
    return read_delimited(text, options, expected)
