"""The CPU time and memory of a whole process that reads a table and fits once.

    python -m bench.startup [--against CHECKOUT] [--repeats N] [JOB ...]

Each job runs with an empty cache, again with what that run left, and after `precompile()`.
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
JOBS = {
    "german": ("german.csv", "fit(X, y, C, m=10, n=len(y) // 10)"),
    "shuttle": ("shuttle-train.csv", "fit(X, y, C)"),
    "bank-marketing": ("business/bank-marketing.csv", "distill(X, y, C)"),
}
_SCRIPT = """
import metacost_nb as mc
X, y = mc.read_table({path!r})
labels = y.tolist()
C = {{min(sorted(set(labels)), key=labels.count): 5}}
print(mc.{call})
"""
_WITHOUT_NUMBA = "import sys; sys.modules['numba'] = None"
_CACHES = ("empty cache", "second run", "precompiled")


class Run(NamedTuple):
    cpu_seconds: float
    megabytes: float
    output: bytes


def run(code: str, checkout: Path, cache: str) -> Run:
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(checkout)}
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, cwd=checkout, env=environment, stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Run(usage.ru_utime + usage.ru_stime, megabytes, output)


def script(job: str) -> str:
    file, call = JOBS[job]
    return _SCRIPT.format(path=str(ROOT / "datasets" / file), call=call)


def with_each_cache(job: str, checkout: Path, precompiled: str) -> list[Run]:
    with tempfile.TemporaryDirectory() as empty:
        return [run(script(job), checkout, cache) for cache in (empty, empty, precompiled)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--against", type=Path, help="a checkout of another release")
    parser.add_argument("--repeats", type=int, default=3, help="the quickest run is kept")
    args = parser.parse_args()
    checkouts = [ROOT, *([args.against.resolve()] if args.against else [])]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        caches = {checkout: f"{folder}/{at}" for at, checkout in enumerate(checkouts)}
        for checkout, cache in caches.items():
            run("import metacost_nb; metacost_nb.precompile()", checkout, cache)
        numpy = min(run("import numpy", ROOT, folder) for _ in range(10)).cpu_seconds
        for job in args.jobs:
            # The checkouts take turns, so that drift hits both alike.
            turns = [
                [with_each_cache(job, *place) for place in caches.items()]
                for _ in range(args.repeats)
            ]
            for at, name in enumerate(_CACHES):
                ours, *others = (min(turn[c][at] for turn in turns) for c in range(len(caches)))
                row = [job, name, f"{ours.cpu_seconds:.2f}", f"{ours.cpu_seconds / numpy:.0f}"]
                row.append(f"{ours.megabytes:.0f}")
                for other in others:
                    row += [
                        f"{other.cpu_seconds:.2f}",
                        f"{ours.cpu_seconds / other.cpu_seconds:.2f}",
                    ]
                rows.append(row)
        compiled = run(script("german"), ROOT, caches[ROOT])
        uncompiled = run(_WITHOUT_NUMBA + script("german"), ROOT, caches[ROOT])
    header = ["job", "cache", "CPU s", "times `import numpy`", "peak MB"]
    print_table(header + ["other release, CPU s", "ratio"] * bool(args.against), rows)
    print(f"`import numpy` takes {numpy:.3f} CPU s.")
    print(f"Without Numba, german prints the same model: {uncompiled.output == compiled.output}")


if __name__ == "__main__":
    main()
