"""Excel workbooks, through python-calamine. Stored numbers, booleans and dates keep their types."""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Collection
from typing import Any, NamedTuple
from xml.etree import ElementTree

from metacost_nb.common.checks import listed, shown
from metacost_nb.files.tables.body import quoted, table_of
from metacost_nb.files.tables.decoding import check_packing
from metacost_nb.files.tables.layout import SAMPLE_ROWS, Layout, find_layout, texts_of
from metacost_nb.files.tables.options import Key, Notes, ReadingOptions, option
from metacost_nb.files.tables.raw_table import RawTable, find_names, position_of
from metacost_nb.files.tables.spelling import Cell

Rows = list[list[Cell]]

_DAMAGED = "it is not an Excel workbook, or is damaged or locked; if it is an archive, unpack it"
# A sum of a range within one column, or of a column of one of Excel's own tables.
_COLUMN_SUM = re.compile(
    r"(?:SUM\(|SUBTOTAL\(\d+, ?)(?:([A-Z]+)\d+:\1\d+)\)|SUBTOTAL\(1\d\d,\w*\[[^@:\[]*\]\)"
)
_CELL_NAME = re.compile(r"([A-Z]+)(\d+)")


class _Merge(NamedTuple):
    """A range of merged cells. Rows and columns count from 0, and the last are included."""

    top: int
    left: int
    bottom: int
    right: int


def read_excel(
    content: bytes, options: ReadingOptions, expected: Collection[str], notes: Notes
) -> RawTable:
    try:
        archive = _archive(content)
        name, rows, merges = _sheet(content, options.sheet, notes)
        totals, uncomputed = _formulas(archive, name) if archive else (set(), {})
    except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError):
        raise ValueError(_DAMAGED) from None
    records = list(enumerate(rows, 1))[options.skip_rows :]
    sample = [(line, row) for line, row in records if line not in totals][:SAMPLE_ROWS]
    layout = find_layout(sample, options, expected)
    for top, left, bottom, _ in merges:
        for row in rows[top + 1 : bottom + 1]:
            row[left] = rows[top][left]
    layout = _with_merged_header(layout, rows, merges)
    _fill_across(rows, merges, layout)
    if skipped := [
        (line, row) for line, row in records if line in totals and line >= layout.first_line
    ]:
        notes.warn(f"skipped {quoted(skipped)}, as totals")
    table = table_of(layout, sample, (r for r in records if r[0] not in totals), ",", notes)
    for (line, j), cell in uncomputed.items():
        if line >= layout.first_line and line not in totals and j < layout.width:
            fault = (
                f"has formulas that were never computed, as in {cell}; open the workbook in a "
                "spreadsheet program and save it"
            )
            table.specs[j] = table.specs[j]._replace(fault=table.specs[j].fault or fault)
    return table


def _archive(content: bytes) -> zipfile.ZipFile | None:
    """The parts of the workbook, unless it is of the old kind that has none."""
    if not content.startswith(b"PK"):
        return None
    archive = zipfile.ZipFile(io.BytesIO(content))
    if not any(name.startswith("xl/") for name in archive.namelist()):
        raise ValueError("it is a zip archive, not an Excel workbook; unpack it first")
    check_packing(sum(part.file_size for part in archive.infolist()), len(content))
    return archive


def _sheet(content: bytes, wanted: Key | None, notes: Notes) -> tuple[str, Rows, list[_Merge]]:
    """The sheet that is wanted, or else the first visible one that is not a chart or a note."""
    try:
        import python_calamine as calamine
    except ImportError as error:
        raise ImportError(
            "reading an Excel workbook needs python-calamine: pip install python-calamine"
        ) from error
    try:
        book = calamine.load_workbook(io.BytesIO(content))
        names = book.sheet_names
        grids = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        visible = [s.name for s in grids if s.visible == calamine.SheetVisibleEnum.Visible] or names
        if wanted is not None:
            (at,) = find_names(names, [wanted]) if isinstance(wanted, str) else [None]
            at = position_of(wanted, names, "the sheet", "sheets") if at is None else at
            visible = [names[at]]
        sheets = map(book.get_sheet_by_name, visible)
        sheet = next(filter(_has_table, sheets), None) or book.get_sheet_by_name(visible[0])
        rows = sheet.to_python(skip_empty_area=False)
    except (calamine.CalamineError, IndexError):
        raise ValueError(_DAMAGED) from None
    if others := [name for name in visible if name != sheet.name]:
        notes.file_name += f", sheet {shown(sheet.name)} of {listed(visible)}"
        notes.warn(f"to read another sheet, give its name, as in {option('sheet', others[0])}")
    if not rows:
        raise ValueError(f"the sheet {shown(sheet.name)} is empty")
    merges = [_Merge(*first, *last) for first, last in sheet.merged_cell_ranges or ()]
    return sheet.name, rows, [m for m in merges if m.top < len(rows) and m.left < len(rows[0])]


def _has_table(sheet: Any) -> bool:
    rows = sheet.to_python(nrows=SAMPLE_ROWS)
    return sum(len(row) - row.count("") > 1 for row in rows) > 1


def _with_merged_header(layout: Layout, rows: Rows, merges: list[_Merge]) -> Layout:
    """The layout with every row that merged cells tie to its header."""
    if not layout.header:
        return layout
    top, bottom = layout.header[0][0] - 1, layout.header[-1][0] - 1
    for merge in merges:
        if merge.top <= bottom and merge.bottom >= top:
            top, bottom = min(top, merge.top), max(bottom, merge.bottom)
    groups = [merge for merge in merges if merge.right > merge.left]
    titles = dict(layout.skipped)
    for merge in sorted(groups, reverse=True):
        is_title = merge.left <= _first_filled(rows[bottom]) and _n_filled(rows[merge.top]) == 1
        if merge.bottom == top - 1 and merge.top + 1 in titles and not is_title:
            top = merge.top
    under = {j for m in groups if m.bottom == bottom for j in range(m.left, m.right + 1)}
    below = {j for row in rows[bottom + 1 : bottom + 2] for j, cell in enumerate(row) if cell != ""}
    has_other_names = _n_filled(rows[bottom]) > sum(m.bottom == bottom for m in groups)
    if under and (bottom + 2 in titles or (below == under and has_other_names)):
        bottom += 1  # it names the members of each group
    if not any(top <= merge.top <= bottom for merge in merges):
        return layout
    header = [(at + 1, texts_of(rows[at])) for at in range(top, bottom + 1)]
    for merge in groups:
        for line, names in header[:-1]:
            if merge.top < line <= merge.bottom + 1:
                for j in range(merge.left, min(merge.right + 1, len(names))):
                    names[j] = names[merge.left]
    skipped = [(line, row) for line, row in layout.skipped if not top < line <= bottom + 1]
    return layout._replace(
        header=header, skipped=skipped, first_line=max(layout.first_line, bottom + 2)
    )


def _fill_across(rows: Rows, merges: list[_Merge], layout: Layout) -> None:
    """A merged value holds in each named column that it spans, unless it is a remark."""
    names = layout.header[-1][1] if layout.header else []
    for top, left, bottom, right in merges:
        if top + 1 >= layout.first_line and _n_filled(rows[top]) > 1:
            spanned = [j for j, name in enumerate(names[: right + 1]) if j > left and name]
            for row in rows[top : bottom + 1]:
                for j in spanned:
                    row[j] = row[left]


def _n_filled(row: list[Cell]) -> int:
    return len(row) - row.count("")


def _first_filled(row: list[Cell]) -> int:
    return next((j for j, cell in enumerate(row) if cell != ""), 0)


def _formulas(archive: zipfile.ZipFile, sheet: str) -> tuple[set[int], dict[tuple[int, int], str]]:
    """The lines that sum their own column, and by line and column the formulas without results."""
    if "xl/workbook.xml" not in archive.namelist():  # a binary workbook, which only Excel writes
        return set(), {}
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    (entry,) = (each for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet)
    key = next(value for name, value in entry.items() if name.endswith("}id"))
    target = {link.get("Id"): link.get("Target", "") for link in links}[key]
    xml = archive.read(posixpath.join("/xl", target)[1:])
    totals, results = set(), {}
    if re.search(rb"[<:]f[ >]", xml):
        for _, cell in ElementTree.iterparse(io.BytesIO(xml)):
            place, formula = _CELL_NAME.fullmatch(cell.get("r", "")), cell.findtext("{*}f")
            if place and formula is not None:
                letters, line = place[1], int(place[2])
                summed = _COLUMN_SUM.fullmatch(formula.replace("$", ""))
                if summed and summed[1] in (letters, None):
                    totals.add(line)
                j = sum((ord(c) - 64) * 26**at for at, c in enumerate(reversed(letters))) - 1
                result = cell.findtext("{*}v") or cell.get("t") in ("str", "inlineStr")
                results[line, j] = place[0], result
            if cell.tag.endswith("}row"):
                cell.clear()
    # XlsxWriter stores 0 for every result, and asks for them all to be computed on opening.
    is_stale = book.find("{*}calcPr[@fullCalcOnLoad]") is not None
    is_stale = is_stale and all(result == "0" for _, result in results.values())
    return totals, {at: name for at, (name, result) in results.items() if is_stale or not result}
