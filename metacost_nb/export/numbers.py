"""The numbers that a condition states, and floats written with whole numbers alone.

MicroPython and SQLite can read a decimal as the float next to the right one, which would move a
threshold. They read whole numbers exactly, and their division is correctly rounded.
"""

from __future__ import annotations

from decimal import Decimal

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
