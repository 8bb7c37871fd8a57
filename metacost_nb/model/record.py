"""What a model keeps of how it was made: the constraints agreed, and a record of the fit."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from metacost_nb.common.checks import plain
from metacost_nb.common.pickling import pickled
from metacost_nb.table.frame import Frame
from metacost_nb.table.tables import row_blocks

if TYPE_CHECKING:
    from metacost_nb.table.training import TrainingSet

_VALUES_A_BLOCK = 2**16


@pickled
class StatedConstraints(NamedTuple):
    """Each is as `distill` takes it, with classes by label and columns by name, or None."""

    monotone: dict[Any, dict[str, int]] | None = None
    first: tuple[str, ...] | None = None  # the given rules, a line each, after their definitions
    min_support: float | None = None
    max_share: dict[Any, float] | None = None
    max_conditions: int | None = None
    max_size: int | None = None
    order: tuple[Any, ...] | None = None
    exclude: tuple[str, ...] | None = None


@pickled
class FitRecord(NamedTuple):
    """What is needed to fit the model again, with its costs and constraints."""

    version: str  # of this library
    seed: int | None  # None if the method draws no random numbers
    options: dict[str, Any]  # each a number, a text, a boolean or None
    n_rows: int
    data_hash: str


def fit_record(training: TrainingSet, seed: int | None, options: Mapping[str, Any]) -> FitRecord:
    version = sys.modules["metacost_nb"].__version__
    stated = {
        name: repr(value) if isinstance(value, (dict, list)) else value
        for name, value in _plain_option(options).items()
    }
    if isinstance(source := training.table.source, Frame) and source.target is not None:
        stated["target"] = source.target
    return FitRecord(version, seed, stated, training.n_rows, data_hash(training))


def _plain_option(option: Any) -> Any:
    """In Python's own types, with any other object by its name."""
    option = plain(option)
    if isinstance(option, Mapping):
        return {plain(key): _plain_option(value) for key, value in option.items()}
    if isinstance(option, (list, tuple)):
        return [_plain_option(value) for value in option]
    if isinstance(option, float):
        return option if np.isfinite(option) else repr(option)
    if option is None or isinstance(option, (str, int)):
        return option
    return getattr(option, "__name__", type(option).__name__)


def data_hash(training: TrainingSet) -> str:
    """SHA-256 of the rows as they were learnt from, so it is the same for a file and a frame."""
    import hashlib  # not at the top, where it would slow every load

    schema, sample = training.schema, training.sample
    names = schema.names, schema.categories, training.classes.tolist()
    digest = hashlib.sha256(ascii(names).encode())
    digest.update(sample.labels.astype("<i2").tobytes() + sample.weights.astype("<f8").tobytes())
    for rows in row_blocks(training.n_rows, len(schema.names), _VALUES_A_BLOCK):
        block = training.take(np.r_[rows]).matrix if training.is_on_disk else training.matrix[rows]
        values = np.ascontiguousarray(block + 0.0, "<f8")  # zero and NaN each get one bit pattern
        values[np.isnan(values)] = np.nan
        digest.update(values.data)
    return digest.hexdigest()
