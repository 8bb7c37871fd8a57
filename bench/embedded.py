"""The German credit rules where there is little room: Cortex-M0, MicroPython, C and plain NumPy."""

from __future__ import annotations

import argparse
import csv
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import metacost_nb as mc
from bench.data import DATASETS, catalog
from bench.timing import print_table
from metacost_nb.export.python_source import tuple_literal

Rows = list[list[Any]]

_M0 = ["-mcpu=cortex-m0", "-mthumb", "-Os", "-std=c99", "-ffreestanding", "-nostdlib"]
_SECTIONS = ["-ffunction-sections", "-fdata-sections", "-fstack-usage"]
_ONLY_PREDICT = ["-Wl,--gc-sections", "-Wl,-e,model_predict"]
_TIMER = """
#include <stdio.h>
#include <time.h>
int model_predict(const double *x);
static double x[ROWS][COLUMNS];
int main(void)
{
    if (fread(x, sizeof x, 1, stdin) != 1) return 1;
    for (int row = 0; row < ROWS; row++) printf("%d ", model_predict(x[row]));
    clock_t start = clock();
    for (int pass = 0; pass < PASSES; pass++)
        for (int row = 0; row < ROWS; row++) model_predict(x[row]);
    printf("%g", 1e9 * (clock() - start) / CLOCKS_PER_SEC / PASSES / ROWS);
}
"""
# getrusage would report this process's peak, which a child inherits.
_PEAK = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def german_rules() -> tuple[mc.Model, Rows]:
    """The default `fit`; and the 1,000 rows, then each again with gaps and unseen categories."""
    with (DATASETS / "german.csv").open(newline="", encoding="utf-8") as file:
        (*names, _), *lines = csv.reader(file)
    is_text = [name in catalog()["german"]["nominal"] for name in names]
    rows: Rows = [
        [cell if text else float(cell) for cell, text in zip(line, is_text, strict=False)]
        for line in lines
    ]
    model = mc.fit(rows, [line[-1] for line in lines], {"bad": 5}, feature_names=names, n_jobs=1)
    random = np.random.default_rng(0)

    def spoilt(value: Any) -> Any:
        draw = random.random()
        return None if draw < 0.1 else "unseen" if draw < 0.2 and isinstance(value, str) else value

    return model, rows + [list(map(spoilt, row)) for row in rows]


def cortex_m0(model: mc.Model, dtype: str, folder: Path) -> list[object]:
    def sizes(*options: str) -> tuple[int, int]:
        subprocess.run(["arm-none-eabi-gcc", *_M0, *options], cwd=folder, check=True)
        report = subprocess.check_output(["arm-none-eabi-size", options[-1]], cwd=folder)
        text, data, bss = map(int, report.splitlines()[1].split()[:3])
        return text + data, data + bss

    (folder / "model.c").write_text(mc.to_c(model, dtype=dtype))
    with_names, static_ram = sizes(*_SECTIONS, "-c", "model.c", "-o", "model.o")
    alone, _ = sizes("-r", *_ONLY_PREDICT, "model.o", "-o", "alone.o")
    linked, _ = sizes(*_ONLY_PREDICT, "model.o", "-lgcc", "-o", "linked.elf")
    # Nothing recurses, so the frames of all that predicts bound its stack.
    frames = [line.split("\t") for line in (folder / "model.su").read_text().splitlines()]
    stack = sum(int(size) for name, size, _ in frames if not name.endswith(("_name", "y_code")))
    return [dtype, alone, with_names, linked - alone, static_ram, stack]


def on_this_host(model: mc.Model, rows: Rows, folder: Path, passes: int) -> list[object]:
    matrix = model._schema.encode(rows).matrix
    (folder / "model.c").write_text(mc.to_c(model))
    (folder / "timer.c").write_text(_TIMER)
    shape = [f"-DROWS={len(matrix)}", f"-DCOLUMNS={matrix.shape[1]}", f"-DPASSES={passes}"]
    subprocess.run(["gcc", "-O2", *shape, "model.c", "timer.c", "-otimer"], cwd=folder, check=True)
    *answers, nanoseconds = subprocess.check_output(
        folder / "timer", input=matrix.tobytes()
    ).split()
    return ["C, gcc -O2", _agreement(model, rows, answers), f"{float(nanoseconds):.0f}"]


def on_micropython(model: mc.Model, rows: Rows, folder: Path) -> list[object]:
    (folder / "model.py").write_text(mc.to_python(model))
    (folder / "main.py").write_text(
        f"import model, time\nrows = {tuple_literal(rows)}\nstart = time.ticks_us()\n"
        "answers = [model.CLASSES.index(model.predict(row)) for row in rows]\n"
        "print(*answers, time.ticks_diff(time.ticks_us(), start))\n"
    )
    command = ["micropython", "-X", "heapsize=64M", "main.py"]
    *answers, microseconds = subprocess.check_output(command, cwd=folder).split()
    nanoseconds = 1000 * int(microseconds) / len(rows)
    return ["MicroPython", _agreement(model, rows, answers), f"{nanoseconds:.0f}"]


def _agreement(model: mc.Model, rows: Rows, answers: list[bytes]) -> str:
    same = model.classes[list(map(int, answers))] == model.predict(rows)
    return f"{same.sum():,} of {len(rows):,}"


def one_prediction(model: mc.Model, row: list[Any], folder: Path, repeats: int) -> Rows:
    """The least time and memory of each process. They take turns, so drift hits both alike."""
    mc.save(model, path := str(folder / "model.json"))
    programs = {
        "`import numpy`": "import numpy",
        "load, and predict a row": f"import metacost_nb as m; m.load({path!r}).predict([{row}])",
    }
    runs = np.empty((repeats, len(programs), 2))
    for run in runs:
        for at, code in enumerate(programs.values()):
            start = time.perf_counter()
            peak = subprocess.check_output(
                [sys.executable, "-c", code + _PEAK], cwd=DATASETS.parent
            )
            run[at] = 1000 * (time.perf_counter() - start), int(peak) / 1024
    best = runs.min(axis=0)
    table = [
        [name, f"{ms:.0f}", f"{mb:.1f}"] for name, (ms, mb) in zip(programs, best, strict=True)
    ]
    return [*table, ["ratio", *(f"{ratio:.2f}" for ratio in best[1] / best[0])]]


def _has(program: str) -> bool:
    if shutil.which(program) is None:
        print(f"Skipped: {program} is not installed.\n")
    return shutil.which(program) is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20, help="of each timing")
    repeats = parser.parse_args().repeats
    model, rows = german_rules()
    print(f"German credit: {model.size} rules\n")
    with tempfile.TemporaryDirectory() as name:
        folder, runs = Path(name), []
        if _has("arm-none-eabi-gcc"):
            flash = ["flash: predict", "with the names", "float routines"]
            sizes = [cortex_m0(model, dtype, folder) for dtype in ("float64", "float32")]
            print_table(["Cortex-M0, bytes", *flash, "static RAM", "stack"], sizes)
        if _has("gcc"):
            runs.append(on_this_host(model, rows, folder, 50 * repeats))
        if _has("micropython"):
            runs.append(on_micropython(model, rows, folder))
        print_table(["export", "rows that agree with `predict`", "ns a row"], runs)
        print_table(["process", "ms", "peak MB"], one_prediction(model, rows[0], folder, repeats))


if __name__ == "__main__":
    main()
