"""What was read, in words."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence

from metacost_nb.common.arrays import Array
from metacost_nb.common.wording import name_text
from metacost_nb.table.frame import Frame

_MOST_NAMED = 24  # about three lines of names
_WIDTH = 100


def table_summary(X: Frame, y: Array) -> str:
    counts = [f"{name_text(label)} {n:,}" for label, n in Counter(y.tolist()).most_common()]
    lines = [
        f"Read {len(X):,} rows.",
        _listing(f"class column {name_text(X.target)}", counts),
        *column_lines(X.types),
        *(f"  {note}" for note in X.notes if note not in X._warned),
    ]
    return "\n".join(lines)


def column_lines(types: Mapping[str, str]) -> list[str]:
    groups = {
        kind: [name_text(name) for name in types if types[name] == kind]
        for kind in ("numeric", "categorical")
    }
    return [_listing(f"{len(names):,} {kind}", names) for kind, names in groups.items() if names]


def _listing(title: str, items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return textwrap.fill(
        f"{title}: {', '.join(items[:_MOST_NAMED])}{more}",
        _WIDTH,
        initial_indent="  ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
