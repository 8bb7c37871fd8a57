"""A genetic algorithm on real genes, with an elite and selection by rank."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.runtime.jit import kernel
from metacost_nb.runtime.parallel import Seed
from metacost_nb.search.optimum import Optimum, Patience, Search, minimise

# The customary settings: generations without progress before it stops, the share that survives
# unchanged, and the share of the other children that come from crossover and not mutation.
_PATIENCE = 50
_ELITE, _CROSSED = 0.05, 0.8
# A mutation's size is drawn over this many powers of ten, so that some explore and some polish.
_MUTATION_DECADES = 4


def ga(
    f: Callable[[Floats], Any],
    lower: Any,
    upper: Any,
    *,
    max_evaluations: int | None = None,
    random_state: Seed = 0,
) -> Optimum:
    """Minimise `f(x)` for `lower <= x <= upper` with a genetic algorithm.

    It stops when it stalls. Given `max_evaluations`, it starts afresh instead, until they are
    spent or ten runs in a row gain nothing.
    """
    return minimise(evolve, f, lower, upper, max_evaluations, random_state)


def evolve(search: Search, random: np.random.Generator) -> None:
    n_genes = search.n_dimensions
    size, generations = 50 if n_genes <= 5 else 200, 100 * n_genes
    n_elite = int(np.ceil(_ELITE * size))
    n_crossed = round(_CROSSED * (size - n_elite))
    n_mutants = size - n_elite - n_crossed
    population = random.random((size, n_genes))
    values, patience = search.values(population), Patience(_PATIENCE)
    for generation in range(generations):
        ranking = np.argsort(values, kind="stable")
        population, values = population[ranking], values[ranking]
        parents = _parents(size, 2 * n_crossed + n_mutants, random)
        children = np.empty((size - n_elite, n_genes))
        _cross(population, parents, random.random((n_crossed, n_genes)), children[:n_crossed])
        step_size = 10.0 ** (-_MUTATION_DECADES * random.random((n_mutants, 1)) ** 2)
        noise = random.standard_normal((n_mutants, n_genes)) * step_size
        noise *= 1 - generation / generations
        genes = random.integers(n_genes, size=n_mutants)
        _mutate(population, parents[2 * n_crossed :], noise, genes, children[n_crossed:])
        population[n_elite:], values[n_elite:] = children, search.values(children)
        if patience.is_over(values.min()):
            return


def _parents(size: int, count: int, random: np.random.Generator) -> Ints:
    """Ranks by stochastic universal sampling, with shares of 1 / sqrt(rank), shuffled."""
    ends = np.cumsum(1 / np.sqrt(np.arange(1, size + 1)))
    pointers = (random.random() + np.arange(count)) * (ends[-1] / count)
    return random.permutation(np.searchsorted(ends[:-1], pointers, side="right"))


@kernel
def _cross(population: Floats, parents: Ints, draws: Floats, children: Floats) -> None:
    """Uniform crossover for even children, and line recombination (to follow valleys) for odd.

    population: individuals x genes, the best first. parents: two individuals for each child.
    draws: uniform numbers, children x genes like `children`, which is written here.
    """
    for i in range(children.shape[0]):
        better = population[min(parents[2 * i], parents[2 * i + 1])]
        worse = population[max(parents[2 * i], parents[2 * i + 1])]
        for j in range(better.size):
            if i % 2 == 0:
                children[i, j] = better[j] if draws[i, j] < 0.5 else worse[j]
            else:
                gene = better[j] + (2.0 * draws[i, 0] - 0.5) * (better[j] - worse[j])
                children[i, j] = min(max(gene, 0.0), 1.0)


@kernel
def _mutate(
    population: Floats, parents: Ints, noise: Floats, genes: Ints, children: Floats
) -> None:
    """Gaussian mutation: of every gene for even children, and of the one in `genes` for odd.

    parents, genes: one for each child. noise: children x genes like `children`, written here.
    """
    for i in range(children.shape[0]):
        for j in range(children.shape[1]):
            change = noise[i, j] if i % 2 == 0 or j == genes[i] else 0.0
            children[i, j] = min(max(population[parents[i], j] + change, 0.0), 1.0)
