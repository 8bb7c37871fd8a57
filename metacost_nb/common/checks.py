"""Checks of plain options, and the wording that errors and warnings share."""

from __future__ import annotations

import math
import numbers
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

_PACKAGE = __name__.partition(".")[0]
_NOT_REAL = (str, bytes, complex, np.complexfloating)
_MUTED: ContextVar[tuple[type[UserWarning], ...]] = ContextVar("muted", default=())


class ConstantModelWarning(UserWarning):
    """The model, or the costs alone, leave the same prediction for every row."""


class TransposedCostsWarning(UserWarning):
    """The cost matrix looks as if its predicted and true axes were swapped."""


def whole_number(value: Any, name: str, least: int = 1, most: int = 2**53) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {shown(value)}")
    number = int(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    if number > most:
        raise ValueError(f"{name} must be at most {most:,}, not {number:,}")
    return number


def real_number(value: Any, name: str) -> float:
    is_other = isinstance(value, (bool, complex, np.complexfloating))
    if is_other or not isinstance(value, numbers.Number):
        raise TypeError(f"{name} must be a number, not {shown(value)}")
    try:
        number = float(value)  # type: ignore[arg-type]
    except OverflowError:
        raise ValueError(f"{name} is too large for float64") from None
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}")
    return number


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {shown(value)}")
    return bool(value)


def one_of(value: Any, name: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {listed(choices)}, not {shown(value)}")
    return choices[choices.index(value)]


def number_array(values: Any, name: str) -> np.ndarray[Any, np.dtype[np.float64]]:
    """Finite float64 values, or an error that says where they are not."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO" or (
            array.dtype.kind == "O" and any(isinstance(v, _NOT_REAL) for v in array.flat)
        ):
            raise TypeError
        with np.errstate(over="ignore", under="ignore"):
            floats = array.astype(np.float64, copy=False)
    except OverflowError:
        raise TypeError(f"{name} holds a number too large for float64") from None
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a regular array of numbers, not {shown(values)}") from None
    bad = ~np.isfinite(floats)
    if hasattr(values, "filled"):
        bad |= np.ma.getmaskarray(values)
    if bad.any():
        place = np.argwhere(bad)[0].tolist() if bad.ndim else []
        raise ValueError(f"{name}{place or ''} is NaN, missing or infinite; it must be finite")
    return floats


def plain(value: Any) -> Any:
    """Python's own form of a NumPy scalar."""
    return value.item() if isinstance(value, np.generic) else value


def shown(value: Any) -> str:
    """A user's value as a message quotes it, cut to fit on a line."""
    text = repr(plain(value))
    return text if len(text) <= 60 else text[:57] + "..."


def listed(values: Iterable[Any], most: int = 12) -> str:
    """The first few values as a message quotes them, and how many more there are."""
    values = list(values)
    text = ", ".join(shown(value) for value in values[:most])
    return text if len(values) <= most else f"{text} and {len(values) - most:,} more"


@contextmanager
def muted(*categories: type[UserWarning]) -> Iterator[None]:
    """Drop our warnings of these classes. Unlike a warnings filter, it spares other threads."""
    token = _MUTED.set((*_MUTED.get(), *categories))
    try:
        yield
    finally:
        _MUTED.reset(token)


def warn(message: str, category: type[UserWarning] = UserWarning) -> None:
    """Warn at the user's own line, however deep in the package we are."""
    if issubclass(category, _MUTED.get()):
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == _PACKAGE:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
