from functools import partial

import numpy as np
import pytest
from hypothesis import given

import metacost_nb as mc
from metacost_nb.ensemble.members import split
from metacost_nb.table.training import training_set
from metacost_nb.testing import problems
from tests.support import examples

fit = partial(mc.fit_ensemble, members=4, prototypes=(3, 8), epochs=1, n_jobs=1)
X = np.random.default_rng(0).normal(size=(60, 2))
y = (X[:, 0] + np.random.default_rng(1).normal(size=60) > 0).astype(int)
C = {1: 2}


def points(model):
    return [member.points.tolist() for member in model._predictor.members]


@pytest.mark.parametrize("name", ["auto", "direct", "pso", "ga", "sa", "best", "worst"])
def test_a_seed_gives_the_same_members_whatever_the_combiner(name):
    everyone, model = points(fit(X, y, C, combiner="simple")), fit(X, y, C, combiner=name)
    assert points(model) == [everyone[at] for at in np.flatnonzero(model.weights)]
    assert model.weights.shape == (4,)
    assert model.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("name", ["pso", "ga", "sa"])
@examples(0.15)
@given(problems(min_rows=16, max_rows=30))
def test_searched_votes_do_not_lose_on_the_validation_rows(name, problem):
    held = np.arange(0, len(problem.y), 3)
    X, y, _ = problem.take(held)
    costs = {}
    for combiner in (name, "simple", "best", "worst"):
        model = fit(*problem, combiner=combiner, validation=held)
        costs[combiner] = mc.mean_cost(y, model.predict(X), model.costs)
    assert costs[name] <= min(costs["simple"], costs["best"]) + 1e-9
    assert costs["best"] <= costs["worst"] + 1e-9


def test_members_never_see_the_validation_rows():
    is_held = np.arange(60) < 20
    other = fit(X + 9 * is_held[:, None], np.where(is_held, 1 - y, y), C, validation=is_held)
    assert points(other) == points(fit(X, y, C, validation=range(20)))


def test_rows_of_no_weight_change_nothing():
    weights = np.arange(60) % 3
    kept = weights > 0
    model = fit(X, y, C, sample_weight=weights)
    other = fit(X[kept], y[kept], C, sample_weight=weights[kept])
    assert points(model) == points(other) != points(fit(X[kept], y[kept], C))
    assert model.predict(X).tolist() == other.predict(X).tolist()


def split_of(X, y, weights=None, share=0.25):
    return split(training_set(X, y, weights, None, None), share, np.random.default_rng(0))


def test_copies_of_a_row_stay_on_one_side_of_validation():
    rows = np.random.default_rng(0).normal(size=(80, 4))
    _, held = split_of(np.tile(rows, (3, 1)), np.arange(240) % 2)
    assert held.weights.sum() == 60
    assert (held.weights.reshape(3, 80) == held.weights[:80]).all()


def test_validation_hides_no_row_of_a_table_of_counts():
    pool, held = split_of([[0, 0], [0, 1], [1, 0], [1, 1]] * 2, [0] * 4 + [1] * 4, [400] * 8)
    assert (pool.weights.tolist(), held.weights.tolist()) == ([300] * 8, [100] * 8)


@pytest.mark.parametrize(("share", "expected"), [(0.25, [10, 2, 0]), (0.9, [36, 7, 0])])
def test_validation_is_stratified_and_leaves_each_class_a_row(share, expected):
    pool, held = split_of(np.arange(49)[:, None], np.repeat([0, 1, 2], [40, 8, 1]), None, share)
    assert held.class_weights().tolist() == expected
    assert (pool.weights + held.weights == 1).all()


def test_with_no_rows_to_spare_the_weights_are_chosen_on_the_training_rows():
    best, worst = (fit(X, y, C, validation=0, combiner=it).predict(X) for it in ("best", "worst"))
    assert mc.mean_cost(y, best, C) < mc.mean_cost(y, worst, C)


def test_member_sizes_cover_the_whole_range():
    sizes = {len(it) for it in points(fit(X, y, C, members=30, prototypes=(2, 4), epochs=0))}
    assert sizes == {2, 3, 4}
    assert fit(X, y, C, prototypes=5).size == 20


@given(problems(max_rows=24))
@examples(0.4)
def test_auto_gives_the_answer_that_its_members_rows_found_cheapest(problem):
    X, y, C = problem
    weights = np.arange(len(y)) % 3 + 1
    model = fit(X, y, C, sample_weight=weights)
    losses = C[:, np.searchsorted(model.classes, y)] * weights
    risks = np.zeros((len(y), len(C)))
    for member in model._predictor.members:
        cells = member.outcomes(*model.encode(X))
        for row, cell in enumerate(cells):
            risks[row] += losses[:, cells == cell].sum(axis=1) / (weights[cells == cell].sum() + 1)
    totals = model._predictor.totals(*model.encode(X))
    leads = (risks[:, :1] - risks) / np.ptp(C, axis=0).max() / len(model.weights)
    assert totals - totals[:, :1] == pytest.approx(leads, abs=1e-8)
    chosen = risks[np.arange(len(y)), np.searchsorted(model.classes, model.predict(X))]
    assert chosen == pytest.approx(risks.min(axis=1))


@pytest.mark.parametrize(("costs", "winner"), [({0: 1.5}, 0), ({1: 1.5}, 1), ({1: 1}, 0)])
def test_a_tied_vote_goes_to_the_class_that_is_dearer_to_miss(costs, winner):
    model = fit(X, y, costs, members=2, combiner="simple")
    first, second = (member.decide(*model.encode(X)) for member in model._predictor.members)
    assert set(model.predict(X)[first != second]) == {winner}


def test_kinds_of_member_take_turns():
    model = fit(X, y, C, learner=("tree", "lvq", "rules"))
    kinds = [type(member).__name__ for member in model._predictor.members]
    assert kinds == ["Tree", "Prototypes", "RuleList", "Tree"]


@pytest.mark.parametrize("learner", ["tree", "rules"])
def test_trees_and_rules_heed_the_costs_but_estimate_the_real_shares(learner):
    model = fit(
        np.zeros((60, 1)), np.arange(60) % 3 == 0, {True: 9}, learner=learner, combiner="best"
    )
    assert model.predict([[0.0]]).tolist() == [True]
    assert mc.predict_proba(model, [[0.0]])[0, 1] < 0.5


@pytest.mark.parametrize("name", ["auto", "direct"])
def test_dropping_light_members_shrinks_the_model(name):
    whole, small = (fit(X, y, C, combiner=name, min_weight=least) for least in (0, 0.4))
    kept = np.flatnonzero(small.weights)
    assert len(kept) == 2
    assert small.size == sum(len(points(whole)[at]) for at in kept)


@pytest.mark.parametrize("weights", [np.r_[1e15, [1e-310] * 59], [5e-324] * 60, [1e14] * 60])
@pytest.mark.parametrize("name", ["auto", "direct"])
def test_extreme_weights_raise_no_floating_point_error(weights, name):
    with np.errstate(all="raise"):
        models = (
            fit(X, y, {0: 1e-300}, sample_weight=weights, combiner=name, learner=["lvq", "tree"]),
            mc.fit_lvq(X, y, C, sample_weight=weights, prototypes=4, epochs=1),
        )
        for model in models:
            assert mc.predict_proba(model, X).sum(axis=1) == pytest.approx(1)


def test_progress_counts_the_members():
    calls = []
    fit(X, y, C, progress=lambda *call: calls.append(call))
    assert calls == [(1, 4), (2, 4), (3, 4), (4, 4)]


@pytest.mark.parametrize("name", ["auto", "simple"])
def test_a_model_with_only_one_answer_is_warned_of(name):
    with pytest.warns(UserWarning, match="gives only one answer, 1"):
        fit(np.zeros((60, 1)), y, {1: 50}, combiner=name)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("members", [0, 10**6, 1.5]),
        ("combiner", ["mean", None]),
        ("learner", ["forest", [], len]),
        ("prototypes", [0, (5, 3), (1, 2, 3), "many"]),
        ("validation", [1, -0.1, [60], [-1], [0.5], [True], range(60), np.zeros(60, bool), None]),
        ("min_weight", [-0.1, 2]),
    ],
)
def test_a_bad_option_is_named(name, values):
    for value in values:
        with pytest.raises((TypeError, ValueError), match=name):
            fit(X, y, C, **{name: value})


@pytest.mark.parametrize("combiner", ["auto", "direct"])
def test_the_smallest_weights_count_as_any_other_small_ones(combiner):
    X, y = np.random.default_rng(0).random((40, 1)), np.arange(40) % 2
    options = {"members": 3, "prototypes": 4, "epochs": 1, "combiner": combiner}
    tiny, small = (
        mc.fit_ensemble(X, y, {0: 1.25}, sample_weight=np.full(40, unit), **options)
        for unit in (2.0**-1074, 2.0**-20)
    )
    assert tiny.weights.tolist() == small.weights.tolist()
    assert tiny.predict(X).tolist() == small.predict(X).tolist()


def test_a_pair_of_training_and_test_rows_is_refused_as_validation():
    with pytest.raises(ValueError, match="validation must be a share, row positions"):
        mc.fit_ensemble(np.eye(4), [0, 1, 0, 1], {0: 2}, validation=([0, 1, 2], [3]))


def test_the_rows_of_one_group_are_all_held_out_or_all_kept():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 5)
    training = training_set(random.normal(size=(200, 2)), groups % 2, None, None, None, groups)
    kept, held = split(training, 0.25, random)
    assert len(held.rows) == 50
    assert not set(groups[kept.rows]) & set(groups[held.rows])
