"""How reports read: figures, sentences and tables, as plain text or as escaped HTML."""

from __future__ import annotations

import html
import inspect
import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from metacost_nb.common.arrays import Frozen

# A notebook would otherwise typeset whatever lies between two dollar signs.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


class TextTable(NamedTuple):
    """A table whose cells are already written as text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_text_columns: int = 1  # these come first; the others hold numbers


Block = str | TextTable


class Report(Frozen, ABC):
    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values, ready for JSON. An undefined one is None."""
        names = [name for name in inspect.get_annotations(type(self)) if not name.startswith("_")]
        return {name: jsonable(getattr(self, name)) for name in names}

    def __repr__(self) -> str:
        return "\n\n".join(map(as_text, self._blocks()))

    def _repr_html_(self) -> str:
        return as_html(self._blocks())


def figure(value: float | None, digits: int = 4) -> str:
    if value is None or math.isnan(value):
        return "-"
    return (
        f"{value:,.0f}"
        if min(10**digits, 1000) - 0.5 <= abs(value) < 1e12
        else f"{value + 0.0:.{digits}g}"
    )


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{round(share, 3) + 0.0:,.1%}"


def span(ends: tuple[float, float], written: Callable[[float], str] | None = None) -> str:
    return " to ".join(written(end) if written else figure(end, 3) for end in ends)


def ranged(
    value: float, ends: tuple[float, float], written: Callable[[float], str] | None = None
) -> str:
    """A figure with its interval, unless that is unknown or has no width."""
    text = "-" if math.isnan(value) else written(value) if written else figure(value, 3)
    return f"{text} ({span(ends, written)})" if ends[0] < ends[1] else text


def printable(name: str) -> str:
    return name if name.isprintable() and name.strip() else repr(name)


def jsonable(value: Any) -> Any:
    if isinstance(value, Report):
        return value.to_dict()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_text(block: Block) -> str:
    if isinstance(block, str):
        return block
    rows = [block.header, *block.rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        padding = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [
            cell + padding[at] if at < block.n_text_columns else padding[at] + cell
            for at, cell in enumerate(row)
        ]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def _width(text: str) -> int:
    """In a terminal's columns."""
    letters = (letter for letter in text if not unicodedata.combining(letter))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in letters)


def as_html(blocks: Iterable[Block]) -> str:
    inner = "".join(map(_block_as_html, blocks))
    return inner and f'<div class="{_NO_MATHS}">{inner}</div>'


def _block_as_html(block: Block) -> str:
    if isinstance(block, str):
        return "<p>" + html.escape(block).replace("\n", "<br>") + "</p>"

    def row(cells: Sequence[str], tag: str) -> str:
        sides = ["left" if at < block.n_text_columns else "right" for at in range(len(cells))]
        parts = (
            f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>"

    body = "".join(row(cells, "td") for cells in block.rows)
    return f"<table><thead>{row(block.header, 'th')}</thead><tbody>{body}</tbody></table>"
