"""How costs, values and counts are written for people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats

_MAX_COST_LINES = 20  # so that a model of many classes still prints its rules on the first screen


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


def cost_lines(matrix: Floats, classes: Sequence[Any]) -> list[str]:
    """A predicted x true matrix in words, the costliest mistakes first."""
    names = [name_text(label) for label in classes]
    entries: list[tuple[float, str | None, str]] = []
    for true, column in enumerate(matrix.T):
        wrong = np.delete(np.arange(len(names)), true)
        if len(wrong) > 1 and (column[wrong] == column[wrong[0]]).all():
            entries.append((column[wrong[0]], f"anything but {names[true]}", names[true]))
        else:
            costliest = wrong[np.argsort(-column[wrong], kind="stable")[: _MAX_COST_LINES + 1]]
            entries += [(column[other], names[other], names[true]) for other in costliest]
        if column[true] != 0:
            entries.append((column[true], names[true], names[true]))
    entries.sort(key=lambda entry: -entry[0])
    lines = [
        f"  Predicting {predicted} when the truth is {true} costs {cost:.12g}."
        for cost, predicted, true in entries[:_MAX_COST_LINES]
    ]
    if len(entries) > _MAX_COST_LINES:
        lines.append("  The other answers cost no more than that; see the matrix for each.")
    elif (free := np.diagonal(matrix) == 0).any():
        lines.append(f"  {'A' if free.all() else 'Any other'} correct answer costs nothing.")
    return ["Costs:", *lines]


exact, bare, amount, shares = literal, name_text, weight_text, class_counts_text
