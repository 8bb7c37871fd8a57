"""The data that the benchmarks and tests share."""

from __future__ import annotations

import csv
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Bools, Floats, Ints

DATASETS = Path(__file__).resolve().parent.parent / "datasets"


class Dataset(NamedTuple):
    """Categories and classes are numbered in the sorted order of their text; NaN is missing."""

    X: Floats
    y: Ints
    nominal: Bools
    names: list[str]
    labels: list[str]


def catalog(folder: Path = DATASETS) -> dict[str, Any]:
    return dict(json.loads((folder / "catalog.json").read_text(encoding="utf-8")))


def load(name: str, folder: Path = DATASETS) -> Dataset:
    entry = catalog(folder)[name]
    with (folder / entry["file"]).open(newline="", encoding="utf-8") as file:
        cells = np.array(list(csv.reader(file)))
    names, cells = cells[0, :-1].tolist(), cells[1:]
    nominal = np.isin(names, entry["nominal"])
    X = np.full((len(cells), len(names)), np.nan)
    for j, is_nominal in enumerate(nominal):
        known = cells[:, j] != "?"
        texts = cells[known, j]
        X[known, j] = (
            np.unique(texts, return_inverse=True)[1] if is_nominal else texts.astype(float)
        )
    labels, y = np.unique(cells[:, -1], return_inverse=True)
    return Dataset(X, y.astype(np.int64), nominal, names, labels.tolist())


def shuttle(noisy: bool) -> tuple[Floats, Ints, Floats, Ints, Floats]:
    """Training rows, test rows and the paper's costs, 1000 P(i) / P(j). Noise changes 10% of y."""
    parts: list[Any] = []
    for seed, name in enumerate(("shuttle-train", "shuttle-test")):
        X, y, *_ = load(name)
        if noisy:
            random = np.random.RandomState(seed)
            changed = random.random_sample(len(y)) < 0.1
            y = np.where(changed, (y + random.randint(1, 7, len(y))) % 7, y)
        parts += [X, y]
    counts = np.bincount(parts[1])
    C = 1000 * np.outer(counts, 1 / counts) * (1 - np.eye(len(counts)))
    return parts[0], parts[1], parts[2], parts[3], C


def synthetic(n_rows: int, seed: int = 0) -> tuple[Floats, Ints]:
    """Twenty normal columns, of which five decide a noisy two-class label."""
    random = np.random.RandomState(seed)
    X = random.standard_normal((n_rows, 20)).round(4)
    signal = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + 0.5 * X[:, 4]
    return X, (signal + 0.5 * random.standard_normal(n_rows) > 0).astype(np.int64)
