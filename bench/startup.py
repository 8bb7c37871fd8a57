"""The CPU time and memory of a whole process that reads a table and fits once.

    python -m bench.startup [--against CHECKOUT] [--repeats N] [JOB ...]

Each job runs five times from an empty cache, and once more after `precompile()`.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench.timing import print_table

ROOT = Path(__file__).resolve().parent.parent
_SMALL_FIT = """
import metacost_nb as mc
X, y = mc.read_table("datasets/german.csv")
print(mc.fit(X, y, {"bad": 5, "good": 1}, m=10, n=len(y) // 10))
"""
_README = "fit datasets/business/bank-marketing.csv --miss yes=5 --method distill --holdout 0.3"
JOBS = {"small fit": ["-c", _SMALL_FIT], "README": ["-m", "metacost_nb", *_README.split()]}
_RUNS = ("first", "second", "third", "fourth", "fifth", "after `precompile()`")


class Run(NamedTuple):
    cpu_seconds: float
    megabytes: float


def run(arguments: list[str], checkout: Path, cache: str) -> Run:
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(checkout)}
    command = [sys.executable, *arguments]
    with subprocess.Popen(
        command, cwd=checkout, env=environment, stdout=subprocess.DEVNULL
    ) as child:
        _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Run(usage.ru_utime + usage.ru_stime, megabytes)


def each_run(job: str, checkout: Path, precompiled: str) -> list[Run]:
    with tempfile.TemporaryDirectory() as empty:
        caches = [empty] * (len(_RUNS) - 1) + [precompiled]
        return [run(JOBS[job], checkout, cache) for cache in caches]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--against", type=Path, help="a checkout of another release")
    parser.add_argument("--repeats", type=int, default=1, help="the quickest run is kept")
    args = parser.parse_args()
    checkouts = [ROOT, *([args.against.resolve()] if args.against else [])]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        caches = {checkout: f"{folder}/{at}" for at, checkout in enumerate(checkouts)}
        precompile = ["-c", "import metacost_nb; metacost_nb.precompile()"]
        rows.append(_row("`precompile()`", "first", [run(precompile, *c) for c in caches.items()]))
        for job in args.jobs:
            # The checkouts take turns, so that drift hits both alike.
            turns = [[each_run(job, *c) for c in caches.items()] for _ in range(args.repeats)]
            for at, name in enumerate(_RUNS):
                best = [min(turn[c][at] for turn in turns) for c in range(len(caches))]
                rows.append(_row(job, name, best))
    header = ["job", "run", "CPU s", "peak MB"]
    print_table(header + ["other release, CPU s", "ratio"] * bool(args.against), rows)


def _row(job: str, name: str, runs: list[Run]) -> list[str]:
    ours, *others = runs
    row = [job, name, f"{ours.cpu_seconds:.2f}", f"{ours.megabytes:.0f}"]
    for other in others:
        row += [f"{other.cpu_seconds:.2f}", f"{ours.cpu_seconds / other.cpu_seconds:.2f}"]
    return row


if __name__ == "__main__":
    main()
