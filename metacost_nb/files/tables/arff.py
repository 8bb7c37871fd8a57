"""Weka's ARFF, dense or sparse."""

from __future__ import annotations

import re
from collections.abc import Iterator

from metacost_nb.common.checks import shown
from metacost_nb.files.tables.decoding import Text
from metacost_nb.files.tables.raw_table import (
    ColumnSpec,
    RawTable,
    Record,
    check_declared,
    declared_table,
)
from metacost_nb.files.tables.spelling import Cell, Exact, text_of, tidy
from metacost_nb.table.tables import repeated

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.I)
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}},'"]|[^\s{{}},%]+""")
_NEEDS_TOKENS = re.compile(r"""['"{%\s]""")
_START = re.compile(r"^[ \t]*@(relation|attribute)\s", re.I | re.M)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_KINDS = dict.fromkeys(["numeric", "real", "integer"], "numeric") | {
    "string": "text",
    "date": "date",
}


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
            specs.append(_spec(number, line))
    else:
        raise ValueError("it has no @data line")
    if not specs:
        raise ValueError("it has no @attribute lines")
    check_declared(specs)
    return declared_table(specs, _rows(content, specs))


def _spec(number: int, line: str) -> ColumnSpec:
    if not (match := _ATTRIBUTE.fullmatch(line)):
        raise ValueError(f"line {number:,} should be '@attribute NAME TYPE', not {shown(line)}")
    name, tokens = tidy(text_of(_unquoted(match[1]))), _tokens(number, match[2]) or [""]
    if tokens[0] == "{" and tokens[-1] == "}":
        values = [text_of(tidy(value)) for value in _values(tokens[1:-1])]
        return ColumnSpec(name, "categorical", tuple(dict.fromkeys(values)))
    if tokens[0].lower() not in _KINDS:
        raise ValueError(
            f"line {number:,} gives {shown(name)} the type {shown(match[2])}; only numeric, "
            "string, date and {a, list, of, values} can be read"
        )
    return ColumnSpec(name, _KINDS[tokens[0].lower()])


def _rows(lines: Iterator[tuple[int, str]], specs: list[ColumnSpec]) -> Iterator[Record]:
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
