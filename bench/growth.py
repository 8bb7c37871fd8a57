"""How time and memory grow with the rows, and how near the tree is to the memory bus.

python -m bench.growth [--largest ROWS] [fit] [distill] [fit_ensemble]

Each method has its default settings and one thread, and the labels are noisy. Ten times the rows
should take at most 13 times as long. Memory is the peak of what the call allocates, beyond X and
the imports. Kernels allocate nothing, so Python's tracer sees all of it.
"""

from __future__ import annotations

import argparse
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import metacost_nb as mc
from bench.data import synthetic
from bench.timing import best_times, print_table
from metacost_nb.c45.growing.grow import grow
from metacost_nb.c45.options import Options
from metacost_nb.table.training import training_set

_METHODS = ("fit", "distill", "fit_ensemble")
_STARTS = (500, 1_000, 3_000, 10_000, 100_000)
_LARGEST_REPEATED = 30_000  # a longer run is steady enough to time once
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


def ten_times_the_rows(methods: Sequence[str], largest: int) -> None:
    starts, rows = [n for n in _STARTS if 10 * n <= largest], []
    for name in methods:
        fit = partial(getattr(mc, name), C=_COSTS, n_jobs=1)
        row = [f"`{name}`"]
        for n in starts:
            small, large = (partial(fit, *synthetic(size)) for size in (n, 10 * n))
            repeats = 3 if 10 * n <= _LARGEST_REPEATED else 1
            (before, _), (after, _) = best_times([small, large], repeats)
            row.append(f"{after / before:.1f}x ({before:.3g} s to {after:.3g} s)")
        rows.append(row)
    print_table(["Ten times the rows, from", *(f"{n:,}" for n in starts)], rows)


def ten_times_the_memory(methods: Sequence[str]) -> None:
    rows = []
    for name in methods:
        fit = partial(getattr(mc, name), C=_COSTS, n_jobs=1)
        small, large = (peak_bytes(partial(fit, *synthetic(n))) for n in (10_000, 100_000))
        rows.append([f"`{name}`", f"{large / 1e6:.0f}", f"{large / small:.1f}x"])
    print_table(["Memory", "MB for 100,000 rows", "Times that for 10,000"], rows)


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


def main(methods: Sequence[str] = _METHODS, largest: int = 1_000_000) -> None:
    mc.precompile()  # so that no timed call compiles, or runs uncompiled
    ten_times_the_rows(methods, largest)
    if largest >= 1_000_000:
        ten_times_the_memory(methods)
        bandwidth()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", metavar="METHOD", help=", ".join(_METHODS))
    parser.add_argument("--largest", type=int, default=1_000_000, help="the most rows to try")
    args = parser.parse_args()
    main(args.methods or _METHODS, args.largest)
