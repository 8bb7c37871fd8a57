"""Models of every kind, fitted or made up, and the rows on which an export could go wrong."""

import itertools
import json
import math
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb import testing
from metacost_nb.common.arrays import replaced
from metacost_nb.costs.formulas import Column
from metacost_nb.rules.calibration import Calibration
from metacost_nb.rules.conditions import (
    Rule,
    among,
    compared,
    is_missing,
    is_not_missing,
    not_among,
)
from metacost_nb.rules.definitions import (
    Formula,
    Line,
    Scorecard,
    Steps,
    winner_rules,
    without_unused,
)
from metacost_nb.rules.rule_list import RuleList

# Short decimals that parsers misread, floats with every digit, and the ends of both float types.
NUMBERS = (
    *(0.0, 1.0, -2.0, 0.1, 2.45, -0.3, 1 / 3, 1e-7, 0.1 + 0.2, 16777217.0, 2.0**53, 1e22, 1e23),
    *(5e-324, -5e-324, 1e-310, 1e-45, 3.4028235e38, -3.5e38, 1e300, -1e300, 8.41e21, 4.35),
    sys.float_info.max,
)
TEXTS = (
    *("it's", 'say "no"', "*/ x /*", "??/", "back\\slash\\", "two\nlines\r", "'); DROP TABLE t;--"),
    *("高い", "é🙂", "$self ${name} {answer} %s", "<b>&amp;</b>", "\\N", " ", "mc_key", "true"),
)


def loaded(document):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.json").write_text(json.dumps(document))
        return mc.load(Path(folder, "model.json"))


def document_of(model):
    with tempfile.TemporaryDirectory() as folder:
        mc.save(model, Path(folder, "model.json"))
        return json.loads(Path(folder, "model.json").read_bytes())


def document(features, classes, model, version=1):
    """`features` has each one's categories, or None, by name. From version 2 they keep their
    order, and from version 3 a rule list tells a new category from a missing value."""
    return {
        "format": "metacost_nb model",
        "version": version,
        "method": "made up",
        "classes": list(classes),
        "class_type": "text" if isinstance(classes[0], str) else "int64",
        "costs": None,
        "find_features_by": "name",
        "features": [
            {"name": name}
            | ({} if known is None else {"categories": sorted(known)})
            | ({"order": list(known)} if known and version > 1 else {})
            for name, known in features.items()
        ],
        "model": model,
    }


def tree_of(nested, classes):
    """From nested (test, children) pairs, in which a leaf is its list of counts."""
    nodes, stack = [], [(nested, None)]
    while stack:
        item, parent = stack.pop()
        nodes.append(node := {"node": len(nodes)})
        if parent is not None:
            parent["children"].append(node["node"])
        if isinstance(item, list):
            node |= {"class": classes[int(np.argmax(item))], "counts": item}
        else:
            node |= {**item[0], "children": []}
            stack += [(child, node) for child in reversed(item[1])]
    for node in reversed(nodes):
        if "children" in node:
            node["counts"] = np.sum([nodes[c]["counts"] for c in node["children"]], axis=0).tolist()
    return {"kind": "tree", "nodes": nodes}


def chain(depth, side, n_classes):
    """Each test cuts one leaf off the given side."""
    nested = [1.0] * n_classes
    for at in range(depth):
        leaf = [float(c == at % n_classes) + 0.1 for c in range(n_classes)]
        test = {"feature": "uv"[at % 7 == 3], "at_most": at * (0.1 if side else -0.1)}
        nested = test, ([nested, leaf] if side else [leaf, nested])
    return tree_of(nested, list(range(n_classes)))


class Maker:
    """Makes up the "model" entry of a file. Small whole counts and places make ties common."""

    def __init__(self, seed, features, classes, numbers=NUMBERS, version=1):
        self.random, self.numbers = np.random.default_rng(seed), numbers
        self.features, self.classes, self.version = features, classes, version

    def model(self, kind, **options):
        entry = getattr(self, kind)(**options)
        return loaded(document(self.features, self.classes, entry, self.version))

    def pick(self, values):
        return list(values)[self.random.integers(len(values))]

    def counts(self):
        counts = self.random.integers(3, size=len(self.classes)).astype(float)
        counts[self.random.integers(len(counts))] += self.pick([1, 1, 1, 0.1, 1e-10])
        return counts.tolist()

    def groups(self, name):
        known = [
            self.features[name][at] for at in self.random.permutation(len(self.features[name]))
        ]
        cuts = self.random.permutation(np.arange(1, len(known)))[: self.random.integers(1, 4)]
        return [known[a:b] for a, b in itertools.pairwise([0, *sorted(cuts), len(known)])]

    def tree(self, depth=4):
        return tree_of(self.branch(self.pick([0, depth, depth, depth, depth])), self.classes)

    def branch(self, depth):
        if depth <= 0:
            return self.counts()
        name = self.pick(self.features)
        if self.features[name] is None:
            test, width = {"feature": name, "at_most": self.pick(self.numbers)}, 2
        else:
            groups = self.groups(name)
            test, width = {"feature": name, "in": groups[:-1]}, len(groups)
        children = [self.branch(depth - self.pick([1, 1, 2])) for _ in range(width)]
        if self.random.random() < 0.2:
            children[self.random.integers(width)] = [0.0] * len(self.classes)
        return test, children

    def condition(self):
        name = self.pick(self.features)
        if self.version > 1 and self.random.random() < 0.6:
            return {"feature": name, **self.newer_test(name)}
        if self.features[name] is not None:
            return {"feature": name, "in": self.groups(name)[0]}
        bounds = self.pick([["above"], ["at_most"], ["above", "at_most"]])
        values = sorted(self.pick(self.numbers) for _ in bounds)
        return {"feature": name, **dict(zip(bounds, values, strict=True))}

    def newer_test(self, name):
        """One of the kinds that came with version 2 of the model file."""
        known, tests = self.features[name], [{"missing": True}, {"missing": False}]
        if known is None:
            keys = "below", "at_least", "equals"
            return self.pick(tests + [{key: self.pick(self.numbers)} for key in keys])
        tests += [{"not_in": self.groups(name)[0]}] * 2
        tests += [{key: self.pick(known[1:])} for key in ("below", "at_least")]
        return self.pick(tests + [{key: self.pick(known[:-1])} for key in ("above", "at_most")])

    def outcome(self):
        odds = self.random.dirichlet(np.ones(len(self.classes))).tolist()
        return {"class": self.pick(self.classes), "counts": self.counts(), "probabilities": odds}

    def rules(self, most=8):
        rules = [
            {"if": [self.condition() for _ in range(length)], "then": self.outcome()}
            for length in self.random.choice(
                4, self.random.integers(most), p=[0.04, 0.3, 0.4, 0.26]
            )
        ]
        return {"kind": "rules", "rules": rules, "otherwise": self.outcome()}

    def prototypes(self, most=8):
        axes = []
        for name, known in self.features.items():
            scale = {"offset": self.pick([0, -0.3]), "span": self.pick([1, 2, 0.7])}
            for how in [scale] if known is None else [{"category": value} for value in known[1:]]:
                axes.append({"feature": name, **how, "if_missing": self.pick([0, 0, 1, 0.5])})
        places = [0, 0, 1, 1, 0.5, self.random.random()]
        prototypes = [
            {
                "class": self.pick(self.classes),
                "counts": self.counts(),
                "point": [self.pick(places) for _ in axes],
            }
            for _ in range(self.random.integers(1, most))
        ]
        return {"kind": "prototypes", "axes": axes, "prototypes": prototypes}

    def ensemble(self, members=None):
        members = members or [self.tree(), self.rules(), self.prototypes(), self.tree(2)]
        weights = np.array([self.pick([1, 1, 1, 2]) for _ in members] + [0])
        entries, k = [{"model": member} for member in members], len(self.classes)
        for entry in entries if self.random.random() < 0.5 else ():
            n_outcomes = len(entry["model"].get("prototypes", self.classes))
            entry["ballots"] = (self.random.integers(4, size=(n_outcomes, k)) / 10).tolist()
        return {
            "kind": "ensemble",
            "weights": self.random.permutation(weights / weights.sum()).tolist(),
            "tie_order": self.random.permutation(self.classes).tolist(),
            "members": entries,
        }


KINDS = ("tree", "rules", "prototypes", "ensemble")
_MIXED = ("tree", "rules", "lvq")
FEATURES = {"u": None, "v": None, "wood": ["ash", "elm", "fir", "oak"], "size": [-1, 0.1, 3]}
# Their order is not the sorted one, and `city` has too many categories for a bit mask.
ORDERED = FEATURES | {"wood": ["fir", "ash", "oak", "elm"], "city": [*"qwertyuiopasdfghjklzxcvbnm"]}


@st.composite
def made_up(draw):
    """One model of each kind, and a rule list with every kind of condition."""
    classes = draw(st.sampled_from([["no", "yes"], [-2, 1, 4], ["a", "b", "c", "d"]]))
    maker = Maker(draw(st.integers(0, 2**32)), FEATURES, classes)
    newer = Maker(draw(st.integers(0, 2**32)), ORDERED, classes, version=draw(st.integers(2, 3)))
    return [*(maker.model(kind) for kind in KINDS), newer.model("rules", most=12)]


@st.composite
def fitted(draw):
    """One model from each way of fitting, and the training rows."""
    X, y, C = draw(testing.problems(min_rows=20, max_rows=50))
    options = {"min_cases": 1, "subsets": draw(st.booleans()), "prune": draw(st.booleans())}
    voting = {"combiner": draw(st.sampled_from(["auto", "simple"])), "learner": _MIXED}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        models = [
            mc.fit_tree(X, y, **options),
            mc.fit_rules(X, y, **options),
            *(mc.fit(X, y, C, m=3, learner=name, n_jobs=1) for name in ("tree", "rules")),
            mc.fit(X, y, C, m=2, learner="lvq", learner_options={"prototypes": 5}, n_jobs=1),
            mc.distill(X, y, C, max_size=6, teacher=mc.bag(X, y, m=3, n_jobs=1), n_jobs=1),
            mc.fit_ensemble(X, y, C, members=3, prototypes=6, n_jobs=1, **voting),
        ]
    rows = zip(*(column.tolist() for column in X.values()), strict=True)
    return models, [[None if value != value else value for value in row] for row in rows]


def thresholds(entry):
    """Each (feature, number) that a file's model compares."""
    stack, found = [entry["model"]], set()
    numeric = {feature["name"] for feature in entry["features"] if "categories" not in feature}
    while stack:
        if isinstance(item := stack.pop(), dict):
            keys = item.keys() & {"above", "at_most", "below", "at_least", "equals"}
            found |= {(item["feature"], item[key]) for key in keys if item["feature"] in numeric}
            stack += item.values()
        elif isinstance(item, list):
            stack += item
    return sorted(found)


def beside(value, dtype):
    """The value and its two neighbours in that type of float, as the decimals that they are."""
    with np.errstate(all="ignore"):
        near = np.array(float(value)).astype(dtype)
        steps = [near, *(np.nextafter(near, np.array(end, dtype)) for end in (-np.inf, np.inf))]
    return [float(str(step)) for step in steps if np.isfinite(step)]


def unseen_in(known):
    return "unseen" if known and isinstance(known[0], str) else 77


def probes(model, rows=(), dtype="float64", count=100):
    """Rows on and beside every threshold, with unseen categories and missing values."""
    random, names = np.random.default_rng(0), model.feature_names
    choices = {name: [0.0, 0.5, 1.0, -1.0, 2.0**100] for name in names}
    for name, known in model.categories.items():
        choices[name] = [*known, unseen_in(known)]
    edges = [(n, v) for n, at in thresholds(document_of(model)) for v in beside(at, dtype)]
    for name, value in edges:
        choices[name].append(value)
    pools = [choices[name] for name in names]
    bases = [[pool[random.integers(len(pool))] for pool in pools] for _ in range(count)]
    is_exact = [dtype == "float64" or name in model.categories for name in names]
    bases += [
        [
            v if exact or v is None else beside(v, dtype)[0]
            for v, exact in zip(row, is_exact, strict=True)
        ]
        for row in rows
    ]
    found = list(bases)
    for name, value in edges * math.ceil(count / max(len(edges), 1)):
        found.append(list(bases[random.integers(len(bases))]))
        found[-1][names.index(name)] = value
    if len(names) <= 4:
        masks = list(itertools.product([False, True], repeat=len(names))) * 6
    else:
        masks = random.random((count, len(names))) < random.random((count, 1)) ** 2
    for mask in masks:
        row = bases[random.integers(len(bases))]
        found.append([None if hide else value for value, hide in zip(row, mask, strict=True)])
    return found


class CardMaker:
    """Makes up lists that test formulas and scorecards, over ORDERED."""

    def __init__(self, seed, classes, numbers):
        self.maker, self.seed = Maker(seed, ORDERED, classes, numbers, version=2), seed
        self.pick, self.random, self.base = (
            self.maker.pick,
            self.maker.random,
            self.maker.model("rules"),
        )
        self.numeric, self.definitions = [0, 1], []

    def define(self, definition):
        self.definitions.append(definition)
        return len(ORDERED) + len(self.definitions) - 1

    def formula(self, n_operations):
        def operand():
            return self.pick([*map(Column, self.numeric * 2), self.pick(self.maker.numbers)])

        steps = [Column(self.pick(self.numeric))]
        for _ in range(n_operations):
            pair = [*steps, operand()] if self.random.random() < 0.5 else [operand(), *steps]
            steps = [*pair, self.pick(["+", "-", "*", "/", "/", "min", "max"])]
        self.numeric.append(self.define(Formula(f"f{len(self.definitions)}", tuple(steps))))

    def condition(self):
        feature = self.pick([*self.numeric, *self.numeric, 2, 3, 4])
        if self.random.random() < 0.15:
            return self.pick([is_missing, is_not_missing])(feature)
        if feature in self.numeric:
            sign = self.pick(["<", "<=", ">", ">=", "="])
            return compared(feature, sign, self.pick(self.maker.numbers))
        n = len(self.base.schema.categories[feature])
        codes = sorted(self.random.permutation(n)[: self.pick([1, 1, 2])].tolist())
        return self.pick([among(feature, codes), not_among(feature, codes, n)])

    def line(self, width):
        points = tuple(self.random.integers(-9, 10, width).tolist())
        if self.random.random() < 0.35:
            low, step = self.pick([-2.0, 0.0, 0.1]), self.pick([0.1, 0.25, 1.0, 0.015])
            return Line(
                points, steps=Steps(self.pick(self.numeric), low, step, self.pick([1, 3, 7]))
            )
        return Line(points, tuple(self.condition() for _ in range(self.pick([1, 1, 1, 2, 3]))))

    def rule(self, *conditions):
        return Rule(conditions, int(self.random.integers(len(self.base.classes))))

    def model(self, form, n_formulas=2):
        """`form` is "formulas", "points" or "by class"."""
        k, calibration = len(self.base.classes), None
        for _ in range(n_formulas):
            self.formula(self.pick([1, 3]) if form == "formulas" else 1)
        n_first = 6 if form == "formulas" else self.pick([0, 1])
        rules, default = [self.rule(self.condition(), self.condition()) for _ in range(n_first)], 0
        if form != "formulas":
            width = k if form == "by class" else 1
            start = tuple(self.random.integers(-3, 4, width).tolist())
            card = self.define(Scorecard(start, tuple(self.line(width) for _ in range(8))))
            costs = self.pick([None, *[self.random.random((k, k)) * (1 - np.eye(k))] * 3])
            calibration = Calibration(self.random.normal(size=(k, 1 + width)) / 4, costs)
            cuts = [Rule((compared(card, ">", 9.0 - 8 * at),), at) for at in range(1, k)]
            last, default = winner_rules(card, k) if form == "by class" else (cuts, 0)
            rules += last
        rules, definitions = without_unused(rules, self.definitions, len(ORDERED))
        counts = self.random.integers(1, 9, (len(rules) + 1, k)).astype(float)
        estimates = counts / counts.sum(axis=1, keepdims=True)
        rule_list = RuleList(
            rules, default, counts, estimates, definitions, len(ORDERED), calibration
        )
        return replaced(self.base, _predictor=rule_list)


FORMS = ("formulas", "points", "by class")
# Sums, products and ratios of these land on one another, or a last bit away.
DECIMALS = (0.0, 0.1, 0.2, 0.3, -0.3, 0.6, 0.9, 0.27, 1.0, 2.0, 3.0, -2.0, 0.5)


def with_definitions(seeds, numbers=DECIMALS):
    for seed in seeds:
        for at, form in enumerate(FORMS):
            yield CardMaker(3 * seed + at, ["a", "b", "c"][: 2 + seed % 2], numbers).model(form)


def grid_rows(model, numbers=(*DECIMALS, -1.9, -1.75, 0.03, 0.115, 0.35, 0.8), count=150):
    """Rows of such numbers, of every category and a new one, and of missing values."""
    random, pools = np.random.default_rng(0), []
    for name in model.feature_names:
        known = model.categories.get(name)
        pools.append([*(numbers if known is None else [*known, unseen_in(known)]), None])
    return [[pool[random.integers(len(pool))] for pool in pools] for _ in range(count)]


# No two columns lose the same number of points on any row, so the reasons have one order.
CARD = """
points: 20 to start
  +11 if Job = 'temp'
   +5 if Job not in {'fixed', 'temp'}
   -3 for each 40 of Income, from 50 to 250
   +7 if Age < 25
if points > 24 then bad
if points > 14 then refer
otherwise good
"""
CARD_BY_CLASS = """
points by class:
  bad good refer
    0    0     4  to start
   11    0     2  if Job = 'temp'
    0    3     0  for each 40 of Income, from 50 to 250
    7    0     5  if Age < 25
otherwise the class with most points
"""


def loans(text):
    """A model of these rules, and a row of each kind."""
    pools = [["fixed", "temp", "own", "new", None], [0, 89, 90, 130, 250, None], [24, 25]]
    rows = [list(row) for row in itertools.product(*pools)]
    seen = [row for row in rows if row[0] != "new"]
    X = dict(zip(["Job", "Income", "Age"], map(list, zip(*seen, strict=True)), strict=True))
    return mc.parse_rules(text, X, ["good", "bad", "good", "refer"] * 12), rows
