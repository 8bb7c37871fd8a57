"""How often `compare` finds a winner where there is nothing to learn."""

from __future__ import annotations

import argparse

import numpy as np

import metacost_nb as mc
from bench.timing import print_table


def false_findings(ratio: int, n_rows: int, sets: int, jobs: int | None) -> list[object]:
    """Five columns of noise, and 95:5 labels. At a ratio of 19 both constant answers tie."""
    found = wilcoxon = lowest = 0
    for seed in range(sets):
        X = np.random.RandomState([ratio, seed]).standard_normal((n_rows, 5))
        y = np.arange(n_rows) < n_rows // 20
        report = mc.compare(X, y, {True: ratio}, random_state=seed, n_jobs=jobs)
        tests = [report.test(name) for name in report.mean]
        found += bool(report.beats_constant)
        wilcoxon += any(test.difference < 0 and test.wilcoxon_p < 0.05 for test in tests)
        lowest += report.best != "constant"
    return [ratio, sets, lowest, wilcoxon, found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--sets", type=int, default=10)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    rows = [false_findings(r, options.rows, options.sets, options.jobs) for r in (5, 19, 50)]
    header = ["cost of a miss", "sets", "a lower mean", "Wilcoxon p < 0.05", "`beats_constant`"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
