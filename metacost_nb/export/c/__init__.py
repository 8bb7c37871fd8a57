"""A model as one freestanding file that is both C99 and C++11, and a header to go with it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import accumulate
from string import Template
from typing import Any, Literal

import numpy as np

from metacost_nb.common.arrays import Ints
from metacost_nb.common.checks import listed, one_of, shown
from metacost_nb.export.c.header import declarations, enums
from metacost_nb.export.c.inputs import Inputs
from metacost_nb.export.c.predictors import prediction, probability
from metacost_nb.export.c.rules import RulesC
from metacost_nb.export.c.source import PROBABILITY_PARTS, CSource
from metacost_nb.export.parts import wrong_kind
from metacost_nb.model.model import Model, require_exportable
from metacost_nb.model.predictor import Predictor
from metacost_nb.rules.rule_list import RuleList

_FLASH = """
/* An AVR would copy constants to RAM, unless they are marked and read as flash. */
#ifdef __AVR__
#include <avr/pgmspace.h>
#define ${name}_FLASH PROGMEM
#define ${name}_READ(to, from) (sizeof to == 1 ? (void)(to = pgm_read_byte(&from)) \\
    : sizeof to == 2 ? (void)(to = pgm_read_word(&from)) : (void)memcpy_P(&to, &from, sizeof to))
#else
#define ${name}_FLASH
#define ${name}_READ(to, from) (to = from)
#endif
"""

_NAME = """
const char *${name}_${what}_name(int position)
{
    return position >= 0 && position < $count ? $texts + $start(position) : 0;
}
"""

_CATEGORY_CODE = """
int32_t ${name}_category_code(int feature, const char *text)
{
    int code, at;
    if (feature < 0 || feature >= ${name}_n_features || !text) return -1;
    for (code = 0, at = $start(feature); code < $count(feature); code++) {
        const char *rest = text;
        char letter;
        do {
            ${name}_READ(letter, $texts[at]);
            if (rest && *rest++ != letter) rest = 0;
            at++;
        } while (letter);
        if (rest) return code;
    }
    return $unseen;
}
"""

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

Scale = Mapping[str, float] | float | Literal["auto"] | None

_LARGEST_INT = 2**15 - 1  # that C promises
# An AVR's flash pointers reach 64 KB. The rest is left for the vectors and the user's constants.
_NEAR_FLASH_BYTES = 60_000


def to_c(
    model: Model,
    *,
    name: str = "model",
    dtype: str = "float64",
    missing: bool = True,
    scale: Scale = None,
    test_rows: Any = None,
) -> str:
    """C source with `int <name>_predict(const double *x)`, giving a position in `model.classes`.

    `x` follows `model.feature_names`, and a category is its position in
    `model.categories[feature]`. `dtype` is the type of `x`: "float64", "float32", or for trees and
    rule lists "int16" or "int32", which use no floating point. NaN is missing, and so is an
    integer type's least value; `missing=False` leaves out the code for that. `scale` gives the
    factor by which an integer is larger than its column's value: `{"volts": 1000}` takes
    millivolts, and "auto" chooses powers of ten, which the header states. `test_rows` is a table
    for `<name>_self_test()` to check on the device.
    """
    out = _written(model, name, dtype, missing, scale, test_rows)
    head = [declarations(model, out), Template(_FLASH).substitute(name=name)]
    return "\n\n".join(part.strip() for part in (*head, *_guards(out), *out.parts)) + "\n"


def to_c_header(
    model: Model,
    *,
    name: str = "model",
    dtype: str = "float64",
    missing: bool = True,
    scale: Scale = None,
    test_rows: Any = None,
) -> str:
    """The header for `to_c` with the same arguments: its functions, and enums that name the
    features, the classes and each feature's categories."""
    out = _written(model, name, dtype, missing, scale, test_rows)
    return declarations(model, out) + "\n" + enums(model, out)


def _written(
    model: Model, name: str, dtype: str, missing: bool, scale: Scale, test_rows: Any
) -> CSource:
    predictor = require_exportable(model, "exported").predictor
    out = CSource(name, inputs := Inputs(model, dtype, missing))
    if not isinstance(name, str) or not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(
            f"name must be a letter followed by letters, digits or _, not {shown(name)}"
        )
    if predictor.kind not in ("tree", "rules") and (inputs.is_integer or not missing):
        raise wrong_kind(f"dtype={dtype!r}" if inputs.is_integer else "missing=False", predictor)
    if scale is not None and not inputs.is_integer:
        raise ValueError("scale is for fixed-point inputs: use dtype='int16' or 'int32'")
    if isinstance(scale, str) and one_of(scale, "scale", ["auto"]):
        exact = _written(model, name, "float64", True, None, None)
        inputs.choose_scales(exact.thresholds, exact.operands, test_rows)
    elif scale is not None:
        inputs.set_scales(scale)

    _define_functions(predictor, out)
    if test_rows is not None:
        _define_self_test(model, test_rows, out)
    _define_names(model, out)
    return out


def _define_functions(predictor: Predictor, out: CSource) -> None:
    def define(comment: str, c_type: str, name: str, value: str, by_class: bool = False) -> None:
        signature = (
            f"{c_type} {out.name}_{name}(const {out.inputs.c_type} *x{', int position' * by_class})"
        )
        out.prototypes.append(f"/* {comment} */\n{signature};")
        out.parts.append(f"{signature}\n{{\n    (void)x;\n    return {value};\n}}")

    label = prediction(predictor, out, predictor.outcome_labels(out.n_classes))
    out.inputs.check_thresholds(out.thresholds)
    define("The position of the predicted class.", "int", "predict", label)
    is_class = f"position >= 0 && position < {out.name}_n_classes"
    if isinstance(predictor, RuleList):
        rules, card = RulesC(predictor, out), predictor.scorecard
        comment = "The printed number of the deciding rule, or 0 for the default."
        define(comment, "int", "rule", rules.rule_number())
        if card and card.is_by_class:
            points = f"{is_class} ? {rules.total}(x, position) : 0"
            define("The points for the class at a position.", "int32_t", "points", points, True)
        elif card:
            define("The points.", "int32_t", "points", f"{rules.total}(x, 0)")
    name = f"probability_per_{PROBABILITY_PARTS}" if out.inputs.is_integer else "probability"
    comment = "The probability of the class at a position, or -1 if there is no such class."
    define(
        comment,
        out.probability_type,
        name,
        f"{is_class} ? {probability(predictor, out)} : -1",
        True,
    )


def _define_names(model: Model, out: CSource) -> None:
    """Class and feature names are returned as plain pointers, so they cannot stay in AVR flash."""
    for what, values in ("class", model.classes.tolist()), ("feature", model.feature_names):
        texts, starts = out.texts(f"{what}_texts", values, in_flash=False)
        start = out.integers(f"{what}_starts", starts[:-1])
        out.define("name", _NAME, what=what, count=len(values), texts=texts, start=start)
    categories = [known or () for known in out.schema.categories]
    values = [value for known in categories for value in known]
    texts, starts = out.texts("category_texts", values, in_flash=True)
    out.largest_int = max(out.largest_int, starts[-1])
    counts = list(map(len, categories))
    start = out.integers("category_starts", [starts[n] for n in accumulate(counts[:-1], initial=0)])
    count = out.integers("category_counts", counts)
    unseen = "-1"
    if out.inputs.has_unseen_code:
        is_category = [known is not None for known in out.schema.categories]
        unseen = f"{out.integers('is_category', is_category)}(feature) ? code : -1"
    out.define(
        "category_code", _CATEGORY_CODE, texts=texts, start=start, count=count, unseen=unseen
    )


def _guards(out: CSource) -> Iterator[str]:
    """What stops the file from compiling on a target where it would be wrong."""

    def refuse(condition: str, reason: str) -> str:
        return f'#if {condition}\n#error "{reason}"\n#endif'

    if not out.inputs.is_integer:
        yield "#include <float.h>"
        yield refuse(
            "defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__",
            "this file needs NaN: compile it without -ffast-math",
        )
    if out.inputs.dtype == "float64":
        yield refuse(
            "DBL_MANT_DIG != 53", "this model needs a 64-bit double: export it with another dtype"
        )
        # -fsingle-precision-constant has no macro to test.
        yield f"typedef char {out.name}_needs_64_bit_constants[sizeof 0.1 == 8 ? 1 : -1];"
    if out.largest_int > _LARGEST_INT:
        yield "#include <limits.h>"
        yield refuse(f"INT_MAX < {out.largest_int}", "this model is too large for a 16-bit int")
    if sum(out.table_bytes.values()) > _NEAR_FLASH_BYTES:
        yield refuse("defined(__AVR__)", "this model's tables are too large for AVR flash pointers")
    if out.stack_bytes:
        yield refuse(
            f"defined(__AVR__) && RAMEND - RAMSTART < 2 * {out.stack_bytes}",
            "this model's stack would take more than half of the RAM",
        )


def _define_self_test(model: Model, test_rows: Any, out: CSource) -> None:
    """Each row is rounded to the type of the inputs, which must not change its prediction."""
    (data, rows), inputs, used = model.encode(test_rows), out.inputs, list(model.used_features)
    if len(rows) == 0:
        raise ValueError("test_rows has no rows, so the self-test could not fail")
    stored, rounded = np.zeros((len(rows), len(used))), data.matrix.copy()
    for at, feature in enumerate(used):
        stored[:, at], rounded[:, feature] = inputs.rounded(feature, data.matrix[:, feature])
    expected = model.predictor.decide(data, rows)

    def changed_by(features: list[int]) -> Ints:
        matrix = data.matrix.copy()
        matrix[:, features] = rounded[:, features]
        found = model.predictor.decide(data._replace(matrix=matrix), rows)
        return np.flatnonzero(found != expected)

    if len(changed := changed_by(used)):
        moved = [j for j in used if (abs(rounded - data.matrix)[changed, j] > 0).any()]
        causes = [j for j in moved if len(changed_by([j]))] or moved
        can_choose = inputs.is_integer and not inputs.saturates
        raise ValueError(
            f"rounding {listed(model.feature_names[j] for j in causes)} to {inputs.dtype} changes "
            f"the prediction for {len(changed):,} of the {len(rows):,} test_rows, such as row "
            f"{changed[0]}; use "
            + "scale='auto', a larger scale or " * can_choose
            + "a wider dtype"
        )
    out.prototypes.append("/* How many test rows get another class than in Python: 0 is a pass. */")
    out.prototypes.append(f"int {out.name}_self_test(void);")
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
