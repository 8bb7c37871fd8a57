"""How a model did in each group of the test rows, and in each period."""

from __future__ import annotations

import datetime
import math
import numbers
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import listed, shown, whole_number
from metacost_nb.common.layout import Block, TextTable, percent, printable, ranged
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import literal, name_text, weight_text
from metacost_nb.report.means import UNKNOWN, Interval, ScoredRows, share_interval
from metacost_nb.table.cells import Cells
from metacost_nb.table.tables import as_table
from metacost_nb.table.training import check_column

MAX_GROUPS = 256  # countries fit
_MOST_PERIODS_SHOWN = 36
_MOST_CLASSES_SHOWN, _MOST_WITH_INTERVALS = 8, 3
# A smaller group's rate is too rough for the others to be measured against it.
_LEAST_REFERENCE_SHARE, _LEAST_REFERENCE_ROWS = 0.02, 30


@pickled
class SegmentScore(NamedTuple):
    """The test rows of one group or period. `name` is None for rows that have no group.

    Each tuple follows the classes. `ratios` are the `decision_rates` over those of the best-treated
    group. `error_rates` are the shares of each true class that got another decision.
    """

    name: Any
    rows: float
    decision_rates: tuple[float, ...]
    decision_intervals: tuple[Interval, ...]
    error_rates: tuple[float, ...]
    error_intervals: tuple[Interval, ...]
    mean_cost: float
    interval: Interval
    ratios: tuple[float, ...] = ()
    ratio_intervals: tuple[Interval, ...] = ()


@pickled
class Capacity(NamedTuple):
    """Of the rows that the model `flagged` for a review, the `limit` let so many be `reviewed`."""

    limit: int
    flagged: float
    reviewed: float
    unlimited_cost: float


def column_of(given: Any, name: str, X: Any, n_rows: int) -> Any:
    """A value for each row: those given, or the column of `X` that is named."""
    if isinstance(given, str):
        table = as_table(X)
        if given not in (table.names or ()):
            names = f"its columns are {listed(table.names)}" if table.names else "it has no names"
            raise ValueError(f"{name} is {shown(given)}, which is no column of X; {names}")
        given = table.column((table.names or ()).index(given))
    check_column(given, name, n_rows)
    return given


def read_groups(by: Any) -> tuple[list[Any], Ints]:
    """The groups in order, and each row's position among them."""
    cells = Cells(by, "by")
    values, codes = cells.levels()
    if len(values) > MAX_GROUPS:
        raise ValueError(
            f"by has {len(values):,} different values, but the limit is {MAX_GROUPS}; "
            "put them into bands or broader groups"
        )
    names = [*(cells.order() or sorted(values, key=lambda v: (isinstance(v, str), v))), None]
    return names, np.array([*map(names.index, values), len(names) - 1])[codes]


def read_times(time: Any) -> Array:
    """Values that sort in order of time. Text would not: 10/1/2024 sorts before 9/1/2024."""
    values = np.asarray(time)
    if values.dtype.kind not in "iufMm":
        moments = [_moment(value, row) for row, value in enumerate(values.tolist())]
        values = np.array(moments, object)
        zones = [getattr(moment, "tzinfo", "number") for moment in moments if moment == moment]
        if len({zone if zone in (None, "number") else "zoned" for zone in zones}) > 1:
            raise ValueError("time mixes numbers with dates, or dates with and without a time zone")
    if (is_missing := values != values).any():
        raise ValueError(f"time has no value in row {is_missing.argmax()}")
    return values


def _moment(value: Any, row: int) -> Any:
    value = getattr(value, "start_time", value)  # a pandas period
    if isinstance(value, (numbers.Real, datetime.datetime)):
        return value
    text = str(value)
    if found := re.fullmatch(r"(\d{4})(?:-(\d\d)|[- ]?Q([1-4]))?", text):
        year, month, quarter = found.groups()
        text = f"{year}-{month or 3 * int(quarter or 1) - 2:0>2}-01"
    try:
        return datetime.datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            f"time has {shown(value)} in row {row}; it needs numbers, dates, or text like "
            "2024-01-31, 2024-01 or 2024Q1"
        ) from None


def read_periods(time: Any) -> tuple[list[Any], Ints]:
    """A period for each different time, or if those are many, for each day, month or year."""
    moments, firsts, codes = np.unique(read_times(time), return_index=True, return_inverse=True)
    names = list(np.asarray(time)[firsts])
    if isinstance(moments[0], numbers.Real):
        if len(names) <= _MOST_PERIODS_SHOWN:
            return moments.tolist(), codes
        spans = np.array_split(moments, 12)
        names = [f"{span[0]} to {span[-1]}" for span in spans for _ in span]
    elif len(names) <= _MOST_PERIODS_SHOWN:
        names = [re.sub(r"[T ]00:00:00(\.0*)?([+-]\d\d:\d\d)?$|\.0+$", "", str(n)) for n in names]
    else:
        dates = [str(moment) for moment in moments]
        for width in map(len, ("2024-01-31", "2024-01", "2024")):
            names = [date[:width] for date in dates]
            if len(set(names)) <= _MOST_PERIODS_SHOWN:
                break
    position = {name: at for at, name in enumerate(dict.fromkeys(names))}
    return list(position), np.array([position[name] for name in names])[codes]


class Reviews:
    """A limit on the rows of each period that get a decision other than the wanted one."""

    def __init__(self, capacity: Any, time: Any, test: ScoredRows, wanted: int) -> None:
        if time is None:
            raise ValueError("capacity is a number of reviews in each period, so it needs time")
        self.limit, self._test, self._wanted = whole_number(capacity, "capacity", 0), test, wanted
        moments, self._periods = np.unique(read_times(time), return_inverse=True)
        if len(moments) > max(_MOST_PERIODS_SHOWN, len(time) // 2):
            raise ValueError(
                f"capacity takes each different time for a period, but {len(time):,} rows have "
                f"{len(moments):,}; round time to the day, week or month that the capacity is for"
            )
        sizes = np.bincount(self._periods, test.real_weights)
        self.room = float(np.minimum(sizes, self.limit).sum() / sizes.sum())  # a share of the rows

    def limited(self, predicted: Ints, probabilities: Floats) -> Ints:
        """The decisions, if only those that save most over the wanted one stand in each period."""
        matrix, rows = self._test.matrix, np.flatnonzero(predicted != self._wanted)
        matrices = np.broadcast_to(matrix, (len(predicted), *matrix.shape[-2:]))
        gains = matrices[rows, self._wanted] - matrices[rows, predicted[rows]]
        saved = (gains * probabilities[rows]).sum(axis=1)
        rows = rows[np.lexsort((-saved, self._periods[rows]))]  # a tie goes to the earlier row
        periods, used = self._periods[rows], np.r_[0.0, self._test.real_weights[rows].cumsum()]
        limited = predicted.copy()
        limited[rows[used[1:] - used[periods.searchsorted(periods)] > self.limit + 1e-6]] = (
            self._wanted
        )
        return limited

    def capacity(self, flagged: Ints, limited: Ints) -> Capacity:
        test = self._test
        counts = (
            float(test.real_weights[each != self._wanted].sum()) for each in (flagged, limited)
        )
        return Capacity(self.limit, next(counts), next(counts), test.mean(test.costs(flagged)))


def segment_scores(
    test: ScoredRows, predicted: Ints, names: list[Any], codes: Ints
) -> tuple[SegmentScore, ...]:
    """Those of the segments that have rows."""
    scores = []
    for code in np.unique(codes[test.weights > 0]).tolist():
        rows = np.flatnonzero(codes == code)
        part, kept = test.take(rows).merged(predicted[rows])
        scores.append(_score(names[code], part, predicted[rows][kept]))
    return tuple(scores)


def _score(name: Any, part: ScoredRows, predicted: Ints) -> SegmentScore:
    k = len(part.factors)
    either = np.array([np.zeros(k), np.ones(k)])
    totals = np.bincount(part.true, part.weights, k).tolist()
    errors = np.bincount(part.true, part.weights * (predicted != part.true), k).tolist()
    never = part.interval(np.zeros(len(predicted)), either)
    is_given = [1.0 * (predicted == label) for label in range(k)]
    return SegmentScore(
        name=name,
        rows=sum(totals),
        decision_rates=tuple(map(part.mean, is_given)),
        decision_intervals=tuple(part.interval(g, either) if g.any() else never for g in is_given),
        error_rates=tuple(e / n if n else math.nan for e, n in zip(errors, totals, strict=True)),
        error_intervals=tuple(map(share_interval, errors, totals)),
        mean_cost=part.mean(part.costs(predicted)),
        interval=part.cost_interval(predicted),
    )


def with_ratios(scores: Sequence[SegmentScore], wanted: int) -> tuple[SegmentScore, ...]:
    """The best-treated group is the one, not tiny, that gets the wanted decision most often."""
    least = max(_LEAST_REFERENCE_ROWS, _LEAST_REFERENCE_SHARE * sum(s.rows for s in scores))
    best, found = max(scores, key=lambda s: (s.rows >= least, s.decision_rates[wanted])), []
    for score in scores:
        each = score.decision_rates, score.decision_intervals
        ratios, intervals = zip(
            *map(_ratio, *each, best.decision_rates, best.decision_intervals), strict=True
        )
        if score is best:
            intervals = tuple((ratio, ratio) for ratio in ratios)
        found.append(score._replace(ratios=ratios, ratio_intervals=intervals))
    return tuple(found)


def _ratio(rate: float, ends: Interval, base: float, base_ends: Interval) -> tuple[float, Interval]:
    """The two rates' own intervals are combined on a log scale: Zou and Donner's MOVER."""
    if base == 0 or base_ends[0] == 0:
        return (rate / base if base else math.nan), UNKNOWN
    if rate == 0 or ends[0] == 0:
        return rate / base, (0.0, ends[1] / base_ends[0])
    down = math.hypot(math.log(rate / ends[0]), math.log(base_ends[1] / base))
    up = math.hypot(math.log(ends[1] / rate), math.log(base / base_ends[0]))
    return rate / base, (rate / base * math.exp(-down), rate / base * math.exp(up))


def segment_name(score: SegmentScore) -> str:
    if score.name is None:
        return "(missing)"
    return printable(score.name) if isinstance(score.name, str) else literal(score.name)


def _cell(rate: float, interval: Interval, columns: list[int]) -> str:
    return ranged(rate, interval if len(columns) <= _MOST_WITH_INTERVALS else UNKNOWN, percent)


def segment_tables(
    scores: Sequence[SegmentScore], noun: str, classes: list[Any], wanted: Any
) -> list[Block]:
    """One table of decisions, and one of errors. Many classes leave room for less of each."""
    if not scores:
        return []
    at, names = classes.index(wanted), list(map(name_text, classes))
    given = [j for j in range(len(classes)) if any(s.decision_rates[j] for s in scores) or j == at]
    true = [j for j in range(len(classes)) if any(s.error_rates[j] >= 0 for s in scores)]
    given, true = ([at] if len(each) > _MOST_CLASSES_SHOWN else each for each in (given, true))
    decisions, errors = [], []
    for s in scores:
        rates = [_cell(s.decision_rates[j], s.decision_intervals[j], given) for j in given]
        ratio = [ranged(s.ratios[at], s.ratio_intervals[at], "{:.2f}".format)] if s.ratios else []
        decisions.append([segment_name(s), weight_text(s.rows), *rates, *ratio])
        rates = [_cell(s.error_rates[j], s.error_intervals[j], true) for j in true]
        errors.append([segment_name(s), *rates, ranged(s.mean_cost, s.interval)])
    heading, header = f"By {noun}, with 95% intervals", [f"predicted {names[j]}" for j in given]
    if scores[0].ratios:
        heading += f". The ratio is of each share predicted {names[at]} to the best-treated group's"
        header.append("ratio")
    return [
        f"{heading}:",
        TextTable([noun, "rows", *header], decisions),
        TextTable([noun, *(f"errors on true {names[j]}" for j in true), "cost a row"], errors),
    ]
