from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.testing import problems
from tests.support import examples

pytestmark = pytest.mark.compiled


def body(model):
    """The rules and their probabilities, whatever the costs were called."""
    rules = model._predictor
    return (
        [rule.conditions for rule in rules.rules],
        rules.labels.tolist(),
        rules.estimates.tolist(),
    )


def with_gaps(X):
    random = np.random.default_rng(0)
    gappy = {name: random.permutation(cells) for name, cells in X.items()}
    for cells in gappy.values():
        cells[random.random(len(cells)) < 0.3] = None
    return gappy


@examples(0.2)
@given(problems())
def test_the_seed_alone_sets_the_model(problem):
    X, y, C = problem
    before = repr((X, y, C, np.random.get_state()))  # noqa: NPY002
    alone = body(mc.distill(X, y, C, n_jobs=1))
    assert body(mc.distill(X, y, C, n_jobs=2)) == alone
    with ThreadPoolExecutor(3) as pool:
        assert body(mc.distill(X, y, C, executor=pool)) == alone
    assert repr((X, y, C, np.random.get_state())) == before  # noqa: NPY002


@examples(0.3)
@given(problems(), st.sampled_from([1e-200, 0.37, 1e90]))
def test_units_and_offsets_of_costs_change_nothing(problem, scale):
    X, y, C = problem
    offsets = np.arange(len(C)) * 1.7
    assert body(mc.distill(X, y, (C + offsets) * scale)) == body(mc.distill(X, y, C))


@examples(0.2)
@given(problems())
def test_forms_of_costs_and_names_of_classes_change_nothing(problem):
    X, y, C = problem
    classes, codes = np.unique(y, return_inverse=True)
    expected = body(mc.distill(X, y, C))
    named = mc.cost_matrix(C.T[::-1, ::-1], rows="true", classes=classes[::-1])
    assert body(mc.distill(X, y, named)) == expected
    assert body(mc.distill(X, y, np.tile(C, (len(y), 1, 1)))) == expected
    assert body(mc.distill(X, codes * 5 + 1, C)) == expected


@examples(0.2)
@given(problems(), st.randoms(use_true_random=False))
def test_a_weight_is_a_number_of_copies(problem, random):
    weights = np.array([random.randrange(4) for _ in problem.y])
    weights[np.unique(problem.y, return_index=True)[1]] = 3
    weights[0] = 1
    copied = problem.take(np.repeat(np.arange(len(weights)), weights))
    weighted, expected = mc.distill(*problem, sample_weight=weights), mc.distill(*copied)
    assert str(weighted) == str(expected)


@examples(0.7)
@given(problems(max_rows=150), st.sampled_from([1, 2, 5, 32]))
def test_a_small_model_gives_its_own_least_risk_answers(problem, max_size):
    X, y, C = problem
    model = mc.distill(X, y, C, max_size=max_size)
    assert model.size <= max_size
    for table in (X, with_gaps(X)):
        probabilities = mc.predict_proba(model, table)
        assert probabilities.shape == (len(y), len(C))
        assert (probabilities >= 0).all()
        assert probabilities.sum(axis=1) == pytest.approx(1)
        cheapest = model.classes[(probabilities @ C.T).argmin(axis=1)]
        assert model.predict(table).tolist() == cheapest.tolist()
