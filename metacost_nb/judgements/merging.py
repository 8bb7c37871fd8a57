"""Several judges' judgements joined into one set."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.checks import number_array, shown
from metacost_nb.judgements.reading import LARGEST_JUDGEMENT, Judgements, read_judgements
from metacost_nb.table.labels import MAX_CLASSES, positions_in, sorted_labels
from metacost_nb.table.tables import is_frame, is_vector

# Less would round away the judgement of a judge who alone gave one.
_MIN_JUDGE_WEIGHT = 1e-300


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
        return np.where(
            shares > 0,
            np.maximum(shares / shares.max(), _MIN_JUDGE_WEIGHT),
            0.0,
        )


def _mean(each: list[Judgements], shares: Floats, classes: Array) -> Floats:
    logs, total_weights = np.zeros((2, len(classes), len(classes)))
    with np.errstate(under="ignore"):
        for judge, weight in zip(each, shares, strict=True):
            places = positions_in(classes, judge.names)
            logs[np.ix_(places, places)] += weight * np.nan_to_num(np.log(judge.matrix))
            total_weights[np.ix_(places, places)] += weight * ~np.isnan(judge.matrix)
        matrix: Floats = np.exp(logs / np.where(total_weights > 0, total_weights, np.nan))
    np.fill_diagonal(matrix, 1.0)
    return matrix.clip(1 / LARGEST_JUDGEMENT, LARGEST_JUDGEMENT)  # rounding can pass the limit
