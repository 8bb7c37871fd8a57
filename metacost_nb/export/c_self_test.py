"""Test vectors inside a C export, and the function that checks them on the device."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import shown
from metacost_nb.export.c_inputs import Inputs
from metacost_nb.export.c_source import CSource
from metacost_nb.model.model import Model

_SELF_TEST = """
int ${name}_self_test(void)
{
    /* volatile, so that the device does the work and not the compiler */
    volatile $input value, zero = 0;
    $input x[${name}_n_features];
    int row, at, failures = 0;
    for (at = 0; at < ${name}_n_features; at++) x[at] = zero;
    for (row = 0; row < $n_rows; row++) {
        for (at = 0; at < $n_used; at++) {
            value = $is_missing(row * $n_used + at) ? $missing : $values(row * $n_used + at);
            x[$used(at)] = value;
        }
        failures += ${name}_predict(x) != $expected(row);
    }
    return failures;
}
"""


def define_self_test(model: Model, test_rows: Any, out: CSource) -> None:
    """Each row is rounded to the type of the inputs, and Python predicts the rounded row."""
    (data, rows), inputs, used = model._encode(test_rows), out.inputs, list(model._used_features)
    if len(rows) == 0:
        raise ValueError("test_rows has no rows, so the self-test could not fail")
    stored, rounded = np.zeros((len(rows), len(used))), data.matrix.copy()
    for at, feature in enumerate(used):
        stored[:, at], rounded[:, feature] = _rounded(data.matrix[:, feature], feature, inputs)
    expected = model._predictor.decide(data._replace(matrix=rounded), rows)
    out.define(
        "self_test",
        _SELF_TEST,
        n_rows=len(rows),
        n_used=len(used),
        used=out.integers("test_features", used),
        values=out.values("test_values", stored),
        is_missing=out.integers("test_is_missing", np.isnan(rounded[:, used])),
        missing=f"{inputs.sentinel + 1} - 1" if inputs.is_integer else "zero / zero",
        expected=out.integers("test_classes", expected),
    )


def _rounded(column: Floats, feature: int, inputs: Inputs) -> tuple[Floats, Floats]:
    """The column as the device gets it, with 0 where it is missing; and what that stands for."""
    is_missing, name = np.isnan(column), shown(inputs.schema.names[feature])
    if is_missing.any() and not inputs.missing:
        raise ValueError(
            f"row {is_missing.argmax()} of test_rows has a missing or unseen value in column "
            f"{name}, but missing is False"
        )
    with np.errstate(all="ignore"):
        stored = np.where(is_missing, 0.0, column) * inputs.scales.get(feature, 1)
        stored = np.rint(stored) if inputs.is_integer else stored.astype(inputs.dtype)
    if not inputs.is_integer:
        if np.isinf(stored).any():
            raise ValueError(f"column {name} of test_rows has a value too large for float32")
        return stored, np.where(is_missing, np.nan, stored)
    if (is_beyond := (stored < inputs.numbers[0]) | (stored > inputs.numbers[-1])).any():
        raise inputs.beyond_range(feature, f"row {is_beyond.argmax()} of test_rows")
    meanings = [inputs.meaning(feature, int(number)) for number in stored]
    return stored, np.where(is_missing, np.nan, meanings)
