"""The laws that every way of fitting must keep."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb import testing
from tests.support import examples

pytestmark = pytest.mark.filterwarnings("ignore:.*all distinct")

SEVERAL = {
    "metacost-rules": lambda X, y, C, **more: mc.fit(X, y, C, m=3, **more),
    "metacost-tree": lambda X, y, C, **more: mc.fit(X, y, C, m=3, learner="tree", **more),
    "metacost-lvq": lambda X, y, C, **more: mc.fit(
        X, y, C, m=2, learner="lvq", learner_options={"prototypes": 4, "epochs": 2}, **more
    ),
    "ensemble": lambda X, y, C, **more: mc.fit_ensemble(X, y, C, members=3, **more),
    "distill": lambda X, y, C, **more: mc.distill(X, y, C, max_size=4, **more),
}
WITH_COSTS = SEVERAL | {
    "lvq": lambda X, y, C, **more: mc.fit_lvq(X, y, C, prototypes=4, epochs=2, **more),
}
EVERY = WITH_COSTS | {
    "tree": lambda X, y, C, **more: mc.fit_tree(X, y, **more),
    "rules": lambda X, y, C, **more: mc.fit_rules(X, y, **more),
}
SLOW_UNCOMPILED = {"ensemble", "distill"}


def over(methods):
    marks = {name: [pytest.mark.compiled] * (name in SLOW_UNCOMPILED) for name in methods}
    return pytest.mark.parametrize(
        "fit", [pytest.param(fit, id=name, marks=marks[name]) for name, fit in methods.items()]
    )


def behaviour(model, X):
    """What a model does, in terms of class positions."""
    answers = np.searchsorted(model.classes, model.predict(X))
    return model.size, answers.tolist(), mc.predict_proba(model, X).round(9).tolist()


@over(SEVERAL)
@examples(0.4)
@given(testing.problems(), st.integers(0, 2**64))
def test_1_a_seed_gives_one_model_however_the_work_is_spread(fit, problem, seed):
    alone = fit(*problem, random_state=seed, n_jobs=1)
    with ThreadPoolExecutor(3) as pool:
        for spread in ({"n_jobs": 2}, {"executor": pool}):
            model = fit(*problem, random_state=seed, **spread)
            assert str(model) == str(alone)
            assert behaviour(model, problem.X) == behaviour(alone, problem.X)


@over(EVERY)
@examples(0.4)
@given(testing.problems())
def test_1_inputs_and_global_state_are_left_alone(fit, problem):
    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        flags = [array.flags.writeable for array in (*problem.X.values(), problem.y, problem.C)]
        return repr((problem, weights, legacy[1].tolist(), legacy[2:], np.geterr(), flags))

    weights = np.arange(len(problem.y)) % 2 + 1.0
    before = state()
    mc.predict_proba(fit(*problem, sample_weight=weights), problem.X)
    assert state() == before


@over(EVERY)
@examples(0.3)
@given(testing.problems())
def test_a_model_is_a_value(fit, problem):
    X = copy.deepcopy(problem.X)
    model = fit(*problem)
    expected = str(model), behaviour(model, X)
    for array in (*problem.X.values(), problem.y, problem.C):
        array[:] = array[0]
    for same in (model, pickle.loads(pickle.dumps(model))):
        assert (str(same), behaviour(same, X)) == expected
        assert not same.classes.flags.writeable
    with pytest.raises(AttributeError, match="cannot be changed"):
        model.costs = None


@over(WITH_COSTS)
@examples(0.5)
@given(testing.problems(), st.sampled_from([1e-200, 1e-3, 7.0, 1e90]))
def test_3_the_unit_of_cost_changes_no_decision(fit, problem, unit):
    X, y, C = problem
    assert (fit(X, y, C * unit).predict(X) == fit(X, y, C).predict(X)).all()


@over(WITH_COSTS)
@examples(0.4)
@given(testing.problems(), st.randoms(use_true_random=False))
def test_4_every_form_of_the_costs_gives_one_model(fit, problem, random):
    X, y, C = problem
    classes = np.unique(y).tolist()
    order = random.sample(range(len(C)), len(C))
    nested = {true: dict(zip(classes, C[:, j], strict=True)) for j, true in enumerate(classes)}
    expected = behaviour(fit(X, y, C), X)
    for form in (
        mc.cost_matrix(C.T[order][:, order], rows="true", classes=[classes[c] for c in order]),
        mc.cost_matrix(nested, rows="true"),
        np.tile(C, (len(y), 1, 1)),
    ):
        assert behaviour(fit(X, y, form), X) == expected


@over(WITH_COSTS)
@examples(0.4)
@given(testing.problems())
def test_4_a_dict_and_judgements_are_their_matrix(fit, problem):
    X, y, C = problem
    classes, missed = np.unique(y).tolist(), C.max(axis=0)
    expected = fit(X, y, missed * (1 - np.eye(len(C)))).predict(X)
    judged = mc.ahp(np.divide.outer(missed, missed), classes=classes)
    for form in (dict(zip(classes, missed, strict=True)), judged):
        assert (fit(X, y, form).predict(X) == expected).all()


@over(EVERY)
@examples(0.4)
@given(testing.problems())
def test_4_renaming_classes_in_order_changes_nothing(fit, problem):
    X, y, C = problem
    renamed = np.array(list("pqrs"))[np.unique(y, return_inverse=True)[1]]
    assert behaviour(fit(X, renamed, C), X) == behaviour(fit(X, y, C), X)


@pytest.mark.parametrize("fit", [mc.fit_tree, mc.fit_rules])
@given(testing.problems(), st.booleans(), st.data())
def test_5_a_weight_is_a_number_of_copies(fit, problem, subsets, data):
    X, y, _ = problem
    weights = np.random.default_rng(data.draw(st.integers(0, 99))).choice([0, 1, 3], len(y))
    weights[0] = 3  # the row that tells each column's type
    assume(set(y[weights > 0]) == set(y))
    copies = problem.take(np.repeat(np.arange(len(y)), weights))
    weighted = fit(X, y, sample_weight=weights, subsets=subsets)
    copied = fit(copies.X, copies.y, subsets=subsets)
    assert str(weighted) == str(copied)
    assert (weighted.predict(X) == copied.predict(X)).all()
    ours, theirs = (mc.predict_proba(model, X) for model in (weighted, copied))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


@given(
    testing.problems(categories=False),
    st.sampled_from([lambda x: x * 1e-300, lambda x: x * 1e300, np.cbrt, lambda x: x**3]),
)
def test_5_an_increasing_map_keeps_the_partition(problem, increasing):
    X, y, _ = problem
    mapped = {name: increasing(cells) for name, cells in X.items()}
    before, after = (mc.fit_tree(table, y, prune=False) for table in (X, mapped))
    assert before._predictor.counts.tolist() == after._predictor.counts.tolist()
    assert behaviour(before, X) == behaviour(after, mapped)


@over(EVERY)
@examples(0.6)
@given(testing.problems(), st.booleans())
def test_6_probabilities_are_whole_even_if_a_class_is_lost(fit, problem, is_lopsided):
    X, y, C = problem
    if is_lopsided:
        C[-1] += 1e3  # so that no row is relabelled with the last class
    gaps = {name: [*cells.tolist(), None] for name, cells in X.items()}
    probabilities = mc.predict_proba(fit(X, y, C), gaps)
    assert probabilities.shape == (len(y) + 1, len(C))
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
