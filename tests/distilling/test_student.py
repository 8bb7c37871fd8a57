from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.distilling.grid import Grid
from metacost_nb.distilling.student.conjunction import (
    EMPTY,
    NO_SEED,
    Conjunction,
    board_for,
    empty_conjunction,
    refit,
)
from metacost_nb.distilling.student.search import Draft, Student
from metacost_nb.distilling.student.standing import find_gains, find_savings
from tests.support import examples

N_ROWS, N_BINS = 150, np.array([6, 4, 3])
seeds = st.integers(0, 2**32)


def random_grid(random):
    cells = random.integers(0, N_BINS + 1, (N_ROWS, 3)).astype(np.uint8)
    values = [np.arange(float(n)) for n in N_BINS]
    return Grid(cells, np.array([False, True, False]), N_BINS, values, values)


def flags(words):
    return np.unpackbits(words.view(np.uint8), bitorder="little")[:N_ROWS].astype(bool)


def every_test(grid):
    for j, n in enumerate(N_BINS):
        bins = range(1, n + 1)
        sets = [bins[:b] for b in bins] + [bins[-b:] for b in bins]
        if grid.is_category[j]:
            sets = [members for size in bins for members in combinations(bins, size)]
        yield from (np.isin(grid.cells[:, j], members) for members in sets)


def board_with_gains(random):
    grid = random_grid(random)
    board, gains = board_for(grid, grid.cells), random.normal(-0.1, 1, N_ROWS)
    is_live = np.zeros(len(board.gains), bool)
    is_live[:N_ROWS] = random.random(N_ROWS) < 0.8
    board.gains[:N_ROWS] = gains
    board.live[:] = np.packbits(is_live, bitorder="little").view(np.uint64)
    return grid, board, gains * is_live[:N_ROWS]


@given(seeds, st.sampled_from([1e-9, 3.0]))
def test_each_slot_gets_the_best_condition_that_pays(seed, price):
    grid, board, gains = board_with_gains(np.random.default_rng(seed))
    rule = empty_conjunction(3, len(board.live))
    for slot in (0, 1, 2, 0, 1):
        others = [s for s in range(3) if s != slot and rule.features[s] != EMPTY]
        reached = gains * np.prod([flags(rule.covers[s]) for s in others], axis=0)
        best = max(reached.sum(), *(reached @ passes - price for passes in every_test(grid)))
        refit(board, rule, slot, NO_SEED, price, N_ROWS)
        found = reached.sum()
        if (feature := rule.features[slot]) != EMPTY:
            passes = rule.passing[slot, grid.cells[:, feature]]
            assert flags(rule.covers[slot]).tolist() == passes.tolist()
            found = reached @ passes - price
        # A rule that cannot pay is dropped, so how much it would lose does not matter.
        assert max(found, 0) == pytest.approx(max(best, 0), abs=price / 8 + 1e-9)


@given(seeds)
def test_a_growing_rule_keeps_its_seed_and_balances_gains_with_losses(seed):
    grid, board, gains = board_with_gains(np.random.default_rng(seed))
    rule, row = empty_conjunction(1, len(board.live)), int(gains.argmax())
    gains[gains < 0] *= min(1, gains[gains > 0].sum() / -gains[gains < 0].sum())
    best = max([gains.sum(), *(gains @ passes for passes in every_test(grid) if passes[row])])
    cover = flags(rule.covers[0]) if refit(board, rule, 0, row, 1e-9, N_ROWS) else np.ones(N_ROWS)
    assert cover[row]
    assert gains @ cover == pytest.approx(best, abs=1e-8)


def test_a_clear_condition_is_found_from_a_few_rows():
    grid, board, _ = board_with_gains(np.random.default_rng(0))
    board.gains[:N_ROWS] = np.where(grid.cells[:, 2] >= 2, 1.0, -1.0)
    rule = empty_conjunction(1, len(board.live))
    assert refit(board, rule, 0, NO_SEED, 0.1, 40)
    assert flags(rule.covers[0]).tolist() == (grid.cells[:, 2] >= 2).tolist()


def regret_of(regrets, rules, default):
    """Each row's rule, and its regret."""
    deciders = np.array([*(flags(rule.cover) for rule in rules), [True] * N_ROWS]).argmax(axis=0)
    labels = np.array([*(rule.label for rule in rules), default])
    return deciders, regrets[np.arange(N_ROWS), labels[deciders]]


@examples(0.3)
@given(seeds, st.sampled_from([1, 3, 8]))
def test_the_standing_equals_matching_every_row_afresh(seed, max_size):
    random = np.random.default_rng(seed)
    grid, risks = random_grid(random), random.random((N_ROWS, 3))
    regrets = risks - risks.min(axis=1, keepdims=True)
    student = Student(grid, grid.cells, regrets, 0.2)
    student.learn(max_size, random)
    rules, default, state = student.rules, student.default, student._state
    assert 0 < len(rules) <= max_size
    deciders, current = regret_of(regrets, rules, default)
    assert student.deciders().tolist() == deciders.tolist()
    assert state.current[:N_ROWS].tolist() == current.tolist()

    for at, profit in enumerate(student._profits()):
        without = regret_of(regrets, rules[:at] + rules[at + 1 :], default)[1]
        assert profit == pytest.approx(without.sum() - current.sum() - rules[at].price)
        assert profit > 0

    new, board = rules[0]._replace(cover=~rules[0].cover), student._board
    savings = np.zeros((len(rules) + 1, 3))
    find_savings(state, new.cover, savings)
    for (at, label), saving in np.ndenumerate(savings):
        longer = [*rules[:at], new._replace(label=label), *rules[at:]]
        assert saving == pytest.approx((current - regret_of(regrets, longer, default)[1]).sum())
        find_gains(state, label, at, board.gains, board.live)
        assert board.gains[:N_ROWS] @ flags(board.live & new.cover) == pytest.approx(saving)


def test_conditions_on_one_column_are_merged():
    grid, passing = random_grid(np.random.default_rng(0)), np.zeros((5, 256), np.uint8)
    for slot, bins in enumerate([[1, 2, 4], [1, 2, 3, 4], [2, 3, 4], [1, 2, 3], [2, 3, 4, 5, 6]]):
        passing[slot, bins] = 1
    draft = Draft(Conjunction(np.array([1, 0, 1, 0, 0]), passing, None), None, 0, 0.0)
    expected = ((0, 0, np.inf, ()), (0, -np.inf, 2, ()), (1, 0, 3, (1, 3)))
    assert draft.conditions(grid) == expected
