import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb import testing
from metacost_nb.c45.growing.grow import grow
from metacost_nb.c45.learners import RulesLearner
from metacost_nb.c45.measures import pessimistic_errors, pruning_confidence
from metacost_nb.c45.options import Options
from metacost_nb.c45.rules import coding, generalise, induce, select
from metacost_nb.c45.rules import paths as starting_paths
from metacost_nb.c45.rules.bit_layout import bit_layout
from metacost_nb.c45.rules.generalise import candidates
from metacost_nb.c45.rules.paths import LeafPaths
from metacost_nb.rules.conditions import Condition
from metacost_nb.table.training import training_set
from tests.c45.cases import options, training_of, training_sets
from tests.c45.naive_rules import NaiveRules, holds
from tests.c45.naive_tree import NaiveC45
from tests.support import examples


def as_naive(condition):
    if condition.members:
        return condition.feature, "in", condition.members
    if condition.low == -math.inf:
        return condition.feature, "<=", condition.high
    return condition.feature, ">", condition.low


def check_against_naive(training, options, most_in_full):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(induce, "MAX_EXHAUSTIVE", most_in_full)
        ours = RulesLearner(options).fit(training, training.sample, np.random.default_rng(1))
    naive = NaiveRules(NaiveC45(training, options))
    rules, default = naive.fit(np.random.default_rng(1), most_in_full)
    assert [(tuple(map(as_naive, r.conditions)), r.label) for r in ours.rules] == [
        (r.conditions, r.label) for r in rules
    ]
    assert [r.error_rate for r in ours.rules] == pytest.approx([r.rate for r in rules])
    assert ours.labels[-1] == default


@examples(3)
@given(training_sets(min_rows=20, max_rows=100), options)
def test_rules_equal_the_naive_reference(training, options):
    check_against_naive(training, options, most_in_full=6)


@examples(1.5)
@given(training_sets(min_rows=70, max_rows=160, max_classes=3), options)
def test_hill_climbing_equals_the_naive_reference(training, options):
    check_against_naive(training, options, most_in_full=0)


@examples(0.3)
@given(training_sets(min_rows=70, max_rows=160, max_classes=3), options)
def test_climbs_that_pause_after_every_step_end_the_same(training, options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(select, "STEPS_PER_CALL", 1)
        patch.setattr(select, "_climb_each", select._climb_each.python)
        check_against_naive(training, options, most_in_full=0)


@given(training_sets(min_rows=30, max_rows=150), options)
def test_probabilities_are_those_of_the_rows_that_a_rule_decides(training, options):
    ours = RulesLearner(options).fit(training, training.sample, np.random.default_rng(0))
    rules = [[as_naive(c) for c in rule.conditions] for rule in ours.rules] + [[]]
    first = np.array(
        [
            [all(holds(c, row) for c in rule) for rule in rules].index(True)
            for row in training.matrix
        ]
    )
    sample = training.sample
    given = ours.probabilities(training.encoded(), sample.rows)
    for row, probabilities in zip(sample.rows, given, strict=True):
        counts = np.bincount(sample.labels, sample.weights * (first == first[row]), len(given[0]))
        np.testing.assert_allclose(probabilities, counts / counts.sum())


@given(testing.problems(gaps=False))
def test_unpruned_rules_answer_as_the_unpruned_tree(problem):
    X, y, _ = problem
    rules, tree = mc.fit_rules(X, y, prune=False), mc.fit_tree(X, y, prune=False)
    assert (rules.predict(X) == tree.predict(X)).all()


def noisy_steps(n_rows):
    random = np.random.default_rng(0)
    X = random.integers(50, size=(n_rows, 4))
    clean = (X[:, 0] > 20).astype(int) + (X[:, 1] > 35)
    return X, clean, np.where(random.random(n_rows) < 0.15, random.integers(3, size=n_rows), clean)


def test_the_way_for_large_trees_still_finds_the_signal(monkeypatch):
    monkeypatch.setattr(starting_paths, "EXACT_WORK", 0)
    X, clean, y = noisy_steps(600)
    model = mc.fit_rules(X, y)
    assert model.size <= 8
    assert (model.predict(X) == clean).mean() > 0.97


def test_a_limit_on_leaves_keeps_every_class(monkeypatch):
    monkeypatch.setattr(starting_paths, "EXACT_WORK", 0)
    monkeypatch.setattr(starting_paths, "leaf_limit", lambda *_: 3)
    X = np.repeat(np.arange(7), [30, 30, 30, 30, 30, 30, 10])[:, None]
    y = np.array([0, 1, 0, 1, 0, 1, 2])[X[:, 0]]
    model = mc.fit_rules(X, y, categorical_features=[0])
    assert sorted(rule.label for rule in model._predictor.rules) == [0, 1, 2]


@pytest.mark.compiled
def test_many_noisy_rows_give_a_short_list():
    X, clean, y = noisy_steps(60_000)
    model = mc.fit_rules(X, y)
    assert model.size <= 10
    assert (model.predict(X) == clean).mean() > 0.995


def test_a_rare_class_that_pruning_wipes_out_keeps_its_rule(monkeypatch):
    monkeypatch.setattr(starting_paths, "EXACT_WORK", 0)
    X = np.repeat([0, 1], [200, 21])[:, None]
    y = np.repeat([0, 1, 0], [200, 11, 10])
    training = training_of(X, y)
    grown = grow(training, training.sample, Options())
    monkeypatch.setattr(
        starting_paths, "prune", lambda *_: grow(training, training.sample, Options(500))
    )
    paths, is_large = starting_paths.starting_paths(grown, training, training.sample, 0.25)
    assert is_large
    assert paths.labels == [0, 1]


@pytest.mark.compiled
@pytest.mark.parametrize(("n_rows", "expected"), [(2000, False), (6000, True)])
def test_a_tree_that_is_mostly_noise_is_large(n_rows, expected):
    X, _, y = noisy_steps(n_rows)
    training = training_of(X, y, categorical_features=[2, 3])
    grown = grow(training, training.sample, Options())
    assert starting_paths.starting_paths(grown, training, training.sample, 0.25)[1] == expected


def test_a_lower_observed_rate_drops_a_condition_although_the_pessimistic_rate_rises():
    X, y = [[1, 1], [1, 1], [1, 0], [1, 0], [0, 1]], [1, 0, 1, 0, 0]
    training = training_set(X, y, [0.75, 0.25, 1, 0.25, 20], None, None)
    leaves = LeafPaths(training.schema)
    leaves.conditions = [Condition(0, 0, math.inf), Condition(1, 0, math.inf)]
    leaves.paths, leaves.labels = [(0, 1)], [1]
    sample, confidence = training.sample, pruning_confidence(0.9)
    assert pessimistic_errors(2.25, 0.5, confidence) / 2.25 > pessimistic_errors(
        1, 0.25, confidence
    )
    found = candidates(
        leaves, training.matrix, bit_layout(sample), sample.class_weights(), confidence
    )
    assert (found.paths, found.labels.tolist()) == ([[0]], [1])


shares = st.sampled_from([0.0, 1e-9, 0.5, 1.0]) | st.floats(0, 1)


@examples(10)
@given(st.sampled_from([1e-3, 1.0, 40.0, 1e4, 1e9]), shares, *[shares] * 4)
def test_the_floor_on_exception_bits_is_never_above_them(total, positive, a, b, c, d):
    """Which is why a hill climb may pass over a change whose floor is too high."""
    totals = coding.ClassTotals(total, total * positive)
    sizes = np.array([totals.positives, total - totals.positives])
    tangents, counts = coding.tangents_at(*sizes * (a, b), totals), sizes * (c, d)
    floor = coding.exception_bits_floor(*counts, totals, tangents)
    assert floor <= coding.exception_bits(*counts, totals)


def test_the_floor_is_within_a_tenth_of_a_bit_for_a_change_of_a_few_rows():
    totals = coding.ClassTotals(10_000.0, 3_000.0)
    floor = coding.exception_bits_floor(2005.0, 403.0, totals, coding.tangents_at(2e3, 4e2, totals))
    assert floor == pytest.approx(coding.exception_bits(2005.0, 403.0, totals), abs=0.1)


@examples(0.5)
@given(training_sets(min_rows=70, max_rows=160, max_classes=3), options)
def test_paths_taken_in_small_batches_give_the_same_rules(training, options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(generalise, "_WORDS_PER_BATCH", 0)
        patch.setattr(generalise, "_MIN_BATCH", 2)
        check_against_naive(training, options, most_in_full=6)
