import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.table.copies import copy_groups, independent_observations
from metacost_nb.table.training import training_set


def observations(matrix, labels, weights=None, groups=None):
    return independent_observations(training_set(matrix, labels, weights, None, None, groups))


def groups_of(matrix, labels, weights=None, groups=None):
    return copy_groups(training_set(matrix, labels, weights, None, None, groups))


@given(st.integers(0, 2**32), st.sampled_from([2, 5, 1000]))
def test_a_weight_gives_the_same_observations_as_copies(seed, n_values):
    random = np.random.default_rng(seed)
    matrix, labels = random.integers(n_values, size=(60, 3)) * 1.0, random.integers(2, size=60)
    weights = random.integers(1, 4, 60)
    rows = np.arange(60).repeat(weights)
    weighted = observations(matrix, labels, weights * 1.0)
    copied = observations(matrix[rows], labels[rows], np.ones(len(rows)))
    assert weighted.rows.tolist() == rows[copied.rows].tolist()
    assert weighted.weights.tolist() == copied.weights.tolist()
    assert weighted.groups.tolist() == copied.groups.tolist()
    assert np.isclose(weighted.weights.sum(), weights.sum())


def test_copies_share_a_group_even_if_their_labels_differ():
    matrix = np.random.default_rng(0).normal(size=(200, 4))
    matrix[0, 0], matrix[1, 0] = 0.0, np.nan
    doubled = np.vstack([matrix, matrix])
    doubled[200, 0] = -0.0
    groups = groups_of(doubled, np.arange(400) % 3, np.ones(400))
    assert groups.tolist() == list(range(200)) * 2


def test_rows_that_are_alike_by_chance_are_separate():
    random = np.random.default_rng(0)
    matrix, labels = random.integers(3, size=(1000, 4)) * 1.0, random.integers(2, size=1000)
    assert len(set(groups_of(matrix, labels, np.ones(1000)))) == 1000


def test_a_table_of_counts_is_written_out():
    matrix = np.array(list(itertools.product([0.0, 1.0], repeat=3)))
    found = observations(matrix, np.arange(8) % 2, np.full(8, 500.0))
    assert len(set(found.groups)) == len(found.rows) == 4000


@given(st.integers(0, 2**32), st.sampled_from([2, 5, 1000]), st.sampled_from([1, 4]))
def test_the_users_groups_are_never_divided(seed, n_values, heaviest):
    random = np.random.default_rng(seed)
    matrix, labels = random.integers(n_values, size=(90, 3)) * 1.0, np.arange(90) % 2
    weights, groups = random.integers(1, heaviest + 1, 90), random.integers(30, size=90)
    found = observations(matrix, labels, weights, groups)
    assert len(set(zip(groups[found.rows], found.groups, strict=True))) == len(set(groups))
    assert (groups[found.merged_into] == groups).all()
    by_row = groups_of(matrix, labels, weights, groups)
    assert len(set(zip(groups, by_row, strict=True))) == len(set(groups))
    assert len(set(by_row)) > 10


def test_a_copy_under_another_name_joins_the_two_groups():
    matrix = np.random.default_rng(0).normal(size=(100, 3))
    matrix[99] = matrix[0]
    groups = groups_of(matrix, np.arange(100) % 2, groups=np.arange(100) // 2)
    assert groups.tolist() == [*(np.arange(98) // 2), 0, 0]


def months(changing, n_months, random):
    """Customers with two amounts and ten categories, and which customer each row is."""
    owners = random.permutation(np.arange(300).repeat(n_months))
    customers = np.c_[random.normal(size=(300, 2)), random.integers(4, size=(300, 10))]
    matrix, n = customers[owners], len(owners)
    if changing == "counter":
        matrix = np.c_[matrix, np.argsort(np.argsort(owners, kind="stable")) % n_months]
    elif changing == "numbers":
        matrix[:, :2] += random.normal(size=(n, 2))
    elif changing == "categories":
        matrix[:, -3:] = random.integers(4, size=(n, 3))
    else:
        matrix[np.arange(n), random.integers(2, 12, n)] = random.integers(4, size=n)
    return matrix, owners


@pytest.mark.parametrize("n_months", [2, 12])
@pytest.mark.parametrize("changing", ["counter", "numbers", "categories", "any one"])
def test_near_duplicates_share_a_group(changing, n_months):
    random = np.random.default_rng(n_months)
    matrix, owners = months(changing, n_months, random)
    groups = groups_of(matrix, random.integers(2, size=len(owners)))
    assert len(set(zip(owners, groups, strict=True))) <= 306
    assert len(set(groups)) >= 297


def test_near_duplicates_of_a_rare_class_alone_are_found():
    random = np.random.default_rng(0)
    frauds = np.c_[random.normal(size=(10, 5)).repeat(6, axis=0), random.normal(size=60)]
    groups = groups_of(np.r_[frauds, random.normal(size=(3000, 6))], np.arange(3060) < 60)
    assert groups.tolist() == [*(np.arange(60) // 6), *range(10, 3010)]


ORDINARY = {
    "few values": lambda random: random.integers(3, size=(2000, 8)),
    "one-hot": lambda random: np.eye(6)[random.integers(6, size=(2000, 4))].reshape(2000, -1),
    "sensors": lambda random: np.cumsum(random.normal(0, 0.2, (2000, 8)), axis=0).round(),
    "postcodes": lambda random: random.integers(400, size=(2000, 1)) // [1, 40],
    "rare flags": lambda random: random.random((2000, 40)) < 0.05,
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_rows_of_an_ordinary_table_stay_apart(kind):
    random = np.random.default_rng(1)
    matrix = np.c_[ORDINARY[kind](random), random.normal(size=2000)]
    assert len(set(groups_of(matrix, random.integers(2, size=2000)))) == 2000
