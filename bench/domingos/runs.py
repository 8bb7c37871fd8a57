"""Runs methods over the protocol's trials, a split at a time."""

from __future__ import annotations

import sys
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np

import metacost_nb as mc
from bench import protocol
from bench.data import Dataset
from bench.domingos.methods import METHODS, Split

# Each run's test cost, by data set, cost model and method.
Results = dict[tuple[str, str, str], list[float]]


def measure(sets: Mapping[str, Dataset], methods: Sequence[str], runs: int, jobs: int) -> Results:
    results: Results = defaultdict(list)
    with ExitStack() as stack:
        spread = map if jobs == 1 else stack.enter_context(ProcessPoolExecutor(jobs)).map
        for done, (name, data) in enumerate(sets.items(), 1):
            for costs in spread(partial(_one_split, data, methods), range(runs)):
                for (cost_model, method), cost in costs.items():
                    results[name, cost_model, method].append(cost)
            print(f"{done}/{len(sets)} {name}", file=sys.stderr, flush=True)
    return dict(results)


def _one_split(data: Dataset, methods: Sequence[str], run: int) -> dict[tuple[str, str], float]:
    train, test = protocol.split(len(data.y), run)
    split, costs = Split(data.X[train], data.y[train], data.nominal, seed=run), {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(only one answer|too small for any split)")
        for method in methods:
            for_costs = METHODS[method](split)
            for cost_model in protocol.cost_models_for(data.y):
                C = protocol.costs(data.y, train, cost_model, run)
                named = mc.cost_matrix(C, rows="predicted", classes=np.arange(len(C)))
                answers = for_costs(named)(data.X[test])
                costs[cost_model, method] = float(C[answers, data.y[test]].mean())
    return costs
