import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.distilling.binning import MISSING_BIN
from metacost_nb.distilling.sample import binned_sample, class_thinning
from metacost_nb.table.training import training_set
from metacost_nb.testing import problems


def binned(X, y=None):
    y = np.arange(len(next(iter(X.values())))) % 2 if y is None else y
    training = training_set(X, y, None, None, None)
    binning = binned_sample(training).binning
    return training, binning, binning.bins_of(training.matrix, np.arange(training.n_rows))


@given(problems())
def test_each_value_lies_in_its_bin(problem):
    training, binning, bins = binned(problem.X, problem.y)
    for (row, j), value in np.ndenumerate(training.matrix):
        edges, named, order = binning.edges[j], binning.named[j], training.schema.orders[j]
        if np.isnan(value):
            expected = MISSING_BIN
        elif named is not None:
            expected = 1 + [*named, value].index(value)
        else:
            expected = 1 + (edges < (value if order is None else order.index(value))).sum()
        assert bins[row, j] == expected


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(2475, 2530, 2500), (3, 4, 3), (0.1234, 0.1371, 0.13), (-7, 9, 0), (1, 1000, 500)],
)
def test_edges_are_round(low, high, expected):
    assert binned({"x": [low, high]})[1].edges[0].tolist() == [expected]


FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(FLOATS, min_size=2, max_size=6, unique=True))
def test_any_distinct_numbers_get_distinct_bins(values):
    assert binned({"x": sorted(values)})[2][:, 0].tolist() == list(range(1, len(values) + 1))


def test_a_common_value_leaves_bins_for_the_rest():
    bins = binned({"x": np.append(np.zeros(9000), np.arange(1.0, 1001))})[2]
    assert len(np.unique(bins)) > 240
    assert bins[8999] != bins[9000]


def test_categories_of_a_row_or_two_share_a_bin_that_is_not_that_of_missing_values():
    codes = [*"aaabbccccd", None]
    bins = binned({"code": codes, "x": np.random.default_rng(0).random(11)})[2][:, 0]
    assert bins.tolist() == [1, 1, 1, 3, 3, 2, 2, 2, 2, 3, MISSING_BIN]


def postcodes(effects, n_rows=8000):
    random = np.random.default_rng(0)
    codes = random.integers(len(effects), size=n_rows)
    X = {"code": np.char.mod("c%04d", codes), "x": random.random(n_rows)}
    return binned_sample(training_set(X, random.random(n_rows) < effects[codes], None, None, None))


def test_many_categories_without_effect_are_neither_named_nor_looked_up():
    binning = postcodes(np.full(900, 0.2)).binning
    assert (len(binning.named[0]), binning.lookups) == (0, ())


def test_the_few_that_matter_can_be_named_but_the_teacher_cannot_see_which():
    sample = postcodes(np.where(np.arange(500) % 25 == 0, 0.9, 0.1))
    assert set(range(0, 500, 25)) <= set(sample.binning.named[0])
    assert len(np.unique(sample.teacher_table.columns[0])) == 1


def test_a_rows_target_statistic_owes_nothing_to_its_own_label():
    effects = np.where(np.arange(2000) % 10 == 0, 0.95, 0.3)
    sample = postcodes(effects)
    plain = effects[np.random.default_rng(0).integers(2000, size=8000)] == 0.3
    statistic = sample.teacher_table.columns[-1]
    assert statistic[~plain].mean() > statistic[plain].mean() + 2
    assert abs(np.corrcoef(statistic[plain], sample.labels[plain])[0, 1]) < 0.05


def test_thinning_spares_the_rare_classes():
    labels = np.repeat([0, 1, 2], [10, 1000, 4000])
    assert (class_thinning(labels, 410) * [10, 1000, 4000]).tolist() == [10, 200, 200]
    assert class_thinning(labels, 5010).tolist() == [1, 1, 1]


def test_a_sharp_boundary_between_classes_gets_an_edge():
    x = np.arange(5000.0)
    assert {1236, 3777} <= set(binned({"x": x}, (x > 1236) & (x <= 3777))[1].edges[0])
