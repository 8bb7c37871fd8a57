"""Methods side by side, on shared folds of cross-validation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array
from metacost_nb.common.checks import (
    ConstantModelWarning,
    TransposedCostsWarning,
    listed,
    muted,
    one_of,
    real_number,
    shown,
    warn,
    whole_number,
)
from metacost_nb.costs.forms import warn_if_one_answer, with_costs
from metacost_nb.costs.scores import weighted_mean
from metacost_nb.experiments.folds import Fold, Study
from metacost_nb.experiments.methods import (
    BUILT_IN,
    C45_METHODS,
    Method,
    OwnMethod,
    Score,
    constant,
    distilled,
)
from metacost_nb.experiments.ranking import (
    Comparison,
    least_risk_name,
    sized_name,
    tested_over_trained,
)
from metacost_nb.experiments.significance import corrected_stderr
from metacost_nb.experiments.splits import Splitter
from metacost_nb.report.means import savings
from metacost_nb.runtime.parallel import Progress, Seed, Workers, root_seed
from metacost_nb.table.class_shares import class_factors
from metacost_nb.table.labels import read_by_class
from metacost_nb.table.tables import is_vector
from metacost_nb.table.training import training_set

MAX_SPLITS = 10_000  # far past any use, so more is a slip that would run for days
_POLICIES = ("monotone", "first", "min_support", "max_share", "order", "exclude")
_DISTILL_OPTIONS = ("max_conditions", "max_size", "form", "derived", *_POLICIES)


class _FoldResult(NamedTuple):
    weight: float  # of the test rows
    least: float  # what a perfect model would cost
    scores: dict[str, Score | str]  # or why one of our methods cannot take this data


def compare(
    X: Any,
    y: Any,
    C: Any,
    *,
    methods: Sequence[str | Mapping[str, Any]] | Mapping[str, Any] | None = None,
    sizes: Sequence[int] | None = None,
    form: str | None = None,
    distill_options: Mapping[str, Any] | None = None,
    folds: int = 5,
    repeats: int = 2,
    groups: Any = None,
    time: Any = None,
    class_shares: Any = None,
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
    "metacost", "bag", "ensemble", "distill" and "teacher". A dict of `methods` adds your own by
    name: each is a function `(X, y, C)` or `(X, y)` that returns a model, or an object with `fit`.
    A list of names and such dicts runs only those, and "constant".

    `sizes` adds the teacher, and a distilled list for each of those limits on its conditions.
    `form`, and the keywords in `distill_options` such as `monotone`, hold for each distilled model.

    `groups` and `time` each hold a value for every row. The rows of a group stay on one side of
    every split, as copies of a row always do. With `time`, each fold trains on the past and tests
    on the period that follows, and nothing is repeated. `class_shares` gives the real base rates.
    """
    workers, limits = Workers(n_jobs, executor, progress), _checked_sizes(sizes)
    folds = whole_number(folds, "folds", least=2, most=MAX_SPLITS)
    repeats = whole_number(repeats, "repeats", most=MAX_SPLITS // folds)
    training = training_set(X, y, sample_weight, feature_names, categorical_features, groups)
    training, costs = with_costs(training, C)
    warn_if_one_answer(costs.classes, costs.matrix)
    factors = class_factors(class_shares, training)
    factors = np.ones(len(costs.classes)) if factors is None else factors
    splitter, seed = Splitter(training, time), root_seed(random_state)
    options = _checked_options(distill_options, form)
    max_share = _max_share(options.get("max_share"), training.classes)
    study = Study(
        training, costs.matrix, C, class_shares, factors, splitter, max_share, folds, seed
    )
    chosen = _chosen(methods, study)
    asked_for = _add_distilled(chosen, limits, options)

    families = _families(chosen)
    jobs = [
        (k, family) for k in range(folds * (repeats if time is None else 1)) for family in families
    ]
    with closing(workers.map(partial(_run, study, asked_for), jobs)) as done:
        results = list(done)
    scores: dict[str, list[Score]] = {name: [] for name in chosen}
    skipped: dict[str, str] = {}
    for name, score in (pair for result in results for pair in result.scores.items()):
        if isinstance(score, str):
            skipped.setdefault(name, score)
        else:
            scores[name].append(score)
    _add_least_risk(scores, skipped)
    for name, reason in skipped.items():
        warn(f"compare left out {name}: {reason}")
        scores.pop(name, None)
    return _summarised(
        study, results[:: len(families)], scores, skipped, limits, _notes(study, options)
    )


def _checked_sizes(sizes: Any) -> tuple[int, ...]:
    if sizes is not None and not is_vector(sizes):
        raise TypeError(f"sizes must be a list such as [4, 8, 16, 32], not {shown(sizes)}")
    given = () if sizes is None else sizes
    return tuple(sorted({whole_number(size, "each of sizes") for size in given}))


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


def _checked_options(options: Any, form: Any) -> dict[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise TypeError(f"distill_options must be a dict, not {shown(options)}")
    if unknown := [name for name in options or () if name not in _DISTILL_OPTIONS]:
        raise ValueError(
            f"distill_options has {listed(unknown)}, but takes {listed(_DISTILL_OPTIONS)}"
        )
    checked = dict(options or {})
    if form is not None and checked.setdefault("form", form) != form:
        raise ValueError(f"form is {shown(form)}, but distill_options has {shown(checked['form'])}")
    return checked


def _max_share(given: Any, classes: Array) -> dict[int, float]:
    limits = read_by_class(given, classes, "max_share", "{'bad': 0.1}")
    return {at: real_number(share, f"max_share[{shown(key)}]") for at, key, share in limits}


def _add_distilled(
    chosen: dict[str, Method], sizes: tuple[int, ...], options: dict[str, Any]
) -> set[str]:
    """Apply `sizes` and `distill_options`, and give the names of the methods that they shape."""
    added = {sized_name(size): {**options, "max_conditions": size} for size in sizes}
    for name in [*added, "teacher"] if sizes else ():
        if isinstance(chosen.setdefault(name, BUILT_IN["teacher"]), OwnMethod):
            raise ValueError(f"sizes adds a method named {shown(name)}, so rename yours")
    if options and chosen.get("distill") is BUILT_IN["distill"]:
        added["distill"] = dict(options)
    if options and not added:
        raise ValueError("options for distill were given, but it is not among the methods")
    chosen |= {name: partial(distilled, keywords) for name, keywords in added.items()}
    return set(added)


def _families(chosen: dict[str, Method]) -> list[dict[str, Method]]:
    """Methods that share work run in turn on one worker: those on C4.5, and those on a teacher."""
    families: dict[object, dict[str, Method]] = {}
    for name, method in chosen.items():
        is_alone = isinstance(method, OwnMethod) or name == "ensemble"
        key = name if is_alone else name in ("constant", *C45_METHODS)
        families.setdefault(key, {})[name] = method
    return list(families.values())


def _run(study: Study, asked_for: set[str], job: tuple[int, dict[str, Method]]) -> _FoldResult:
    fold = Fold(study, job[0])
    has_classes = (fold.y != fold.y[0]).any()  # a class of one row leaves its fold only one
    scores: dict[str, Score | str] = {}
    for name, method in job[1].items():
        try:
            # The table shows the first. The second is said of the whole data, not of a fold.
            with muted(ConstantModelWarning, TransposedCostsWarning):
                scores[name] = (method if has_classes else constant)(fold)
        except ValueError as error:
            if isinstance(method, OwnMethod) or name in asked_for:
                raise
            scores[name] = str(error)
    test = fold.scored
    return _FoldResult(float(test.real_weights.sum()), test.mean(test.least_costs()), scores)


def _add_least_risk(scores: dict[str, list[Score]], skipped: dict[str, str]) -> None:
    """A second row for each cost-blind classifier with probabilities, from the same fits."""
    for name, each in list(scores.items()):
        found = [score.by_least_risk for score in each if score.by_least_risk is not None]
        if not found or (second := least_risk_name(name)) in scores:
            continue
        if reasons := [reason for reason in found if isinstance(reason, str)]:
            skipped[second] = reasons[0]
            continue
        scores[second] = [
            s._replace(cost=s.by_least_risk, is_cost_blind=False)
            if isinstance(s.by_least_risk, float)
            else s
            for s in each
        ]


def _notes(study: Study, distill_options: Mapping[str, Any]) -> tuple[str, ...]:
    notes = list(study.splitter.notes)
    if study.class_shares is not None:
        notes.append("Costs are reweighted to the given class shares.")
    if policies := [name for name in _POLICIES if distill_options.get(name) is not None]:
        notes.append(f"Only the distilled models are held to {', '.join(policies)}.")
    if study.max_share:
        notes.append("The constant keeps max_share too, by giving a limited class to random rows.")
    return tuple(notes)


def _summarised(
    study: Study,
    by_fold: list[_FoldResult],
    scores: dict[str, list[Score]],
    skipped: dict[str, str],
    sizes: tuple[int, ...],
    notes: tuple[str, ...],
) -> Comparison:
    classes, folds = study.training.classes, study.folds
    costs = {name: tuple(score.cost for score in each) for name, each in scores.items()}
    fold_weights = np.array([fold.weight for fold in by_fold])
    means = {name: weighted_mean(np.array(each), fold_weights) for name, each in costs.items()}
    least = weighted_mean(np.array([fold.least for fold in by_fold]), fold_weights)
    counts = study.splitter.class_counts
    ratio = tested_over_trained(folds, study.splitter.is_by_time)
    return Comparison(
        folds=folds,
        repeats=len(fold_weights) // folds,
        mean=means,
        stderr={name: corrected_stderr(np.array(each), ratio) for name, each in costs.items()},
        savings={name: savings(cost, means["constant"], least) for name, cost in means.items()},
        size={name: _mean([s.size for s in each]) for name, each in scores.items()},
        seconds={
            name: float(np.median([score.seconds for score in each]))  # the first may compile
            for name, each in scores.items()
        },
        fold_costs=costs,
        skipped=skipped,
        n_conditions={name: _mean([s.n_conditions for s in each]) for name, each in scores.items()},
        sizes=sizes,
        cost_blind=tuple(
            name for name, each in scores.items() if any(s.is_cost_blind for s in each)
        ),
        _rare=tuple(classes[np.flatnonzero((counts > 0) & (counts < folds))].tolist()),
        _is_by_time=study.splitter.is_by_time,
        _notes=notes,
    )


def _mean(counts: list[int | None]) -> float | None:
    known = [count for count in counts if count is not None]
    return sum(known) / len(known) if len(known) == len(counts) else None
