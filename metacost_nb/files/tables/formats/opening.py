"""Opens a table file as whichever format it is."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterator
from typing import Any

from metacost_nb.files.tables.formats.arff import is_arff, read_arff
from metacost_nb.files.tables.formats.c45 import DATA_SUFFIXES, read_c45, read_names, sibling
from metacost_nb.files.tables.formats.delimited import read_delimited
from metacost_nb.files.tables.notes import Notes
from metacost_nb.files.tables.options import ReadingOptions
from metacost_nb.files.tables.raw_table import RawTable
from metacost_nb.files.tables.text.lines import Text, open_text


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
    with open_text(source, options.encoding) as text:
        yield _raw_table(text, options, names), text.notes


def _raw_table(text: Text, options: ReadingOptions, expected: Collection[str]) -> RawTable:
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
        except ValueError as error:  # many a .names file is only a description
            text.notes.warn(f"read as plain CSV, since its names are not C4.5's ({error})")
    if text.head.lstrip().startswith(('{"', "[{", "{\n", "[\n", "<?xml", "<!DOCTYPE", "<html")):
        raise ValueError("it is JSON, XML or HTML, not a table; save the table as CSV")
    return read_delimited(text, options, expected)
