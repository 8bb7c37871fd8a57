"""How values and counts are written for people, and which of their names are probably typos."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats

_MAX_COMPARED = 20  # fuzzy matching is slow, and one example is enough for a message
_MIN_RATIO = 0.8  # difflib's similarity: one wrong letter in five


def literal(value: Any) -> str:
    """A value that reads back as itself: quoted text, or a number with every digit it needs."""
    text = repr(float(value) + 0.0) if isinstance(value, float) else repr(value)
    return text.removesuffix(".0")


def name_text(name: Any) -> str:
    """A name or label, quoted only if it could be misread."""
    if not isinstance(name, str):
        return literal(name)
    is_word = name[:1].isalpha() and all(letter.isalnum() or letter in "_-." for letter in name)
    return name if is_word else repr(name)


def weight_text(weight: float) -> str:
    """A count of rows, which weights and missing values can make fractional."""
    weight = _rounded(weight)
    return f"{weight:.2f}".rstrip("0").rstrip(".") if weight >= 0.01 else f"{weight:.2g}"


def _rounded(weight: float) -> float:
    """Rounded to 12 digits, so that the order of a sum cannot change the text or break a tie."""
    return float(f"{weight:.12g}") if weight < 1e9 else weight


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """A count with its noun in the singular or plural: "1 row", "2.5 rows"."""
    text = weight_text(count)
    return f"{text} {noun if text == '1' else plural or noun + 's'}"


def class_counts_text(counts: Floats, classes: Sequence[Any]) -> str:
    """Each class that has rows, with its count, the largest first: "good 70, bad 30"."""
    present = np.flatnonzero(counts > 0).tolist()
    present.sort(key=lambda c: -_rounded(float(counts[c])))
    form = "{name} {count}" if isinstance(classes[0], (str, bool)) else "{count} of class {name}"
    parts = (form.format(name=name_text(classes[c]), count=weight_text(counts[c])) for c in present)
    return ", ".join(parts)


def support(counts: Floats, classes: Sequence[Any]) -> str:
    """The training rows behind a rule or leaf: "100 rows: good 70, bad 30"."""
    rows = counted(counts.sum(), "row")
    return f"{rows}: {class_counts_text(counts, classes)}" if counts.any() else rows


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
