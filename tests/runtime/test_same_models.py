"""Every method saves the same bytes from either tier, and from a fit that mixes them."""

from collections import Counter

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.runtime.jit import Kernel, forced_tier

pytestmark = pytest.mark.compiled

C = {0: 2.0, 1: 3.5}
SMALL_LVQ = {"prototypes": 5, "epochs": 2}
METHODS = {
    "tree": lambda X, y, **k: mc.fit_tree(X, y, subsets=True, **k),
    "rules": lambda X, y, **k: mc.fit_rules(X, y, **k),
    "lvq": lambda X, y, **k: mc.fit_lvq(X, y, C, **SMALL_LVQ, **k),
    "fit": lambda X, y, **k: mc.fit(X, y, C, 2, 40, n_jobs=1, **k),
    "ensemble": lambda X, y, **k: mc.fit_ensemble(
        X, y, C, members=3, combiner="pso", n_jobs=1, **SMALL_LVQ, **k
    ),
    "distill": lambda X, y, **k: mc.distill(X, y, C, max_size=3, n_jobs=1, **k),
}


def table(n_classes, n_rows=70):
    """Many values and few, categories, missing values, and numbers of very different sizes."""
    draw = np.random.default_rng(n_classes)
    numbers, codes = draw.normal(size=(2, n_rows)), draw.integers(4, size=n_rows)
    score = numbers.sum(axis=0) + codes % 2 + draw.normal(size=n_rows) / 2
    numbers[:, ::10] = np.nan
    X = {
        "many": 1e12 * numbers[0],
        "few": numbers[1].round(),
        "text": np.array(list("wxyz"))[codes],
    }
    weights = draw.uniform(0.5, 2, n_rows) if n_classes > 2 else None
    return X, np.digitize(score, np.arange(n_classes - 1)), weights


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", METHODS)
def test_the_tier_does_not_change_the_model(method, n_classes, tmp_path, monkeypatch):
    X, y, weights = table(n_classes)

    def outcome():
        model = METHODS[method](X, y, sample_weight=weights)
        mc.save(model, tmp_path / "model.json")
        return (tmp_path / "model.json").read_text(), mc.predict_proba(model, X).tolist()

    expected = outcome()
    if method != "distill":  # which makes thousands of rows, however small the table
        with forced_tier("uncompiled"):
            assert outcome() == expected

    call, n_calls = Kernel.__call__, Counter()

    def in_either_tier(kernel, *args):
        n_calls[kernel] += 1
        with forced_tier("uncompiled" if n_calls[kernel] in (1, 3, 10, 30, 100) else "compiled"):
            return call(kernel, *args)

    monkeypatch.setattr(Kernel, "__call__", in_either_tier)
    assert outcome() == expected
