"""How costs, values and counts are written for people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats

_MOST_COST_LINES = 20


def exact(value: Any) -> str:
    """A value that reads back as itself: quoted text, or a number with every digit it needs."""
    text = repr(float(value) + 0.0) if isinstance(value, float) else repr(value)
    return text.removesuffix(".0")


def bare(name: Any) -> str:
    """A name or label, quoted only if it could be misread."""
    if not isinstance(name, str):
        return exact(name)
    is_word = name[:1].isalpha() and all(letter.isalnum() or letter in "_-." for letter in name)
    return name if is_word else repr(name)


def amount(weight: float) -> str:
    """A count of rows, which weights and missing values can make fractional."""
    weight = _settled(weight)
    return f"{weight:.2f}".rstrip("0").rstrip(".") if weight >= 0.01 else f"{weight:.2g}"


def _settled(weight: float) -> float:
    """Without its last bits, which the order of a sum decides, and which could tip a tie."""
    return float(f"{weight:.12g}") if weight < 1e9 else weight


def counted(count: float, noun: str, plural: str | None = None) -> str:
    text = amount(count)
    return f"{text} {noun if text == '1' else plural or noun + 's'}"


def shares(counts: Floats, classes: Sequence[Any]) -> str:
    """The classes that have rows, the largest first."""
    present = np.flatnonzero(counts > 0).tolist()
    present.sort(key=lambda c: -_settled(float(counts[c])))
    form = "{name} {count}" if isinstance(classes[0], (str, bool)) else "{count} of class {name}"
    return ", ".join(form.format(name=bare(classes[c]), count=amount(counts[c])) for c in present)


def support(counts: Floats, classes: Sequence[Any]) -> str:
    rows = counted(counts.sum(), "row")
    return f"{rows}: {shares(counts, classes)}" if counts.any() else rows


def cost_lines(matrix: Floats, classes: Sequence[Any]) -> list[str]:
    """A predicted x true matrix in words, the dearest mistakes first."""
    names = [bare(label) for label in classes]
    entries: list[tuple[float, str | None, str]] = []
    for true, column in enumerate(matrix.T):
        wrong = np.delete(np.arange(len(names)), true)
        if len(wrong) > 1 and (column[wrong] == column[wrong[0]]).all():
            entries.append((column[wrong[0]], f"anything but {names[true]}", names[true]))
        else:
            dearest = wrong[np.argsort(-column[wrong], kind="stable")[: _MOST_COST_LINES + 1]]
            entries += [(column[answer], names[answer], names[true]) for answer in dearest]
        if column[true] != 0:
            entries.append((column[true], names[true], names[true]))
    entries.sort(key=lambda entry: -entry[0])
    lines = [
        f"  Predicting {answer} when the truth is {true} costs {cost:.12g}."
        for cost, answer, true in entries[:_MOST_COST_LINES]
    ]
    if len(entries) > _MOST_COST_LINES:
        lines.append("  The other answers cost no more than that; see the matrix for each.")
    elif (free := np.diagonal(matrix) == 0).any():
        lines.append(f"  {'A' if free.all() else 'Any other'} correct answer costs nothing.")
    return ["Costs:", *lines]
