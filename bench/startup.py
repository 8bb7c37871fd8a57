"""The CPU time of a whole process that fits once: with an empty cache, then with a full one."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile

from bench.data import DATASETS
from bench.timing import print_table

_REPEATS = 3
_FIT = """
import metacost_nb as mc
from bench.data import load
X, y, nominal, *_ = load({name!r})
mc.fit(X, y, {{0: 5}}, m=10, n=len(y) // 10, categorical_features=nominal)
"""


def cpu_seconds(code: str, cache: str) -> float:
    before = os.times()
    environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-c", code], env=environment, cwd=DATASETS.parent, check=True)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def cold_and_warm(name: str) -> list[float]:
    with tempfile.TemporaryDirectory() as cache:
        return [cpu_seconds(_FIT.format(name=name), cache) for _ in range(2)]


def main() -> None:
    rows = []
    for name in ("german", "shuttle-train"):
        times = zip(*(cold_and_warm(name) for _ in range(_REPEATS)), strict=True)
        rows.append([name, *(f"{min(runs):.1f} to {max(runs):.1f}" for runs in times)])
    print_table(["first `fit` in a process", "empty cache, CPU s", "warm cache, CPU s"], rows)


if __name__ == "__main__":
    main()
