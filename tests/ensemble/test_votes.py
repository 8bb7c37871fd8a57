from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.ensemble.combiners import VoteTable, combine, normalised, pruned
from metacost_nb.lvq.losses import row_losses
from metacost_nb.table.training import Sample
from tests.support import examples

seeds = st.integers(0, 2**32 - 1)


def random_votes(seed, n_members, n_classes, n_rows=30):
    """A table of votes, and the cost of weights on it by the obvious loop."""
    random = np.random.default_rng(seed)
    y, weights = random.integers(n_classes, size=n_rows), random.uniform(0.5, 2, n_rows)
    guesses = random.integers(n_classes, size=(n_members, n_rows))
    votes = np.where(random.random(guesses.shape) < 0.4, y, guesses)
    C = random.uniform(1, 9, (n_classes, n_classes)) * (1 - np.eye(n_classes))
    preference = random.permutation(n_classes)

    def cost(shares):
        total = 0.0
        for cast, true, weight in zip(votes.T, y, weights, strict=True):
            sums = [0.0] * n_classes
            for answer, share in zip(cast, normalised(shares), strict=True):
                sums[answer] += share
            total += weight * C[max(preference, key=sums.__getitem__), true]
        return total / (weights * C.max(axis=0)[y]).sum()

    return VoteTable(votes, Sample(y, weights, n_classes), row_losses(C, y), preference), cost


@given(seeds, st.sampled_from([1, 2, 4, 7, 70]), st.integers(2, 5))
def test_the_objective_equals_the_naive_count(seed, n_members, n_classes):
    table, cost = random_votes(seed, n_members, n_classes, n_rows=12)
    random = np.random.default_rng(seed)
    ones = np.ones(n_members)
    weights = np.array(
        [0 * ones, ones, random.random(n_members), random.integers(3, size=n_members)]
    )
    assert table.costs(weights) == pytest.approx([cost(row) for row in weights], abs=1e-9)
    assert table.member_costs() == pytest.approx(table.costs(np.eye(n_members)), abs=1e-9)
    assert table.floor() <= table.costs(weights).min()


def test_patterns_that_differ_only_in_the_first_of_many_members_stay_apart():
    votes, y = np.zeros((70, 2), int), np.array([0, 1])
    votes[0, 1] = 1
    table = VoteTable(votes, Sample(y, np.ones(2), 2), row_losses(1 - np.eye(2), y), y)
    assert table.member_costs()[:2].tolist() == [0, 0.5]


@pytest.mark.parametrize("name", ["pso", "ga", "sa"])
@examples(0.2)
@given(seeds, st.integers(1, 4), st.integers(2, 4))
def test_searched_votes_are_no_worse_than_equal_votes_or_any_member(name, seed, count, n_classes):
    table, cost = random_votes(seed, count, n_classes, n_rows=12)
    found = cost(combine(name, table, np.random.default_rng(seed)))
    assert found <= min(map(cost, [np.ones(count), *np.eye(count)])) + 1e-9


@pytest.mark.compiled
@pytest.mark.parametrize("name", ["pso", "ga", "sa"])
@pytest.mark.parametrize(("n_members", "n_levels"), [(3, 30), (4, 14)])
def test_a_search_matches_a_fine_grid(name, n_members, n_levels):
    levels = np.linspace(0, 1, n_levels)
    grid = np.array(list(product(levels, repeat=n_members)))
    grid += np.random.default_rng(0).uniform(0, 1e-6, grid.shape)  # off the exact ties
    for seed in range(6):
        table, _ = random_votes(seed, n_members, 3, n_rows=60)
        found = combine(name, table, np.random.default_rng(seed))
        assert table.costs(found[None])[0] <= table.costs(grid).min()


@pytest.mark.compiled
def test_one_member_is_kept_if_a_search_misses_that_it_is_the_best():
    # Only the first is ever right, and it must outweigh all the others together.
    y = np.arange(4) % 2
    votes = np.array([y, *[1 - y] * 29])
    table = VoteTable(votes, Sample(y, np.ones(4), 2), row_losses(1 - np.eye(2), y), y[:2])
    assert table.costs(combine("pso", table, np.random.default_rng(0))[None]) == [0]


def test_the_plain_combiners_follow_each_members_cost():
    table, cost = random_votes(1, 5, 3)
    costs, random = np.array([cost(row) for row in np.eye(5)]), np.random.default_rng(0)
    assert combine("simple", table, random).tolist() == [0.2] * 5
    assert combine("direct", table, random) == pytest.approx((1 - costs) / (1 - costs).sum())
    assert combine("best", table, random).tolist() == np.eye(5)[costs.argmin()].tolist()
    assert combine("worst", table, random).tolist() == np.eye(5)[costs.argmax()].tolist()


@pytest.mark.parametrize(
    ("weights", "least", "expected"),
    [
        ([0.1, 0.3, 0.6], 0.1, [0.1, 0.3, 0.6]),
        ([0.1, 0.3, 0.6], 0.32, [0, 1 / 3, 2 / 3]),
        ([0.1, 0.3, 0.6], 1, [0, 0, 1]),
        ([1 / 3] * 3, 0.5, [0.5, 0, 0.5]),
    ],
)
def test_pruning_drops_the_lightest_and_then_the_dearest(weights, least, expected):
    assert pruned(np.array(weights), least, np.array([0.2, 0.3, 0.1])) == pytest.approx(expected)
