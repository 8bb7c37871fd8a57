"""LVQ's speed beside R's `class::lvq1`."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

import metacost_nb as mc
from bench.timing import best_times, print_table
from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.runtime.jit import kernel

PROTOTYPES, FEATURES, CLASSES, EPOCHS = 100, 30, 10, 20

R_SCRIPT = """
arguments <- commandArgs(TRUE); sizes <- as.integer(arguments[-1])
numbers <- matrix(readBin(arguments[1], "double", sizes[1] * sizes[2]), sizes[1], byrow = TRUE)
x <- numbers[, -1]; y <- factor(numbers[, 1]); first <- seq_len(sizes[3])
book <- list(x = x[first, ], cl = y[first])
cat(min(replicate(3, sum(system.time(class::lvq1(x, y, book, niter = sizes[4]))[1:2]))))
"""


def blobs(n_rows: int) -> tuple[Floats, Ints]:
    random = np.random.default_rng(0)
    y = random.integers(CLASSES, size=n_rows)
    return random.normal(size=(CLASSES, FEATURES))[y] + random.normal(size=(n_rows, FEATURES)), y


def r_seconds(X: Floats, y: Ints, updates: int) -> float | None:
    """The CPU time of `lvq1` alone, without R's start, or None if it cannot be run."""
    if (program := shutil.which("Rscript")) is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        script, numbers = Path(folder, "lvq.R"), Path(folder, "numbers")
        script.write_text(R_SCRIPT)
        np.column_stack([y, X]).tofile(numbers)
        command = [program, script, numbers, len(y), FEATURES + 1, PROTOTYPES, updates]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    return max(float(done.stdout), 0.001) if done.returncode == 0 else None


@kernel
def _arithmetic(values: Array, rounds: int) -> None:
    """The search's own three operations, on data in the first cache, with nothing else to do."""
    for _ in range(rounds):
        for i in range(values.size):
            value = total = values[i]
            for j in range(10):
                difference = np.float32(j + 1) - value
                total += difference * difference
            values[i] = min(total, value)


def vector_peak() -> float:
    """Float32 operations a second, in the widest vectors and without fused multiply-add."""
    values, rounds = np.ones(2048, np.float32), 20_000
    [(seconds, _)] = best_times([partial(_arithmetic, values, rounds)])
    return 31 * values.size * rounds / seconds


def searches(n_rows: int) -> None:
    X, y = blobs(n_rows)
    fit = partial(mc.fit_lvq, X, y, prototypes=PROTOTYPES, epochs=EPOCHS)
    [(seconds, _)] = best_times([fit], repeats=4)
    # Each epoch searches once to move a prototype and once to relabel; one more pass ends it.
    updates, found = EPOCHS * n_rows, (2 * EPOCHS + 1) * n_rows
    rows = [["fit_lvq", f"{found / seconds:,.0f}", f"{updates / seconds:,.0f}"]]
    if (theirs := r_seconds(X, y, updates)) is None:
        print("Skipping class::lvq1: Rscript, or its package `class`, is not installed.\n")
    else:
        rows.append(["class::lvq1", *[f"{updates / theirs:,.0f}"] * 2])
        rows.append(
            ["ratio", *(f"{n / updates * theirs / seconds:.1f}x" for n in (found, updates))]
        )
    print_table([f"{n_rows:,} x {FEATURES}, one thread", "searches a second", "updates"], rows)
    ours, peak = 3 * PROTOTYPES * FEATURES * found / seconds, vector_peak()
    print(f"{ours / 1e9:.1f} GFLOP/s: {ours / peak:.0%} of a bare loop's {peak / 1e9:.1f}.\n")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=25_000)
    searches(parser.parse_args(argv).rows)


if __name__ == "__main__":
    main()
