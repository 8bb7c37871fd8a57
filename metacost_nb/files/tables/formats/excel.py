"""Excel workbooks, through python-calamine. A sheet is then read as the CSV that it would give."""

from __future__ import annotations

import csv
import io
import zipfile
from collections.abc import Collection

from metacost_nb.common.checks import listed, shown
from metacost_nb.files.tables.formats.delimited import read_delimited
from metacost_nb.files.tables.notes import Notes, option
from metacost_nb.files.tables.options import Key, ReadingOptions
from metacost_nb.files.tables.raw_table import RawTable, find_positions
from metacost_nb.files.tables.text.lines import as_text, check_packing, unpacked
from metacost_nb.files.tables.text.words import cell_text


def read_excel(
    content: bytes, options: ReadingOptions, expected: Collection[str], notes: Notes
) -> RawTable:
    written = io.StringIO()
    csv.writer(written, lineterminator="\n").writerows(
        [cell_text(cell, options.decimal or ".") for cell in row]
        for row in _rows(content, options.sheet, notes)
    )
    written.seek(0)
    text = as_text(None, unpacked(written), None, notes)
    table = read_delimited(text, options._replace(separator=","), expected)
    # Text such as 1,5 in one column says nothing of the true numbers in another.
    return table._replace(decimal=None) if table.decimal == "," else table


def _rows(content: bytes, sheet: Key | None, notes: Notes) -> list[list[object]]:
    fault = "it is not an Excel workbook, or is damaged or locked; if it is an archive, unpack it"
    try:
        if content.startswith(b"PK"):
            parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
            if not any(part.filename.startswith("xl/") for part in parts):
                raise ValueError("it is a zip archive, not an Excel workbook; unpack it first")
            check_packing(sum(part.file_size for part in parts), len(content))
        import python_calamine as calamine
    except zipfile.BadZipFile:
        raise ValueError(fault) from None
    except ImportError as error:
        raise ImportError(
            "reading an Excel workbook needs python-calamine: pip install python-calamine"
        ) from error
    try:
        book = calamine.load_workbook(io.BytesIO(content))
        names = [each.name for each in book.sheets_metadata]
        visible = calamine.SheetVisibleEnum.Visible
        shown_names = [each.name for each in book.sheets_metadata if each.visible == visible]
        if sheet is not None:
            name = names[find_positions(names, [sheet], "the sheet", "sheets")[0]]
        elif (name := next(iter(shown_names or names), "")) and shown_names[1:]:
            notes.warn(
                f"read the first sheet, {shown(name)}, of {listed(shown_names)}; to choose, "
                f"give its name, as in {option('sheet', shown_names[1])}"
            )
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except calamine.CalamineError:
        raise ValueError(fault) from None
    if not rows:
        raise ValueError(f"the sheet {shown(name)} is empty")
    return list(map(list, rows))
