"""The `.names` and `.data` files of C4.5 and C5.0."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from metacost_nb.common.checks import listed, shown
from metacost_nb.files.tables.decoding import Text, open_text
from metacost_nb.files.tables.options import Notes, ReadingOptions, option
from metacost_nb.files.tables.raw_table import (
    ColumnSpec,
    RawTable,
    Record,
    check_declared,
    declared_table,
)
from metacost_nb.files.tables.spelling import Cell, Exact, tidy
from metacost_nb.table.column_types import LeftOut

_DATA_SUFFIXES = (".data", ".test", ".cases")

_KINDS = {"continuous": "numeric", "date": "date", "time": "date", "timestamp": "date"}
# An escaped character waits as a private-use one until the text has been split.
_ESCAPED = {mark: chr(0xF8F0 + at) for at, mark in enumerate(",:.|\\")}
_RESTORED = str.maketrans({stand_in: mark for mark, stand_in in _ESCAPED.items()})
_DECLARATION = re.compile(r"[^:]+:\s*(continuous|(\S+( \d+)?|[^,]*,.*)\.)")
_NOT_APPLICABLE = "N/A"


class Names(NamedTuple):
    specs: list[ColumnSpec]
    target: int


def sibling(path: str | None, suffix: str) -> str | None:
    """The file of the same stem with this suffix, if there is one."""
    stem = os.path.splitext(re.sub(r"(?i)\.gz$", "", path or ""))[0]
    found = (stem + end for end in (suffix, suffix.upper(), suffix + ".gz"))
    return next(filter(os.path.isfile, found), None) if path else None


def read_names(path: str, encoding: str | None, notes: Notes) -> Names:
    with open_text(path, encoding) as text:
        entries = list(_entries(text))
        if len(entries) < 2:
            raise ValueError("it should list the classes, and then the attributes")
        (_, first), *rest = entries
        specs = _specs(rest, notes)
        names, classes = [spec.name for spec in specs], split(first)
        if ":" in first:
            raise ValueError("its first entry should list the classes or name the target")
        if len(classes) == 1 and classes[0] in names:
            return Names(specs, names.index(classes[0]))
        name = "class"
        while name in names:
            name += "_"
        return Names([*specs, ColumnSpec(name, "categorical", tuple(classes))], len(specs))


def read_c45(text: Text, options: ReadingOptions) -> RawTable | None:
    """The table, unless no `.names` file beside it declares one."""
    path, is_wanted = sibling(text.path, ".names"), options.format == "c4.5"
    if path is None and is_wanted:
        raise ValueError("a C4.5 file needs a .names file of the same name beside it")
    if path is None or not (is_wanted or text.suffix() in _DATA_SUFFIXES):
        return None
    try:
        names = read_names(path, options.encoding, text.notes)
    except ValueError as error:
        if is_wanted or not _is_description(path, options.encoding):
            hint = f"correct it, or pass it over with {option('format', 'csv')}"
            raise ValueError(f"{error}; {hint}") from None
        text.notes.warn(f"read as plain CSV, since its names are not C4.5's ({error})")
        return None
    return declared_table(names.specs, _rows(text, names), names.target)


def _is_description(path: str, encoding: str | None) -> bool:
    """Whether a .names file is mostly prose, as many of the UCI's are, and not declarations."""
    with open_text(path, encoding) as text:
        lines = [line for _, raw in text.lines() if (line := content(raw)) and line[-1] not in ",:"]
    n_declarations = sum(bool(_DECLARATION.fullmatch(line)) for line in lines)
    return not n_declarations or 2 * n_declarations < len(lines) - 1


def content(line: str) -> str:
    """A line without its comment, and with its escaped characters hidden from `split`."""
    if "\\" in line:
        line = re.sub(r"\\(.)", lambda match: _ESCAPED.get(match[1], match[1]), line)
    return line.partition("|")[0].strip()


def split(text: str) -> list[str]:
    return [_name(part) for part in text.split(",")]


def _name(text: str) -> str:
    return str(tidy(" ".join(text.split()).translate(_RESTORED)))


def _entries(text: Text) -> Iterator[tuple[int, str]]:
    """An entry ends at a period before a space, or at a line end unless more is due."""
    pending: list[str] = []
    for number, line in text.lines():
        *ended, rest = re.split(r"\.(?:\s+|$)", content(line))
        if rest and not rest.endswith((",", ":", "=")):
            ended, rest = [*ended, rest], ""
        for last in ended:
            if entry := " ".join([*pending, last]):
                yield number, entry
            pending = []
        if rest:
            pending.append(rest)
    if pending:
        raise ValueError(f"it ends in the middle of {shown(' '.join(pending))}")


def _specs(entries: list[tuple[int, str]], notes: Notes) -> list[ColumnSpec]:
    specs: list[ColumnSpec] = []
    declared = {_name(entry.partition(":")[0]) for _, entry in entries}
    for number, entry in entries:
        name, colon, kind = entry.partition(":")
        name = _name(name)
        if not colon or not name:
            raise ValueError(f"line {number:,} should be 'NAME: TYPE.', not {shown(entry)}")
        if kind.startswith("="):
            notes.warn(f"left out {shown(name)}: attributes given by a formula are not computed")
        elif name in ("attributes excluded", "attributes included"):
            chosen, is_wanted = set(split(kind)), name.endswith("included")
            if unknown := sorted(chosen - declared - {""}):
                raise ValueError(f"line {number:,} lists {listed(unknown)}, which is no attribute")
            specs = [
                f
                if (f.name in chosen) == is_wanted
                else f._replace(kind="unused", reason="excluded")
                for f in specs
            ]
        else:
            specs.append(_spec(number, name, kind.strip()))
    check_declared(specs)
    return specs


def _spec(number: int, name: str, kind: str) -> ColumnSpec:
    word = kind.lower()
    if word in ("ignore", "label"):
        return ColumnSpec(name, "unused", reason=f"declared as {word}")
    if name == "case weight":
        return ColumnSpec(name, "unused", reason=LeftOut.WEIGHTS)
    if word in _KINDS:
        return ColumnSpec(name, _KINDS[word])
    if re.fullmatch(r"discrete(\s+\d+)?", word):
        return ColumnSpec(name, "categorical")
    values = split(kind.removeprefix("[ordered]"))
    if len(values) == 1 and len(values[0].split()) > 2:
        raise ValueError(f"line {number:,} gives {shown(name)} the unknown type {shown(kind)}")
    distinct = tuple(dict.fromkeys(values))
    return ColumnSpec(name, "categorical", distinct, distinct if "[ordered]" in kind else None)


def _rows(text: Text, names: Names) -> Iterator[Record]:
    """C5.0's N/A is not a missing value, but a further value of each attribute."""
    among_numbers: dict[str, None] = {}
    for number, line in text.lines():
        if row := content(line).removesuffix("."):
            is_plain = row.isascii() and "  " not in row and "\t" not in row
            cells: list[Cell] = row.split(",") if is_plain else split(row)
            for j, spec in enumerate(names.specs[: len(cells)] if _NOT_APPLICABLE in row else ()):
                if cells[j].strip() == _NOT_APPLICABLE and j != names.target:
                    if spec.kind == "categorical":
                        cells[j] = Exact(_NOT_APPLICABLE)
                    elif spec.kind == "numeric":
                        among_numbers[spec.name] = None
            yield number, cells
    if among_numbers:
        text.notes.warn(
            f"N/A (not applicable) in {listed(among_numbers, 4)} was read as missing, since a "
            "column of numbers cannot hold it; if it matters, add a column that says where it is"
        )
