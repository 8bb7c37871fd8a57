import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.search.optimisers import _leaders, _parents, acceptance
from tests.support import examples

each_optimiser = pytest.mark.parametrize("optimise", [mc.pso, mc.ga, mc.sa])


def sphere(x):
    return (x * x).sum()


def rosenbrock(x):
    return 100 * (x[1] + 1 - (x[0] + 1) ** 2) ** 2 + x[0] ** 2


def rastrigin(x):
    return (x * x + 10 - 10 * np.cos(2 * np.pi * x)).sum()


def ackley(x):
    waves = np.cos(2 * np.pi * x).sum() / len(x)
    return 20 + math.e - 20 * math.exp(-0.2 * math.sqrt(sphere(x) / len(x))) - math.exp(waves)


@pytest.mark.compiled
@each_optimiser
@pytest.mark.parametrize(
    ("f", "n", "width"), [(sphere, 5, 5), (rosenbrock, 2, 2), (rastrigin, 2, 5), (ackley, 4, 30)]
)
def test_it_reaches_the_known_minimum_and_beats_random_search(optimise, f, n, width):
    lower, upper = np.full(n, -width), np.full(n, 0.6 * width)  # each minimum is 0, at 0
    found = optimise(f, lower, upper, max_evaluations=8000)
    assert found.value < 1e-4
    draws = np.random.default_rng(0).uniform(lower, upper, (found.evaluations, n))
    assert found.value < min(map(f, draws)) / 10


@each_optimiser
@examples(0.5)
@given(st.integers(0, 2**32 - 1), st.integers(1, 6), st.integers(1, 400))
def test_it_stays_in_its_box_and_returns_the_best_point_it_saw(optimise, seed, n, budget):
    random = np.random.default_rng(seed)
    lower = random.normal(size=n) * 10.0 ** random.integers(-3, 9)
    upper = lower + random.random(n) * random.integers(3, size=n)
    slope, points, values = random.normal(size=n), [], []

    def f(x):
        points.append(x.copy())
        values.append(round(float(slope @ (x - lower)), 2))
        x[:] = np.nan
        return values[-1]

    found = optimise(f, lower, upper, max_evaluations=budget, random_state=seed)
    assert ((lower <= points) & (points <= upper)).all()
    assert found.evaluations == len(values) == budget
    assert found.value == min(values)
    assert found.x.tolist() == points[np.argmin(values)].tolist()
    assert found.history.tolist() == np.minimum.accumulate(values).tolist()


@each_optimiser
def test_the_seed_decides_the_search_and_the_units_of_f_do_not(optimise):
    def search(scale, seed):
        return optimise(lambda x: scale * (1 + rastrigin(x)), -1, [2], random_state=seed)

    found = search(1, 0)
    assert np.array_equal(search(2.0**-80, 0).history * 2.0**80, found.history)
    assert search(1, 1).history[0] != found.history[0]


@each_optimiser
def test_it_stops_on_a_plateau_and_a_budget_buys_ten_more_runs(optimise):
    once = optimise(lambda x: 1, 0, 1)
    assert optimise(lambda x: 1, 0, 1, max_evaluations=10**12).evaluations == 11 * once.evaluations
    assert repr(once).startswith("<Optimum: value 1 at [")


@each_optimiser
def test_infinite_values_and_the_widest_box_are_no_trouble(optimise):
    most = np.finfo(float).max
    with np.errstate(all="raise"):
        found = optimise(lambda x: math.inf if x[0] < 0 else x[0], -most, most, max_evaluations=900)
        assert optimise(lambda x: math.inf, 0, 1, max_evaluations=99).value == math.inf
        assert optimise(lambda x: -math.inf, 0, 1).value == -math.inf
    assert 0 <= found.value < most / 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((3, 0, 1), "f must be a function"),
        ((sphere, [0, 2], [1, 1]), r"lower\[1\] is 2.0"),
        ((sphere, [0], [1, 1]), "shapes"),
        ((sphere, [], []), "1 to 10,000 coordinates"),
        ((sphere, 0, math.inf), "upper"),
        ((lambda x: math.nan, 0, 1), "NaN"),
        ((lambda x: x, [0, 0], 1), "one number"),
        ((lambda x: "1", 0, 1), "one number"),
        ((lambda x: None, 0, 1), "one number"),
        ((lambda x: np.ma.masked, 0, 1), "one number.* masked"),
        ((lambda x: np.clongdouble(1j), 0, 1), "one number"),
        ((lambda x: np.datetime64(5, "ns"), 0, 1), "one number"),
    ],
)
def test_a_bad_problem_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.pso(*arguments)


@pytest.mark.parametrize("neighbours", [2, 3, 6])
def test_a_leader_is_drawn_as_the_best_of_a_random_neighbourhood(neighbours):
    groups = list(combinations([0, 1, 2, 3, 5], neighbours - 1))
    draws = (np.arange(len(groups)) + 0.5) / len(groups)
    drawn = [_leaders(np.arange(6), neighbours, np.full(6, draw))[4] for draw in draws]
    assert sorted(drawn) == sorted(min(4, *group) for group in groups)


def test_parents_are_drawn_within_one_of_their_share():
    shares = 1 / np.sqrt(np.arange(1, 21))
    counts = np.bincount(_parents(20, 100, np.random.default_rng(0)))
    assert abs(counts - 100 * shares / shares.sum()).max() < 1


def test_uphill_steps_are_taken_less_as_it_cools():
    chances = [acceptance(*it) for it in [(-1, 0), (0, 0), (1, 1), (1, 1e-9), (math.inf, 1)]]
    assert chances == [1, 0.5, 1 / (1 + math.e), 0, 0]
