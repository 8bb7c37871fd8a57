"""Judgements in every accepted form, from one judge or several, as one reciprocal matrix.

A missing judgement is NaN.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.checks import listed, number_array, real_number, shown
from metacost_nb.common.pickling import pickled
from metacost_nb.costs.class_frames import frame_axes, in_sorted_order, named_square
from metacost_nb.runtime.numerics import exp, log
from metacost_nb.table.labels import MAX_CLASSES, named_labels, positions_in, sorted_labels
from metacost_nb.table.tables import is_frame, is_vector

LARGEST_JUDGEMENT = 1e12  # far off the scale, but its products stay well within a float
_MAX_FAULTS_NAMED = 6  # in one error message

# Less would round away the judgement of a judge who alone gave one.
_MIN_JUDGE_WEIGHT = 1e-300


@pickled
class Judgements(NamedTuple):
    """`matrix[i, j]` says how many times worse it is to miss class i than class j."""

    classes: Array | None  # sorted; None if the classes were not named
    matrix: Floats

    @property
    def names(self) -> list[Any]:
        return list(range(len(self.matrix)) if self.classes is None else self.classes.tolist())


def read_judgements(judgements: Any, classes: Any) -> Judgements:
    names = None if classes is None else named_labels(classes, "classes")
    if isinstance(judgements, Mapping):
        names, matrix = _from_pairs(judgements, names)
    elif is_frame(judgements):
        rows, columns, entries = frame_axes(judgements)
        names, matrix = named_square(rows, columns, _square(entries), names)
    else:
        matrix = _square(judgements)
    if names is None:
        return _reciprocal(Judgements(None, matrix))
    return _reciprocal(Judgements(*in_sorted_order(names, matrix)))


def connected_groups(matrix: Floats) -> list[list[int]]:
    """The sets of classes that chains of judgements join."""
    is_judged, unseen, found = ~np.isnan(matrix), np.ones(len(matrix), bool), []
    while unseen.any():
        group = [int(unseen.argmax())]
        unseen[group] = False
        for member in group:
            reached = np.flatnonzero(is_judged[member] & unseen)
            unseen[reached] = False
            group += reached.tolist()
        found.append(sorted(group))
    return found


def check_connected(judgements: Judgements) -> None:
    first, *others = (
        [judgements.names[at] for at in group] for group in connected_groups(judgements.matrix)
    )
    if others:
        raise ValueError(
            f"no chain of judgements links {listed(first)} with "
            f"{listed(name for group in others for name in group)}; "
            f"judge the pairs {listed((first[0], group[0]) for group in others)}"
        )


def _is_missing(value: Any) -> bool:
    is_nan = isinstance(value, (float, np.floating)) and value != value
    return is_nan or value is None or type(value).__name__ == "NAType"


def _from_pairs(pairs: Mapping[Any, Any], names: list[Any] | None) -> tuple[list[Any], Floats]:
    for pair in pairs:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError(
                "judgements must be keyed by pairs of classes, like {('fire', 'ok'): 9}, "
                f"not by {shown(pair)}"
            )
    named = list(dict.fromkeys(name for pair in pairs for name in pair))
    named = named_labels(named, "judgements") if named else []
    names = named if names is None else names
    if not names:
        raise ValueError("judgements compares no classes")
    position = {name: at for at, name in enumerate(names)}
    if unknown := [name for name in named if name not in position]:
        raise ValueError(f"judgements names {listed(unknown)}, but classes is {listed(names)}")
    matrix = np.full((len(names), len(names)), np.nan)
    for (a, b), value in pairs.items():
        if not _is_missing(value):
            where = f"the judgement of {shown(a)} over {shown(b)}"
            matrix[position[a], position[b]] = real_number(value, where)
    return names, matrix


def _square(values: Any) -> Floats:
    if not is_vector(values):
        raise TypeError(
            "judgements must be a square matrix, or a dict like {('fire', 'ok'): 9}, "
            f"not {shown(values)}"
        )
    if len(values) > MAX_CLASSES:
        raise ValueError(f"judgements has {len(values):,} rows; the limit is {MAX_CLASSES:,}")
    try:
        shape = np.shape(values)
    except ValueError:
        raise ValueError(
            "judgements must be K x K for K classes, but its rows differ in shape"
        ) from None
    if len(shape) != 2 or not shape[0] == shape[1] > 0:
        raise ValueError(f"judgements must be K x K for K classes, not shape {shape}")
    given = np.array(values, dtype=object)
    missing = np.vectorize(_is_missing)(given) | np.ma.getmask(values)
    return np.where(missing, np.nan, number_array(np.where(missing, 1, given), "judgements"))


def _reciprocal(given: Judgements) -> Judgements:
    """Check each judgement and each pair of them, and fill in the other side of each."""
    matrix, is_diagonal = given.matrix, np.eye(len(given.matrix), dtype=bool)
    _refuse(given, matrix <= 0, "must be positive (1/3 for a third as bad, None for no answer)")
    is_extreme = (matrix > LARGEST_JUDGEMENT) | (matrix < 1 / LARGEST_JUDGEMENT)
    _refuse(given, is_extreme, f"must lie from {1 / LARGEST_JUDGEMENT:g} to {LARGEST_JUDGEMENT:g}")
    _refuse(given, is_diagonal & (abs(matrix - 1) > 1e-9), "of a class with itself must be 1")
    # People write 0.33 for 1/3, so a reciprocal may be rounded to two decimals.
    large, small = np.maximum(matrix, matrix.T), np.minimum(matrix, matrix.T)
    is_off = (abs(small - 1 / large) > 0.0051) | (abs(small * large - 1) > 0.05)
    _refuse(given, is_off, "of a pair must be reciprocal, like 3 and 1/3, or give only one")
    is_primary = np.isnan(matrix.T) | (matrix > matrix.T)
    matrix = np.where(is_primary, matrix, 1 / matrix.T)
    matrix = np.where(np.isnan(matrix), 1 / matrix.T, matrix)
    matrix[is_diagonal | (given.matrix == given.matrix.T)] = 1.0
    return Judgements(given.classes, matrix)


def _refuse(given: Judgements, is_bad: Array, rule: str) -> None:
    if is_bad.any():
        names, places = given.names, np.argwhere(is_bad)
        places = places[np.lexsort((places.max(axis=1), places.min(axis=1)))]
        faults = [
            f"{shown(names[i])} over {shown(names[j])} is {given.matrix[i, j]:g}"
            for i, j in places[:_MAX_FAULTS_NAMED]
        ]
        if n_more := len(places) - len(faults):
            faults.append(f"and {n_more:,} more")
        raise ValueError(f"judgements {rule}, but {', '.join(faults)}")


def merge_judgements(judges: Any, *, classes: Any = None, weights: Any = None) -> Any:
    """Judgements for `ahp`: each pair's geometric mean over the judges who gave one.

    Each judge is anything that `ahp` takes, and may have judged only some of the classes.
    `weights` gives some judges more influence. The result is a dict by pair if the classes have
    names, and otherwise a matrix.
    """
    if not is_vector(judges) or is_frame(judges):
        raise TypeError(f"judges must be a list of each judge's judgements, not {shown(judges)}")
    if len(judges) == 0:
        raise ValueError("judges is empty")
    each = [_read(judge, classes, at) for at, judge in enumerate(judges)]
    shares = _judge_weights(weights, len(each))
    if all(judge.classes is None for judge in each):
        if len(sizes := {len(judge.matrix) for judge in each}) > 1:
            raise ValueError(f"the judges' matrices differ in size, {sorted(sizes)}; name classes")
        return _mean(each, shares, np.arange(len(each[0].matrix)))
    if unnamed := [at for at, judge in enumerate(each) if judge.classes is None]:
        raise ValueError(f"judges[{unnamed[0]}] does not name its classes; pass classes=[...]")
    judged = sorted_labels((name for judge in each for name in judge.names), "judges")
    if len(judged) > MAX_CLASSES:
        raise ValueError(f"the judges name {len(judged):,} classes; the limit is {MAX_CLASSES:,}")
    names, matrix = judged.tolist(), _mean(each, shares, judged)
    is_judged = ~np.isnan(matrix)
    # A class that nobody judged stays in, so that `ahp` reports it.
    is_kept = np.triu(is_judged, 1) | np.diag(is_judged.sum(axis=1) == 1)
    return {(names[i], names[j]): float(matrix[i, j]) for i, j in np.argwhere(is_kept)}


def _read(judge: Any, classes: Any, at: int) -> Judgements:
    try:
        return read_judgements(judge, classes)
    except (TypeError, ValueError) as error:
        raise type(error)(f"in judges[{at}], {error}") from None


def _judge_weights(weights: Any, n_judges: int) -> Floats:
    shares = np.ones(n_judges) if weights is None else number_array(weights, "weights")
    if shares.shape != (n_judges,) or (shares < 0).any() or not shares.any():
        raise ValueError(
            f"weights needs a number for each of {n_judges} judges, none negative and not all 0, "
            f"not {shown(weights)}"
        )
    with np.errstate(under="ignore"):
        return np.where(shares > 0, np.maximum(shares / shares.max(), _MIN_JUDGE_WEIGHT), 0.0)


def _mean(each: list[Judgements], shares: Floats, classes: Array) -> Floats:
    logs, total_weights = np.zeros((2, len(classes), len(classes)))
    with np.errstate(under="ignore"):
        for judge, weight in zip(each, shares, strict=True):
            places = positions_in(classes, judge.names)
            logs[np.ix_(places, places)] += weight * log(np.nan_to_num(judge.matrix, nan=1.0))
            total_weights[np.ix_(places, places)] += weight * ~np.isnan(judge.matrix)
        matrix = exp(logs / np.where(total_weights > 0, total_weights, np.nan))
    np.fill_diagonal(matrix, 1.0)
    return matrix.clip(1 / LARGEST_JUDGEMENT, LARGEST_JUDGEMENT)  # rounding can pass the limit
