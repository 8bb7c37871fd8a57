"""Numbers of any width as float64.

A float32 stands for the decimal that it prints as, so its 0.3 is 0.3 and not 0.30000001192...
Otherwise it would fail the test `<= 0.3`, which it meets in SQL and in the eyes of a reader.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Array, Floats

EXACT_INTEGERS = 2**53  # float64 holds every whole number up to here

_VALUES_IN_CACHE = 2**13
# By a float32's exponent bits, the most decimal places whose step is no finer than its own.
_PLACES = np.floor((150 - np.arange(256)) * 0.30103).astype(np.intp)
# For those places and for one more, 10 ** places is _UP / _DOWN. Both are exact, or else NaN.
_POWERS = np.array([float(10**n) if n <= 22 else np.nan for n in range(50)])
_UP, _DOWN = (_POWERS[np.maximum(sign * np.stack([_PLACES, _PLACES + 1]), 0)] for sign in (1, -1))
_UP[:, 0] = 1  # for zero


def as_floats(array: Array) -> Floats:
    """The numbers as C-contiguous float64, uncopied if they are that already."""
    if array.dtype.kind != "f" or array.dtype.itemsize > 4:
        with np.errstate(over="ignore", under="ignore"):
            return np.ascontiguousarray(array, dtype=np.float64)
    if array.dtype.itemsize < 4:
        return _as_printed(array.ravel()).reshape(array.shape)
    singles, floats = np.ascontiguousarray(array, np.float32).ravel(), np.empty(array.size)
    with np.errstate(all="ignore"):
        for start in range(0, array.size, _VALUES_IN_CACHE):
            part = slice(start, start + _VALUES_IN_CACHE)
            floats[part] = _shortest_decimals(singles[part])
    return floats.reshape(array.shape)


def _shortest_decimals(singles: Array) -> Floats:
    """The shortest decimal that rounds to each float32.

    At most one decimal of `_PLACES` places does so. If none does, the nearest with one more will.
    """
    exponents = (singles.view(np.int32) >> 23 & 0xFF).astype(np.intp)
    ups, downs = _UP.take(exponents, axis=1), _DOWN.take(exponents, axis=1)
    short, long = np.rint(singles * ups / downs) * downs / ups
    is_short = (short.astype(np.float32) == singles) | np.isnan(short)
    decimals: Floats = np.where(is_short, short, long)
    is_extreme = (decimals.astype(np.float32) != singles) & (singles == singles)
    if is_extreme.any():
        decimals[is_extreme] = _as_printed(singles[is_extreme])
    return decimals


def _as_printed(values: Array) -> Floats:
    distinct, places = np.unique(values, return_inverse=True)
    printed: Floats = np.array([float(np.format_float_scientific(value)) for value in distinct])
    return printed[places]
