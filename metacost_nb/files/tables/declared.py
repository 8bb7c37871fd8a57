"""Formats that declare their columns: ARFF, and the `.names` and `.data` of C4.5 and C5.0."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Iterator

from metacost_nb.common.checks import listed, shown
from metacost_nb.files.tables.decoding import Text, open_text
from metacost_nb.files.tables.options import Notes, ReadingOptions, option
from metacost_nb.files.tables.raw_table import (
    MAX_CELL,
    ColumnSpec,
    RawTable,
    Record,
    as_block,
    block_rows,
    check_width,
    long_cell,
)
from metacost_nb.files.tables.spelling import Cell, Exact, text_of, tidy
from metacost_nb.table.column_types import LeftOut
from metacost_nb.table.tables import repeated

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.I)
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}},'"]|[^\s{{}},%]+""")
_NEEDS_TOKENS = re.compile(r"""['"{%\s]""")
_START = re.compile(r"^[ \t]*@(relation|attribute)\s", re.I | re.M)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_ARFF_KINDS = dict.fromkeys(["numeric", "real", "integer"], "numeric")
_ARFF_KINDS |= {"string": "text", "date": "date"}

_DATA_SUFFIXES = (".data", ".test", ".cases")
_C45_KINDS = {"continuous": "numeric", "date": "date", "time": "date", "timestamp": "date"}
# An escaped character waits as a private-use one until the text has been split.
_ESCAPED = {mark: chr(0xF8F0 + at) for at, mark in enumerate(",:.|\\")}
_RESTORED = str.maketrans({stand_in: mark for mark, stand_in in _ESCAPED.items()})
_DECLARATION = re.compile(r"[^:]+:\s*(continuous|(\S+( \d+)?|[^,]*,.*)\.)")
_NOT_APPLICABLE = "N/A"


def is_arff(text: Text) -> bool:
    first = re.search(r"^[ \t]*[^%\s]", text.head, re.M)
    return text.suffix() == ".arff" or bool(first and _START.match(text.head, first.start()))


def read_arff(text: Text) -> RawTable:
    lines = ((number, line.strip()) for number, line in text.lines())
    content = ((number, line) for number, line in lines if line and not line.startswith("%"))
    specs = []
    for number, line in content:
        if line.lower().startswith("@data"):
            break
        if not line.lower().startswith("@relation"):
            specs.append(_arff_spec(number, line))
    else:
        raise ValueError("it has no @data line")
    if not specs:
        raise ValueError("it has no @attribute lines")
    _check_specs(specs)
    return _table(specs, _arff_rows(content, specs))


def _arff_spec(number: int, line: str) -> ColumnSpec:
    if not (match := _ATTRIBUTE.fullmatch(line)):
        raise ValueError(f"line {number:,} should be '@attribute NAME TYPE', not {shown(line)}")
    name, tokens = tidy(text_of(_unquoted(match[1]))), _tokens(number, match[2]) or [""]
    if tokens[0] == "{" and tokens[-1] == "}":
        values = [text_of(tidy(value)) for value in _values(tokens[1:-1])]
        return ColumnSpec(name, "categorical", tuple(dict.fromkeys(values)))
    if tokens[0].lower() not in _ARFF_KINDS:
        raise ValueError(
            f"line {number:,} gives {shown(name)} the type {shown(match[2])}; only numeric, "
            "string, date and {a, list, of, values} can be read"
        )
    return ColumnSpec(name, _ARFF_KINDS[tokens[0].lower()])


def _arff_rows(lines: Iterator[tuple[int, str]], specs: list[ColumnSpec]) -> Iterator[Record]:
    # What a sparse row leaves out is zero, which for a list of values is the first.
    zeros = [
        _marked(f.values[0]) if f.values else "0" if f.kind == "numeric" else "?" for f in specs
    ]
    declared = [set(spec.values or ()) for spec in specs]
    for number, line in lines:
        if not _NEEDS_TOKENS.search(line):
            cells = line.removesuffix(",").split(",")
        elif (tokens := _without_weight(number, _tokens(number, line)))[0] == "{":
            cells = _sparse(number, tokens, zeros)
        else:
            cells = _values(tokens)
        if Exact in map(type, cells):
            for j, cell in enumerate(cells[: len(specs)]):
                if specs[j].kind != "text" and text_of(cell) not in declared[j]:
                    cells[j] = text_of(cell)  # some writers quote a missing value or a number too
        yield number, cells


def _tokens(number: int, text: str) -> list[str]:
    tokens = [token for token in _TOKEN.findall(text) if not token.startswith("%")]
    if "'" in tokens or '"' in tokens:
        raise ValueError(f"line {number:,} opens a quote that is not closed")
    return tokens


def _values(tokens: list[str]) -> list[Cell]:
    """Commas part the values if there are any; else spaces do."""
    if "," not in tokens:
        return [_unquoted(token) for token in tokens]
    groups: list[list[Cell]] = [[]]
    for token in tokens[:-1] if tokens[-1] == "," else tokens:
        if token == ",":
            groups.append([])
        else:
            groups[-1].append(_unquoted(token))
    return [group[0] if len(group) == 1 else " ".join(map(text_of, group)) for group in groups]


def _without_weight(number: int, tokens: list[str]) -> list[str]:
    if len(tokens) < 4 or tokens[-3] != "{" or tokens[-1] != "}":
        return tokens
    if not re.fullmatch(r"1(\.0*)?", tokens[-2]):
        raise ValueError(
            f"line {number:,} gives its row the weight {shown(tokens[-2])}, and weights cannot be "
            "read from a file; remove them, and repeat the rows or pass sample_weight"
        )
    return tokens[:-4] if tokens[-4] == "," and len(tokens) > 4 else tokens[:-3]


def _sparse(number: int, tokens: list[str], zeros: list[Cell]) -> list[Cell]:
    items = [token for token in tokens[1:-1] if token != ","]
    places = [int(item) if item.isdecimal() and len(item) < 10 else -1 for item in items[::2]]
    is_in_range = all(0 <= place < len(zeros) for place in places)
    if tokens[-1] != "}" or len(items) % 2 or not is_in_range or repeated(places):
        raise ValueError(
            f"line {number:,} should be '{{INDEX VALUE, ...}}', with each index from 0 to "
            f"{len(zeros) - 1} at most once"
        )
    cells = zeros.copy()
    for place, value in zip(places, items[1::2], strict=True):
        cells[place] = _unquoted(value)
    return cells


def _unquoted(token: str) -> Cell:
    if token[0] not in "'\"":
        return token
    return _marked(re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1]))


def _marked(value: str) -> Cell:
    """In quotes, a question mark is a value, and spaces are part of one."""
    is_plain = value == value.strip() and value not in ("?", "")
    return value if is_plain else Exact(value)


def sibling(path: str | None, suffix: str) -> str | None:
    """The file of the same stem with this suffix, if there is one."""
    stem = os.path.splitext(re.sub(r"(?i)\.gz$", "", path or ""))[0]
    found = (stem + end for end in (suffix, suffix.upper(), suffix + ".gz"))
    return next(filter(os.path.isfile, found), None) if path else None


def read_names(path: str, encoding: str | None, notes: Notes) -> tuple[list[ColumnSpec], int]:
    """The columns that a .names file declares, and the position of the target."""
    with open_text(path, encoding) as text:
        entries = list(_entries(text))
        if len(entries) < 2:
            raise ValueError("it should list the classes, and then the attributes")
        (_, first), *rest = entries
        specs = _c45_specs(rest, notes)
        names, classes = [spec.name for spec in specs], c45_values(first)
        if ":" in first:
            raise ValueError("its first entry should list the classes or name the target")
        if len(classes) == 1 and classes[0] in names:
            return specs, names.index(classes[0])
        name = "class"
        while name in names:
            name += "_"
        return [*specs, ColumnSpec(name, "categorical", tuple(classes))], len(specs)


def read_c45(text: Text, options: ReadingOptions) -> RawTable | None:
    """The table, unless no `.names` file beside it declares one."""
    path, is_wanted = sibling(text.path, ".names"), options.format == "c4.5"
    if path is None and is_wanted:
        raise ValueError("a C4.5 file needs a .names file of the same name beside it")
    if path is None or not (is_wanted or text.suffix() in _DATA_SUFFIXES):
        return None
    try:
        specs, target = read_names(path, options.encoding, text.notes)
    except ValueError as error:
        if is_wanted or not _is_description(path, options.encoding):
            hint = f"correct it, or pass it over with {option('format', 'csv')}"
            raise ValueError(f"{error}; {hint}") from None
        text.notes.warn(f"read as plain CSV, since its names are not C4.5's ({error})")
        return None
    return _table(specs, _c45_rows(text, specs, target), target)


def _is_description(path: str, encoding: str | None) -> bool:
    """Whether a .names file is mostly prose, as many of the UCI's are, and not declarations."""
    with open_text(path, encoding) as text:
        lines = [
            line for _, raw in text.lines() if (line := c45_content(raw)) and line[-1] not in ",:"
        ]
    n_declarations = sum(bool(_DECLARATION.fullmatch(line)) for line in lines)
    return not n_declarations or 2 * n_declarations < len(lines) - 1


def c45_content(line: str) -> str:
    """A line without its comment, and with its escaped characters hidden from `c45_values`."""
    if "\\" in line:
        line = re.sub(r"\\(.)", lambda match: _ESCAPED.get(match[1], match[1]), line)
    return line.partition("|")[0].strip()


def c45_values(text: str) -> list[str]:
    return [_name(part) for part in text.split(",")]


def _name(text: str) -> str:
    return str(tidy(" ".join(text.split()).translate(_RESTORED)))


def _entries(text: Text) -> Iterator[tuple[int, str]]:
    """An entry ends at a period before a space, or at a line end unless more is due."""
    pending: list[str] = []
    for number, line in text.lines():
        *ended, rest = re.split(r"\.(?:\s+|$)", c45_content(line))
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


def _c45_specs(entries: list[tuple[int, str]], notes: Notes) -> list[ColumnSpec]:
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
            chosen, is_wanted = set(c45_values(kind)), name.endswith("included")
            if unknown := sorted(chosen - declared - {""}):
                raise ValueError(f"line {number:,} lists {listed(unknown)}, which is no attribute")
            for j, spec in enumerate(specs):
                if (spec.name in chosen) != is_wanted:
                    specs[j] = spec._replace(kind="unused", reason="excluded")
        else:
            specs.append(_c45_spec(number, name, kind.strip()))
    _check_specs(specs)
    return specs


def _c45_spec(number: int, name: str, kind: str) -> ColumnSpec:
    word = kind.lower()
    if word in ("ignore", "label"):
        return ColumnSpec(name, "unused", reason=f"declared as {word}")
    if name == "case weight":
        return ColumnSpec(name, "unused", reason=LeftOut.WEIGHTS)
    if word in _C45_KINDS:
        return ColumnSpec(name, _C45_KINDS[word])
    if re.fullmatch(r"discrete(\s+\d+)?", word):
        return ColumnSpec(name, "categorical")
    values = c45_values(kind.removeprefix("[ordered]"))
    if len(values) == 1 and len(values[0].split()) > 2:
        raise ValueError(f"line {number:,} gives {shown(name)} the unknown type {shown(kind)}")
    distinct = tuple(dict.fromkeys(values))
    return ColumnSpec(name, "categorical", distinct, distinct if "[ordered]" in kind else None)


def _c45_rows(text: Text, specs: list[ColumnSpec], target: int) -> Iterator[Record]:
    """C5.0's N/A is not a missing value, but a further value of each attribute."""
    among_numbers: dict[str, None] = {}
    for number, line in text.lines():
        if row := c45_content(line).removesuffix("."):
            is_plain = row.isascii() and "  " not in row and "\t" not in row
            cells: list[Cell] = row.split(",") if is_plain else c45_values(row)
            for j, spec in enumerate(specs[: len(cells)] if _NOT_APPLICABLE in row else ()):
                if cells[j].strip() == _NOT_APPLICABLE and j != target:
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


def _table(
    specs: list[ColumnSpec], records: Iterable[Record], target: int | None = None
) -> RawTable:
    """The table of a format that declares its columns, and writes a missing value as `?`."""

    def checked(line: int, cells: list[Cell]) -> Record:
        if len(cells) != len(specs):
            raise ValueError(
                f"line {line:,} has {len(cells):,} values, but {len(specs):,} are declared"
            )
        if max(map(len, cells)) > MAX_CELL:
            raise ValueError(long_cell(line))
        return line, cells

    rows, n_rows = itertools.starmap(checked, records), block_rows(len(specs))
    batches = iter(lambda: list(itertools.islice(rows, n_rows)), [])
    return RawTable(specs, map(as_block, batches), target, missing_mark="?")


def _check_specs(specs: list[ColumnSpec]) -> None:
    check_width(len(specs))
    if twice := repeated([spec.name for spec in specs]):
        raise ValueError(f"more than one attribute is named {listed(twice)}")
