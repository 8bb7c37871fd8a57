"""Plain decimal numbers from bytes, in compiled code, rounded exactly as Python's `float` does.

Digits times a power of ten is worked out in pairs of floats, to about 100 bits. If the result is
too near halfway between two floats for that to settle it, the cell is left for Python.
"""

from __future__ import annotations

import functools
from fractions import Fraction

import numpy as np

from metacost_nb.core.arrays import Array, Floats
from metacost_nb.core.jit import helper, kernel

_SPACE, _PLUS, _MINUS, _ZERO, _UPPER_E, _LOWER_E = b" +-0Ee"
_MOST_POWER = 250  # within this, no part of a pair overflows or underflows
_EXACT_POWER, _EXACT_DIGITS = 22, 2**53
_FULL = 10**17  # one more digit still fits 63 bits
_DOUBT = 2.0**-90
_SPLITTER = 2.0**27 + 1


def parse_plain(data: Array, starts: Array, ends: Array, decimal: str | None) -> Floats:
    """NaN unless a cell is like -12.5e3 with this decimal mark, or has none if that is None."""
    numbers = np.empty(len(starts))
    _parse_cells(data, starts, ends, ord(decimal) if decimal else -1, _powers(), numbers)
    return numbers


@functools.cache
def _powers() -> Floats:
    """Each power of ten as its nearest float and the remainder."""
    exact = [Fraction(10) ** power for power in range(-_MOST_POWER, _MOST_POWER + 1)]
    return np.array([(float(x), float(x - Fraction(float(x)))) for x in exact])


@kernel
def _parse_cells(
    data: Array, starts: Array, ends: Array, mark: int, powers: Floats, numbers: Floats
) -> None:
    for row in range(len(starts)):
        numbers[row] = _parse(data[starts[row] : ends[row]], mark, powers)


@helper
def _parse(cell: Array, mark: int, powers: Floats) -> float:
    end = len(cell)
    while end and cell[end - 1] == _SPACE:
        end -= 1
    start = 1 if end and (cell[0] == _MINUS or cell[0] == _PLUS) else 0
    digits = power = n_digits = 0
    tail, place, has_mark = 0.0, 1.0, False  # the tail is what lies below the last digit kept
    for at in range(start, end):
        digit = np.int64(cell[np.uint64(at)]) - _ZERO
        if 0 <= digit <= 9:
            n_digits += 1
            if digits < _FULL:
                digits, power = 10 * digits + int(digit), power - has_mark
            else:
                place, power = place / 10, power + 1 - has_mark
                tail += int(digit) * place
        elif cell[at] == mark and not has_mark:
            has_mark = True
        elif cell[at] == _LOWER_E or cell[at] == _UPPER_E:
            power += _exponent(cell[at + 1 : end])
            break
        else:
            return np.nan
    if n_digits == 0 or n_digits > 40 or abs(power) > _MOST_POWER:
        return np.nan
    size = _scaled(digits, tail, power, powers)
    return -size if cell[0] == _MINUS else size


@helper
def _exponent(text: Array) -> int:
    """Far out of range unless it is a sign and up to three digits."""
    start = 1 if len(text) and (text[0] == _MINUS or text[0] == _PLUS) else 0
    value = 0 if 0 < len(text) - start <= 3 else 9999
    for byte in text[start : start + 3]:
        value = 10 * value + int(byte) - _ZERO if _ZERO <= byte <= _ZERO + 9 else 9999
    return -value if start and text[0] == _MINUS else value


@helper
def _scaled(digits: int, tail: float, power: int, powers: Floats) -> float:
    high = float(digits)
    if digits <= _EXACT_DIGITS and abs(power) <= _EXACT_POWER:  # one rounding of exact operands
        scale = float(powers[_MOST_POWER + abs(power), 0])
        return high * scale if power >= 0 else high / scale
    low = float(digits - int(high)) + tail
    scale, rest = float(powers[_MOST_POWER + power, 0]), float(powers[_MOST_POWER + power, 1])
    product = high * scale
    error = _product_error(high, scale, product) + (high * rest + low * scale)
    above, below = product + (error + product * _DOUBT), product + (error - product * _DOUBT)
    return above if above == below else np.nan


@helper
def _product_error(a: float, b: float, product: float) -> float:
    """Exactly what rounding took from a * b, by Dekker's splitting."""
    a_high, b_high = _SPLITTER * a - (_SPLITTER * a - a), _SPLITTER * b - (_SPLITTER * b - b)
    a_low, b_low = a - a_high, b - b_high
    return ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
