"""The steps of the rule search, against trying everything."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.distilling.student.condition_search import ABOVE, AT_MOST, CATEGORIES
from metacost_nb.distilling.student.polishing import _roundness, polished
from metacost_nb.distilling.student.search import Search, opening_tolls
from metacost_nb.distilling.student.state import Limits, RuleListState, SearchRows
from tests.support import examples

N_ROWS, N_BINS, N_LABELS = 150, 5, 3
SEEDS = st.integers(0, 2**32)


def random_state(random, flags, min_support=0.0):
    bins = random.integers(0, N_BINS + 1, (N_ROWS, len(flags))).astype(np.uint8)
    effects = random.normal(size=(N_LABELS, len(flags), N_BINS + 1))
    risks = sum(effects[:, j, column] for j, column in enumerate(bins.T))
    risks += random.normal(size=risks.shape)
    ones, allowed = np.ones(N_ROWS), np.tile(np.array(flags, np.uint8), (N_LABELS, 1))
    limits = Limits(np.full(len(flags), N_BINS), allowed, 32, min_support, np.full(3, np.inf))
    state = RuleListState(SearchRows(bins, risks, ones / N_ROWS, ones, ones / N_ROWS), limits)
    return state, bins, risks - risks.min(axis=0)


def naive_cover(rule, bins):
    tests = [passing[bins[:, j]] for (j, size), passing in zip(*rule[:2], strict=True) if size]
    return np.all(tests, axis=0)


def naive_risk(rules, default, bins, risks):
    labels = np.full(N_ROWS, default)
    for rule in reversed(rules):
        labels[naive_cover(rule, bins)] = rule.label
    return risks[labels, np.arange(N_ROWS)].sum()


def every_condition(flags):
    """The bins that pass, and the size."""
    known = set(range(1, N_BINS + 1))
    yield from (({0}, 1), (known, 1))
    for edge in range(1, N_BINS):
        below = set(range(1, edge + 1))
        yield from [(below, 1)] * bool(flags & AT_MOST) + [(known - below, 1)] * bool(flags & ABOVE)
    for size in range(1, N_BINS) if flags & CATEGORIES else ():
        for named in itertools.combinations(range(1, N_BINS), size):
            yield from ((set(named), size), (known - set(named), size))


@examples(3)
@given(SEEDS, st.sampled_from([AT_MOST | ABOVE, AT_MOST, ABOVE, CATEGORIES]), st.integers(1, 3))
def test_a_first_condition_is_the_best_there_is(seed, flags, room):
    state, bins, risks = random_state(np.random.default_rng(seed), [flags])
    room, price, gains = (room if flags == CATEGORIES else 1), 2.0, risks[0] - risks[1]
    state.find_gains(0, 1)
    rule = state.improved(state.blank(1), price, room)
    worths = [
        gains[np.isin(bins[:, 0], list(passing))].sum() - price * size
        for passing, size in every_condition(flags)
        if size <= room
    ]
    worth = gains[naive_cover(rule, bins)].sum() if rule.size else gains.sum()
    assert rule.size <= room
    assert worth - price * rule.size == pytest.approx(max(gains.sum(), *worths), abs=0.01)
    assert rule.worths[-1] == pytest.approx(worth)


@given(SEEDS)
def test_a_threshold_keeps_its_least_support(seed):
    state, bins, risks = random_state(np.random.default_rng(seed), [AT_MOST | ABOVE], 60.0)
    state.find_gains(0, 1)
    rule, gains = state.improved(state.blank(1), 0.0, 1), risks[0] - risks[1]
    covers = [np.isin(bins[:, 0], list(passing)) for passing, _ in every_condition(3)]
    best = max(gains.sum(), *(gains[cover].sum() for cover in covers if cover.sum() >= 60))
    assert rule.worths[-1] == pytest.approx(best)


@examples(0.3)
@given(SEEDS, st.integers(1, 12))
def test_the_search_reports_true_risks_sizes_and_places(seed, budget):
    random = np.random.default_rng(seed)
    state, bins, risks = random_state(random, [AT_MOST | ABOVE, CATEGORIES, AT_MOST | ABOVE])
    search = Search(state, 0.5, random)
    best = search.run(search.best(0), budget, 40)
    assert 0 < best.size <= budget
    for size, drafts in search.archive.items():
        assert drafts.risk == pytest.approx(naive_risk(drafts.rules, drafts.default, bins, risks))
        assert size == sum(rule.slots[:, 1].sum() for rule in drafts.rules)

    state.restore(best)
    rule = state.rules.pop(0)
    state.find_gains(0, rule.label)
    place, moved = state.placed(state.with_cover(rule))

    def risk_with(place, label):
        rules = [*state.rules[:place], rule._replace(label=label), *state.rules[place:]]
        return naive_risk(rules, state.default, bins, risks)

    options = itertools.product(range(len(state.rules) + 1), range(N_LABELS))
    assert risk_with(place, moved.label) == pytest.approx(min(risk_with(*each) for each in options))


def test_the_opening_toll_admits_just_the_share():
    masses = np.full(10, 0.1)
    risks = np.array([np.arange(10.0), np.zeros(10)]) * masses
    assert opening_tolls(risks, masses, np.array([np.inf, 0.25])) == pytest.approx([0, 7])


def test_rounder_numbers_rank_higher():
    ranks = [_roundness(number) for number in (0.27, 2487.5, 2487, 2480, 2450, 2400, 2500, 3000, 0)]
    assert ranks == sorted(set(ranks))


def test_polishing_joins_sets_and_removes_idle_tests():
    bins = np.array([[1 + row % 4, 1 + row % 3] for row in range(24)], np.uint8)
    is_costly, ones = bins[:, 0] <= 2, np.ones(24)
    allowed = np.array([[CATEGORIES, AT_MOST | ABOVE]] * 2, np.uint8)
    rows = SearchRows(bins, np.array([is_costly, ~is_costly], float), ones, ones, ones)
    state = RuleListState(rows, Limits(np.array([5, 3]), allowed, 32, 0.0, np.full(2, np.inf)))
    for category in 1, 2:
        rule = state.blank(1)
        rule.slots[:2], rule.passing[0, category], rule.passing[1, 1:4] = [[0, 1], [1, 1]], 1, 1
        state.rules.append(state.with_cover(rule))
    drafts = polished(state, state.assess(), [None, None], 0.0)
    assert (drafts.risk, len(drafts.rules), drafts.size) == (0, 1, 2)
