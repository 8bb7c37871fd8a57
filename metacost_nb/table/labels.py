"""Class labels: reading them, and the one order that they take."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Ints
from metacost_nb.common.checks import listed, shown
from metacost_nb.table.cells import Cells, retyped, text_key
from metacost_nb.table.tables import as_table, is_arrow_table, is_frame, is_vector, library_of

MAX_CLASSES = 2000  # a cost matrix for this many takes 32 MB


def read_labels(y: Any, name: str = "y") -> tuple[Array, Ints]:
    """The sorted distinct labels, and each row's position among them."""
    is_table = is_frame(y) or is_arrow_table(y)
    if (is_table or isinstance(y, np.ndarray)) and y.shape[1:] == (1,):
        y, is_table = as_table(y).column(0), False
    if not is_vector(y) or is_table:
        raise TypeError(f"{name} must be one sequence of labels, not a {type(y).__name__}")
    levels = Cells(y, name).levels()
    if (levels.codes < 0).any():
        raise ValueError(
            f"{name} has no label in row {np.argmax(levels.codes < 0)}; drop or label that row"
        )
    for value in levels.values:
        if isinstance(value, float):
            raise ValueError(
                f"{name} has {value} in row {levels.first_row(value)}, but a label must be text, "
                "a whole number or a boolean"
            )
    if len(levels.values) > MAX_CLASSES:
        raise ValueError(
            f"{name} has {len(levels.values):,} different labels; the limit is {MAX_CLASSES:,}"
        )
    classes = sorted_labels(levels.values, name)
    codes = positions_in(classes, levels.values)[levels.codes]
    if classes.dtype.kind == "i" and len(classes):
        # Predictions come back as the user's own kind of number.
        is_array = isinstance(y, np.ndarray) or library_of(y) == "pyarrow"
        first = np.asarray(y[:1] if is_array else [next(iter(y))])
        if first.dtype.kind == "f" or (first.dtype.kind in "iu" and isinstance(y, np.ndarray)):
            classes = classes.astype(first.dtype)
    return classes, codes


def sorted_labels(labels: Iterable[Any], name: str) -> Array:
    distinct = list(dict.fromkeys(labels))
    texts = [label for label in distinct if isinstance(label, str)]
    if 0 < len(texts) < len(distinct):
        number = next(label for label in distinct if not isinstance(label, str))
        raise TypeError(
            f"{name} mixes text ({shown(texts[0])}) with numbers ({shown(number)}); "
            "labels must be all of one kind"
        )
    distinct.sort()
    array = np.array(distinct)
    # NumPy drops a text's trailing NULs, and rounds integers that need more than 64 bits.
    is_exact = array.dtype.kind != "f" and array.tolist() == distinct
    return array if is_exact else np.array(distinct, dtype=object)


def named_labels(labels: Any, name: str) -> list[Any]:
    """Labels that name an axis: each once, in the order given."""
    classes, codes = read_labels(labels, name)
    if len(classes) < len(codes):
        twice = classes[np.bincount(codes) > 1]
        raise ValueError(f"{name} names {listed(twice)} more than once")
    return list(classes[codes].tolist())


def spelt_as(labels: list[Any], classes: Array) -> list[Any]:
    """Each label as the class that it stands for, where only the type differs, as in 1 and "1"."""
    return retyped(labels, classes.tolist())


def order_by_name(labels: list[Any], names: list[Any]) -> list[int] | None:
    """Each label's position among `names`, which may be their text; None unless one to one."""
    for key in (str, lambda name: text_key(str(name))):
        position = {key(name): at for at, name in enumerate(names)}
        order = [position.get(key(label), -1) for label in labels]
        if sorted(order) == list(range(len(names))):
            return order
    return None


def positions_in(classes: Array, labels: Any) -> Ints:
    """Each label's position among the classes, or -1."""
    position = {label: code for code, label in enumerate(classes.tolist())}
    labels = labels.tolist() if isinstance(labels, np.ndarray) else labels
    return np.array([position.get(label, -1) for label in labels], dtype=np.intp)


def shuffled_by_class(rows: Ints, labels: Ints, random: np.random.Generator) -> list[Ints]:
    """For each class that has any of these rows, in turn, its rows in a random order."""
    order = random.permutation(rows)
    order = order[np.argsort(labels[order].astype(np.int16), kind="stable")]  # a radix sort
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def read_by_class(
    given: Any, classes: Array, name: str, example: str
) -> list[tuple[int, Any, Any]]:
    """The class position, key and value of each entry of a dict by class. None has no entries."""
    if given is None:
        return []
    if not hasattr(given, "items"):
        raise TypeError(f"{name} must be a dict by class, such as {example}, not {shown(given)}")
    pairs = list(given.items())
    keys = [key for key, _ in pairs]
    positions = positions_in(classes, spelt_as(named_labels(keys, name), classes)).tolist()
    if unknown := [key for key, at in zip(keys, positions, strict=True) if at < 0]:
        raise ValueError(
            f"{name} names the class {listed(unknown)}, but the classes are {listed(classes)}"
            + (example and f"; it is a dict by class, such as {example}")
        )
    if len(set(positions)) < len(positions):
        raise ValueError(f"{name} names one class more than once: {listed(keys)}")
    return [(at, *pair) for at, pair in zip(positions, pairs, strict=True)]
