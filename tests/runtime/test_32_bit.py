"""Debian's 32-bit Python, which has no Numba. scripts/install-test-programs unpacks it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import metacost_nb as mc
from tests.runtime.small_host import fitted_models, outcome, table

pytestmark = [
    pytest.mark.slow_engine,
    pytest.mark.skipif(not shutil.which("python-i386"), reason="python-i386 is not installed"),
]

ROOT = Path(__file__).parent.parent.parent


def run_32_bit(*arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_DISABLE_JIT": "1"}
    # With the tier forced, a kernel warns of overflow, which 32-bit integers make likelier.
    command = ["python-i386", "-sB", "-W", "error::RuntimeWarning", *map(str, arguments)]
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True)


def assert_same(theirs, ours):
    assert theirs["predictions"] == ours["predictions"]
    assert theirs["texts"] == ours["texts"]
    assert theirs["cost"] == pytest.approx(ours["cost"], rel=1e-12)
    # The x87 rounds twice, which can change a last bit.
    np.testing.assert_allclose(theirs["probabilities"], ours["probabilities"], atol=1e-12)


def test_models_go_both_ways_with_the_same_predictions(tmp_path):
    models, (X, y) = fitted_models(), table()
    for name, model in models.items():
        mc.save(model, tmp_path / f"{name}.json")
    rows = zip(X["many"].tolist(), X["few"].tolist(), X["text"], y, strict=True)
    lines = ["many,few,text,level", *(",".join(map(str, row)) for row in rows)]
    (tmp_path / "table.csv").write_text("\n".join(lines).replace("nan", ""))

    run_32_bit(ROOT / "tests" / "runtime" / "small_host.py", tmp_path)
    outcomes = json.loads((tmp_path / "outcomes.json").read_text())
    assert outcomes.keys() == models.keys()
    for name, model in models.items():
        loaded = outcome(mc.load(tmp_path / f"{name}.json"))
        assert_same(outcomes[name]["loaded"], outcome(model))
        assert_same(outcomes[name]["fitted"], outcome(mc.load(tmp_path / f"{name}.small.json")))
        # Saving renumbers a tree's nodes, so exported code is compared between loaded models.
        assert outcomes[name]["loaded"]["code"] == loaded["code"]


def test_the_command_line_fits_and_predicts(tmp_path):
    data, saved = "datasets/german.csv", tmp_path / "model.json"
    run_32_bit("-m", "metacost_nb", "fit", data, "--miss", "bad=5", "-m", 3, "-o", saved)
    printed = run_32_bit("-m", "metacost_nb", "predict", saved, data)
    X, _ = mc.read_table(ROOT / data)
    assert printed.split()[1:] == mc.load(saved).predict(X).tolist()
