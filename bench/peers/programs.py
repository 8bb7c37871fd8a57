"""Weka and C5.0, timed from inside so that starting them and parsing do not count."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.data import Dataset
from metacost_nb.common.arrays import Floats, Ints

WEKA_JAR = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
C50_RSCRIPT = os.environ.get("C50_RSCRIPT", "Rscript")
_J48 = "weka.classifiers.trees.J48"
_HERE = Path(__file__).parent


class AbsentError(Exception):
    """A peer is not installed."""


def weka_metacost(C: Floats, m: int) -> list[str]:
    """Weka's class and options for MetaCost over J48. Its matrix has the truth in its rows."""
    matrix = "[" + "; ".join(" ".join(map(repr, row)) for row in C.T.tolist()) + "]"
    return ["weka.classifiers.meta.MetaCost", "-cost-matrix", matrix, "-I", str(m), "-W", _J48]


def weka_seconds(data: Dataset, learner: list[str], repeats: int) -> float:
    if not (shutil.which("javac") and Path(WEKA_JAR).exists()):
        raise AbsentError("Weka needs a JDK and Debian's weka, or WEKA_JAR")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.arff")
        path.write_text(arff(data, np.arange(len(data.y))), encoding="utf-8")
        java = ["java", "-XX:+UseSerialGC", "-cp", WEKA_JAR, str(_HERE / "Timed.java")]
        return float(_output([*java, str(path), str(repeats), *learner]))


def c50_tree(data: Dataset, X_test: Floats, repeats: int) -> tuple[float, Ints]:
    """The CPU seconds of a fit, and its answers for `X_test`."""
    probe = [C50_RSCRIPT, "-e", "library(C50)"]
    if not shutil.which(C50_RSCRIPT) or subprocess.run(probe, capture_output=True).returncode:
        raise AbsentError("C5.0 needs conda-forge's r-c50; C50_RSCRIPT names its Rscript")
    kinds = [f"a{j}: {values or 'continuous'}." for j, values in enumerate(_categories(data))]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "names").write_text("\n".join([f"a{len(kinds) - 1}.", *kinds, ""]))
        Path(folder, "train").write_text(_rows(data.X, data.y))
        Path(folder, "test").write_text(_rows(X_test, np.full(len(X_test), np.nan)))
        sizes = map(str, (repeats, len(X_test), data.y.max() + 1))
        seconds, *answers = _output([C50_RSCRIPT, str(_HERE / "c50.R"), folder, *sizes]).split()
    return float(seconds), np.array(answers, dtype=np.int64)


def arff(data: Dataset, rows: Ints) -> str:
    kinds = [f"{{{values}}}" if values else "numeric" for values in _categories(data)]
    header = "".join(f"@attribute a{j} {kind}\n" for j, kind in enumerate(kinds))
    return f"@relation data\n{header}@data\n{_rows(data.X[rows], data.y[rows])}"


def _categories(data: Dataset) -> list[str]:
    """Each column's values and then the classes; nothing for a numeric column."""
    columns = zip([*data.X.T, data.y.astype(float)], [*data.nominal, True], strict=True)
    return [
        ",".join(map(repr, np.unique(cells[~np.isnan(cells)]).tolist())) if is_nominal else ""
        for cells, is_nominal in columns
    ]


def _rows(X: Floats, y: Ints | Floats) -> str:
    lines = (",".join(map(repr, row.tolist())) + "\n" for row in np.column_stack([X, y]))
    return "".join(lines).replace("nan", "?")


def _output(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
