"""How time and memory grow with the rows, and how near the tree is to the memory bus.

Memory is the peak of what the call allocates, beyond X and the imports. Kernels allocate nothing,
so Python's tracer sees all of it.
"""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import metacost_nb as mc
from bench.data import synthetic
from bench.timing import best_times, print_table
from metacost_nb.c45.growing.grow import grow
from metacost_nb.c45.options import Options
from metacost_nb.table.training import training_set

_COSTS = {0: 3}
# For each row, column and level: the entry is read twice, and written once and a half; and a
# 1-byte sign and a 4-byte move are looked up.
_BYTES_AN_ENTRY = 2 * 4 + 6 + 1 + 4


def peak_bytes(job: Callable[[], Any]) -> int:
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def ten_times_the_rows() -> None:
    rows = []
    methods: dict[str, Any] = {
        "fit(m=10)": partial(mc.fit, m=10),
        "distill": mc.distill,
        "fit_ensemble": mc.fit_ensemble,
    }
    for name, fit in methods.items():
        jobs = [partial(fit, *synthetic(n), _COSTS, n_jobs=1) for n in (20_000, 200_000)]
        (small, _), (large, _) = best_times(jobs, 2)
        memory = peak_bytes(jobs[1]) / peak_bytes(jobs[0])
        rows.append([f"`{name}`", f"{large:.3g}", f"{large / small:.1f}x", f"{memory:.1f}x"])
    print_table(["From 20,000 to 200,000 noisy rows", "CPU s", "Time", "Memory"], rows)


def bandwidth() -> None:
    X, y = synthetic(1_000_000)
    training, copy = training_set(X, y, None, None, None), X.copy()
    jobs: list[Any] = [
        partial(grow, training, training.sample, Options()),
        partial(np.copyto, copy, X),
    ]
    (growing, grown), (copying, _) = best_times(jobs, 2)
    entries = grown.nodes["weight"][grown.nodes["n_children"] > 0].sum() * X.shape[1]
    ours, bus = entries * _BYTES_AN_ENTRY / growing / 1e9, 2 * X.nbytes / copying / 1e9
    row = ["1,000,000 x 20", f"{growing / entries * 1e9:.1f}", f"{ours:.1f}", f"{bus:.1f}"]
    print_table(["Growing a tree", "ns a row, column and level", "GB/s", "A copy's GB/s"], [row])


def main() -> None:
    ten_times_the_rows()
    bandwidth()


if __name__ == "__main__":
    main()
