"""Which rows each model of a bag learns from."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.metacost.recipe import MAX_RESAMPLES, Recipe
from metacost_nb.runtime.parallel import stream
from metacost_nb.table.resample import Draw, RowSampler
from metacost_nb.table.training import Sample, TrainingSet

# Model k uses random stream k, so these two come after all of theirs.
_SHUFFLE_STREAM, _FINAL_STREAM = MAX_RESAMPLES, MAX_RESAMPLES + 1


class Bootstrap:
    """The paper's way: `n` draws with replacement. Where rows come in groups, groups are drawn."""

    # What each class's mean vote is multiplied by, to undo the bias of the resamples.
    correction: Floats | None = None
    has_counts = True  # if not, the rows keep the user's weights

    def __init__(self, training: TrainingSet, recipe: Recipe) -> None:
        self._weights, self._groups = training.sample.weights, training.groups
        self._strata = [
            (rows, RowSampler(rows, self._weights), n)
            for rows, n in self._quotas(training.sample, recipe.n)
        ]

    def _quotas(self, sample: Sample, n: int) -> list[tuple[Ints, int]]:
        """The sets of rows to draw from, and how many to draw from each."""
        return [(sample.rows, n)]

    def draw(self, number: int, random: np.random.Generator) -> Draw:
        if self._groups is None:
            draws = [sampler.draw(n, random) for _, sampler, n in self._strata]
        else:
            # With about a third of the groups left out, any `n` leaves rows out of bag.
            n_groups = int(self._groups.max()) + 1
            drawn = random.integers(n_groups, size=n_groups, dtype=np.intp)
            weights = self._weights * np.bincount(drawn, minlength=n_groups)[self._groups]
            draws = [
                _systematic(rows, weights if weights[rows].any() else self._weights, n, random)
                for rows, _, n in self._strata
            ]
        if len(draws) == 1:
            return draws[0]
        rows, counts = (np.concatenate(parts) for parts in zip(*draws, strict=True))
        order = np.argsort(rows, kind="stable")
        return Draw(rows[order], counts[order])

    def in_bag(self, draw: Draw) -> Ints:
        """The rows that its model must not vote on: those drawn, and the rest of their groups."""
        if self._groups is None:
            return draw.rows
        return np.flatnonzero(np.isin(self._groups, self._groups[draw.rows]))


class Stratified(Bootstrap):
    """Draws from each class, in numbers as equal as the sizes of the classes allow."""

    def _quotas(self, sample: Sample, n: int) -> list[tuple[Ints, int]]:
        weights, labels = sample.class_weights(), sample.labels[sample.rows]
        present = np.flatnonzero(weights)
        quotas = _level_quotas(weights[present], n).tolist()
        self.correction = np.ones(sample.n_classes)
        self.correction[present] = weights[present] / quotas
        return [(sample.rows[labels == label], quotas[at]) for at, label in enumerate(present)]


class Partition(Bootstrap):
    """Parts that share no row."""

    has_counts = False

    def __init__(self, training: TrainingSet, recipe: Recipe) -> None:
        self._weights, self._groups = training.sample.weights, training.groups
        rows, random = training.sample.rows, stream(recipe.seed, _SHUFFLE_STREAM)
        dealt = random.choice(rows, min(recipe.m * recipe.n, len(rows)), replace=False)
        if self._groups is None:
            self._parts = [dealt[number :: recipe.m] for number in range(recipe.m)]
        else:
            places = random.permutation(self._groups.max() + 1)[self._groups[dealt]]
            self._parts = np.array_split(dealt[np.argsort(places, kind="stable")], recipe.m)

    def draw(self, number: int, random: np.random.Generator) -> Draw:
        rows = np.sort(self._parts[number])
        return Draw(rows, self._weights[rows])


SCHEMES = {"bootstrap": Bootstrap, "stratified": Stratified, "partition": Partition}


def rows_in_all(scheme: Bootstrap, recipe: Recipe) -> Ints:
    """The rows that lie in every bag. Known ahead, so that no model need be kept for them."""
    bags = (scheme.in_bag(scheme.draw(k, stream(recipe.seed, k))) for k in range(recipe.m))
    common = next(bags)
    while len(common) and (in_bag := next(bags, None)) is not None:
        common = common[in_bag.take(np.searchsorted(in_bag, common), mode="clip") == common]
    return common


def final_rows(sample: Sample, recipe: Recipe) -> Ints | None:
    """The rows that the final model learns from, or None for all."""
    size = recipe.variant.final_rows
    if size is None or size >= len(sample.rows):
        return None
    return np.sort(stream(recipe.seed, _FINAL_STREAM).choice(sample.rows, size, replace=False))


def _systematic(rows: Ints, weights: Floats, n: int, random: np.random.Generator) -> Draw:
    """Systematic resampling: each row is drawn its expected number of times, rounded up or down."""
    order = random.permutation(len(rows))
    ends, counts = np.cumsum(weights[rows[order]]), np.zeros(len(rows))
    with np.errstate(under="ignore"):
        counts[order] = np.diff(np.floor(ends / ends[-1] * n + random.random()), prepend=0.0)
    return Draw(rows[counts > 0], counts[counts > 0])


def _level_quotas(weights: Floats, n: int) -> Ints:
    """Share out `n` equally, but give no class more than its own weight while another has room.

    A class drawn many times over would lie in every resample, and get no out-of-bag vote.
    """
    room = weights * max(1.0, n / weights.sum())
    quotas, left = np.zeros(len(weights), np.intp), n
    for place, label in enumerate(np.argsort(room, kind="stable"), 1):
        n_later = len(room) - place
        share = round(min(room[label], left / (n_later + 1))) if n_later else left
        quotas[label] = min(max(share, 1), left - n_later)
        left -= int(quotas[label])
    return quotas
