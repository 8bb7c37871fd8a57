"""The steps of the search for a list, against trying everything."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.distilling.bin_conditions import (
    ABOVE,
    AT_MOST,
    CATEGORIES,
    IN,
    IS_KNOWN,
    IS_MISSING,
    NOT_IN,
    PRESENCE,
    THRESHOLDS,
    BinCondition,
    BinnedColumn,
    intersection,
    union,
)
from metacost_nb.distilling.binning import roundness
from metacost_nb.distilling.lists.polishing import polished
from metacost_nb.distilling.lists.search import ListSearch
from metacost_nb.distilling.lists.state import ListState, Term
from metacost_nb.distilling.task import Limits, SearchRows, opening_multipliers
from tests.support import examples

N_ROWS, N_BINS, N_LABELS = 150, 5, 3
SEEDS = st.integers(0, 2**32)


def state_of(bins, risks, n_bins, kinds, min_support=0.0):
    ones, directions = np.ones(len(bins)), np.zeros((len(risks), len(kinds)), int)
    directions[1] = [(kind == ABOVE) - (kind == AT_MOST) for kind in kinds]
    columns = [
        BinnedColumn(n, None if kind == CATEGORIES else np.arange(n - 1), None, None)
        for n, kind in zip(n_bins, kinds, strict=True)
    ]
    limits = Limits(None, 32, min_support, np.full(len(risks), np.inf), None, directions)
    rows = SearchRows(bins, risks, ones / len(bins), ones, ones / len(bins))
    return ListState(rows, columns, limits)


def random_state(random, kinds, min_support=0.0):
    bins = random.integers(0, N_BINS + 1, (N_ROWS, len(kinds))).astype(np.uint8)
    effects = random.normal(size=(N_LABELS, len(kinds), N_BINS + 1))
    risks = sum(effects[:, j, column] for j, column in enumerate(bins.T))
    risks += random.normal(size=risks.shape)
    state = state_of(bins, risks, [N_BINS] * len(kinds), kinds, min_support)
    return state, bins, risks - risks.min(axis=0)


def passes(condition, bins):
    own = bins[:, condition.column]
    is_named = np.isin(own, list(condition.categories))
    by_kind = {
        AT_MOST: own <= condition.threshold,
        ABOVE: own > condition.threshold,
        IN: is_named,
        NOT_IN: ~is_named,
        IS_KNOWN: True,
    }
    return own == 0 if condition.kind == IS_MISSING else (own != 0) & by_kind[condition.kind]


def naive_cover(rule, bins):
    return np.all([np.ones(len(bins), bool), *(passes(t.condition, bins) for t in rule.terms)], 0)


def naive_risk(rules, default, bins, risks):
    labels = np.full(N_ROWS, default)
    for rule in reversed(rules):
        labels[naive_cover(rule, bins)] = rule.label
    return risks[labels, np.arange(N_ROWS)].sum()


def every_condition(kinds):
    found = [BinCondition(0, IS_MISSING), BinCondition(0, IS_KNOWN)]
    for size in range(1, N_BINS):
        found += [BinCondition(0, kind, size) for kind in (AT_MOST, ABOVE)]
        for named in itertools.combinations(range(1, N_BINS), size):
            found += [BinCondition(0, kind, 0, frozenset(named)) for kind in (IN, NOT_IN)]
    return [condition for condition in found if condition.kind & (kinds | PRESENCE)]


def test_covers_intersections_and_unions_have_the_right_rows():
    bins = (np.arange(64) % (N_BINS + 1)).astype(np.uint8)[:, None]
    for condition in every_condition(THRESHOLDS | CATEGORIES):
        bits = np.unpackbits(condition.cover(bins.T.copy()).view(np.uint8), bitorder="little")
        assert (bits == passes(condition, bins)).all()
    for one, other in itertools.product(every_condition(CATEGORIES), repeat=2):
        first, second = passes(one, bins), passes(other, bins)
        assert (passes(intersection(one, other), bins) == first & second).all()
        if one.categories and other.categories:
            assert (passes(union(one, other), bins) == first | second).all()


@examples(3)
@given(SEEDS, st.sampled_from([THRESHOLDS, AT_MOST, ABOVE, CATEGORIES]), st.integers(1, 3))
def test_a_first_condition_is_the_best_there_is(seed, kinds, room):
    state, bins, risks = random_state(np.random.default_rng(seed), [kinds])
    room, penalty, gains = (room if kinds == CATEGORIES else 1), 2.0, risks[0] - risks[1]
    rule = state.fitted(state.rule((), 1), 0, penalty, room)
    scores = [
        gains[passes(condition, bins)].sum() - penalty * condition.size
        for condition in every_condition(kinds)
        if condition.size <= room
    ]
    gain = gains[naive_cover(rule, bins)].sum()
    assert rule.size <= room
    assert gain - penalty * rule.size == pytest.approx(max(gains.sum(), *scores), abs=0.01)
    assert rule.gain == pytest.approx(gain)


@given(SEEDS)
def test_a_threshold_keeps_its_least_support(seed):
    state, bins, risks = random_state(np.random.default_rng(seed), [THRESHOLDS], 60.0)
    rule, gains = state.fitted(state.rule((), 1), 0, 0.0, 1), risks[0] - risks[1]
    covers = [passes(condition, bins) for condition in every_condition(THRESHOLDS)]
    best = max(gains.sum(), *(gains[cover].sum() for cover in covers if cover.sum() >= 60))
    assert rule.gain == pytest.approx(best)


@examples(0.3)
@given(SEEDS, st.integers(1, 12))
def test_the_search_reports_true_risks_sizes_and_places(seed, budget):
    random = np.random.default_rng(seed)
    state, bins, risks = random_state(random, [THRESHOLDS, CATEGORIES, THRESHOLDS])
    search = ListSearch(state, 0.5, random)
    search.run(search.best(0), budget, 40)
    assert 0 < search.best(budget).size <= budget
    for size, found in search.archive.items():
        assert found.risk == pytest.approx(naive_risk(found.rules, found.default, bins, risks))
        assert size == sum(term.condition.size for rule in found.rules for term in rule.terms)

    state.restore(search.best(budget))
    rule = state.rules.pop(0)
    place, moved = state.best_place(rule)

    def risk_with(place, label):
        rules = [*state.rules[:place], rule._replace(label=label), *state.rules[place:]]
        return naive_risk(rules, state.default, bins, risks)

    options = itertools.product(range(len(state.rules) + 1), range(N_LABELS))
    assert risk_with(place, moved.label) == pytest.approx(min(risk_with(*each) for each in options))


def test_the_opening_multiplier_admits_just_the_share():
    weights = np.full(10, 0.1)
    risks = np.array([np.arange(10.0), np.zeros(10)]) * weights
    rows = SearchRows(np.zeros((10, 0)), risks, weights, weights, weights)
    assert opening_multipliers(rows, np.array([np.inf, 0.25])) == pytest.approx([0, 7])


def test_rounder_numbers_rank_higher():
    ranks = [roundness(number) for number in (0.27, 2487.5, 2487, 2480, 2450, 2400, 2500, 3000, 0)]
    assert ranks == sorted(set(ranks))


def test_polishing_joins_sets_and_removes_idle_terms():
    bins = np.array([[1 + row % 4, 1 + row % 3] for row in range(24)], np.uint8)
    is_costly = bins[:, 0] <= 2
    risks = np.array([is_costly, ~is_costly], float)
    state = state_of(bins, risks, [5, 3], [CATEGORIES, THRESHOLDS])
    for category in 1, 2:
        conditions = BinCondition(0, IN, 0, frozenset([category])), BinCondition(1, IS_KNOWN)
        state.rules.append(state.rule(map(Term, conditions), 1))
    found = polished(state, state.assess(), [None, None], 0.0)
    assert (found.risk, len(found.rules), found.size) == (0, 1, 2)
