import datetime
import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from metacost_nb.experiments.splits import Splitter
from metacost_nb.table.resample import stratified_folds
from metacost_nb.table.training import training_set
from tests.support import examples

N = 40
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(N, 3)), np.arange(N) % 4 == 0
columns = st.lists(st.integers(0, 11), min_size=N, max_size=N).map(np.array)


def splitter(X=X, y=Y, weights=None, groups=None, time=None):
    return Splitter(training_set(X, y, weights, None, None, groups), time)


def folds_of(splitter, folds=3):
    return [splitter.fold(part, folds, np.random.default_rng(0)) for part in range(folds)]


def splits_of(splitter):
    return [*folds_of(splitter), splitter.holdout(0.3, np.random.default_rng(0))]


@given(st.lists(st.integers(0, 4), min_size=1).map(np.array), st.integers(2, 6))
def test_folds_and_each_class_are_split_evenly(labels, folds):
    parts = stratified_folds(labels, folds, np.random.default_rng(0))
    for rows in (labels >= 0, *(labels == label for label in labels)):
        assert np.ptp(np.bincount(parts[rows], minlength=folds)) <= 1


@examples(0.25)
@given(columns)
def test_a_group_stays_on_one_side_and_each_row_is_tested_once(groups):
    assume(len(set(groups)) >= 3)
    splits = splits_of(splitter(groups=groups))
    for train, test in splits:
        assert (train + test == 1).all()
        assert not set(groups[train > 0]) & set(groups[test > 0])
    assert (sum(test for _, test in splits[:3]) == 1).all()


@examples(0.25)
@given(columns)
def test_by_time_all_of_the_past_is_learnt_and_only_what_follows_is_tested(time):
    assume(len(set(time)) >= 4)
    splits = splits_of(splitter(time=time))
    for train, test in splits:
        assert test.any()
        assert np.array_equal(train > 0, time < time[test > 0].min())
    assert (splits[0].train + sum(test for _, test in splits[:3]) == 1).all()


def test_periods_are_of_equal_size():
    assert [test.sum() for _, test in splits_of(splitter(time=-np.arange(N)))] == [10, 10, 10, 12]


def test_groups_and_time_combine_when_every_customer_is_in_every_month():
    customer, month = np.arange(N) % 10, np.arange(N) // 10
    for train, test in splits_of(splitter(groups=customer, time=month)):
        assert month[train > 0].max() < month[test > 0].min()
        assert set(customer[train > 0]) == set(range(10)) - set(customer[test > 0])


@pytest.mark.parametrize(
    "options", [{}, {"groups": np.arange(2 * N) // 2}, {"time": np.arange(2 * N)}]
)
def test_copies_stay_on_one_side(options):
    found = splitter(np.tile(X, (2, 1)), np.tile(Y, 2), **options)
    assert "stay on one side of the split" in found.notes[-1]
    for train, test in splits_of(found):
        assert test.any()
        assert not (train.reshape(2, N).any(axis=0) & test.reshape(2, N).any(axis=0)).any()


def test_a_weighted_row_stays_whole_but_a_count_is_shared_out():
    assert all((train * test == 0).all() for train, test in splits_of(splitter(weights=[2] * N)))
    for counts in np.full(4, 501), np.full(4, 10**9 + 1):
        splits = folds_of(splitter([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], counts))
        assert (sum(test for _, test in splits) == counts).all()
        for train, test in splits:
            assert (train + test == counts).all()
            assert test / counts == pytest.approx(np.full(4, 1 / 3), abs=0.07)


@pytest.mark.parametrize(
    ("before", "after", "sizes"), [(0, 12, [4, 4, 4]), (6, 6, [28, 3, 3]), (12, 0, [4, 4, 28])]
)
def test_a_busy_day_leaves_no_period_a_row_or_two(before, after, sizes):
    time = np.r_[-1 - np.arange(before), np.zeros(28), 1 + np.arange(after)]
    assert [test.sum() for _, test in folds_of(splitter(time=time))] == sizes


@examples(0.25)
@given(st.lists(st.integers(1, 30), min_size=4, max_size=7))
def test_the_smallest_period_is_as_large_as_ties_allow(sizes):
    time = np.arange(len(sizes)).repeat(sizes)
    splits = folds_of(splitter(np.arange(len(time))[:, None], np.arange(len(time)) % 2, time=time))
    ways = itertools.combinations(np.cumsum(sizes)[:-1], 3)
    best = max(np.diff([0, *cuts, len(time)]).min() for cuts in ways)
    assert min(splits[0].train.sum(), *(test.sum() for _, test in splits)) == best


def test_a_holdout_is_not_the_one_row_after_a_busy_day():
    time = np.r_[np.arange(9), np.full(30, 9), 10]
    assert splitter(time=time).holdout(0.3, RANDOM).test.sum() == 31


def test_months_and_quarters_are_times():
    steps = RANDOM.permutation(N)
    for frequency in "M", "Q", "Y":
        periods = pd.Series(pd.period_range("2019-08", periods=N, freq=frequency)[steps])
        for time in periods, periods.astype(str):
            assert np.array_equal(splits_of(splitter(time=time)), splits_of(splitter(time=steps)))


def test_every_kind_of_time_gives_the_same_split():
    days = RANDOM.permutation(N)
    dates = np.datetime64("2024-09-20") + days
    aware = pd.Series(dates).dt.tz_localize("UTC")
    kinds = [dates, dates.tolist(), dates.astype(str), aware, days.tolist(), pd.Series(dates)]
    assert isinstance(kinds[1][0], datetime.date)
    for time in kinds:
        assert np.array_equal(splits_of(splitter(time=time)), splits_of(splitter(time=days)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "customer"}, "groups must be a column"),
        ({"groups": [1, 2]}, "2 values, but X has 40"),
        ({"groups": ["a"] * 39 + [None]}, "no value in row 39"),
        ({"groups": np.arange(N) % 2}, "only 2 groups"),
        ({"time": X}, "time must be a column"),
        ({"time": ["9/1/2024"] * N}, "'9/1/2024' in row 0; it needs numbers, dates"),
        ({"time": [1.0] * 39 + [np.nan]}, "no value in row 39"),
        ({"time": [1] * 39 + ["2024-01-31"]}, "time "),
        ({"time": np.arange(N) % 3}, "4 different values for 3 folds, but has 3"),
        ({"time": np.arange(N), "groups": [0] * (N - 1) + [1]}, "all belong to one group"),
    ],
)
def test_bad_groups_and_times_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        folds_of(splitter(**options))
