"""A Python module being written, in the part of the language that MicroPython shares."""

from __future__ import annotations

from typing import Any

from metacost_nb.export.numbers import as_binary, as_decimal
from metacost_nb.table.cells import is_whole


class PythonSource:
    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.constants: dict[str, str] = {}  # the name of each text
        self.functions: dict[str, None] = {}

    def constant(self, hint: str, rows: Any) -> str:
        """Add a tuple, unless it is already there, and give its name."""
        return self.constants.setdefault(tuple_literal(rows), f"_{hint}_{len(self.constants)}")

    def define(self, source: str) -> None:
        self.functions[source.strip()] = None


def tuple_literal(rows: Any) -> str:
    return "(\n" + "".join(f"    {literal(row)},\n" for row in rows) + ")"


def literal(value: Any) -> str:
    if isinstance(value, (list, tuple)):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    return _number(float(value)) if isinstance(value, float) else ascii(value)


def _number(value: float) -> str:
    if is_whole(value):
        return str(int(value))
    if decimal := as_decimal(value):
        return "{} / {}".format(*decimal)
    return "{} * 2.0**{}".format(*as_binary(value))
