"""Methods side by side, on shared folds of repeated stratified cross-validation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.checks import (
    ConstantModelWarning,
    TransposedCostsWarning,
    muted,
    one_of,
    shown,
    warn,
    whole_number,
)
from metacost_nb.costs.forms import bind_costs, warn_if_one_answer
from metacost_nb.costs.scores import row_costs, weighted_mean
from metacost_nb.report.evaluation import least_costs
from metacost_nb.report.folds import Fold, Study
from metacost_nb.report.means import savings
from metacost_nb.report.methods import BUILT_IN, SHARING_A_BAG, Method, constant
from metacost_nb.report.own_methods import OwnMethod
from metacost_nb.report.ranking import Comparison
from metacost_nb.report.significance import corrected_stderr
from metacost_nb.runtime.parallel import Progress, Seed, Workers, root_seed
from metacost_nb.table.training import training_set

__all__ = ["Comparison", "compare"]

MAX_SPLITS = 10_000  # far past any use, so more is a slip that would run for days


class _Score(NamedTuple):
    cost: float
    weight: float
    size: int | None
    seconds: float


def compare(
    X: Any,
    y: Any,
    C: Any,
    *,
    methods: Sequence[str | Mapping[str, Any]] | Mapping[str, Any] | None = None,
    folds: int = 5,
    repeats: int = 2,
    sample_weight: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Cross-validate methods on the same folds, and test each against the constant prediction.

    By default they are "constant", "rules", "weighted_tree", "undersample", "oversample",
    "metacost", "bag", "ensemble" and "distill". A dict of `methods` adds your own by name: each is
    a function `(X, y, C)` or `(X, y)` that returns a model, or an object with `fit`. A list of
    names and such dicts runs only those, and "constant".
    """
    workers = Workers(n_jobs, executor, progress)
    folds = whole_number(folds, "folds", least=2, most=MAX_SPLITS)
    repeats = whole_number(repeats, "repeats", most=MAX_SPLITS // folds)
    training = training_set(X, y, sample_weight, feature_names, categorical_features)
    if folds > len(training.sample.rows):
        raise ValueError(f"folds is {folds}, but there are only {len(training.sample.rows)} rows")
    classes, matrix = bind_costs(C, training.classes, len(training.matrix))
    warn_if_one_answer(classes, matrix)
    study = Study(training.over(classes), matrix, C, folds, root_seed(random_state))
    chosen = _chosen(methods, study)

    groups = [{name: method} for name, method in chosen.items() if name not in SHARING_A_BAG]
    groups.append({name: method for name, method in chosen.items() if name in SHARING_A_BAG})
    jobs = [(number, group) for number in range(folds * repeats) for group in groups if group]
    scores: dict[str, list[_Score]] = {name: [] for name in chosen}
    skipped: dict[str, str] = {}
    with closing(workers.map(partial(_run, study), jobs)) as done:
        for name, result in (pair for results in done for pair in results.items()):
            if isinstance(result, str):
                skipped.setdefault(name, result)
            else:
                scores[name].append(result)
    for name, reason in skipped.items():
        warn(f"compare left out {name}: {reason}")
        del scores[name]
    return _summarised(study, scores, skipped)


def _chosen(methods: Any, study: Study) -> dict[str, Method]:
    if methods is None or isinstance(methods, Mapping):
        own = methods or {}
        methods = [*(name for name in BUILT_IN if name not in own), own]
    if not isinstance(methods, (list, tuple)):
        raise TypeError(
            "methods must be a list of names, or a dict of your own methods by name, "
            f"not {shown(methods)}"
        )
    chosen: dict[str, Method] = {"constant": constant}
    for item in methods:
        if not isinstance(item, Mapping):
            name = one_of(item, "each of methods, unless it is a dict {name: method},", BUILT_IN)
            if isinstance(chosen.setdefault(name, BUILT_IN[name]), OwnMethod):
                raise ValueError(f"methods has two named {shown(name)}")
            continue
        for name, method in item.items():
            if not isinstance(name, str):
                raise TypeError(f"the name of a method must be text, not {shown(name)}")
            if name in chosen:
                raise ValueError(f"methods has two named {shown(name)}")
            chosen[name] = OwnMethod(name, method, study)
    return chosen


def _run(study: Study, job: tuple[int, dict[str, Method]]) -> dict[str, _Score | str]:
    """Each method's score on one fold, or why one of ours cannot take this data."""
    fold, sample = Fold(study, job[0]), study.training.sample
    true, weights = sample.labels[fold.test], sample.weights[fold.test]
    results: dict[str, _Score | str] = {}
    for name, method in job[1].items():
        try:
            # The table shows the first. The second is said of the whole data, not of a fold.
            with muted(ConstantModelWarning, TransposedCostsWarning):
                # A class of one row leaves its fold nothing to tell apart.
                predicted, size, seconds = (method if np.ptp(fold.y) else constant)(fold)
        except ValueError as error:
            if isinstance(method, OwnMethod):
                raise
            results[name] = str(error)
        else:
            costs = row_costs(fold.costs_for(fold.test).matrix, predicted, true)
            results[name] = _Score(
                weighted_mean(costs, weights), float(weights.sum()), size, seconds
            )
    return results


def _summarised(
    study: Study, scores: dict[str, list[_Score]], skipped: dict[str, str]
) -> Comparison:
    sample, classes = study.training.sample, study.training.classes
    costs = {name: tuple(score.cost for score in each) for name, each in scores.items()}
    fold_weights = np.array([score.weight for score in scores["constant"]])
    means = {name: weighted_mean(np.array(each), fold_weights) for name, each in costs.items()}
    least = weighted_mean(least_costs(study.matrix, sample.labels), sample.weights)
    counts, ratio = np.bincount(sample.labels[sample.rows]), 1 / (study.folds - 1)
    return Comparison(
        folds=study.folds,
        repeats=len(fold_weights) // study.folds,
        mean=means,
        stderr={name: corrected_stderr(np.array(each), ratio) for name, each in costs.items()},
        savings={name: savings(cost, means["constant"], least) for name, cost in means.items()},
        size={name: _mean_size(each) for name, each in scores.items()},
        seconds={
            name: float(np.median([score.seconds for score in each]))  # the first may compile
            for name, each in scores.items()
        },
        fold_costs=costs,
        skipped=skipped,
        _rare=tuple(classes[np.flatnonzero((counts > 0) & (counts < study.folds))].tolist()),
    )


def _mean_size(scores: list[_Score]) -> float | None:
    sizes = [score.size for score in scores if score.size is not None]
    return sum(sizes) / len(sizes) if len(sizes) == len(scores) else None
