import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.table.copies import copy_groups, independent_observations


@given(st.integers(0, 2**32), st.sampled_from([2, 5, 1000]))
def test_a_weight_gives_the_same_observations_as_copies(seed, n_values):
    random = np.random.default_rng(seed)
    matrix, labels = random.integers(n_values, size=(60, 3)) * 1.0, random.integers(2, size=60)
    weights = random.integers(1, 4, 60)
    rows = np.arange(60).repeat(weights)
    weighted = independent_observations(matrix, labels, weights * 1.0)
    copied = independent_observations(matrix[rows], labels[rows], np.ones(len(rows)))
    assert weighted.rows.tolist() == rows[copied.rows].tolist()
    assert weighted.weights.tolist() == copied.weights.tolist()
    assert weighted.groups.tolist() == copied.groups.tolist()
    assert np.isclose(weighted.weights.sum(), weights.sum())


def test_copies_share_a_group_even_if_their_labels_differ():
    matrix = np.random.default_rng(0).normal(size=(200, 4))
    matrix[0, 0], matrix[1, 0] = 0.0, np.nan
    doubled = np.vstack([matrix, matrix])
    doubled[200, 0] = -0.0
    groups = copy_groups(doubled, np.arange(400) % 3, np.ones(400))
    assert groups.tolist() == list(range(200)) * 2


def test_rows_that_are_alike_by_chance_are_separate():
    random = np.random.default_rng(0)
    matrix, labels = random.integers(3, size=(1000, 4)) * 1.0, random.integers(2, size=1000)
    assert len(set(copy_groups(matrix, labels, np.ones(1000)))) == 1000


def test_a_table_of_counts_is_written_out():
    matrix = np.array(list(itertools.product([0.0, 1.0], repeat=3)))
    found = independent_observations(matrix, np.arange(8) % 2, np.full(8, 500.0))
    assert len(set(found.groups)) == len(found.rows) == 4000
