"""The package outlives a Numba that has changed its internals, or cannot be imported."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import metacost_nb as mc

pytestmark = pytest.mark.compiled

ROOT = Path(__file__).parent.parent.parent
USED_BY_CACHE = [
    "numba.cloudpickle",
    "CompileResult",
    "_cache",
    "_reduce",
    "_rebuild",
    "magic_tuple",
    "has_dynamic_globals",
    "_nrt",
]


@pytest.fixture(scope="module")
def outcomes():
    if not hasattr(os, "fork"):
        pytest.skip("each release is played in a fork")
    names = ["nothing", *USED_BY_CACHE]
    command = [sys.executable, "-m", "tests.runtime.future_numba", *names]
    return dict(map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines()))


def test_the_installed_numba_has_every_internal(outcomes):
    expected = {"results": [3, 41], "compiled": True, "cached": True, "warnings": []}
    assert outcomes["nothing"] == expected


@pytest.mark.parametrize("name", USED_BY_CACHE)
def test_a_renamed_internal_costs_one_warning(outcomes, name):
    outcome = outcomes[name]
    assert isinstance(outcome, dict), outcome
    assert (outcome["results"], outcome["compiled"]) == ([3, 41], True)
    [warning] = outcome["warnings"]
    assert "has changed an internal" in warning
    assert not outcome["cached"]


@pytest.mark.parametrize("error", ["ImportError", "AttributeError"])
def test_a_large_batch_is_predicted_when_numba_cannot_be_imported(tmp_path, error):
    (tmp_path / "numba.py").write_text(f"raise {error}('Numba needs an older NumPy')")
    X = np.random.default_rng(0).normal(size=(30_000, 2))
    model = mc.fit_tree(X[:50], X[:50, 0] > X[:50, 1])
    mc.save(model, tmp_path / "model.json")
    np.save(tmp_path / "X.npy", X)
    script = """
import numpy as np, metacost_nb as mc
np.save("y.npy", mc.load("model.json").predict(np.load("X.npy")))
try:
    mc.precompile()
except ImportError as error:
    print(error)
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert b"needs an older NumPy" in said
    assert (np.load(tmp_path / "y.npy") == model.predict(X)).all()
