import numpy as np
import pytest
from hypothesis import given

import metacost_nb as mc
from metacost_nb.c45 import pruning
from metacost_nb.c45.growing import grow as growing
from metacost_nb.c45.growing.grow import grow
from metacost_nb.c45.learners import TreeLearner
from metacost_nb.c45.options import Options
from metacost_nb.table.training import training_set
from tests.c45.cases import golf, options, training_of, training_sets
from tests.c45.naive_tree import NaiveC45, as_naive
from tests.support import examples


def pruned(training, options):
    return as_naive(TreeLearner(options).fit(training, training.sample, None), training.schema)


@examples(4)
@given(training_sets(max_rows=120), options)
def test_growing_equals_the_naive_reference(training, options):
    ours = as_naive(grow(training, training.sample, options), training.schema)
    assert ours.outline() == NaiveC45(training, options._replace(prune=False)).fit().outline()


@examples(4)
@given(training_sets(min_rows=30, max_rows=120), options)
def test_pruning_equals_the_naive_reference(training, options):
    assert pruned(training, options).outline() == NaiveC45(training, options).fit().outline()


@examples(0.2)
@given(training_sets(min_rows=400, max_rows=600, max_columns=2), options)
def test_long_sorted_columns_equal_the_naive_reference(training, options):
    options = options._replace(max_depth=2)
    assert pruned(training, options).outline() == NaiveC45(training, options).fit().outline()


@given(training_sets(min_rows=30), options)
def test_no_pruning_decision_raises_the_pessimistic_error_beyond_its_tolerance(training, options):
    naive = NaiveC45(training, options)
    before = as_naive(grow(training, training.sample, options), training.schema)
    most_decisions = len(before.leaves()) - 1  # each one removes a leaf or more
    limit = naive.estimate(before, naive.cases) + 0.1 * most_decisions + 1e-9
    assert naive.estimate(pruned(training, options), naive.cases) <= limit


@given(training_sets(min_rows=30), options)
def test_pausing_for_ctrl_c_changes_nothing(training, options):
    whole = pruned(training, options).outline()
    with pytest.MonkeyPatch.context() as patch:
        for module, name in ((growing, "_grow"), (pruning, "_prune")):
            patch.setattr(module, name, getattr(module, name).python)
            patch.setattr(module, "STEPS_PER_CALL", 1)
        assert pruned(training, options).outline() == whole


@given(training_sets(min_rows=30), options)
def test_probabilities_blend_the_branches_of_a_missing_value(training, options):
    def blend(node, row):
        if not node.children:
            counts = np.array(node.counts)
            return counts / counts.sum() if counts.any() else np.eye(len(counts))[node.label]
        if not np.isnan(row[node.feature]):
            return blend(node.children[node.branch(row[node.feature])], row)
        return sum(sum(c.counts) / sum(node.counts) * blend(c, row) for c in node.children)

    tree = TreeLearner(options).fit(training, training.sample, None)
    root = as_naive(tree, training.schema)
    ours = tree.probabilities(training.encoded(), np.arange(len(training.matrix)))
    np.testing.assert_allclose(ours, [blend(root, row) for row in training.matrix], atol=1e-9)


def test_a_leaf_that_raising_leaves_tied_answers_with_the_first_class():
    random = np.random.default_rng(418)
    X = random.integers(-2, 3, (40, 2)).astype(float)
    y = (X[:, 0] > 0) + random.integers(2, size=40) * (random.random(40) < 0.7)
    training = training_set(X, y, random.choice([1, 2, 3], 40), None, [1])
    ours = pruned(training, Options())
    assert [leaf.label for leaf in ours.leaves() if leaf.counts == [6, 6, 0]] == [0]
    assert ours.outline() == NaiveC45(training, Options()).fit().outline()


def test_a_tree_counts_its_conditions_and_knows_its_columns():
    X, y = golf()
    tree = mc.fit_tree(X, y)._predictor
    assert (tree.n_conditions, tree.used_features()) == (4, {0, 2, 3})


def test_xor_of_categories_is_learnt_although_no_test_gains():
    X = [[a, b] for a in "pq" for b in "pq"] * 3
    y = [a == b for a, b in X]
    assert mc.fit_tree(X, y).predict(X).tolist() == y


@pytest.mark.compiled
def test_depth_has_no_limit():
    x = np.arange(3000.0)[:, None]
    y, weights = np.arange(3000) % 2, np.full(3000, 100)
    model = mc.fit_tree(x, y, sample_weight=weights)
    assert model.size == 3000
    assert (model.predict(x) == y).all()


def test_neighbouring_floats_are_cut_apart():
    for low in (0.0, 1.0, -1e308, 1e308, 5e-324):
        X = [[low]] * 4 + [[np.nextafter(low, np.inf)]] * 4
        assert mc.fit_tree(X, [0] * 4 + [1] * 4).predict(X).tolist() == [0] * 4 + [1] * 4


def test_many_categories_share_one_empty_branch():
    codes = np.concatenate([np.tile(np.arange(300), 8), np.tile(np.arange(600), 4)])
    side = np.repeat([0, 1], 2400)
    X, y = np.column_stack([side, codes]), np.where(side == 1, 2, codes % 2)
    model = mc.fit_tree(X, y, categorical_features=[1])
    assert (model.size, len(model._predictor.nodes)) == (301, 304)
    assert (model.predict(X) == y).all()


def test_drawing_columns_varies_the_root_and_falls_back_on_all():
    y = np.arange(40) % 2

    def roots(X):
        training, learner = training_of(X, y), TreeLearner(Options()).with_features_per_split(1)
        trees = [
            learner.fit(training, training.sample, np.random.default_rng(s)) for s in range(30)
        ]
        assert {tree.size for tree in trees} == {2}
        return {int(tree.nodes[0]["feature"]) for tree in trees}

    assert roots(np.column_stack([y, y, y])) == {0, 1, 2}
    assert roots(np.column_stack([0 * y, y, 0 * y])) == {1}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"min_cases": 0}, "min_cases must be at least 1"),
        ({"min_cases": 1.5}, "min_cases must be a whole number"),
        ({"confidence": 25}, "confidence must lie between 0 and 1"),
        ({"confidence": "high"}, "confidence must be a number"),
        ({"confidence": float("nan")}, "confidence must be finite"),
        ({"subsets": "yes"}, "subsets must be True or False"),
        ({"max_depth": 0}, "max_depth must be at least 1"),
        ({"max_depth": 2**60}, "max_depth must be at most"),
    ],
)
def test_a_bad_option_is_named(option, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.fit_tree([[0], [1]], [0, 1], **option)


def test_subsets_of_too_many_categories_are_refused():
    with pytest.raises(ValueError, match="at most 1,000 categories"):
        mc.fit_tree({"id": range(1001)}, np.arange(1001) % 2, categorical_features=0, subsets=True)


def test_weights_too_small_for_a_split_get_a_warning():
    with pytest.warns(UserWarning, match="too small for any split"):
        mc.fit_tree([[0], [1]] * 5, [0, 1] * 5, sample_weight=[0.1] * 10)


@pytest.mark.compiled
def test_the_lightest_weights_raise_no_floating_point_event():
    X, y = np.arange(12.0)[:, None], np.arange(12) // 6
    with np.errstate(all="raise"), pytest.warns(UserWarning, match="too small|always"):
        model = mc.fit_tree(X, y, sample_weight=np.where(y, 1e-320, 5e-324))
    assert model.predict(X).tolist() == [1] * 12


@pytest.mark.compiled
def test_branches_whose_known_weight_underflows_stay_empty():
    X = [[33, 0], [10, 21], [28, 31], [28, 16], [16, None], [None, None], [36, None]]
    y, weights = [1, 1, 2, 0, 1, 2, 0], np.array([0, 5, 5, 5, 5, 0, 0]) + 5e-324
    options = {"categorical_features": [0, 1], "min_cases": 1, "prune": False}
    model = mc.fit_tree(X, y, sample_weight=weights, **options)
    assert "nan" not in str(model)
    np.testing.assert_allclose(mc.predict_proba(model, X[-2:-1]), [[0.25, 0.5, 0.25]])
