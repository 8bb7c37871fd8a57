"""Reads costs from a list of pairs, a labelled matrix, Weka's `.cost` or C5.0's `.costs`.

Each form has its own orientation. Here every entry is (true, predicted).
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from metacost_nb.common.checks import listed, shown
from metacost_nb.costs.forms import Costs, cost_matrix
from metacost_nb.files.costs.class_table import (
    DASHES,
    ClassTable,
    Entry,
    amounts,
    by_pair,
    check_count,
    check_distinct,
    columns_named,
    formula_in,
    names_in,
)
from metacost_nb.files.tables.declared import c45_content, c45_values, read_names, sibling
from metacost_nb.files.tables.decoding import Text, open_text
from metacost_nb.files.tables.options import Notes, checked_options, on_command_line
from metacost_nb.files.tables.spelling import Spellings
from metacost_nb.table.labels import named_labels

_TRUE, _PREDICTED = "true|truth|actual|real|observed", "predicted|prediction|pred"
_COLUMNS = [
    re.compile(rf"({_TRUE})(class|label)?"),
    re.compile(rf"({_PREDICTED})(class|label)?"),
    re.compile(r"(costs?|loss)(\(.*\)|\[.*\])?"),
]
_CORNER = re.compile(rf"(?<![a-z])(?:({_TRUE})|{_PREDICTED})(?![a-z])")
_COLUMNS_FIRST = re.compile(r"\bcol.*\brow|\u2192.*\u2193|\bacross.*\bdown", re.S)
_C50_ENTRY = re.compile(r"([^,:]+),([^,:]+):\s*(\S+?)\.?")
_WEKA_SIZE = re.compile(r"\d+[ \t]+\d+|\[.*\]")


def read_costs(path: Any, *, classes: Any = None, encoding: str | None = None) -> Costs:
    """Costs from a CSV of `true,predicted,cost`, a labelled matrix, or a Weka or C5.0 file.

    A matrix's corner cell must say which axis is which, as `true\\predicted` does. `classes` are
    the data's labels: names in the file are matched to them, and pairs that it leaves out cost 1.
    A Weka file names none, so it needs them **in the order of the ARFF declaration**, which is
    `X.classes` after `read_table`. A cost may be a formula of the row, such as `0.6 * Amount`.
    """
    known = None if classes is None else named_labels(classes, "classes")
    return read_costs_for(path, known, known, checked_options(encoding=encoding).encoding)


def read_costs_for(
    path: Any, known: list[Any] | None, order: list[Any] | None, encoding: str | None = None
) -> Costs:
    """`known` are the classes, and `order` their declared order if there is one."""
    with open_text(path, encoding) as text:
        lines = [line for line in map(str.strip, text.head.split("\n")) if _is_content(line)]
        first = lines[0] if lines else ""
        if _WEKA_SIZE.fullmatch(first.partition("%")[0].strip()):
            return _costs(_weka_entries(text, order), " ", known, text.notes)
        if _C50_ENTRY.fullmatch(c45_content(first)) and (
            text.suffix() == ".costs" or all(":" in line for line in lines)
        ):
            return _costs(_c50_entries(text), " ", known or _c50_classes(text), text.notes)
        table = ClassTable(text)
        return _costs(_csv_entries(table, known), table.separator, known, text.notes)


def _is_content(line: str) -> bool:
    """Not blank, a comment of Weka's or C5.0's, or the fence of pasted text."""
    return line[:1] not in "%|`"


def _csv_entries(table: ClassTable, known: list[Any] | None) -> list[Entry]:
    for at, (_, row) in enumerate(table.start):
        if columns := columns_named(row, _COLUMNS):
            return table.pairs(at, columns, len(row))
        for corner, cell in enumerate(map(str.lower, row)):
            axes = [bool(true) for true in _CORNER.findall(cell)]
            if sorted(axes) == [False, True] and sum(map(bool, row)) > 2:
                entries = table.matrix(at, corner)
                if axes[0] == bool(_COLUMNS_FIRST.search(cell)):
                    entries = [e._replace(first=e.second, second=e.first) for e in entries]
                _check_axes(entries, known or [], table.notes)
                return entries
    raise ValueError(
        "it does not say which class is the true one; give it the columns true,predicted,cost, or "
        "make it a matrix whose corner cell is true\\predicted (if each row is a true class) or "
        "predicted\\true"
    )


def _check_axes(entries: list[Entry], known: list[Any], notes: Notes) -> None:
    """A reject option need not be a true class, but each true class must be a prediction."""
    predictions = {entry.second for entry in entries}
    if absent := list(dict.fromkeys(e.first for e in entries if e.first not in predictions)):
        raise ValueError(
            f"it has no costs for predicting {listed(absent)}, only {listed(sorted(predictions))}"
        )
    if never_true := sorted(predictions - {entry.first for entry in entries}):
        find = Spellings(known, is_lenient=True).find
        if real := [name for name in never_true if find(name) >= 0]:
            raise ValueError(f"it has no costs for a true {listed(real)}")
        if not known:
            notes.warn(f"it has no costs for a true {listed(never_true)}, so each mistake costs 1")


def _weka_entries(text: Text, order: list[Any] | None) -> list[Entry]:
    """A size and then a row for each true class, or the same as `[0 5; 1 0]`."""
    lines = ((number, line.partition("%")[0].strip()) for number, line in text.lines())
    content = ((number, line) for number, line in lines if _is_content(line))
    number, first = next(content)
    if first.startswith("["):
        rows = [(number, row.replace(",", " ").split()) for row in first[1:-1].split(";")]
        sizes = [len(rows)] * 2
    else:
        sizes = [int(size[:9]) for size in first.split()]
        check_count(max(sizes))
        rows = [(number, line.split()) for number, line in content]
    if {len(rows), *sizes, *(len(row) for _, row in rows)} != {sizes[0]}:
        raise ValueError(
            "a Weka cost file gives its size, such as '2 2', and then that many rows of that many "
            "costs; any other matrix needs labels, and true\\predicted in its corner cell"
        )
    if order is None:
        how = "--class-order A,B" if on_command_line.get() else "classes=X.classes"
        raise ValueError(
            "a Weka cost file does not name its classes, which follow the ARFF declaration; "
            f"give them in that order, as in {how}"
        )
    if len(order) != len(rows):
        raise ValueError(
            f"it is for {len(rows)} classes, but there are {len(order)}: {listed(order)}"
        )
    return [
        Entry(number, str(true), str(predicted), cell)
        for true, (number, row) in zip(order, rows, strict=True)
        for predicted, cell in zip(order, row, strict=True)
    ]


def _c50_entries(text: Text) -> list[Entry]:
    entries = []
    for number, line in text.lines():
        if match := _C50_ENTRY.fullmatch(content := c45_content(line)):
            predicted, true = c45_values(f"{match[1]},{match[2]}")
            entries.append(Entry(number, true, predicted, match[3]))
            if predicted == true and match[3].strip("0."):
                text.notes.warn(
                    f"line {number:,} gives a cost for predicting {shown(true)} correctly, which "
                    "C5.0 ignores; it is used here, so remove the line if it is not meant"
                )
        elif _is_content(content):
            raise ValueError(
                f"line {number:,} should be 'PREDICTED, TRUE: COST', not {shown(line)}"
            )
    return entries


def _c50_classes(text: Text) -> list[str] | None:
    if (path := sibling(text.path, ".names")) is None:
        return None
    fields, target = read_names(path, None, Notes(path))
    return list(fields[target].values or ()) or None


def _costs(entries: list[Entry], separator: str, known: list[Any] | None, notes: Notes) -> Costs:
    if not entries:
        raise ValueError("it has no costs")
    label = _labels(entries, known, notes)
    classes = list(dict.fromkeys([*(known or ()), *label.values()]))
    position = {str(name): at for at, name in enumerate(classes)}
    renamed = [Entry(line, str(label[a]), str(label[b]), cell) for line, a, b, cell in entries]
    given = [e for e in renamed if e.first != e.second or e.cell not in ("", *DASHES)]
    costs = by_pair(given, _values(given, separator))
    has_formulas = any(isinstance(cost, str) for cost in costs.values())
    matrix = (1 - np.eye(len(classes))).astype(object if has_formulas else np.float64)
    for (true, predicted), cost in costs.items():
        matrix[position[true], position[predicted]] = cost
    return cost_matrix(matrix, rows="true", classes=classes)


def _values(entries: list[Entry], separator: str) -> list[float | str]:
    formulas = {cell: formula_in(cell) for cell in {entry.cell for entry in entries}}
    for line, _, _, cell in entries:
        if formulas[cell] and separator != "," and re.search(r"\d,\d", cell):
            raise ValueError(
                f"line {line:,} has {shown(cell)}, whose comma may be a decimal mark; in a "
                "formula, write a decimal point, and a space after any comma"
            )
    numbers = iter(amounts([entry for entry in entries if not formulas[entry.cell]], separator))
    return [formulas[entry.cell] or next(numbers) for entry in entries]


def _labels(entries: list[Entry], known: list[Any] | None, notes: Notes) -> dict[str, Any]:
    """The label that each name in the file stands for."""
    names = names_in(entries)
    if not known:
        check_distinct(names)
        return {name: name for name in names}
    find = Spellings(known, is_lenient=True).find
    label = {name: known[find(name)] for name in names if find(name) >= 0}
    if extra := [name for name in names if name not in label]:
        # A reject option, such as "refer", is told from a misspelling by the company it keeps.
        are_predictions = set(extra) <= {entry.second for entry in entries}
        if not are_predictions or len(set(label.values())) < len(known):
            raise ValueError(
                f"it has costs for {listed(extra)}, but the classes are {listed(known)}"
            )
        check_distinct(extra)
        notes.warn(f"the data has no class {listed(extra)}, which is taken as a reject option")
        is_text = isinstance(known[0], str)
        if not is_text and not all(re.fullmatch(r"-?\d+", name) for name in extra):
            raise ValueError(
                f"it names {listed(extra)}, but the classes are numbers, {listed(known)}"
            )
        label |= {name: name if is_text else int(name) for name in extra}
    return label
