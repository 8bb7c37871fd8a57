import importlib.util
import json
import pickle
import pkgutil
import subprocess
import sys
import warnings
from pathlib import Path

import numba
import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.runtime.jit import Kernel


def signatures():
    """What each kernel of the library has been compiled for."""
    found = {}
    for module in pkgutil.walk_packages(mc.__path__, "metacost_nb."):
        source = Path(importlib.util.find_spec(module.name).origin).read_text(encoding="utf-8")
        if "runtime.jit import" in source:  # some other modules need an optional package
            for value in vars(importlib.import_module(module.name)).values():
                if isinstance(value, Kernel):
                    name = f"{value.python.__module__}.{value.python.__name__}"
                    found[name] = list(map(str, getattr(value._dispatcher, "signatures", [])))
    return found


def varied_work(folder):
    """Calls unlike those that `precompile` makes, in case one needs a kernel in another form."""
    random = np.random.default_rng(1)
    numbers = random.normal(size=(150, 3))
    y = np.where(numbers[:, 0] + random.normal(size=150) > 0, "yes", "no")
    np.save(folder / "X.npy", np.asfortranarray(numbers, np.float32))
    words = np.where(
        random.random((150, 2)) < 0.1, None, np.char.add((numbers[:, :2] // 1).astype("U4"), "!")
    )
    by_row = random.uniform(1, 3, (150, 2, 2)) * (1 - np.eye(2))
    refer = mc.cost_matrix({"refer": {"yes": 0.3, "no": 0.3}}, rows="predicted")
    cases = [
        (np.load(folder / "X.npy", mmap_mode="r"), by_row, None),
        (words, refer, random.uniform(0.5, 2, 150)),
        (numbers[:, :1], {"yes": 2}, None),
    ]
    for X, C, weights in cases:
        shared = {"sample_weight": weights}
        models = [
            mc.fit_tree(X, y, prune=False, **shared),
            mc.fit_rules(X, y, subsets=True, **shared),
            mc.fit_lvq(X, y, **shared),
            mc.fit(X, y, C, 2, 15, False, learner="lvq", final_rows=90, **shared),
            mc.fit(X, y, C, 2, resampling="boosting", features_per_split=1, **shared),
            mc.refit(mc.bag(X, y, 2, resampling="stratified", features_per_model=1, **shared), C),
            mc.fit_ensemble(X, y, C, members=3, learner=["lvq", "tree", "rules"], **shared),
            mc.fit_ensemble(X, y, C, members=2, combiner="sa", learner="tree", **shared),
            mc.distill(X, y, C, **shared),
            mc.distill(X, y, C, max_conditions=4, min_support=5, max_share={"yes": 0.3}, **shared),
            mc.distill(X, y, C, teacher=mc.bag(X, y, 2), **shared),
        ]
        for model in models:
            mc.save(model, folder / "model.json")
            for copy in model, mc.load(folder / "model.json"), pickle.loads(pickle.dumps(model)):
                mc.evaluate(copy, X, y, C), mc.predict_proba(copy, X[:1]), mc.explain(copy, X[0])
    mc.ahp({("a", "b"): 3, ("b", "c"): 2, ("c", "d"): 2})
    mc.ga(lambda x: x[0] ** 2, [-1], [1]), mc.relabel(np.eye(2)[::-1].T, [[0, 1], [2, 0]])


def report(folder):
    mc.precompile()
    ahead = signatures()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        varied_work(Path(folder))
    print(json.dumps([ahead, signatures()]))


@pytest.mark.compiled
def test_no_kernel_is_left_out(tmp_path):
    script = "import sys; from tests.test_precompiling import report; report(sys.argv[1])"
    command, root = [sys.executable, "-c", script, tmp_path], Path(__file__).parent.parent
    ahead, later = json.loads(subprocess.check_output(command, cwd=root))
    assert len(ahead) > 30
    assert [name for name, forms in ahead.items() if not forms] == []
    assert [name for name, forms in later.items() if forms != ahead[name]] == []

    script = """
import metacost_nb as mc, metacost_nb.runtime.jit as jit
with jit.on_compile(lambda: print("compiled again")):
    mc.precompile()
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root) == b""


def test_precompile_does_not_pretend_while_the_compiler_is_off(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    with pytest.raises(RuntimeError, match="NUMBA_DISABLE_JIT"):
        mc.precompile()
