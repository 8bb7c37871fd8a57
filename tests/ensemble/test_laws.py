"""Laws 1, 3, 4 and 6, for LVQ and for the ensemble."""

import copy
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.testing import problems
from tests.support import examples

ENSEMBLE = partial(mc.fit_ensemble, members=3, prototypes=(2, 6), epochs=1)
METHODS = {
    "lvq": partial(mc.fit_lvq, prototypes=5, epochs=2),
    "auto": ENSEMBLE,
    "mixed": partial(ENSEMBLE, learner=["lvq", "tree", "rules"], combiner="direct"),
    "pso": partial(ENSEMBLE, combiner="pso"),
}
each_method = pytest.mark.parametrize("fit", METHODS.values(), ids=METHODS)
small = problems(max_rows=24)


def behaviour(model, X):
    places = np.searchsorted(model.classes, model.predict(X)).tolist()
    return places, mc.predict_proba(model, X).round(6).tolist(), model.size


@each_method
@examples(0.2)
@given(small)
def test_a_seed_gives_one_model_and_nothing_else_is_touched(fit, problem):
    before, state = copy.deepcopy(problem), np.random.get_state()[1].copy()  # noqa: NPY002
    expected = str(fit(*problem, random_state=7))
    with ThreadPoolExecutor(2) as pool:
        ways = [{"n_jobs": 1}, {"n_jobs": 3}, {"executor": pool}]
        for way in ways if fit.func is mc.fit_ensemble else [{}]:
            assert str(fit(*problem, random_state=7, **way)) == expected
    assert repr(problem) == repr(before)
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.compiled
def test_a_process_pool_gives_the_same_model():
    X = np.random.default_rng(0).normal(size=(60, 3))
    fit = partial(METHODS["mixed"], X, X[:, 0] > 0, {True: 3})
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        assert str(fit(executor=pool)) == str(fit())


@each_method
@examples(0.4)
@given(small, st.sampled_from([1e-200, 0.1, 3.0, 1e90]), st.booleans())
def test_the_units_and_offsets_of_costs_change_no_decision(fit, problem, factor, is_whole):
    X, y, C = problem
    C = np.ceil(C) if is_whole else C  # whole costs make ties
    changed = (C + np.arange(len(C))) * factor
    assert behaviour(fit(X, y, changed), X) == behaviour(fit(X, y, C), X)


@each_method
@examples(0.3)
@given(small)
def test_any_form_of_the_costs_and_any_names_in_order_give_one_model(fit, problem):
    X, y, C = problem
    classes, codes = np.unique(y, return_inverse=True)
    names = classes.tolist()
    priorities = mc.ahp({(name, names[0]): C[0, at] for at, name in enumerate(names) if at})
    matrix = (1 - np.eye(len(C))) * list(priorities.ratios.values())
    expected = behaviour(fit(X, y, matrix), X)
    for form in (
        priorities,
        priorities.ratios,
        mc.cost_matrix(matrix.T[::-1, ::-1], rows="true", classes=names[::-1]),
        np.tile(matrix, (len(y), 1, 1)),
    ):
        assert behaviour(fit(X, y, form), X) == expected
    assert behaviour(fit(X, np.array(list("pqrs"))[codes], matrix), X) == expected


@each_method
@examples(0.3)
@given(small)
def test_probabilities_cover_every_class_and_sum_to_one(fit, problem):
    X, y, C = problem
    codes = np.unique(y, return_inverse=True)[1]
    codes[0] = len(C)  # a class of one row, which resamples lose; the next has none
    costs = mc.cost_matrix(np.pad(C, (0, 2), "reflect"), rows="true", classes=range(len(C) + 2))
    chances = mc.predict_proba(fit(X, codes, costs), X)
    assert chances.shape == (len(y), len(C) + 2)
    assert (chances >= 0).all()
    assert not chances[:, -1].any()
    assert np.allclose(chances.sum(axis=1), 1)
