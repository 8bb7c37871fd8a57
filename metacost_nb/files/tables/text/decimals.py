"""Plain decimal numbers from bytes, in compiled code, rounded exactly as Python's `float` does.

Digits times a power of ten is worked out in double-double arithmetic, to about 100 bits. If that is
too near halfway between two floats to settle the rounding, the cell is left for Python.
"""

from __future__ import annotations

import functools
import math
from fractions import Fraction

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.runtime.jit import helper, kernel

_SPACE, _PLUS, _MINUS, _ZERO, _UPPER_E, _LOWER_E = b" +-0Ee"
_MOST_POWER = 250  # within this, no part of a pair overflows or underflows
_EXACT_POWER, _EXACT_DIGITS = 22, 2**53  # both exact as floats: Clinger's fast path
_FULL = 10**17  # one more digit still fits 63 bits
_UNREAD = 9999  # a power that no exponent brings back into range
_DOUBT = 2.0**-90  # a bound on the relative error, with 10 bits to spare
_SPLITTER = 2.0**27 + 1  # cuts a float into two halves of 26 bits


def parse_plain(data: Array, starts: Array, ends: Array, decimal: str | None) -> Floats:
    """NaN unless a cell is like -12.5e3 with this decimal mark, or has none if that is None."""
    numbers = np.empty(len(starts))
    mark = ord(decimal) if decimal else -1
    _parse_cells.sized(math.inf)(data, starts, ends, mark, _powers(), numbers)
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
    """Fill `numbers` (cells,) from the ranges `starts` to `ends` (cells,) of the bytes `data`.

    `mark` is the decimal mark's byte, or -1. `powers` is the (501, 2) table from `_powers`.
    """
    for row in range(len(starts)):
        at, end = int(np.int64(starts[row])), int(np.int64(ends[row]))
        first = int(data[np.uint64(at)])  # a separator or quote, if the cell is empty
        at += (at < end) & ((first == _MINUS) | (first == _PLUS))  # signs defeat branch prediction
        digits, tail, power, at = _digits(data, at, end, mark)
        if at < end:
            power += _exponent(data[at:end])
        size = _scaled(digits, tail, power, powers) if abs(power) <= _MOST_POWER else np.nan
        numbers[row] = size * (1 - 2 * (first == _MINUS))


@helper
def _digits(data: Array, start: int, end: int, mark: int) -> tuple[int, float, int, int]:
    """The first 18 digits, the rest as a fraction, their power of ten, and where they end."""
    digits = n_dropped = 0
    tail, place, at, mark_at = 0.0, 1.0, start, -1
    while at < end:
        digit = int(np.int64(data[np.uint64(at)])) - _ZERO
        if not 0 <= digit <= 9:
            if digit != mark - _ZERO or mark_at >= 0:
                break
            mark_at = at
        elif digits < _FULL:
            digits = 10 * digits + digit
        else:
            place, n_dropped = place / 10, n_dropped + 1
            tail += digit * place
        at += 1
    power = n_dropped - (at - mark_at - 1 if mark_at >= 0 else 0)
    return digits, tail, power if 0 < at - start - (mark_at >= 0) <= 40 else _UNREAD, at


@helper
def _exponent(text: Array) -> int:
    """What follows the digits: spaces, after at most an e, a sign and three digits."""
    end = len(text)
    while end and text[end - 1] == _SPACE:
        end -= 1
    if end == 0:
        return 0
    start = 2 if end > 1 and (text[1] == _MINUS or text[1] == _PLUS) else 1
    if (text[0] != _LOWER_E and text[0] != _UPPER_E) or not 0 < end - start <= 3:
        return _UNREAD
    value = 0
    for byte in text[start:end]:
        if not _ZERO <= byte <= _ZERO + 9:
            return _UNREAD
        value = 10 * value + int(byte) - _ZERO
    return -value if text[1] == _MINUS else value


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
