"""Table 5: cost and CPU time on the shuttle data, clean and with 10% class noise."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import metacost_nb as mc
from bench import data
from bench.domingos.methods import METHODS, ForCosts, Predict, Split, metacost
from bench.timing import best_times, print_table
from metacost_nb.common.arrays import Floats, Ints

# The paper's cost and minutes:seconds (on a 300 MHz Pentium), clean and then noisy.
_PAPER = {
    "cost-blind": ("15.6 in 1:41", "2591.2 in 91:56"),
    "undersample": ("15.9 in 0:01", "232.5 in 1:40"),
    "m=10, n=s/10": ("0.6 in 1:44", "52.4 in 4:18"),
    "m=10, n=s/100": ("0.7 in 0:15", "53.2 in 0:17"),
    "m=20, n=s/4": ("0.6 in 2:43", "-"),
    "m=20, n=s/10": ("0.6 in 1:51", "52.5 in 8:18"),
    "m=50, n=s": ("0.6 in 28:49", "-"),
    "m=50, n=s/10": ("0.6 in 2:38", "52.5 in 21:35"),
}
_NOISE = 0.1
_RECIPES = ((10, 10), (10, 100), (20, 4), (20, 10), (50, 1), (50, 10))


def print_table_5(folder: Path, name: str, repeats: int) -> None:
    """The folder's catalog lists `name`-train and `name`-test."""
    is_papers = folder == data.DATASETS and name == "shuttle"
    train, test = (data.load(f"{name}-{part}", folder) for part in ("train", "test"))
    if train.labels != test.labels or train.nominal.any():
        raise SystemExit("Table 5 needs numeric columns, and the same classes in both files")
    for noisy in (False, True):
        y, y_test = (
            _with_noise(part.y, len(train.labels), seed) if noisy else part.y
            for seed, part in enumerate((train, test))
        )
        counts = np.bincount(y)
        matrix = 1000 * np.outer(counts, 1 / counts) * (1 - np.eye(len(counts)))
        C = mc.cost_matrix(matrix, rows="predicted", classes=np.arange(len(counts)))
        split, rows = Split(train.X, y, train.nominal, seed=0), []
        warm_up = split._replace(X=split.X[::20], y=y[::20])
        for label, method in _methods(len(y)).items():
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*(only one answer|too small for any split)")
                _fit(METHODS["metacost-m10"] if label[:2] == "m=" else method, warm_up, C)
                [(seconds, predict)] = best_times([partial(_fit, method, split, C)], repeats)
            cost = matrix[predict(test.X), y_test].mean()
            paper = _PAPER[label][noisy] if is_papers and label in _PAPER else "-"
            rows.append([label, f"{cost:.2f}", f"{seconds:.3f}", paper])
        if noisy:
            cost = matrix[_best_given_clean_label(matrix)[test.y], y_test].mean()
            rows.append(["knowing the clean label", f"{cost:.2f}", "-", "-"])
        print("With 10% class noise.\n" if noisy else "Clean.\n")
        print_table(["method", "cost", "CPU s", "the paper's cost and time"], rows)


def _methods(n_rows: int) -> dict[str, Callable[[Split], ForCosts]]:
    plain = ("constant", "weighted-tree", "cost-blind", "undersample")
    return {name: METHODS[name] for name in plain} | {
        f"m={m}, n=s/{share}".removesuffix("/1"): partial(metacost, m=m, n=max(1, n_rows // share))
        for m, share in _RECIPES
    }


def _fit(method: Callable[[Split], ForCosts], split: Split, C: mc.Costs) -> Predict:
    return method(split)(C)


def _best_given_clean_label(matrix: Floats) -> Ints:
    """No model can expect to do better than these answers."""
    chances = np.where(np.eye(len(matrix)), 1 - _NOISE, _NOISE / (len(matrix) - 1))
    return np.asarray((matrix @ chances).argmin(axis=0))


def _with_noise(y: Ints, n_classes: int, seed: int) -> Ints:
    random = np.random.RandomState(seed)
    changed = random.random_sample(len(y)) < _NOISE
    return np.where(changed, (y + random.randint(1, n_classes, len(y))) % n_classes, y)
