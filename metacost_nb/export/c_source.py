"""A C file being written: its constant tables, its functions and its literals."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Sequence
from string import Template
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.export.numbers import is_whole
from metacost_nb.table.schema import Schema

# C99 promises string literals of this length, and no longer.
_LONGEST_LITERAL = 4095
# The others could end a string, form a trigraph or a comment, or be expanded by our templates.
_PLAIN = frozenset(range(32, 127)) - frozenset(b'"\\?*$')

_CODE = """
/* The category that a value stands for, or -1 if it stands for none. */
static int32_t $self($real value, int32_t n_categories)
{
    if (!(value >= 0 && value < ($real)n_categories)) return -1;
    return ($real)(int32_t)value == value ? (int32_t)value : -1;
}
"""


class CSource:
    """Every name starts with `name`, so that several models can share one translation unit."""

    def __init__(self, name: str, real: str, schema: Schema, n_classes: int) -> None:
        self.name, self.real, self.schema, self.n_classes = name, real, schema, n_classes
        self.parts: list[str] = []
        self._names: dict[str, str] = {}
        self._uses: dict[str, int] = {}

    def function(self, hint: str, template: str, **values: Any) -> str:
        """Add a definition, unless it is already there, and give the name that stands for $self."""
        text = Template(template).safe_substitute(values, real=self.real, K=self.n_classes)
        if text not in self._names:
            count = self._uses[hint] = self._uses.get(hint, 0) + 1
            self._names[text] = f"{self.name}_{hint}{count if count > 1 else ''}"
            self.parts.append(text.replace("$self", self._names[text]))
        return self._names[text]

    def table(self, hint: str, kind: str, literals: Sequence[str]) -> str:
        """C has no empty arrays, so such a table gets one entry that is never read."""
        lines, line = [], ""
        for literal in literals or ["0"]:
            if line and len(line) + len(literal) > 94:
                lines.append(line)
                line = ""
            line += f" {literal},"
        body = textwrap.indent("\n".join([*lines, line]), "   ")
        return self.function(hint, f"static {kind} const $self[] = {{\n{body}\n}};\n")

    def integers(self, hint: str, values: Any) -> str:
        values = [int(value) for value in values]
        return self.table(hint, index_type(max(values, default=0)), list(map(str, values)))

    def doubles(self, hint: str, values: Any) -> str:
        return self.table(hint, "double", [_literal(value) for value in np.ravel(values).tolist()])

    def reals(self, hint: str, values: Any) -> str:
        """In the type of the input, to the nearest."""
        if self.real == "double":
            return self.doubles(hint, values)
        with np.errstate(all="ignore"):
            rounded = np.ravel(values).astype(np.float32)
        return self.table(hint, "float", [_literal(value, "f") for value in rounded.tolist()])

    def thresholds(self, hint: str, values: Floats) -> str:
        """Rounded down, so that x <= threshold keeps its truth for every float x."""
        if self.real == "float":
            with np.errstate(all="ignore"):
                near = values.astype(np.float32)
                values = np.where(near > values, np.nextafter(near, np.float32(-np.inf)), near)
        return self.reals(hint, values)

    def texts(self, hint: str, values: Sequence[Any]) -> str:
        return self.table(hint, "const char *", [self._string(str(value)) for value in values])

    def category_of(self) -> str:
        return self.function("code", _CODE)

    def _string(self, text: str) -> str:
        """UTF-8 in plain ASCII source. A NUL would end it, so it becomes the bytes C0 80."""
        data = text.encode("utf-8", "surrogatepass").replace(b"\0", b"\xc0\x80")
        if len(data) > _LONGEST_LITERAL:
            return self.table("text", "char", [f"'\\{byte:03o}'" for byte in data + b"\0"])
        return '"' + "".join(chr(b) if b in _PLAIN else f"\\{b:03o}" for b in data) + '"'


def index_type(largest: int) -> str:
    return "uint8_t" if largest < 2**8 else "uint16_t" if largest < 2**16 else "int32_t"


def _literal(value: float, suffix: str = "") -> str:
    """Hexadecimal, the only form of a fraction that every compiler must read exactly."""
    if value == -math.inf:
        return f"-1.0{suffix} / 0.0{suffix}"
    if is_whole(value):
        return f"{int(value)}.0{suffix}"
    return re.sub(r"\.?0*p", "p", value.hex()) + suffix
