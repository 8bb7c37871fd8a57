"""A seed gives the same saved model, to the bit, whatever the threads, BLAS kernel and CPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.runtime.jit import forced_tier

pytestmark = pytest.mark.compiled


def saved_models(folder, n_jobs):
    random = np.random.default_rng(0)
    numbers, codes = random.normal(size=(3, 600)), random.integers(6, size=600)
    score = numbers[0] * numbers[1] + numbers[2] + codes % 2 + random.normal(size=600) / 2
    numbers[0, ::10], letters = np.nan, np.array(list("uvwxyz"))[codes]
    X = {"a": numbers[0], "b": numbers[1], "c": numbers[2].round(1), "d": letters}
    y, weights = np.digitize(score, [0.0, 1.5]), random.uniform(0.5, 2, 600)
    judges = [{(2, 0): 7, (2, 1): 3, (1, 0): 2}, {(2, 0): 5, (1, 0): 3}]
    C, small = mc.ahp(mc.merge_judgements(judges)), {"prototypes": 12, "epochs": 3}
    models = {
        "tree": mc.fit_tree(X, y, subsets=True),
        "rules": mc.fit_rules(X, y, sample_weight=weights),
        "lvq": mc.fit_lvq(X, y, C, sample_weight=weights, **small),
        "fit": mc.fit(X, y, C, m=4, n_jobs=n_jobs),
        "boosting": mc.fit(X, y, C, m=4, learner="tree", resampling="boosting", n_jobs=n_jobs),
        "distill": mc.distill(X, y, C, n_jobs=n_jobs),
        "distill, two classes": mc.distill(X, y > 1, {True: 4}, max_conditions=8, n_jobs=n_jobs),
    }
    for name in "auto", "pso", "ga", "sa":
        models[name] = mc.fit_ensemble(X, y, C, members=4, combiner=name, n_jobs=n_jobs, **small)
    path, saved = Path(folder, "model.json"), {}
    for name, model in models.items():
        mc.save(model, path)
        saved[name] = path.read_text(encoding="utf-8")
    return saved


def older_cpu():
    vector_features = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    return {
        "NPY_DISABLE_CPU_FEATURES": " ".join(vector_features),
        "OPENBLAS_CORETYPE": "Nehalem",
        "OPENBLAS_NUM_THREADS": "1" if os.environ.get("OPENBLAS_NUM_THREADS") != "1" else "2",
    }


@pytest.mark.parametrize(
    "compiler",
    [
        pytest.param({}, id="numpy"),
        # This compiles every kernel again. With bounds checks too, it shares that with .ci/run.
        pytest.param(
            {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1"},
            id="numba",
            marks=pytest.mark.slow_engine,
        ),
    ],
)
def test_another_host_saves_the_same_models(compiler, tmp_path):
    printed = subprocess.check_output(
        [sys.executable, "-m", "tests.test_one_seed_one_model", tmp_path],
        cwd=Path(__file__).parent.parent,
        env=os.environ | older_cpu() | compiler,
    )
    ours, theirs = saved_models(tmp_path, n_jobs=1), json.loads(printed)
    assert [name for name in ours if ours[name] != theirs[name]] == []


if __name__ == "__main__":
    with forced_tier("compiled"):
        print(json.dumps(saved_models(sys.argv[1], n_jobs=3)))
