"""How costs, values and counts are written for people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats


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
