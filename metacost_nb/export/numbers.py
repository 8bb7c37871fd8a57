"""Thresholds for each type of input, and floats written with whole numbers alone.

MicroPython and SQLite can read a decimal as the float next to the right one, which would move a
threshold. They read whole numbers exactly, and their division is correctly rounded.
"""

from __future__ import annotations

import math
import operator
from decimal import Decimal

import numpy as np

from metacost_nb.rules.conditions import Condition

_MAX_DECIMALS = 15  # so that both the digits and the power of ten are below 2**53


def inequalities(condition: Condition) -> list[tuple[str, float]]:
    """The `comparisons` of a numeric condition, with "=" as both ">=" and "<="."""
    if condition.operator != "=":
        return condition.comparisons
    [(_, number)] = condition.comparisons
    return [(">=", number), ("<=", number)]


def as_decimal(value: float) -> tuple[int, int] | None:
    """(245, 100) for 2.45, if the digits are few enough for their quotient to be the value."""
    number = Decimal(repr(value))
    sign, digits, exponent = number.as_tuple()
    if not -_MAX_DECIMALS <= int(exponent) < 0 or len(digits) > _MAX_DECIMALS:
        return None
    return (-1) ** sign * int("".join(map(str, digits))), 10 ** -int(exponent)


def as_binary(value: float) -> tuple[int, int]:
    """The odd m, and the e, of m * 2**e. The value must not be 0."""
    top, bottom = value.as_integer_ratio()
    zeros = (top & -top).bit_length() - 1
    return top >> zeros, zeros - (bottom.bit_length() - 1)


def as_float32(value: float) -> tuple[float, float]:
    """The nearest 32-bit float, and what that stands for: the shortest decimal stored as it."""
    with np.errstate(all="ignore"):
        near = np.float32(value)
    return float(near), float(np.format_float_scientific(near))


def float32_stored(value: float) -> float:
    """The 32-bit float that stands for the value, if one does; else the value."""
    near, decimal = as_float32(value)
    return near if decimal == value else value


def for_float32(sign: str, threshold: float) -> float:
    """A threshold that splits 32-bit floats as this one splits the decimals that they stand for.

    Only the float nearest to the threshold can be on the other side of it from its decimal.
    """
    near, decimal = as_float32(threshold)
    is_lower = operator.le if sign in ("<=", ">") else operator.lt
    if is_lower(near, threshold) == is_lower(decimal, threshold):
        return threshold
    return math.nextafter(near, math.inf if is_lower(decimal, threshold) else -math.inf)
