"""How a C program hands over a row: the type of its values, their scales, and missing values."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import flag, listed, one_of, real_number, shown, warn
from metacost_nb.common.wording import literal
from metacost_nb.export.parts import as_float32, for_float32
from metacost_nb.model.model import Model
from metacost_nb.rules.conditions import Condition

C_TYPES = {"float64": "double", "float32": "float", "int16": "int16_t", "int32": "int32_t"}


class Inputs:
    """An integer n stands for the value n / scale, rounded to float64 as Python's division is.

    If values may be `missing`, the type's least value marks them, and `numbers` are the others.
    """

    def __init__(self, model: Model, dtype: str, missing: bool = True) -> None:
        self.model, self.schema, self.dtype = model, model.schema, one_of(dtype, "dtype", C_TYPES)
        self.missing, self.c_type = flag(missing, "missing"), C_TYPES[self.dtype]
        self.is_integer = self.dtype.startswith("int")
        self.sentinel = int(np.iinfo(self.dtype).min) if self.is_integer else 0
        self.numbers = range(self.sentinel + self.missing, -self.sentinel)
        self.scales: dict[int, float] = {}
        self.saturates = False  # whether the caller limits a value to `numbers`
        self.has_unseen_code = False  # whether a test reads the code after a column's last

    def set_scales(self, scale: Any) -> None:
        names, categories = self.schema.names, self.schema.categories
        numeric = {name: j for j, name in enumerate(names) if categories[j] is None}
        given = scale if isinstance(scale, Mapping) else dict.fromkeys(numeric, scale)
        for name, factor in given.items():
            if name not in numeric:
                raise ValueError(
                    f"scale names {shown(name)}, but the numeric columns are {listed(numeric)}"
                )
            self.scales[numeric[name]] = real_number(factor, f"the scale of {shown(name)}")
            if not 1e-100 <= self.scales[numeric[name]] <= 1e100:  # so that no quotient overflows
                raise ValueError(
                    f"the scale of {shown(name)} must be from 1e-100 to 1e100, not {shown(factor)}"
                )

    def choose_scales(
        self, thresholds: set[tuple[int, float]], operands: set[int], test_rows: Any
    ) -> None:
        """For each column, the greatest power of ten at which its known values fit. If that is too
        coarse at a threshold, a greater one: a far value then saturates, and is decided alike.
        That would not hold for the `operands` of formulas."""
        model, self.saturates = self.model, True
        matrix = model.encode([] if test_rows is None else test_rows)[0].matrix
        columns = model.profile.columns if model.profile else ()
        sampled = {column.feature: [*column.cuts, *column.bounds] for column in columns}
        most = min(self.numbers[-1], 2**24)  # an int32 has digits to spare for larger values
        for j in (j for j in model.used_features if self.schema.categories[j] is None):
            own = np.unique([at for feature, at in thresholds if feature == j])
            values = np.r_[own, sampled.get(j, []), matrix[~np.isnan(matrix[:, j]), j]]
            widest, finest = _power(values, most), _power(own, self.numbers[-2])
            finest = widest if j in operands else finest
            scales = [float(f"1e{power}") for power in range(widest, max(widest, finest) + 1)]
            self.scales[j] = next((s for s in scales if _is_fine(s, values, own)), scales[-1])

    def passing(self, condition: Condition) -> list[bool]:
        """Whether each code meets it: the unseen category's too, if that is not as for a blank."""
        n = len(self.schema.categories[condition.feature] or ())
        is_unseen_apart = condition.holds(n) != condition.holds(math.nan)
        is_unseen_apart &= not self.model.predictor.unseen_is_missing
        self.has_unseen_code |= is_unseen_apart
        return [condition.holds(code) for code in range(n + is_unseen_apart)]

    def threshold(self, feature: int, value: float) -> float:
        """The greatest input that stands for at most `value`, or -inf if there is none."""
        if self.dtype == "float32":
            value = for_float32("<=", value)
            with np.errstate(all="ignore"):
                near = np.float32(value)
                return float(
                    np.nextafter(near, -np.inf, dtype="f4") if float(near) > value else near
                )
        if not self.is_integer:
            return value
        count = bisect_right(self.numbers, value, key=lambda n: self.meaning(feature, n))
        return self.numbers[count - 1] if count else -math.inf

    def meaning(self, feature: int, number: int) -> float:
        """The value that an integer stands for."""
        return float(number / Fraction(repr(self.scales.get(feature, 1))))

    def rounded(self, feature: int, column: Floats) -> tuple[Floats, Floats]:
        """A test column as the device gets it, with 0 if missing; and what that stands for."""
        is_missing, name = np.isnan(column), shown(self.schema.names[feature])
        if is_missing.any() and not self.missing:
            raise ValueError(
                f"row {is_missing.argmax()} of test_rows has a missing or unseen value in column "
                f"{name}, but missing is False"
            )
        stored = meanings = np.where(is_missing, 0.0, column)
        if self.dtype == "float32":
            stored, meanings = np.array(list(map(as_float32, stored))).T
            if np.isinf(stored).any():
                raise ValueError(f"column {name} of test_rows has a value too large for float32")
        elif self.is_integer:
            with np.errstate(all="ignore"):
                exact = np.rint(stored * self.scales.get(feature, 1))
            stored = exact.clip(self.numbers[0], self.numbers[-1])
            if (stored != exact).any() and not self.saturates:
                raise self.beyond_range(feature, f"row {(stored != exact).argmax()} of test_rows")
            meanings = np.array([self.meaning(feature, int(number)) for number in stored])
        return stored, np.where(is_missing, np.nan, meanings)

    def check_thresholds(self, thresholds: set[tuple[int, float]]) -> None:
        """Each (feature, threshold) needs integers on both its sides, and its own place in them."""
        seen: dict[tuple[int, float], float] = {}
        merged = {}
        for feature, value in sorted(thresholds) if self.is_integer else ():
            number = self.threshold(feature, value)
            if not self.numbers[0] <= number < self.numbers[-1]:
                raise self.beyond_range(feature, f"its threshold {value:.15g}")
            if seen.setdefault((feature, number), value) != value:
                merged[self.schema.names[feature]] = seen[feature, number], value
        for name, (low, high) in merged.items():
            warn(
                f"no input lies between the thresholds {low:.15g} and {high:.15g} of "
                f"column {shown(name)}; if its values have fractions, give it a larger scale"
            )

    def beyond_range(self, feature: int, what: str) -> ValueError:
        low, high = (literal(self.meaning(feature, self.numbers[at])) for at in (0, -1))
        wider = "int32" if self.dtype == "int16" else "float64"
        return ValueError(
            f"{self.dtype} holds column {shown(self.schema.names[feature])} from {low} to {high}, "
            f"which leaves no room for {what}; use dtype={wider!r}, or a smaller scale"
        )


def _power(values: Floats, most: int) -> int:
    """The greatest power of ten that leaves each value within `most`, of the scales allowed."""
    largest = max(abs(values), default=0.0)
    largest = largest if largest > 1e-90 else 1.0
    return max(math.floor(math.log10(most / largest)), -100)


def _is_fine(scale: float, values: Floats, thresholds: Floats) -> bool:
    """Whether rounding changes no value, or moves none across thresholds of three digits."""
    rounded = np.rint(values * scale) / scale
    if np.allclose(rounded, values, rtol=1e-12, atol=1e-300):
        return True
    is_kept = thresholds.searchsorted(rounded) == thresholds.searchsorted(values)
    return bool(is_kept.all() and (abs(thresholds) * scale >= 100).all())
