"""How well a model's probabilities rank the test rows, and whether they come true."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.layout import Block, TextTable, percent, ranged, span
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import name_text, weight_text
from metacost_nb.report.by_rule import unwanted
from metacost_nb.report.means import Interval, ScoredRows

MOST_CLASSES_RANKED = 30  # each takes a sort of the rows
_BANDS, _LEAST_EXPECTED, _MOST_CALIBRATIONS_SHOWN = 10, 5, 6


@pickled
class Band(NamedTuple):
    """The test rows whose probability of a class lies from `low` to `high`."""

    low: float
    high: float
    rows: float
    predicted: float  # their mean probability
    observed: float  # the share of them that have the class
    interval: Interval


@pickled
class Ranking(NamedTuple):
    """One class against the rest: the area under the ROC curve, the Kolmogorov-Smirnov distance,
    and up to ten bands of rising probability and, but for the lowest, of about equal size."""

    label: Any
    auc: float
    ks: float
    calibration: tuple[Band, ...]


def rankings(
    test: ScoredRows, probabilities: Floats, classes: Array, wanted: int
) -> tuple[Ranking, ...]:
    """For one of two true classes, or for each of more. Constant estimates rank nothing."""
    rows = np.flatnonzero(test.weights)
    test, probabilities = test.take(rows), probabilities[rows]
    totals: Array = np.bincount(test.true, test.real_weights)
    present = np.flatnonzero(totals).tolist()
    if len(present) < 2 or not np.ptp(probabilities, axis=0).any():
        return ()
    ranked = [unwanted(totals, wanted)] if len(present) == 2 else present
    return tuple(_ranking(test, probabilities[:, j], j, classes.tolist()[j]) for j in ranked)


def _ranking(test: ScoredRows, probabilities: Floats, at: int, label: Any) -> Ranking:
    levels, places = np.unique(probabilities, return_inverse=True)
    weights, is_class = test.real_weights, test.true == at
    ours, others = (np.bincount(places, weights * side) for side in (is_class, ~is_class))
    sizes = ours + others
    ours, others = ours / ours.sum(), others / others.sum()
    auc = (ours * (others.cumsum() - others / 2)).sum()  # a tie counts half
    ks = np.abs(ours.cumsum() - others.cumsum()).max()

    band_of = np.floor((sizes.cumsum() - sizes / 2) / sizes.sum() * _BANDS)
    # The lowest bands are joined while they expect too few rows of the class to show anything.
    enough = band_of[:-1][(levels * sizes).cumsum()[:-1] < _LEAST_EXPECTED].max(initial=0)
    band_of, bands = np.clip(band_of, enough - 1, _BANDS - 1), []
    for band in np.unique(band_of):
        rows = np.flatnonzero(band_of[places] == band)
        part, (low, high) = test.take(rows), levels[band_of == band][[0, -1]].tolist()
        rates = part.mean(probabilities[rows]), part.mean(1.0 * is_class[rows])
        bands.append(
            Band(low, high, float(part.weights.sum()), *rates, part.rate_intervals([at])[0])
        )
    return Ranking(label, float(auc), float(ks), tuple(bands))


def ranking_tables(found: Sequence[Ranking], with_calibration: bool) -> list[Block]:
    if not found:
        return []
    rows = [[name_text(each.label), f"{each.auc:.3f}", f"{each.ks:.3f}"] for each in found]
    shown = found if with_calibration and len(found) <= _MOST_CALIBRATIONS_SHOWN else []
    return [
        TextTable(["ranked by the probability of", "AUC", "KS"], rows),
        *map(_calibration, shown),
    ]


def band_name(band: Band) -> str:
    return span((band.low, band.high), percent) if band.low < band.high else percent(band.low)


def _calibration(ranking: Ranking) -> TextTable:
    rows = [
        [
            band_name(b),
            weight_text(b.rows),
            percent(b.predicted),
            ranged(b.observed, b.interval, percent),
        ]
        for b in ranking.calibration
    ]
    name = name_text(ranking.label)
    return TextTable([f"probability of {name}", "rows", "predicted", "observed"], rows)
