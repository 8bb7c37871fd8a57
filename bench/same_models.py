"""Whether a change altered any seeded model. Exits 1 if it did.

    python -m bench.same_models OTHER          # a checkout, or a file from --record
    python -m bench.same_models --record FILE

Models are compared by their size, predictions and probabilities on held-out rows, so a change in
how they are printed or saved is no difference.
"""

from __future__ import annotations

import argparse
import json
import sys
import zlib
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import metacost_nb as mc
from bench.checkouts import ROOT, call_in
from bench.data import DATASETS
from bench.timing import print_table

TABLES = ("german", "horse-colic", "glass", "soybean", "larger/hypothyroid")
METHODS: dict[str, Callable[..., Any]] = {
    "fit_tree": lambda X, y, C: mc.fit_tree(X, y),
    "fit_rules": lambda X, y, C: mc.fit_rules(X, y),
    "fit": partial(mc.fit, m=10, n_jobs=1),
    "fit_lvq": mc.fit_lvq,
    "fit_ensemble": partial(mc.fit_ensemble, members=4, combiner="pso", n_jobs=1),
    "distill": partial(mc.distill, n_jobs=1),
    "distill, 8 conditions": partial(mc.distill, max_conditions=8, n_jobs=1),
}


def fingerprints() -> dict[str, dict[str, Any]]:
    found = {}
    for table in TABLES:
        X, y = mc.read_table(DATASETS / f"{table}.csv")
        is_test = np.arange(len(y)) % 3 == 0
        rarest, _ = Counter(y[~is_test].tolist()).most_common()[-1]
        for method, fit in METHODS.items():
            model = fit(X[~is_test], y[~is_test], {rarest: 5})
            found[f"{method}, {table}"] = {
                "size": [model.size, model.n_conditions],
                "predictions": model.predict(X[is_test]).tolist(),
                "probabilities": zlib.crc32(mc.predict_proba(model, X[is_test]).tobytes()),
            }
    return found


def difference(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    changed = np.mean(np.array(ours["predictions"]) != np.array(theirs["predictions"]))
    sizes = ["{} and {}".format(*model["size"]) for model in (ours, theirs)]
    return [*sizes, f"{changed:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("other", nargs="?", type=Path, help="a checkout, or a recorded file")
    choice.add_argument("--record", type=Path, metavar="FILE", help="write this checkout's models")
    options = parser.parse_args()
    fit_in = partial(call_in, module="bench.same_models", function="fingerprints")
    if options.record:
        options.record.write_text(json.dumps(fit_in(ROOT)), encoding="utf-8")
        return
    is_recorded = options.other.is_file()
    theirs = json.loads(options.other.read_bytes()) if is_recorded else fit_in(options.other)
    ours = fit_in(ROOT)
    changed = [name for name in ours if ours[name] != theirs[name]]
    if changed:
        header = ["changed model", "size and conditions", "the other's", "predictions changed"]
        print_table(header, [[name, *difference(ours[name], theirs[name])] for name in changed])
    print(f"{len(ours) - len(changed)} of {len(ours)} models are the same.")
    sys.exit(1 if changed else 0)


if __name__ == "__main__":
    main()
