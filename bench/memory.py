"""The peak memory of `fit` on 1,000,000 x 20, beyond X and the imports, as a multiple of X.

python -m bench.memory [ROWS]    # needs Linux
"""

from __future__ import annotations

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import metacost_nb as mc
from bench.data import synthetic
from bench.heap import heap_now, peak_heap
from bench.timing import print_table

# The learner, m, and the rows of the table to each one drawn.
CASES = [("tree", 2, 1), ("tree", 6, 1), ("tree", 5, 10), ("tree", 20, 10), ("rules", 5, 10)]


def measure(n_rows: int, learner: str, m: int, share: int) -> list[object]:
    mc.fit(*synthetic(2000), {1: 3}, 2, learner=learner, n_jobs=1)
    X, y = synthetic(n_rows)
    n, before = n_rows // share, heap_now()
    peak, _ = peak_heap(lambda: mc.fit(X, y, {1: 3}, m, n, learner=learner, n_jobs=1))
    return [learner, m, f"{n:,}", f"{(peak - before) / X.nbytes:.2f}x"]


def main(n_rows: int = 1_000_000) -> None:
    rows = []
    for case in CASES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            rows.append(fresh.submit(measure, n_rows, *case).result())
    print_table(["learner", "m", "n", "peak beyond X"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
