"""The time that `compare` takes on 10,000 rows, beside another checkout of the package.

    python -m bench.compare --against FOLDER

Each side runs in its own process, and is timed once its kernels are compiled and loaded.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

from bench.data import DATASETS
from bench.timing import print_table

# Only what the first release had, so that it can run the same program.
_PROGRAM = """
import sys, time, numpy as np, metacost_nb as mc
X, y = mc.read_table(sys.argv[1])
rows = np.random.default_rng(0).permutation(len(y))[: int(sys.argv[2])]
methods = "rules weighted_tree undersample oversample metacost bag ensemble distill".split()
options = {"methods": methods, "n_jobs": int(sys.argv[3])}
mc.precompile()
mc.compare(X[rows], y[rows], {"yes": 5}, folds=2, repeats=1, **options)
wall, cpu = time.perf_counter(), time.process_time()
mc.compare(X[rows], y[rows], {"yes": 5}, **options)
print(time.perf_counter() - wall, time.process_time() - cpu)
"""


def seconds(folder: Path, n_rows: int, jobs: int) -> list[float]:
    """Wall and CPU time, with the package in that folder."""
    data = DATASETS / "business" / "bank-marketing.csv"
    command = [sys.executable, "-c", _PROGRAM, str(data), str(n_rows), str(jobs)]
    environment = os.environ | {"PYTHONPATH": str(folder)}
    output = subprocess.check_output(command, cwd=folder, env=environment, text=True)
    return [float(word) for word in output.split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="another checkout")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--jobs", type=int, default=-1, help="threads (all cores)")
    options = parser.parse_args()
    ours = seconds(DATASETS.parent, options.rows, options.jobs)
    rows = [("this checkout", ours)]
    if options.against:
        theirs = seconds(options.against.resolve(), options.rows, options.jobs)
        rows += [("the other", theirs), ("ratio", [ours[0] / theirs[0], ours[1] / theirs[1]])]
    header = [f"`compare` on {options.rows:,} rows of bank-marketing", "wall s", "CPU s"]
    print_table(header, [[name, *(f"{t:.3g}" for t in times)] for name, times in rows])


if __name__ == "__main__":
    main()
