"""Figures measured from Quinlan's C4.5 release 8 and c4.5rules."""

import numpy as np
import pytest

import metacost_nb as mc
from bench.data import load
from bench.fidelity import agreement, references
from metacost_nb.c45.measures import pessimistic_errors, pruning_confidence
from metacost_nb.c45.options import Options
from tests.c45.cases import golf, training_of
from tests.c45.naive_rules import NaiveRules
from tests.c45.naive_tree import NaiveC45, as_naive


@pytest.mark.parametrize(
    ("n", "errors", "expected"),
    [
        (1, 0, 0.75),
        (6, 0, 1.2378),
        (16, 1, 2.5069),
        (14, 5, 6.7950),
        (100, 10, 12.8147),
        (5, 0.5, 1.7408),
        (2, 1.6, 1.868),
    ],
)
def test_pessimistic_errors(n, errors, expected):
    assert pessimistic_errors(n, errors, pruning_confidence(0.25)) == pytest.approx(
        expected, abs=6e-5
    )


def confidences(model):
    return [round(1 - rule.error_rate, 3) for rule in model._predictor.rules]


def lengths(training, model):
    """The description length of each class's rules, from the reference that the kernels equal."""
    naive = NaiveRules(NaiveC45(training, Options()))
    rules, _ = naive.fit(np.random.default_rng(0))
    assert len(rules) == model.size
    classes = range(len(training.classes))
    return naive, [round(naive.length([r for r in rules if r.label == c], c), 1) for c in classes]


def test_golf_tree():
    training, model = training_of(*golf()), mc.fit_tree(*golf())
    assert str(model).splitlines()[-7:] == [
        "  outlook = 'o': '+'  [4 rows: '+' 4]",
        "  outlook = 'r':",
        "  |  windy = 'F': '+'  [3 rows: '+' 3]",
        "  |  windy = 'T': '-'  [2 rows: '-' 2]",
        "  outlook = 's':",
        "  |  humidity <= 75: '+'  [2 rows: '+' 2]",
        "  |  humidity > 75: '-'  [3 rows: '-' 3]",
    ]
    naive = NaiveC45(training, Options())
    assert naive.category_test(naive.cases, 0)[:2] == pytest.approx((0.247, 1.577), abs=5e-4)
    assert naive.category_test(naive.cases, 3)[:2] == pytest.approx((0.048, 0.985), abs=5e-4)
    assert naive.numeric_test(naive.cases, 1) is naive.numeric_test(naive.cases, 2) is None
    sunny = [(row, 1) for row in np.flatnonzero(golf()[0]["outlook"] == "s")]
    assert naive.numeric_test(sunny, 2)[0] == pytest.approx(0.771, abs=5e-4)
    tree = as_naive(model._predictor, training.schema)
    assert naive.estimate(tree, naive.cases) == pytest.approx(5.39, abs=5e-3)


def test_golf_rules():
    model = mc.fit_rules(*golf())
    lines = [line.split("  [")[0].strip() for line in str(model).splitlines()[2:]]
    assert lines == [
        "1. if outlook = 'o'",
        "then '+'",
        "2. if outlook = 'r' and windy = 'F'",
        "then '+'",
        "3. if outlook = 's' and humidity > 75",
        "then '-'",
        "4. if outlook = 'r' and windy = 'T'",
        "then '-'",
        "otherwise '+'",
    ]
    assert confidences(model) == [0.707, 0.63, 0.63, 0.5]
    naive, chosen = lengths(training_of(*golf()), model)
    assert chosen == [14.9, 10.5]
    assert [round(naive.length([], c), 1) for c in (0, 1)] == [21.3, 18.8]


def test_iris():
    X, y, *_ = load("iris")
    training, rules = training_of(X, y), mc.fit_rules(X, y)
    inner = (2, 4.9, [(1, 48), (3, 1.5, [(2, 3), (1, 3)])])
    tree = as_naive(mc.fit_tree(X, y)._predictor, training.schema)
    assert tree.outline() == (3, 0.6, [(0, 50), (3, 1.7, [inner, (2, 46)])])
    assert confidences(rules) == [0.973, 0.946, 0.944, 0.918]
    assert rules._predictor.labels.tolist() == [0, 1, 2, 2, 0]
    assert lengths(training, rules)[1] == [9.8, 41.7, 37.2]
    assert (rules.predict(X) != y).sum() == 4


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("name", "n_nodes", "estimate", "n_candidates", "n_rules", "n_errors"),
    [("lenses", 7, 0.283, 3, 3, 2), ("diabetes", 43, 0.209, 22, 8, 138)],
)
def test_sizes(name, n_nodes, estimate, n_candidates, n_rules, n_errors):
    X, y, nominal, *_ = load(name)
    training = training_of(X, y, categorical_features=nominal)
    trees = [mc.fit_tree(X, y, categorical_features=nominal, prune=p) for p in (False, True)]
    assert [len(tree._predictor.nodes) for tree in trees] == [n_nodes, n_nodes]
    naive, root = NaiveC45(training, Options()), as_naive(trees[1]._predictor, training.schema)
    assert naive.estimate(root, naive.cases) / len(y) == pytest.approx(estimate, abs=5e-4)
    assert len(NaiveRules(naive).candidates(root)) == n_candidates
    rules = mc.fit_rules(X, y, categorical_features=nominal)
    assert (rules.size, (rules.predict(X) != y).sum()) == (n_rules, n_errors)


@pytest.mark.compiled
def test_agreement_on_real_tables():
    results = {name: agreement(name, figures) for name, figures in references().items()}
    assert len(results) == 30
    assert {name for name, r in results.items() if not r.tree_agrees} <= {"glass"}
    assert {n for n, r in results.items() if not r.rules_agree} <= {"credit", "german", "hepatitis"}
