"""Names that are probably typos of others. They are never corrected, only reported."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

_MAX_COMPARED = 20  # fuzzy matching is slow, and one example is enough for a message
_MIN_RATIO = 0.8  # difflib's similarity: one wrong letter in five


def respelt(names: Iterable[Any], known: Iterable[Any]) -> tuple[Any, Any] | None:
    """The first of `names` that is one of `known` but for case and padding, and that one."""
    by_key = {_key(name): name for name in known}
    return next(((name, by_key[_key(name)]) for name in names if _key(name) in by_key), None)


def misspelt(names: Sequence[Any], known: Sequence[Any]) -> tuple[Any, Any] | None:
    """As `respelt`, but a letter may differ too. Names whose digits differ never match."""
    from difflib import get_close_matches

    for name in names[:_MAX_COMPARED]:
        by_key = {_key(other): other for other in known if _digits(other) == _digits(name)}
        if isinstance(name, str) and (
            close := get_close_matches(_key(name), by_key, 1, _MIN_RATIO)
        ):
            return name, by_key[close[0]]
    return None


def _key(name: Any) -> str:
    return str(name).strip().casefold()


def _digits(name: Any) -> str:
    return "".join(filter(str.isdigit, str(name)))
