"""What a C export declares, and a header that adds an enum for each of its lists of names."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from string import Template
from typing import Any

from metacost_nb.common.wording import literal
from metacost_nb.export.c.source import CSource, string, utf8
from metacost_nb.model.model import Model

_DECLARATIONS = """\
/* A classifier exported by metacost_nb. It needs no heap, recursion or library.
 *
 * x holds one value for each feature, in the order of ${name}_feature_name.
$notes
 */
#ifndef ${name}_DECLARED
#define ${name}_DECLARED
#include <stdint.h>
$sentinel
#ifdef __cplusplus
extern "C" {
#endif
enum { ${name}_n_features = $n_features, ${name}_n_classes = $n_classes };
$functions
/* Names, in UTF-8; a null pointer for a position that does not exist. */
const char *${name}_class_name(int position);
const char *${name}_feature_name(int position);
/* The code of a feature's category, or $unseen if training did not see it. */
int32_t ${name}_category_code(int feature, const char *text);
#ifdef __cplusplus
}
#endif
#endif
"""

# Without these, labels such as <=50K and >50K, or -1 and 1, would get the same name.
_WORDS = {"<=": "_LE_", ">=": "_GE_", "<": "_LT_", ">": "_GT_", r"(?<!\w)-(?=\d)": "_MINUS_"}
# C99 promises to tell identifiers apart by their first 63 characters.
_LONGEST_WORD = 24


def declarations(model: Model, out: CSource) -> str:
    inputs, name, sentinel = out.inputs, out.name, ""
    notes = ["A category is given as its code, and any other value, such as -1, counts as missing."]
    if inputs.has_unseen_code:
        notes.append("One that training did not see has the code after its column's last.")
    if not inputs.is_integer:
        notes.append("NaN is missing.")
    elif inputs.missing:
        notes.append(f"{name.upper()}_MISSING, the least value of the type, is missing.")
        sentinel = f"#define {name.upper()}_MISSING ({inputs.sentinel + 1} - 1)\n"
    if not inputs.missing and model.predictor.kind == "tree":
        notes.append("Where the prediction depends on a missing value, the result is -1.")
    for feature, scale in sorted(inputs.scales.items()):
        text = string(utf8(model.feature_names[feature]))
        notes.append(f"x[{feature}] is {text} multiplied by {literal(scale)}.")
    if inputs.saturates:
        notes.append(f"Round each product, and limit it to the range +-{inputs.numbers[-1]}.")
    return Template(_DECLARATIONS).substitute(
        name=name,
        notes="\n".join(f" * {note}" for note in notes),
        sentinel=sentinel,
        unseen="the code after the last" if inputs.has_unseen_code else -1,
        n_features=len(model.feature_names),
        n_classes=out.n_classes,
        functions="\n".join(out.prototypes),
    )


def enums(model: Model, out: CSource) -> str:
    """These are not in the source file, where they could clash with a user's own names."""
    prefix = out.name.upper()
    taken = {f"{prefix}_{word}" for word in ("MISSING", "DECLARED", "ENUMS", "FLASH", "READ")}

    def constant(group: str, value: Any, position: int) -> str:
        name = f"{prefix}_{group}_{_word(value) or position}"
        while name in taken:
            name += f"_{position}"
        taken.add(name)
        return name

    def enum(title: str, group: str, values: Iterable[Any]) -> str:
        lines = "".join(
            f"    {constant(group, value, at)} = {at}, /* {string(utf8(str(value)))} */\n"
            for at, value in enumerate(values)
        )
        return f"/* {title} */\nenum {{\n{lines}}};\n"

    parts = [
        enum("Positions in x.", "FEATURE", model.feature_names),
        enum(f"Results of {out.name}_predict.", "CLASS", model.classes.tolist()),
    ]
    for at, name in enumerate(model.feature_names):
        if (known := out.schema.categories[at]) is not None:
            values = [*known, "(unseen)"] if out.inputs.has_unseen_code else known
            parts += [enum(f"Codes for x[{at}].", _word(name) or str(at), values)] if values else []
        elif at in out.inputs.scales:
            parts.append(
                f"#define {constant('SCALE', name, at)} {literal(out.inputs.scales[at])}\n"
            )
    return "\n".join([f"#ifndef {out.name}_ENUMS\n#define {out.name}_ENUMS\n", *parts, "#endif\n"])


def _word(value: Any) -> str:
    """Capital letters, digits and single underscores; there may be none."""
    text = unicodedata.normalize("NFKD", str(value)).encode("ascii", "ignore").decode()
    for sign, word in _WORDS.items():
        text = re.sub(sign, word, text)
    return "_".join(re.findall("[A-Z0-9]+", text.upper()))[:_LONGEST_WORD].rstrip("_")
