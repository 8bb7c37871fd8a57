"""Other people's figures, for the benchmarks to stand beside. README.md says where each is from."""

from __future__ import annotations

import csv
from pathlib import Path

# The mean cost by data set, cost model and method.
Figures = dict[tuple[str, str, str], float]


def paper_costs() -> Figures:
    return read_figures(Path(__file__).parent / "paper-costs.csv")


def peer_costs() -> Figures:
    return read_figures(Path(__file__).parent / "peer-costs.csv")


def read_figures(path: Path) -> Figures:
    with path.open(newline="", encoding="utf-8") as file:
        return {
            (row["dataset"], row["cost_model"], row["method"]): float(row["mean"])
            for row in csv.DictReader(file)
        }
