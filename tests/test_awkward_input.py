"""Awkward input gives a right result or a clear error, from every way of fitting and using.

Each test runs under a cap on memory and on CPU time.
"""

import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import metacost_nb as mc

FITS = {
    "tree": lambda X, y, C, **more: mc.fit_tree(X, y, **more),
    "rules": lambda X, y, C, **more: mc.fit_rules(X, y, **more),
    "metacost": lambda X, y, C, **more: mc.fit(X, y, C, m=5, **more),
    "refit": lambda X, y, C, **more: mc.refit(mc.bag(X, y, m=5, learner="tree", **more), C),
    "lvq": lambda X, y, C, **more: mc.fit_lvq(X, y, C, epochs=2, **more),
    "ensemble": lambda X, y, C, **more: mc.fit_ensemble(X, y, C, members=3, epochs=2, **more),
    "distill": lambda X, y, C, **more: mc.distill(X, y, C, max_size=4, **more),
}
each_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
pytestmark = pytest.mark.compiled

Y = np.arange(60) % 2
SIGNAL = Y[:, None] * 1.0
COSTS = np.array([[0, 2.0], [1, 0]])


@pytest.fixture(autouse=True)
def capped():
    """Two more gigabytes and two CPU minutes, which only a runaway would need."""
    if sys.platform != "linux":
        yield
        return
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + 2**31, before[1]))
    handler = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("out of time"))
    signal.setitimer(signal.ITIMER_PROF, 120)
    yield
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, handler)
    resource.setrlimit(resource.RLIMIT_DATA, before)


def use(model, X, y, folder):
    """Put a model to every use, and return its predictions."""
    X, y = X[:100], y[:100]
    predictions = model.predict(X)
    assert np.allclose(mc.predict_proba(model, X).sum(axis=1), 1)
    C = 1 - np.eye(len(model.classes))
    assert np.isfinite(mc.expected_costs(model, X, C)).all()
    assert mc.evaluate(model, X, y, C).mean_cost == pytest.approx((predictions != y).mean())
    assert mc.explain(model, X[0]).label == predictions[0]
    mc.save(model, folder / "model.json")
    loaded = mc.load(folder / "model.json")
    assert str(loaded) == str(model)
    assert (loaded.predict(X) == predictions).all()
    assert "model_predict" in mc.to_c(model)
    module = {}
    exec(mc.to_python(model), module)
    assert [module["predict"](row) for row in X[:5].tolist()] == predictions[:5].tolist()
    return predictions


def read_only_and_strided(X):
    X = np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::2]
    X.flags.writeable = False
    return X


LEARNABLE = {
    "constant and empty columns": np.column_stack([np.ones(60), np.full(60, np.nan), SIGNAL]),
    "largest floats": np.where(SIGNAL == 1, 1.79e308, -1.79e308),
    "smallest floats": SIGNAL * 5e-324,
    "neighbouring floats": 1 + SIGNAL * 2**-52,
    "integers past 2^53": 2**62 + Y[:, None] * 2**12,
    "read-only and strided": read_only_and_strided(SIGNAL),
    "1,000 columns": np.repeat(SIGNAL, 1000, axis=1),
}


@each_fit
@pytest.mark.parametrize("X", LEARNABLE.values(), ids=LEARNABLE)
def test_a_plain_signal_is_learnt_with_numpy_set_to_raise(fit, X, tmp_path):
    with np.errstate(all="raise"):
        assert (use(fit(X, Y, COSTS), X, Y, tmp_path) == Y).all()


@each_fit
@pytest.mark.parametrize("value", [0.0, np.nan])
def test_nothing_to_learn_gives_one_answer_and_a_warning(fit, value, tmp_path):
    X = np.full((60, 2), value)
    with pytest.warns(UserWarning, match="only one answer"):
        model = fit(X, Y, COSTS)
    assert len(set(use(model, X, Y, tmp_path))) == 1


@each_fit
@pytest.mark.parametrize("unit", [1e-310, 5e99])
def test_costs_near_the_limits(fit, unit):
    with np.errstate(under="ignore"):
        C = COSTS * unit
    with np.errstate(all="raise"):
        assert (fit(SIGNAL, Y, C).predict(SIGNAL) == Y).all()


@each_fit
def test_weights_of_very_different_sizes(fit):
    weights = np.where(np.arange(60) < 4, 1e-300, 1e9)
    with np.errstate(all="raise"):
        assert (fit(SIGNAL, Y, COSTS, sample_weight=weights).predict(SIGNAL) == Y).all()


@each_fit
def test_two_rows(fit, tmp_path):
    assert len(use(fit(SIGNAL[:2], Y[:2], COSTS), SIGNAL, Y, tmp_path)) == 60


@each_fit
def test_more_classes_than_a_byte_holds(fit, tmp_path):
    y = np.arange(780) % 260
    X = y[:, None] * 1.0
    model = fit(X, y, 1 - np.eye(260))
    use(model, X[-10:], y[-10:], tmp_path)
    assert (model.predict(X) == y).mean() > 2 / 260


@each_fit
def test_a_signal_is_learnt_beside_a_column_of_20_000_categories(fit):
    y = np.arange(20_000) % 2
    X = np.column_stack([np.arange(20_000), y])
    assert (fit(X, y, COSTS, categorical_features=[0]).predict(X) == y).all()


@each_fit
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.empty((0, 2)), [], "no rows"),
        ([[1.0]], [0], "only one class"),
        (SIGNAL, Y * 0, "only one class"),
        (SIGNAL + np.inf, Y, "infinite"),
        (2**62 + Y[:, None], Y, "equal as float64"),
    ],
)
def test_what_cannot_be_learnt_is_refused(fit, X, y, message):
    with pytest.raises(ValueError, match=message):
        fit(X, y, COSTS)


@each_fit
def test_no_rows_to_predict(fit):
    model = fit(SIGNAL, Y, COSTS)
    assert model.predict(SIGNAL[:0]).shape == (0,)
    assert mc.expected_costs(model, SIGNAL[:0], COSTS).shape == (0, 2)
    with pytest.raises(ValueError, match="no rows"):
        mc.evaluate(model, SIGNAL[:0], Y[:0], COSTS)


@pytest.mark.parametrize(
    ("fit", "options"),
    [
        (mc.fit, {"m": 3, "n": 50, "p": False, "q": True, "random_state": 1, "n_jobs": 2}),
        (mc.fit_lvq, {"prototypes": 4, "epochs": 2, "learning_rate": 0.0625}),
        (mc.fit_ensemble, {"members": 3, "prototypes": 4, "validation": 0.25, "combiner": "sa"}),
        (mc.distill, {"max_size": 2, "random_state": 1}),
    ],
)
def test_numpy_scalars_serve_as_options(fit, options):
    kinds = {int: np.uint8, float: np.float32, bool: np.bool_, str: np.str_}
    scalars = {name: kinds[type(value)](value) for name, value in options.items()}
    assert str(fit(SIGNAL, Y, COSTS, **scalars)) == str(fit(SIGNAL, Y, COSTS, **options))
