"""Models of every form, hand-built or drawn at random, and a naive reading of the random ones."""

import math
import operator
import warnings
from fractions import Fraction
from functools import cache

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import metacost_nb as mc

NUMBERS = {
    "Amount": [-1, 0, 0.1, 0.3, 2, 7.5],
    "Net pay": [0, 0.2, 1, 3, 10],
    "top-up": [-2, 0, 0.7, 5],
}
JOBS, SIZES, CLASSES = ["chef", "clerk", "it's"], ["S", "M", "L"], ["bad", "good", "refer"]
COSTS = {"bad": {"good": 4, "refer": 0.6}, "good": {"bad": 1, "refer": 0.3}}
FORMS = ("rules", "formulas", "scorecard", "by class")
HAND_BUILT = {
    "rules": """
        if Job not in {chef, clerk} and Amount between 0.1 and 2 then bad
        if size >= M and 'Net pay' is missing then refer
        otherwise good""",
    "formulas": """
        share = Amount / 'Net pay'
        if share is missing then refer
        if share > 0.3 and Job != chef then bad
        if top-up >= max(Amount, 0.5) * 2 then bad
        otherwise good""",
    "scorecard": """
        points: 20 to start
          +9 if Job = chef
          -1 for each 0.1 of Amount, from 0 to 0.7
          +4 if Amount is missing
          +3 if size < L and top-up > 0
          +2 for each 0.5 of Amount / 'Net pay', from -1 to 2
        if top-up < -1 then bad
        if points > 28 then bad
        if points > 24 then refer
        otherwise good""",
    "by class": """
        points by class:
          bad good refer
          0 2 1 to start
          +3 0 +1 if Job not in {clerk}
          0 +1 0 for each 1 of 'Net pay', from 0 to 3
          -1 0 +2 if size = L
        if Amount is missing then refer
        otherwise the class with most points""",
}
_SIGNS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
}
_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def probes(n_rows=150, seed=0):
    """Rows as dicts, with blanks, new categories, and values at and beside every threshold."""
    random, pools = np.random.default_rng(seed), {}
    for name, values in NUMBERS.items():
        beside = [math.nextafter(value, side) for value in values if value for side in (-99, 99)]
        pools[name] = [*map(float, values * 2), *beside, None, None]
    pools |= {"Job": [*JOBS, "new", None], "size": [*SIZES, "XL", None]}
    return [
        {name: own[random.integers(len(own))] for name, own in pools.items()} for _ in range(n_rows)
    ]


@cache
def table():
    """A frame with blanks in every column, and its labels, of which none is "refer"."""
    X = pd.DataFrame(probes(120, seed=1))
    X["Job"] = X["Job"].where(X["Job"] != "new")
    X["size"] = pd.Categorical(X["size"].where(X["size"] != "XL"), SIZES, ordered=True)
    is_bad = (X["Job"] == "chef") ^ (np.random.default_rng(2).random(len(X)) < 0.3)
    return X, np.where(is_bad, "bad", "good")


def model_of(text, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return mc.parse_rules(text, *table(), mc.cost_matrix(COSTS, rows="true"), **options)


def hand_built(form):
    return model_of(HAND_BUILT[form])


def models(forms=FORMS):
    """A strategy for models over `table`. Try them on `probes`."""
    return policies(forms).map(lambda policy: model_of(policy.text))


def policies(forms=FORMS):
    return st.builds(Policy, st.sampled_from(forms), st.integers(0, 2**32))


class Policy:
    """Random rule text. Each piece is made as its text and a function of a row that obeys it."""

    def __init__(self, form, seed):
        self.form, self.seed, self.random = form, seed, np.random.default_rng(seed)
        self.columns, lines = {name: operator.itemgetter(name) for name in NUMBERS}, []
        if form != "rules":
            text, self.columns["ratio"] = self.formula(2)
            lines.append(f"ratio = {text} + 0 * Amount")
            value = self.columns["ratio"]
            self.columns["ratio"] = lambda row: None if row["Amount"] is None else value(row)
        if form in ("scorecard", "by class"):
            lines += self.scorecard(1 if form == "scorecard" else 3)
        self.rules = []
        for _ in range(
            self.random.integers(1, 6) if form in FORMS[:2] else self.random.integers(2)
        ):
            self.rules.append((*self.conditions(), self.pick(CLASSES)))
        if form == "scorecard":
            for cut, label in zip(
                (self.pick([4, 7]), self.pick([-2, 1])), ("bad", "refer"), strict=True
            ):
                self.rules.append(
                    (f"points > {cut}", lambda row, c=cut: self.totals(row)[0] > c, label)
                )
        self.default = "good" if form == "scorecard" else self.pick(CLASSES)
        lines += [f"if {text} then {label}" for text, _, label in self.rules]
        last = "the class with most points" if form == "by class" else self.default
        self.text = "\n".join([*lines, f"otherwise {last}"])

    def __repr__(self):
        return f"Policy({self.form!r}, {self.seed})"

    def predict(self, row):
        for _, holds, label in self.rules:
            if holds(row):
                return label
        return CLASSES[np.argmax(self.totals(row))] if self.form == "by class" else self.default

    def totals(self, row):
        return sum((points * times(row) for points, times in self.lines), self.start).tolist()

    def pick(self, values):
        return values[self.random.integers(len(values))]

    def formula(self, depth):
        if depth == 0 or self.form == "rules":
            name = self.pick(list(self.columns))
            return repr(name) if " " in name else name, self.columns[name]
        (left, a), (right, b) = self.formula(depth - 1), self.formula(self.random.integers(depth))
        if self.random.random() < 0.3:
            right, b = str(number := self.pick([-2, 0.1, 3])), lambda row: number
        sign = self.pick([*_OPERATIONS, "min", "max"])
        work = (_OPERATIONS | {"min": min, "max": max})[sign]

        def value(row):
            x, y = a(row), b(row)
            if x is None or y is None or (sign == "/" and y == 0):
                return None
            return work(x, y) if math.isfinite(work(x, y)) else None

        return (
            f"({left} {sign} {right})" if sign in _OPERATIONS else f"{sign}({left}, {right})",
            value,
        )

    def condition(self):
        kind, sign = self.random.integers(10), self.pick(list(_SIGNS))
        if kind < 2:
            named, is_in = {self.pick(JOBS), self.pick(JOBS)}, self.pick([True, False])
            text = f"Job {'in' if is_in else 'not in'} {{{', '.join(map(repr, sorted(named)))}}}"
            return text, lambda row: row["Job"] is not None and (row["Job"] in named) == is_in
        if kind == 2:
            return (
                f"size {sign} M",
                lambda row: row["size"] in SIZES and _SIGNS[sign](SIZES.index(row["size"]), 1),
            )
        left, a = self.formula(self.random.integers(2))
        if kind == 3:
            is_blank = self.pick([True, False])
            return (
                f"{left} is {'' if is_blank else 'not '}missing",
                lambda row: (a(row) is None) == is_blank,
            )
        if kind == 4:
            return (
                f"{left} between 0.1 and 2",
                lambda row: a(row) is not None and 0.1 <= a(row) <= 2,
            )
        number = self.pick(NUMBERS["Amount"])
        right, b = (
            self.formula(0) if kind == 5 and self.form != "rules" else (number, lambda row: number)
        )
        return (
            f"{left} {sign} {right}",
            lambda row: None not in (a(row), b(row)) and _SIGNS[sign](a(row), b(row)),
        )

    def conditions(self):
        texts, tests = zip(*(self.condition() for _ in range(self.pick([1, 1, 2, 3]))), strict=True)
        return " and ".join(texts), lambda row: all(holds(row) for holds in tests)

    def steps(self):
        (text, value), low, step = (
            self.formula(self.random.integers(2)),
            self.pick(["-1", "0", "0.1"]),
            self.pick(["0.1", "0.7", "2"]),
        )
        cuts = [float(Fraction(low) + k * Fraction(step)) for k in range(1, self.pick([2, 4, 8]))]
        text = f"for each {step} of {text}, from {low} to {cuts[-1]}"
        return text, lambda row: 0 if value(row) is None else sum(value(row) >= cut for cut in cuts)

    def scorecard(self, width):
        self.start, self.lines = self.random.integers(-3, 4, width), []
        lines = ["points:" if width == 1 else f"points by class:\n{' '.join(CLASSES)}"]
        lines.append(f"{' '.join(map(str, self.start))} to start")
        for _ in range(self.random.integers(1, 7)):
            is_steps, points = self.random.random() < 0.3, self.random.integers(-5, 6, width)
            text, times = self.steps() if is_steps else self.conditions()
            lines.append(f"{' '.join(f'{p:+d}' for p in points)} {'' if is_steps else 'if '}{text}")
            self.lines.append((points, times))
        return lines
