"""Exported models where there is little room: two chips, MicroPython, C and plain NumPy."""

from __future__ import annotations

import argparse
import csv
import json
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import metacost_nb as mc
from bench.chips import NotBuiltError, added_size, on_atmega, sixteen_lines
from bench.data import DATASETS, catalog, load
from bench.timing import print_table
from metacost_nb.export.python import tuple_literal

Rows = list[list[Any]]

_CHIP_COLUMNS = ["M0 flash", "AVR flash", "AVR static RAM", "AVR cycles", "rows that agree"]
_N_ROWS = 200  # that fit in the ATmega's flash beside the largest model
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
    """The default `fit`; and its rows, then each again with missing and unseen values."""
    with (DATASETS / "german.csv").open(newline="", encoding="utf-8") as file:
        (*names, _), *lines = csv.reader(file)
    is_text = [name in catalog()["german"]["nominal"] for name in names]
    rows: Rows = [
        [cell if text else float(cell) for cell, text in zip(line, is_text, strict=False)]
        for line in lines
    ]
    model = mc.fit(rows, [line[-1] for line in lines], {"bad": 5}, feature_names=names, n_jobs=1)
    random = np.random.default_rng(0)

    def damaged(value: Any) -> Any:
        draw = random.random()
        return None if draw < 0.1 else "unseen" if draw < 0.2 and isinstance(value, str) else value

    return model, rows + [list(map(damaged, row)) for row in rows]


def on_chips(name: str, source: str, rows: Any, expected: Any, *flags: str) -> list[object]:
    """Bytes on both chips; and cycles and agreement on the ATmega, if it takes the export."""
    line: list[object] = [name, added_size("Cortex-M0", source, rows.dtype.name, *flags).flash]
    try:
        size = added_size("ATmega328P", source, rows.dtype.name, *flags)
    except NotBuiltError:
        return [*line, "refused", "", "", ""]
    found, cycles = np.array(on_atmega(source, rows, *flags))
    timing = on_atmega("", rows[:1], call="0")[1][0]
    agreement = f"{(found == expected).sum()} of {len(rows)}"
    return [*line, *size, f"{cycles.mean() - timing:,.0f}", agreement]


def same_tree(fitted: Any, names: list[str], folder: Path) -> mc.Model:
    """A scikit-learn tree as one of our models, so that both exports have the same work to do."""
    tree, classes, nodes = fitted.tree_, fitted.classes_.tolist(), []
    for at, counts in enumerate(tree.value[:, 0] * tree.n_node_samples[:, None]):
        node = {"node": at, "counts": np.rint(counts).tolist()}
        if tree.children_left[at] < 0:
            nodes.append(node | {"class": classes[counts.argmax()]})
        else:
            test = {"feature": names[tree.feature[at]], "at_most": tree.threshold[at]}
            children = [int(tree.children_left[at]), int(tree.children_right[at])]
            nodes.append(node | test | {"children": children})
    document = {
        "format": "metacost_nb model",
        "version": 1,
        "method": "scikit-learn",
        "classes": classes,
        "class_type": "int64",
        "costs": None,
        "find_features_by": "position",
        "features": [{"name": name} for name in names],
        "model": {"kind": "tree", "nodes": nodes},
    }
    (folder / "tree.json").write_text(json.dumps(document))
    return mc.load(folder / "tree.json")


def beside_emlearn(folder: Path) -> Iterator[list[object]]:
    """Trees for the shuttle data, whose readings are whole numbers."""
    import emlearn
    from sklearn.tree import DecisionTreeClassifier

    X, y, _, names, _ = load("shuttle-train")
    rows = load("shuttle-test").X[:_N_ROWS].astype(np.int16)
    for options in {"max_leaf_nodes": 6}, {"max_depth": 3}, {"max_leaf_nodes": 32}:
        fitted = DecisionTreeClassifier(random_state=0, **options).fit(X, y)
        model, expected = same_tree(fitted, names, folder), fitted.predict(rows)
        title = f"{fitted.get_n_leaves()} leaves, depth {fitted.get_depth()}"
        ours = mc.to_c(model, dtype="int16", missing=False)
        yield on_chips(f"{title}: `to_c`", ours, rows, expected)
        for method in "inline", "loadable":
            theirs = emlearn.convert(fitted, method=method, dtype="int16_t").save(name="tree")
            call = (
                f"int model_predict(const int16_t *x) {{ return tree_predict(x, {len(names)}); }}"
            )
            flags = f"-I{emlearn.includedir}", "-w"
            yield on_chips(f"{title}: emlearn, {method}", theirs + call, rows, expected, *flags)


def by_dtype() -> Iterator[list[object]]:
    """Models of bank-marketing, whose numbers are whole, in each form of the export."""
    X, y = mc.read_table(DATASETS / "business" / "bank-marketing.csv")
    models = {
        "rules": mc.distill(X, y, {"yes": 5}, form="rules", max_conditions=16),
        "scorecard": mc.distill(X, y, {"yes": 5}, form="scorecard", max_conditions=16),
        "tree": mc.fit_tree(X, y, max_depth=3, subsets=True, prune=False),
        "LVQ": mc.fit_lvq(X, y, {"yes": 5}),
    }
    for kind, model in models.items():
        matrix = np.nan_to_num(model.encode(X[:_N_ROWS])[0].matrix)  # unused columns are NaN
        expected = np.searchsorted(model.classes, model.predict(X[:_N_ROWS]))
        size = f"{model.n_conditions} conditions" if model.n_conditions else "50 prototypes"
        forms = [("int16", False), ("int16", True), ("float32", True), ("float64", True)]
        for dtype, missing in forms[2 * (kind == "LVQ") :]:
            name = f"{kind}, {size}: {dtype}" + ", `missing=False`" * (not missing)
            rows = (matrix.clip(-32767, 32767) if dtype == "int16" else matrix).astype(dtype)
            yield on_chips(name, mc.to_c(model, dtype=dtype, missing=missing), rows, expected)


def defined_columns() -> Iterator[list[object]]:
    """A scorecard with wide thresholds and long steps, and a list that tests a ratio."""
    card, X = sixteen_lines(0)
    ratio = mc.parse_rules("if x0 / x1 > 0.9 then bad\notherwise good", X, card.predict(X))
    for name, model in ("16 lines, 6 of them stepped", card), ("one ratio", ratio):
        rows = card.encode(X)[0].matrix.astype(np.int16)
        expected = np.searchsorted(model.classes, model.predict(X))
        yield on_chips(f"{name}: int16", mc.to_c(model, dtype="int16"), rows, expected)


def on_this_host(model: mc.Model, rows: Rows, folder: Path, passes: int) -> list[object]:
    matrix = model.encode(rows)[0].matrix
    (folder / "model.c").write_text(mc.to_c(model))
    (folder / "timer.c").write_text(_TIMER)
    shape = [f"-DROWS={len(matrix)}", f"-DCOLUMNS={matrix.shape[1]}", f"-DPASSES={passes}"]
    subprocess.run(["gcc", "-O2", *shape, "model.c", "timer.c", "-otimer"], cwd=folder, check=True)
    *labels, nanoseconds = subprocess.check_output(folder / "timer", input=matrix.tobytes()).split()
    return ["C, gcc -O2", _agreement(model, rows, labels), f"{float(nanoseconds):.0f}"]


def on_micropython(model: mc.Model, rows: Rows, folder: Path) -> list[object]:
    (folder / "model.py").write_text(mc.to_python(model))
    (folder / "main.py").write_text(
        f"import model, time\nrows = {tuple_literal(rows)}\nstart = time.ticks_us()\n"
        "labels = [model.CLASSES.index(model.predict(row)) for row in rows]\n"
        "print(*labels, time.ticks_diff(time.ticks_us(), start))\n"
    )
    command = ["micropython", "-X", "heapsize=64M", "main.py"]
    *labels, microseconds = subprocess.check_output(command, cwd=folder).split()
    nanoseconds = 1000 * int(microseconds) / len(rows)
    return ["MicroPython", _agreement(model, rows, labels), f"{nanoseconds:.0f}"]


def _agreement(model: mc.Model, rows: Rows, labels: list[bytes]) -> str:
    same = model.classes[list(map(int, labels))] == model.predict(rows)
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
    parser.add_argument("--chips-only", action="store_true", help="only what needs no clock")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # the rows have missing values on purpose
    with tempfile.TemporaryDirectory() as name:
        folder, runs, repeats = Path(name), [], args.repeats
        if all(map(_has, ("arm-none-eabi-gcc", "avr-gcc", "simavr"))):
            print_table(["model and inputs", *_CHIP_COLUMNS], [*by_dtype(), *defined_columns()])
            print_table(["tree and export", *_CHIP_COLUMNS], list(beside_emlearn(folder)))
        if args.chips_only:
            return
        model, rows = german_rules()
        print(f"German credit: {model.size} rules\n")
        if _has("gcc"):
            runs.append(on_this_host(model, rows, folder, 50 * repeats))
        if _has("micropython"):
            runs.append(on_micropython(model, rows, folder))
        print_table(["export", "rows that agree with `predict`", "ns a row"], runs)
        print_table(["process", "ms", "peak MB"], one_prediction(model, rows[0], folder, repeats))


if __name__ == "__main__":
    main()
