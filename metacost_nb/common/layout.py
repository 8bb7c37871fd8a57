"""Sentences and tables, set as plain text or as escaped HTML for a notebook."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# A notebook would otherwise typeset whatever lies between two dollar signs.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


class TextTable(NamedTuple):
    """A table whose cells are already written as text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_text_columns: int = 1  # these come first; the others hold numbers


Block = str | TextTable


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
    return f'<div class="{_NO_MATHS}">{"".join(map(_block_as_html, blocks))}</div>'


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
