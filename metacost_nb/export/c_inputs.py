"""How a C program hands over a row: the type of its values, their scales, and missing values."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from metacost_nb.common.checks import flag, listed, one_of, real_number, shown, warn
from metacost_nb.common.wording import literal
from metacost_nb.table.schema import Schema

C_TYPES = {"float64": "double", "float32": "float", "int16": "int16_t", "int32": "int32_t"}


class Inputs:
    """An integer n stands for the value n / scale, rounded to float64 as Python's division is.

    If values may be `missing`, the type's least value marks them, and `numbers` are the others.
    """

    def __init__(self, schema: Schema, dtype: str, missing: bool, scale: Any) -> None:
        self.schema, self.dtype = schema, one_of(dtype, "dtype", C_TYPES)
        self.missing, self.c_type = flag(missing, "missing"), C_TYPES[self.dtype]
        self.is_integer = self.dtype.startswith("int")
        self.scales = self._checked_scales(scale)
        self.sentinel = int(np.iinfo(self.dtype).min) if self.is_integer else 0
        self.numbers = range(self.sentinel + self.missing, -self.sentinel)

    def threshold(self, feature: int, value: float) -> float:
        """The greatest input that stands for at most `value`, or -inf if there is none."""
        if self.dtype == "float32":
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

    def _checked_scales(self, scale: Any) -> dict[int, float]:
        if scale is None:
            return {}
        if not self.is_integer:
            raise ValueError("scale is for fixed-point inputs: use dtype='int16' or 'int32'")
        names, categories = self.schema.names, self.schema.categories
        numeric = {name: j for j, name in enumerate(names) if categories[j] is None}
        scales = {}
        given = scale if isinstance(scale, Mapping) else dict.fromkeys(numeric, scale)
        for name, factor in given.items():
            if name not in numeric:
                raise ValueError(
                    f"scale names {shown(name)}, but the numeric columns are {listed(numeric)}"
                )
            scales[numeric[name]] = real_number(factor, f"the scale of {shown(name)}")
            if not 1e-100 <= scales[numeric[name]] <= 1e100:  # so that no quotient overflows
                raise ValueError(
                    f"the scale of {shown(name)} must be from 1e-100 to 1e100, not {shown(factor)}"
                )
        return scales
