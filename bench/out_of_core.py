"""Fits a table of 10,000,000 x 20 from disk, and shows the heap of the whole process.

python -m bench.out_of_core [ROWS]    # needs Linux, and 160 bytes a row in the temporary folder
"""

from __future__ import annotations

import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import metacost_nb as mc
from bench.data import synthetic
from bench.heap import peak_heap
from bench.timing import print_table

_ROWS_A_WRITE = 250_000
COSTS = {1: 3}


def write(folder: Path, n_rows: int) -> None:
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float64, (n_rows, 20))
    y = np.lib.format.open_memmap(folder / "y.npy", "w+", np.int64, (n_rows,))
    for seed, start in enumerate(range(0, n_rows, _ROWS_A_WRITE), 2):
        at = slice(start, start + _ROWS_A_WRITE)
        X[at], y[at] = synthetic(len(y[at]), seed)


def measure(folder: Path, call: str, learner: str) -> list[object]:
    X, y = (np.load(folder / name, mmap_mode="r") for name in ("X.npy", "y.npy"))
    options: dict[str, Any] = {"m": 10, "n": len(y) // 200, "final_rows": len(y) // 100}
    jobs = {
        "fit": lambda: mc.fit(X, y, COSTS, learner=learner, **options),
        "bag, then refit": lambda: mc.refit(mc.bag(X, y, learner=learner, **options), COSTS),
    }
    peak, model = peak_heap(jobs[call])
    X_test, y_test = synthetic(100_000, seed=1)
    cost = mc.mean_cost(y_test, model.predict(X_test), COSTS)
    constant = min(mc.mean_cost(y_test, np.full_like(y_test, c), COSTS) for c in (0, 1))
    sizes = [f"{size / 1e6:,.0f}" for size in (X.nbytes, peak)]
    return [call, learner, *sizes, f"{cost:.3f}", f"{constant:.3f}"]


def main(n_rows: int = 10_000_000) -> None:
    for learner in "tree", "rules":  # fills the cache, so that compiling is not counted
        mc.fit(*synthetic(5000), COSTS, 2, learner=learner)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), n_rows)
        for case in ("fit", "tree"), ("fit", "rules"), ("bag, then refit", "tree"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                rows.append(fresh.submit(measure, Path(folder), *case).result())
    print_table(["call", "learner", "X, MB", "peak heap, MB", "cost", "best constant"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
