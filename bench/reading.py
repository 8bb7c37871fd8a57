"""Reading a large CSV beside pandas: CPU time, and peak memory over that of the finished array.

python -m bench.reading [--rows 1000000]
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.timing import print_table

N_COLUMNS = 20
TABLES = ("numbers", "full precision", "mixed, missing values", "mixed, quoted")
_WORDS = np.array(["north", "south", "east", "west", "city centre", "abroad"])

# Each reading has a process of its own, since a process's peak memory never falls.
_MEASURE = """
import json, sys, time
from {module} import {function} as read
def peak():
    with open("/proc/self/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))
before, start = peak(), time.process_time()
table = read(sys.argv[1])
seconds = time.process_time() - start
print(json.dumps([seconds, peak() - before, len(table[0] if isinstance(table, tuple) else table)]))
"""


def write_table(path: Path, kind: str, n_rows: int) -> None:
    random, quote = np.random.default_rng(0), '"' if "quoted" in kind else ""
    words = np.array([f"{quote}{word}{quote}" for word in _WORDS])
    with path.open("w") as file:
        print(*(f"x{j}" for j in range(N_COLUMNS)), "class", sep=",", file=file)
        for start in range(0, n_rows, 20_000):
            numbers = random.normal(size=(min(20_000, n_rows - start), N_COLUMNS))
            cells = (numbers if kind == "full precision" else numbers.round(4)).astype(str)
            if "mixed" in kind:
                cells[:, ::2] = random.choice(words, cells[:, ::2].shape)
            if "missing" in kind:
                cells[random.random(cells.shape) < 0.05] = ""
            labels = random.choice(words[:2], (len(cells), 1))
            file.writelines(",".join(row) + "\n" for row in np.hstack([cells, labels]).tolist())


def measure(module: str, function: str, path: Path, n_rows: int) -> tuple[float, int]:
    code = _MEASURE.format(module=module, function=function)
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, check=True)
    seconds, memory, n_read = json.loads(done.stdout)
    assert n_read == n_rows
    return seconds, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    args = parser.parse_args()
    readers, rows = [("metacost_nb", "read_table"), ("pandas", "read_csv")], []
    for kind in args.tables:
        with tempfile.TemporaryDirectory() as folder:
            write_table(path := Path(folder, "table.csv"), kind, args.rows)
            runs = [[measure(*r, path, args.rows) for r in readers] for _ in range(args.repeats)]
        (ours, our_memory), (theirs, their_memory) = np.min(runs, axis=0)
        array = 8 * N_COLUMNS * args.rows
        times = f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"
        memory = f"{our_memory / array:.2f}", f"{their_memory / array:.2f}"
        rows.append([kind, *times, *memory])
    print(f"{args.rows:,} x {N_COLUMNS}; memory is in units of the table as float64.\n")
    header = ["table", "seconds", "pandas", "ratio", "memory", "pandas' memory"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
