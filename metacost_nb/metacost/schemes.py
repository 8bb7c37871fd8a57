"""Which rows each model of a bag learns from."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Bools, Floats, Ints
from metacost_nb.metacost.recipe import MAX_RESAMPLES, Recipe
from metacost_nb.runtime.parallel import stream
from metacost_nb.table.resample import Draw, RowSampler
from metacost_nb.table.training import Sample

# Model k uses random stream k, so these two come after all of theirs.
_SHUFFLE_STREAM, _FINAL_STREAM = MAX_RESAMPLES, MAX_RESAMPLES + 1


class Bootstrap:
    """The paper's way: `n` draws with replacement."""

    # What each class's mean vote is multiplied by, to undo the bias of the resamples.
    correction: Floats | None = None
    has_counts = True  # if not, the rows keep the user's weights

    def __init__(self, sample: Sample, recipe: Recipe) -> None:
        self._sampler, self._n = RowSampler(sample.rows, sample.weights), recipe.n

    def draw(self, number: int, random: np.random.Generator) -> Draw:
        return self._sampler.draw(self._n, random)


class Stratified(Bootstrap):
    """Draws from each class, in numbers as equal as the sizes of the classes allow."""

    def __init__(self, sample: Sample, recipe: Recipe) -> None:
        weights = sample.class_weights()
        present = np.flatnonzero(weights)
        self._quotas = _level_quotas(weights[present], recipe.n).tolist()
        labels = sample.labels[sample.rows]
        self._samplers = [
            RowSampler(sample.rows[labels == label], sample.weights) for label in present
        ]
        self.correction = np.ones(sample.n_classes)
        self.correction[present] = weights[present] / self._quotas

    def draw(self, number: int, random: np.random.Generator) -> Draw:
        draws = [
            sampler.draw(n, random) for sampler, n in zip(self._samplers, self._quotas, strict=True)
        ]
        rows, counts = (np.concatenate(parts) for parts in zip(*draws, strict=True))
        order = np.argsort(rows, kind="stable")
        return Draw(rows[order], counts[order])


class Partition(Bootstrap):
    """Parts that share no row."""

    has_counts = False

    def __init__(self, sample: Sample, recipe: Recipe) -> None:
        size = min(recipe.m * recipe.n, len(sample.rows))
        random = stream(recipe.seed, _SHUFFLE_STREAM)
        self._dealt = random.choice(sample.rows, size, replace=False)
        self._weights, self._m = sample.weights, recipe.m

    def draw(self, number: int, random: np.random.Generator) -> Draw:
        rows = np.sort(self._dealt[number :: self._m])
        return Draw(rows, self._weights[rows])


def scheme_for(sample: Sample, recipe: Recipe) -> Bootstrap:
    schemes = {"bootstrap": Bootstrap, "stratified": Stratified, "partition": Partition}
    return schemes[recipe.variant.resampling](sample, recipe)


def rows_in_all(scheme: Bootstrap, recipe: Recipe) -> Ints:
    """The rows that lie in every resample. Known ahead, so that no model need be kept for them."""
    common = scheme.draw(0, stream(recipe.seed, 0)).rows
    for number in range(1, recipe.m):
        if len(common) == 0:
            break
        common = common[_is_among(common, scheme.draw(number, stream(recipe.seed, number)).rows)]
    return common


def final_rows(sample: Sample, recipe: Recipe) -> Ints | None:
    """The rows that the final model learns from, or None for all."""
    size = recipe.variant.final_rows
    if size is None or size >= len(sample.rows):
        return None
    return np.sort(stream(recipe.seed, _FINAL_STREAM).choice(sample.rows, size, replace=False))


def _is_among(rows: Ints, sorted_rows: Ints) -> Bools:
    return np.asarray(sorted_rows.take(np.searchsorted(sorted_rows, rows), mode="clip") == rows)


def _level_quotas(weights: Floats, n: int) -> Ints:
    """Share out `n` equally, but give no class more than its own weight while another has room.

    A class drawn many times over would lie in every resample, and get no out-of-bag vote.
    """
    room = weights * max(1.0, n / weights.sum())
    quotas, left = np.zeros(len(weights), np.int64), n
    for n_later, label in zip(range(len(room) - 1, -1, -1), np.argsort(room), strict=True):
        share = round(min(room[label], left / (n_later + 1))) if n_later else left
        quotas[label] = min(max(share, 1), left - n_later)
        left -= int(quotas[label])
    return quotas
