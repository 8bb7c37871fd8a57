"""Random lists of rules with every kind of condition, over tables with awkward names and values."""

import math
import operator
import warnings

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.common.wording import literal, name_text
from tests.export.models import NUMBERS, TEXTS

KEYWORDS = ("if", "and", "then", "otherwise", "is", "in", "not", "missing", "True", "1", "1.", "#")
WORDS = st.sampled_from([*TEXTS, *KEYWORDS, "[2 rows]", "a-b.", "x > 1", "\x85", "{,}"])
WORDS |= st.text(max_size=4).filter(lambda text: not text.endswith("\0"))
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
UNSEEN = "never met"


@st.composite
def cases(draw):
    """A frame, its labels, rules as (conditions, label) pairs with the default last, and rows.

    A condition is (column, operator, argument), for `naive_rule` and `text_of` to interpret.
    """
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    names = draw(st.lists(WORDS, min_size=4, max_size=4, unique=True))
    words = draw(st.lists(WORDS, min_size=3, max_size=4, unique=True))
    classes = draw(st.sampled_from([words[:3], [-1, 0, 20], [False, True]]))

    def pick(values):
        return values[random.integers(len(values))]

    numbers = [pick(NUMBERS[:-1]) for _ in range(3)]
    values = dict(zip(names, [numbers, words, words, [-1, 0.1, 3]], strict=True))
    columns = {
        name: [pick([*own, None]) for _ in range(30)] + own * 12 for name, own in values.items()
    }
    X = pd.DataFrame({name: pd.Series(cells[:42], dtype=object) for name, cells in columns.items()})
    X[names[0]] = X[names[0]].astype(float)
    X[names[1]] = pd.Categorical(X[names[1]], pd.Index(words, dtype=object))
    X[names[2]] = pd.Categorical(X[names[2]], pd.Index(words, dtype=object), ordered=True)
    X[names[3]] = X[names[3]].astype("category")

    def condition():
        at = random.integers(4)
        own, kind = values[names[at]], random.integers(5)
        if kind == 0:
            return names[at], pick(["is missing", "is not missing"]), None
        if at == 0:
            return names[0], pick([*COMPARISONS, "="]), pick(own)
        if at == 2 and kind < 4:
            return names[2], pick(list(COMPARISONS)), pick(own[1:-1])
        return names[at], pick(["in", "not in"]), list({pick(own), pick(own)})

    lengths = random.choice(4, random.integers(7), p=[0.04, 0.3, 0.4, 0.26])
    rules = [([condition() for _ in range(n)], pick(classes)) for n in lengths]
    beside = [math.nextafter(n, side) for n in numbers for side in (-math.inf, math.inf)]
    extra = dict(zip(names, [beside, [UNSEEN], [UNSEEN], [7]], strict=True))
    rows = [{n: pick([*values[n], *extra[n], None]) for n in names} for _ in range(70)]
    return X, (classes * 21)[:42], [*rules, (None, pick(classes))], rows


def text_of(rules):
    def written(name, sign, argument):
        if isinstance(argument, list):
            return f"{name_text(name)} {sign} {{{', '.join(map(literal, argument))}}}"
        return f"{name_text(name)} {sign} {'' if argument is None else literal(argument)}"

    lines = [
        f"if {' and '.join(written(*test) for test in tests) or 'true'} then {name_text(label)}"
        for tests, label in rules[:-1]
    ]
    return "\n".join([*lines, f"otherwise {name_text(rules[-1][1])}"])


def naive_holds(X, row, name, sign, argument):
    value = row[name]
    known = list(X[name].cat.categories) if X[name].dtype == "category" else None
    if value is None:
        return sign == "is missing"
    if known is not None and value not in known:
        return sign in ("not in", "is not missing")
    if sign in ("is missing", "is not missing"):
        return sign == "is not missing"
    if sign in ("in", "not in"):
        return (value in argument) == (sign == "in")
    if known is not None:
        value, argument = known.index(value), known.index(argument)
    return {**COMPARISONS, "=": operator.eq}[sign](value, argument)


def naive_rule(X, rules, row):
    """The position of the first rule that matches."""
    return next(
        at
        for at, (tests, _) in enumerate(rules)
        if all(naive_holds(X, row, *test) for test in tests or ())
    )


def parsed(text, X, y, C=None, **options):
    """The model, and the warnings as one text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = mc.parse_rules(text, X, y, C, **options)
    return model, "\n".join(str(warning.message) for warning in caught)
