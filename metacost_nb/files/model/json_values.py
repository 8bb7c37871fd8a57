"""A model file's JSON: its layout, its checksum, and checked access whose errors name the entry."""

from __future__ import annotations

import binascii
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import listed, shown
from metacost_nb.rules.definitions import with_column
from metacost_nb.table.cells import Value, canonical, is_whole
from metacost_nb.table.schema import Schema

_LARGEST = sys.float_info.max
# No sum or square of numbers up to this size can overflow.
SAFE = 1e100
# How far a sum may be off, as a share of it: enough for numbers written with seven digits.
SUM_TOLERANCE = 1e-6
_WIDTH = 100
# Above the 10 levels of an ensemble of rule lists, and far below Python's recursion limit.
_DEEPEST = 16


class JsonValue:
    """A value in the file, and the path that leads to it."""

    def __init__(self, value: Any, path: str = "") -> None:
        self.value, self.path = value, path

    def fault(self, wanted: str) -> ValueError:
        return ValueError(f"{self.path} must be {wanted}, but it is {shown(self.value)}")

    def __contains__(self, key: str) -> bool:
        if not isinstance(self.value, dict):
            raise self.fault("an object")
        return key in self.value

    def __getitem__(self, key: str) -> JsonValue:
        path = f"{self.path}.{key}" if self.path else key
        if key not in self:
            raise ValueError(f"{path} is missing")
        return JsonValue(self.value[key], path)

    def get(self, key: str, default: Any) -> JsonValue:
        return self[key] if key in self else JsonValue(default)

    def only(self, keys: str) -> JsonValue:
        """Itself, if it is an object with no other keys, such as a misspelt one."""
        if not isinstance(self.value, dict):
            raise self.fault("an object")
        if unknown := sorted(self.value.keys() - keys.split()):
            raise ValueError(f"{self.path or 'it'} has the unknown entry {shown(unknown[0])}")
        return self

    def items(self, least: int = 0, most: int = 2**31 - 1) -> list[JsonValue]:
        if not isinstance(self.value, list):
            raise self.fault("a list")
        if len(self.value) < least:
            raise self.fault(f"a list of {'' if least == most else 'at least '}{least:,}")
        if len(self.value) > most:
            raise self.fault(f"a list of {'' if least == most else 'at most '}{most:,}")
        return [JsonValue(item, f"{self.path}[{at}]") for at, item in enumerate(self.value)]

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.fault("text")
        return self.value

    def choice(self, choices: Iterable[str]) -> str:
        if self.value not in (choices := list(choices)):
            raise self.fault(f"one of {listed(choices, 20)}")
        return self.text()

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            raise self.fault("true or false")
        return self.value

    def plain(self) -> Value:
        """A label or a category."""
        if not isinstance(self.value, (str, int)):
            self.number()
        return canonical(self.value)  # type: ignore[return-value]

    def whole(self, low: int, high: int) -> int:
        if type(self.value) not in (int, float) or not low <= self.value <= high or self.value % 1:
            raise self.fault(f"a whole number from {low} to {high}")
        return int(self.value)

    def number(self, low: float = -_LARGEST, high: float = _LARGEST) -> float:
        if type(self.value) not in (int, float) or not low <= self.value <= high:
            is_any = (low, high) == (-_LARGEST, _LARGEST)
            raise self.fault("a finite number" if is_any else f"a number from {low:g} to {high:g}")
        return float(self.value)

    def numbers(self, length: int, low: float = -_LARGEST, high: float = _LARGEST) -> list[float]:
        return [item.number(low, high) for item in self.items(length, length)]

    def matrix(self, n_rows: int, n_columns: int, limit: float = _LARGEST) -> Floats:
        return np.array([r.numbers(n_columns, -limit, limit) for r in self.items(n_rows, n_rows)])

    def shares(self, length: int) -> list[float]:
        values = self.numbers(length, 0, 1 + SUM_TOLERANCE)
        if abs(sum(values) - 1) > SUM_TOLERANCE:
            raise self.fault("numbers that sum to 1")
        return values

    def check_distinct(self, values: Sequence[Any], noun: str) -> None:
        """`values` are what was read from its items."""
        if len(set(values)) < len(values):
            raise self.fault(f"a list with each {noun} once")

    def check_rising(self, values: Iterable[Any]) -> None:
        if not all(low < high for low, high in pairwise(values)):
            raise self.fault("in rising order, with each value once")

    def position(self, positions: Mapping[Any, int], wanted: str) -> int:
        if isinstance(self.value, (list, dict)) or self.value not in positions:
            raise self.fault(wanted)
        return positions[self.value]


class Vocabulary:
    """The features, categories and classes. A file names them, and a predictor numbers them."""

    def __init__(self, schema: Schema, classes: list[Any]) -> None:
        self.schema, self.n_features = schema, len(schema.names)
        self.classes = [canonical(label) for label in classes]
        self._labels = _positions(self.classes)
        self._features = _positions(schema.names)
        self._categories = [_positions(known or ()) for known in schema.categories]

    def define(self, name: str, categories: Any) -> None:
        """Add a column that the model defines. One without a name goes by its place among those."""
        key = name or len(self.schema.names) - self.n_features
        if key in self._features:
            raise ValueError(f"the name of the definition {shown(key)} is not new")
        self._features[key] = len(self.schema.names)
        self._categories.append(_positions(categories or ()))
        self.schema = with_column(self.schema, key, categories)

    def label(self, source: JsonValue) -> int:
        return source.position(self._labels, "one of the classes")

    def feature(self, source: JsonValue) -> int:
        return source.position(self._features, "the name of a feature")

    def is_numeric(self, feature: int) -> bool:
        return self.schema.categories[feature] is None

    def category(self, feature: int, source: JsonValue) -> int:
        return source.position(self._categories[feature], "one of the feature's categories")

    def categories(self, feature: int, source: JsonValue) -> list[int]:
        members = sorted(self.category(feature, item) for item in source.items(least=1))
        source.check_distinct(members, "category")
        return members

    def values(self, feature: int, members: Iterable[int]) -> list[Value]:
        known = self.schema.categories[feature] or ()
        return [known[member] for member in members]

    def counts(self, source: JsonValue) -> list[float]:
        return source.numbers(len(self.classes), 0, SAFE)


def _positions(values: Iterable[Any]) -> dict[Any, int]:
    return {value: at for at, value in enumerate(values)}


def dumped(document: dict[str, Any]) -> bytes:
    # A lone surrogate has no UTF-8 form, and its backslash escape is also its JSON escape.
    return (_laid_out(_normalised(document), "") + "\n").encode("utf-8", "backslashreplace")


def parsed(content: bytes) -> Any:
    if not content.strip():
        raise ValueError("it is empty")
    try:
        return json.loads(content, object_pairs_hook=_object, parse_constant=_refuse_constant)
    except UnicodeDecodeError:
        raise ValueError("it is cut off, or is not a model file, which is UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is cut off, damaged or not JSON ({error})") from None
    except RecursionError:
        raise ValueError("it is nested too deeply to be a model file") from None


def checksum(document: dict[str, Any]) -> str:
    """Of the content alone, so that new line ends or indentation do not change it."""
    text = json.dumps(_normalised(document), sort_keys=True, separators=(",", ":"))
    return f"{binascii.crc32(text.encode('ascii')):08x}"


def _normalised(value: Any, depth: int = 0) -> Any:
    """With 1 for 1.0, since JSON tools do not keep the difference."""
    if depth > _DEEPEST:
        raise ValueError("it is nested too deeply to be a model file")
    if isinstance(value, dict):
        return {key: _normalised(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_normalised(item, depth + 1) for item in value]
    return int(value) if isinstance(value, float) and is_whole(value) else value


def _laid_out(value: Any, indent: str) -> str:
    """On one line if it is short, or holds nothing that nests further than a list of values."""
    line = json.dumps(value, ensure_ascii=False, allow_nan=False)
    if len(line) + len(indent) <= _WIDTH or _is_flat(value):
        return line
    inner = indent + " "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _laid_out(v, inner) for v in value) + f"\n{indent}]"
    if all(map(_is_flat, value.values())):
        return line
    entries = (f"{inner}{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"


def _is_flat(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return not any(isinstance(item, (list, dict)) for item in items)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        raise ValueError("it gives one entry twice in the same object")
    return entries


def _refuse_constant(name: str) -> None:
    raise ValueError(f"it holds {name}, but every number must be finite")
