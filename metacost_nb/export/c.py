"""A model as one freestanding C99 file."""

from __future__ import annotations

import re
from itertools import accumulate
from string import Template

from metacost_nb.common.checks import one_of, shown
from metacost_nb.export.c_source import CSource
from metacost_nb.export.kinds import export_predictor
from metacost_nb.model.model import Model, require_exportable

_HEAD = """\
/* A classifier exported by metacost_nb. It needs no heap, recursion or library.
 *
 * x holds one value for each feature, in the order of ${name}_feature_name. NaN is missing.
 * A category is given as its code, and any other value, such as -1, counts as missing.
 */
#include <float.h>
#include <stdint.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "this file needs NaN: compile it without -ffast-math"
#endif

#ifdef __cplusplus
extern "C" {
#endif
enum { ${name}_n_features = $n_features, ${name}_n_classes = $n_classes };
/* The position of the prediction among the classes. */
int ${name}_predict(const $real *x);
/* Names, in UTF-8; a null pointer for a position that does not exist. */
const char *${name}_class_name(int position);
const char *${name}_feature_name(int position);
/* The code of a feature's category, or -1 if training did not see it. */
int32_t ${name}_category_code(int feature, const char *text);
#ifdef __cplusplus
}
#endif
"""

_NEEDS_DOUBLE = """\
#if DBL_MANT_DIG != 53
#error "this model needs a 64-bit double"
#endif
"""

_TAIL = """
int ${name}_predict(const $real *x)
{
    (void)x;
    return $prediction;
}

const char *${name}_class_name(int position)
{
    return position >= 0 && position < ${name}_n_classes ? $classes[position] : 0;
}

const char *${name}_feature_name(int position)
{
    return position >= 0 && position < ${name}_n_features ? $features[position] : 0;
}

int32_t ${name}_category_code(int feature, const char *text)
{
    if (feature < 0 || feature >= ${name}_n_features || !text) return -1;
    for (int32_t at = $starts[feature]; at < $starts[feature + 1]; at++) {
        const char *a = $categories[at], *b = text;
        while (*a && *a == *b) a++, b++;
        if (*a == *b) return at - $starts[feature];
    }
    return -1;
}
"""


def to_c(model: Model, *, name: str = "model", dtype: str = "float64") -> str:
    """C99 source with `int <name>_predict(const double *x)`, giving a position in `model.classes`.

    `x` follows `model.feature_names`. NaN is missing, and a category is its position in
    `model.categories[feature]`. With `dtype="float32"`, `x` is `const float *`.
    """
    predictor, k = require_exportable(model, "exported")._predictor, len(model.classes)
    real = "double" if one_of(dtype, "dtype", ("float64", "float32")) == "float64" else "float"
    if not isinstance(name, str) or not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(
            f"name must be a letter followed by letters, digits or _, not {shown(name)}"
        )
    out = CSource(name, real, model._schema, k)
    prediction = export_predictor(predictor, "c", out)
    if (labels := predictor.outcome_labels(k)) != list(range(k)):
        prediction = f"{out.integers('prediction', labels)}[{prediction}]"
    checks = [_NEEDS_DOUBLE] if any(re.search(r"\bdouble\b", part) for part in out.parts) else []
    values = {"name": name, "real": real, "n_features": len(model.feature_names), "n_classes": k}
    tail = Template(_TAIL).substitute(values, prediction=prediction, **_name_tables(model, out))
    parts = [Template(_HEAD).substitute(values), *checks, *out.parts, tail]
    return "\n\n".join(part.strip() for part in parts) + "\n"


def _name_tables(model: Model, out: CSource) -> dict[str, str]:
    categories = [known or () for known in out.schema.categories]
    return {
        "classes": out.texts("classes", model.classes.tolist()),
        "features": out.texts("features", model.feature_names),
        "starts": out.integers("first_category", accumulate(map(len, categories), initial=0)),
        "categories": out.texts("categories", [value for known in categories for value in known]),
    }
