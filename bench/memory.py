"""The peak heap of `fit`, on a table in memory and on one on disk. It needs Linux.

    python -m bench.memory [--rows N]

The table on disk has ten times the rows, and takes 160 bytes for each in the temporary folder.
The heap is the process's anonymous memory, which leaves out mapped files.
"""

from __future__ import annotations

import argparse
import multiprocessing
import re
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import metacost_nb as mc
from bench.data import synthetic
from bench.timing import print_table

_COSTS = {1: 3}
_SECONDS_BETWEEN_LOOKS = 0.002
_ROWS_A_WRITE = 250_000


def heap_bytes() -> int:
    (kilobytes,) = re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024


def peak_heap_bytes(job: Callable[[], Any]) -> int:
    seen, is_done = [heap_bytes()], threading.Event()

    def look() -> None:
        while not is_done.wait(_SECONDS_BETWEEN_LOOKS):
            seen.append(heap_bytes())

    watcher = threading.Thread(target=look)
    watcher.start()
    try:
        job()
    finally:
        is_done.set()
        watcher.join()
    return max(*seen, heap_bytes())


def measure(X: Any, y: Any, **options: Any) -> list[str]:
    mc.precompile()  # so that the compiler's memory is not counted
    before = heap_bytes()
    added = peak_heap_bytes(lambda: mc.fit(X, y, _COSTS, n_jobs=1, **options)) - before
    call = ", ".join(f"{name}={value!r}" for name, value in options.items())
    sizes = [f"{size / 1e6:,.0f}" for size in (X.nbytes, added)]
    return [f"{len(y):,} x 20", f"`{call}`", *sizes, f"{added / X.nbytes:.2f}"]


def in_memory(n_rows: int, options: dict[str, Any]) -> list[str]:
    return ["in memory", *measure(*synthetic(n_rows), **options)]


def on_disk(folder: Path) -> list[str]:
    X, y = (np.load(folder / name, mmap_mode="r") for name in ("X.npy", "y.npy"))
    return ["on disk", *measure(X, y, m=10, n=len(y) // 200, final_rows=len(y) // 100)]


def write_table(folder: Path, n_rows: int) -> None:
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float64, (n_rows, 20))
    y = np.lib.format.open_memmap(folder / "y.npy", "w+", np.int64, (n_rows,))
    for seed, start in enumerate(range(0, n_rows, _ROWS_A_WRITE)):
        part = slice(start, start + _ROWS_A_WRITE)
        X[part], y[part] = synthetic(len(y[part]), seed)


def in_fresh_process(function: Callable[..., list[str]], *arguments: Any) -> list[str]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the table in memory")
    n_rows = parser.parse_args().rows
    mc.precompile()
    cases = [{"m": 2, "learner": "tree"}, {"m": 10, "n": n_rows // 10}]
    rows = [in_fresh_process(in_memory, n_rows, options) for options in cases]
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder), 10 * n_rows)
        rows.append(in_fresh_process(on_disk, Path(folder)))
    print_table(["table", "size", "options of `fit`", "X, MB", "heap added, MB", "over X"], rows)


if __name__ == "__main__":
    main()
