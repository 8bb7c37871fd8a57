"""Names that are probably slips for others. They are never corrected, only reported."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

_MOST_COMPARED = 20
_LIKENESS = 0.8


def respelt(names: Iterable[Any], known: Iterable[Any]) -> tuple[Any, Any] | None:
    """The first of `names` that is one of `known` but for case and padding, and that one."""
    by_key = {_key(name): name for name in known}
    return next(((name, by_key[_key(name)]) for name in names if _key(name) in by_key), None)


def misspelt(names: Sequence[Any], known: Sequence[Any]) -> tuple[Any, Any] | None:
    """As `respelt`, but a letter may differ too. Names with other digits are other names."""
    from difflib import get_close_matches

    for name in names[:_MOST_COMPARED]:
        rivals = {_key(other): other for other in known if _digits(other) == _digits(name)}
        if isinstance(name, str) and (close := get_close_matches(_key(name), rivals, 1, _LIKENESS)):
            return name, rivals[close[0]]
    return None


def _key(name: Any) -> str:
    return str(name).strip().casefold()


def _digits(name: Any) -> str:
    return "".join(filter(str.isdigit, str(name)))
