"""Hypothesis strategies for tables, labels, costs and judgements."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.checks import shown, whole_number
from metacost_nb.common.pickling import pickled

_KINDS = ("whole", "real", "text", "flag")
_WORDS = ("ash", "birch", "cedar", "dogwood", "elm", "fir")


@pickled
class Problem(NamedTuple):
    """The arguments of `fit`: a dict of columns, labels, and a predicted x true matrix."""

    X: dict[str, Array]
    y: Array
    C: Floats

    def take(self, rows: Any) -> Problem:
        """The same problem with only these rows, which may repeat."""
        return Problem(
            {name: column[rows] for name, column in self.X.items()}, self.y[rows], self.C
        )


@st.composite
def tables(
    draw: st.DrawFn,
    *,
    min_rows: int = 8,
    max_rows: int = 60,
    max_columns: int = 4,
    gaps: bool = True,
    categories: bool = True,
) -> dict[str, Array]:
    """A dict of columns: numbers with and without ties, text and booleans, some missing."""
    min_rows = whole_number(min_rows, "min_rows", least=0)
    n_rows = draw(st.integers(min_rows, whole_number(max_rows, "max_rows", least=min_rows)))
    max_columns = whole_number(max_columns, "max_columns")
    kinds = st.sampled_from(_KINDS if categories else _KINDS[:2])
    table = {}
    for j, kind in enumerate(draw(st.lists(kinds, min_size=1, max_size=max_columns))):
        random = _generator(draw)
        column = _column(kind, n_rows, draw(st.integers(2, len(_WORDS))), random)
        if gaps and draw(st.booleans()):
            missing = random.random(n_rows) < draw(st.sampled_from([0.1, 0.4]))
            missing[:1] = False  # one value must be left to tell the column's type
            column[missing] = None
        table[f"{kind}{j}"] = column
    return table


@st.composite
def labels(draw: st.DrawFn, X: dict[str, Array], *, max_classes: int = 4) -> Array:
    """Text or integer labels of at least two classes, which follow `X` in part."""
    if not isinstance(X, Mapping):
        raise TypeError(f"X must be a dict of columns, as tables() gives, not {shown(X)}")
    random, columns = _generator(draw), list(X.values())
    if (n_rows := len(columns[0]) if columns else 0) < 2:
        raise ValueError(f"two classes need at least 2 rows, but X has {n_rows}")
    n_classes = draw(st.integers(2, max(2, min(max_classes, n_rows))))
    signal = np.zeros(n_rows)
    for column in columns:
        signal += random.normal() * _ranks(column)
    codes = np.argsort(np.argsort(signal, kind="stable")) * n_classes // n_rows
    noisy = random.random(n_rows) < draw(st.sampled_from([0.0, 0.1, 0.3]))
    codes[noisy] = random.integers(n_classes, size=noisy.sum())
    if len(set(codes.tolist())) < 2:
        codes[0] = (codes[0] + 1) % n_classes
    names = np.arange(n_classes) * 3 - 2
    return np.asarray(
        (np.char.add("c", names.astype(str)) if draw(st.booleans()) else names)[codes]
    )


@st.composite
def costs(draw: st.DrawFn, n_classes: int, *, diagonal: bool = True) -> Floats:
    """A predicted x true matrix that is never symmetric, so that a transposition cannot hide.

    With `diagonal`, a correct prediction may have a cost or a profit, but is still the cheapest.
    """
    n_classes, random = whole_number(n_classes, "n_classes", least=0), _generator(draw)
    matrix = np.exp(random.uniform(0.0, 2.5, (n_classes, n_classes)))
    right = random.uniform(-1.0, 0.9, n_classes) * (diagonal and draw(st.booleans()))
    np.fill_diagonal(matrix, right)
    return matrix


@st.composite
def problems(draw: st.DrawFn, /, *, max_classes: int = 4, **table_options: Any) -> Problem:
    """A table, its labels and costs for them. Other options go to `tables`."""
    if table_options.get("min_rows") in (0, 1):  # too few for two classes
        table_options["min_rows"] = 2
    X = draw(tables(**table_options))
    y = draw(labels(X, max_classes=max_classes))
    return Problem(X, y, draw(costs(len(np.unique(y)))))


@st.composite
def judgements(draw: st.DrawFn, *, max_classes: int = 8, consistent: bool = True) -> Floats:
    """A reciprocal matrix of pairwise judgements. If `consistent`, entry (i, j) is w[i] / w[j]."""
    max_classes = whole_number(max_classes, "max_classes", least=2)
    n_classes, random = draw(st.integers(2, max_classes)), _generator(draw)
    weights = random.uniform(1.0, 9.0, n_classes)
    noise = np.triu(random.normal(0.0, 0.0 if consistent else 0.6, (n_classes, n_classes)), 1)
    return np.asarray(np.divide.outer(weights, weights) * np.exp(noise - noise.T))


def _generator(draw: st.DrawFn) -> np.random.Generator:
    """Drawing value by value would give mostly constant tables, from which nothing is learnt."""
    return np.random.default_rng(draw(st.integers(0, 2**32 - 1)))


def _column(kind: str, n_rows: int, n_values: int, random: np.random.Generator) -> Array:
    if kind == "real":
        return np.asarray(random.normal(size=n_rows) * 10.0 ** random.integers(-3, 4))
    codes = random.integers(n_values, size=n_rows)
    if kind == "whole":
        return codes - 1.0
    return np.array(_WORDS if kind == "text" else [False, True] * 3, dtype=object)[codes]


def _ranks(column: Array) -> Floats:
    """Each value's rank in its column, from 0 to 1; a missing one is in the middle."""
    values = np.asarray(column, object).tolist()
    known = sorted({value for value in values if value is not None and value == value})
    place = {value: at / len(known) for at, value in enumerate(known)}
    return np.array([place.get(value, 0.5) for value in values])
