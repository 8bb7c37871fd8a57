"""A C file being written: its constant tables, its functions and its literals."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from itertools import accumulate
from string import Template
from typing import Any

import numpy as np

from metacost_nb.export.c.inputs import Inputs

# An integer export gives a probability in this many parts, which a 16-bit int can hold.
PROBABILITY_PARTS = 10_000
# C99 promises string literals of this length, and no longer.
_LONGEST_LITERAL = 4095
# The others could end a string, form a trigraph or a comment, or be expanded by our templates.
_PLAIN = frozenset(range(32, 127)) - frozenset(b'"\\?*$')
_INTEGER_TYPES = ("uint8", "int8", "int16", "uint16", "int32")
# About what a second look-up adds to the code, in bytes.
_LOOK_UP_BYTES = 16
_LARGEST_OBJECT = 2**15 - 1  # bytes, for avr-gcc

_TABLE = """
static const $stored ${self}_[] ${name}_FLASH = {
$entries
};
static inline $type $self(int at) { $stored v; ${name}_READ(v, ${self}_[at]); return v; }
"""

_IS_CATEGORY = """
static int $self($input value, int n_categories)
{
    return value >= 0 && value < ($input)n_categories && ($input)(int)value == value;
}
"""

_PROBABILITY = """
static $type $self(const $input *x, int position)
{
    const int at = $outcome;
    (void)x;
    return at < 0 ? -1 : $table(at * $K + position);
}
"""


class CSource:
    """Every name starts with `name`, so that several models can share one translation unit.

    A table is read through a function, `table(at)`, which hides where and how it is stored.
    `table_bytes`, `stack_bytes` and `largest_int` say what the file needs of its target.
    """

    def __init__(self, name: str, inputs: Inputs) -> None:
        self.name, self.inputs = name, inputs
        self.schema, self.n_classes = inputs.schema, len(inputs.model.classes)
        self.thresholds: set[tuple[int, float]] = set()  # (feature, value): those that matter
        self.probability_type = "int" if inputs.is_integer else inputs.c_type
        self.operands: set[int] = set()  # the features that a formula uses
        self.parts: list[str] = []
        self.prototypes: list[str] = []  # of the functions that only some models have
        self.table_bytes: dict[str, int] = {}  # by name
        self.stack_bytes = self.largest_int = 0
        self._names: dict[str, str] = {}
        self._uses: dict[str, int] = {}

    def define(self, hint: str, template: str, /, **values: Any) -> str:
        """Add a definition, unless it is already there, and give the name that stands for $self."""
        values |= {"name": self.name, "input": self.inputs.c_type, "K": self.n_classes}
        text = Template(template).safe_substitute(values)
        if text not in self._names:
            count = self._uses[hint] = self._uses.get(hint, 0) + 1
            self._names[text] = f"{self.name}_{hint}{count if count > 1 else ''}"
            self.parts.append(Template(text).safe_substitute(self=self._names[text]))
        return self._names[text]

    def function(self, hint: str, c_type: str, lines: Sequence[str], arguments: str = "") -> str:
        """Define a function of `x` and any further `arguments`, and give its name."""
        body = "".join(f"    {line}\n" for line in ("(void)x;", *lines))
        return self.define(
            hint, f"static inline {c_type} $self(const $input *x{arguments})\n{{\n{body}}}"
        )

    def integers(self, hint: str, values: Any) -> str:
        values = np.ravel(values).astype(np.int64)
        self.largest_int = max(self.largest_int, int(abs(values).max(initial=0)))
        return self._table(hint, "int", *_narrowest(values))

    def values(self, hint: str, values: Any) -> str:
        """A table in the type of the inputs, rounded to the nearest."""
        with np.errstate(all="ignore"):
            values = np.ravel(values).astype(self.inputs.dtype)
        c_type = self.inputs.c_type
        stored, values = _narrowest(values) if self.inputs.is_integer else (c_type, values)
        return self._table(hint, c_type, stored, values)

    def binary64s(self, hint: str, values: Any) -> str:
        """A table of float64 values as their bits, for the arithmetic of binary64.py."""
        bits = np.ravel(values).astype(np.float64).view(np.uint64)
        return self._table(hint, "uint64_t", "uint64_t", bits)

    def indexed(self, position: str, results: Sequence[int]) -> str:
        """An expression for `results[position]`."""
        is_same = list(results) == list(range(len(results)))
        return position if is_same else f"{self.integers('result', results)}({position})"

    def probability(self, estimates: Any, outcome: str) -> str:
        """An expression for `estimates[outcome, position]`, or for -1 if the outcome is -1."""
        if self.inputs.is_integer:
            table = self.integers("estimates", np.rint(estimates * PROBABILITY_PARTS))
        else:
            table = self.values("estimates", estimates)
        values = {"type": self.probability_type, "table": table, "outcome": outcome}
        return self.define("estimate", _PROBABILITY, **values) + "(x, position)"

    def texts(self, hint: str, values: Sequence[Any], in_flash: bool) -> tuple[str, list[int]]:
        """An array of char that holds the values end to end, and where each of them starts."""
        texts = [utf8(str(value)) + b"\0" for value in values]
        if (length := sum(map(len, texts))) > _LONGEST_LITERAL:
            body = " {\n" + _wrapped([f"'\\{b:03o}'" for text in texts for b in text]) + "\n}"
        else:
            body = "".join(f"\n    {string(text)}" for text in texts) or ' ""'
        place = " ${name}_FLASH" if in_flash else ""
        name = self.define(hint, f"static const char $self[]{place} ={body};")
        self.table_bytes[name] = length
        return name, list(accumulate(map(len, texts), initial=0))

    def is_missing(self, value: str) -> str:
        """The test for a numeric column. It is "0" if the caller has no way to mark a value."""
        if not self.inputs.is_integer:
            return f"{value} != {value}"
        return f"{value} == {self.name.upper()}_MISSING" if self.inputs.missing else "0"

    def is_no_category(self, value: str, n_categories: int | str) -> str:
        if self.inputs.is_integer:
            unsigned = "unsigned" if self.inputs.dtype == "int16" else "uint32_t"
            return f"({unsigned}){value} >= ({unsigned}){n_categories}"
        return f"!{self.define('is_category', _IS_CATEGORY)}({value}, {n_categories})"

    def _table(self, hint: str, c_type: str, stored: str, values: Any) -> str:
        """One value needs no table, and values that repeat are stored once, behind an index."""
        self.largest_int = max(self.largest_int, len(values))
        distinct, index = np.unique(values, return_inverse=True)
        head = f"static inline {c_type} $self(int at)"
        if len(distinct) <= 1:
            constant = c_literal(values[0]) if len(values) else "0"
            return self.define("constant", f"{head} {{ (void)at; return {constant}; }}")
        if distinct.nbytes + _narrowest(index)[1].nbytes + _LOOK_UP_BYTES < values.nbytes:
            inner = self._table(f"{hint}_set", c_type, stored, distinct)
            position = self.integers(f"{hint}_index", index)
            return self.define(hint, f"{head} {{ return {inner}({position}(at)); }}")
        if _LARGEST_OBJECT < values.nbytes < 2 * _LARGEST_OBJECT:  # any larger is too large anyway
            half = len(values) // 2
            low, high = (self._table(hint, c_type, stored, own) for own in np.split(values, [half]))
            value = f"at < {half} ? {low}(at) : {high}(at - {half})"
            return self.define(hint, f"{head} {{ return {value}; }}")
        entries = _wrapped([c_literal(value) for value in values])
        name = self.define(hint, _TABLE, type=c_type, stored=stored, entries=entries)
        self.table_bytes[name] = values.nbytes
        return name


def c_literal(value: Any) -> str:
    """A NumPy scalar. A float is the shortest decimal for it, as C++11 has no hexadecimal ones."""
    if value.dtype == np.uint64:
        return f"0x{value:X}u"
    if value.dtype.kind != "f":
        return "-2147483647 - 1" if int(value) == -(2**31) else str(value)
    return np.format_float_scientific(value, trim="0") + ("f" if value.dtype == np.float32 else "")


def utf8(text: str) -> bytes:
    """A NUL would end the text, so it becomes the bytes C0 80."""
    return text.encode("utf-8", "surrogatepass").replace(b"\0", b"\xc0\x80")


def string(data: bytes) -> str:
    """A literal in plain ASCII, which is safe in a comment too."""
    return '"' + "".join(chr(b) if b in _PLAIN else f"\\{b:03o}" for b in data) + '"'


def _narrowest(values: Any) -> tuple[str, Any]:
    dtype = next(name for name in _INTEGER_TYPES if (values.astype(name) == values).all())
    return f"{dtype}_t", values.astype(dtype)


def _wrapped(literals: Sequence[str]) -> str:
    return textwrap.indent(textwrap.fill(", ".join(literals), 96, break_on_hyphens=False), "    ")
