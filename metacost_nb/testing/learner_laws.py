"""`check_learner`: the laws that MetaCost and distilling rely on, run on a user's classifier."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from itertools import permutations
from traceback import walk_tb
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import whole_number
from metacost_nb.learners.adapter import BlackBoxLearner
from metacost_nb.learners.black_box import BlackBox, black_box, unencoded
from metacost_nb.runtime.parallel import Seed, root_seed, stream
from metacost_nb.table.tables import as_table

# Text that is not in sorted order, and numbers that are not positions.
_LABELS = (["oak", "ash", "fir", "elm", "yew", "box"], [7, -2, 4, 1, 12, 0])
# Enough for a classifier's own five-fold split, and for leaves of twenty rows.
_CLASS_SIZES = (25, 50)
# The classes lie so far apart that a classifier which learns at all gets this share right.
_LEARNT = 0.9
# Threads may add in another order from one fit to the next.
_TOLERANCE = 1e-6


class Example(NamedTuple):
    X: Floats
    y: Array


class Subject:
    """The classifier under test, always under one seed."""

    def __init__(self, learner: Any, seed: int) -> None:
        self.adapter, self._seed = BlackBoxLearner(learner, {}, "classifier"), seed

    def fresh(self) -> Any:
        return self.adapter.fresh(stream(self._seed))

    def fit(self, example: Example, reused: Any = None, **keywords: Any) -> BlackBox:
        classifier = self.fresh() if reused is None else reused
        model = self.adapter.fitted(classifier, example.X.copy(), example.y.copy(), **keywords)
        return black_box(model, np.unique(example.y), "classifier")


# A law says how the example breaks it, or gives None.
Law = Callable[[Subject, Example], str | None]


def check_learner(
    learner: Any, *, examples: int = 6, max_classes: int = 4, random_state: Seed = 0
) -> None:
    """Raise `AssertionError`, with the law and a small example, if the learner breaks a law.

    `learner` is a function `(X, y) -> model` or an object with `fit`, as `fit` takes. It is given
    `examples` small arrays of positive numbers, each with up to `max_classes` classes.
    """
    examples, seed = whole_number(examples, "examples"), root_seed(random_state)
    max_classes = whole_number(max_classes, "max_classes", least=2, most=len(_LABELS[0]))
    subject = Subject(learner, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of convergence and the like, on such small tables
        for number in range(examples):
            n_classes = max_classes - number // 2 % (max_classes - 1)
            example = _example(_LABELS[number % 2][:n_classes], stream(seed, number))
            for law in _LAWS:
                _check(law, subject, example)


def _example(labels: list[Any], random: np.random.Generator) -> Example:
    """Classes of unequal sizes, each large in a column of its own."""
    sizes = random.choice(np.arange(*_CLASS_SIZES), len(labels), replace=False)
    codes = np.repeat(np.arange(len(labels)), sizes)
    codes = np.concatenate([codes[:1], random.permutation(codes[1:])])
    X = random.uniform(0, 2, (len(codes), len(labels))) + 4 * np.eye(len(labels))[codes]
    return Example(X.round(2), np.array(labels)[codes])


def _check(law: Law, subject: Subject, example: Example) -> None:
    def outcome(tried: Example) -> str | Exception | None:
        try:
            return law(subject, tried)
        except Exception as error:
            return error

    if (failure := outcome(example)) is None:
        return
    # Shrinking: keep any smaller example that fails in the same way.
    is_smaller = True
    while is_smaller:
        is_smaller = False
        for smaller in _smaller(example):
            found = outcome(smaller)
            if type(found) is type(failure) and _origin(found) == _origin(failure):
                example, failure, is_smaller = smaller, found, True
                break
    cause = failure if isinstance(failure, Exception) else None
    raise AssertionError(
        f"The learner breaks this law: {law.__doc__}\n{failure if cause is None else repr(cause)}\n"
        f"X = np.array({example.X.tolist()})\ny = np.array({example.y.tolist()})"
    ) from cause


def _origin(failure: object) -> list[int]:
    """The lines that an error came through. Too small a table may raise another of its type."""
    return [line for _, line in walk_tb(getattr(failure, "__traceback__", None))]


def _smaller(example: Example) -> Iterator[Example]:
    """The example without a run of rows, the longest runs first, or without a column."""
    X, y = example
    for length in (len(y) >> halvings for halvings in range(1, len(y).bit_length())):
        for start in range(0, len(y), length):
            kept = np.delete(np.arange(len(y)), slice(start, start + length))
            if len(np.unique(y[kept])) > 1:
                yield Example(X[kept], y[kept])
    if X.shape[1] > 1:
        yield from (Example(np.delete(X, j, axis=1), y) for j in range(X.shape[1]))


def _predictions(box: BlackBox, X: Floats) -> Ints:
    return box.decide(unencoded(as_table(X)), np.arange(len(X)))


def _probabilities(box: BlackBox, X: Floats) -> Floats:
    """Its probabilities, or else its predictions as certainties."""
    if box.has_probabilities:
        return box.probabilities(unencoded(as_table(X)), np.arange(len(X)))
    return np.asarray(np.eye(len(box.classes))[_predictions(box, X)])


def _outputs(box: BlackBox, X: Floats) -> Floats:
    """All that it says of the rows, and of points between them, where models differ most."""
    outputs = []
    for points in (X, (X + np.roll(X, 1, axis=0)) / 2):
        try:
            outputs += [_predictions(box, points), _probabilities(box, points)]
        except ValueError:
            if points is X:  # it may refuse a point that is far from every row
                raise
    return np.column_stack(outputs)


def _differ(first: Floats, second: Floats) -> bool:
    return first.shape != second.shape or not np.allclose(first, second, rtol=0, atol=_TOLERANCE)


def _relabelled(example: Example) -> Example:
    """The same rows, each with the next class's label."""
    classes, codes = np.unique(example.y, return_inverse=True)
    return Example(example.X, np.roll(classes, -1)[codes])


def _fits(subject: Subject, example: Example) -> None:
    """it fits, and predicts one of the labels for each row."""
    _predictions(subject.fit(example), example.X)


def _leaves_inputs(subject: Subject, example: Example) -> str | None:
    """inputs are not changed in place."""
    given = {"X": example.X, "y": example.y, "sample_weight": np.arange(len(example.y)) % 2 + 1.0}
    X, y, weights = copies = [array.copy() for array in given.values()]
    keyword = subject.adapter.weight_keyword()
    model = subject.adapter.fitted(subject.fresh(), X, y, **({keyword: weights} if keyword else {}))
    for name, copy in zip(given, copies, strict=True):
        if not np.array_equal(given[name], copy):
            return f"fit changed {name}"
    for method in ("predict", "predict_proba"):
        getattr(model, method, len)(X)
        if not np.array_equal(X, example.X):
            return f"{method} changed X"
    return None


def _keeps_classes(subject: Subject, example: Example) -> str | None:
    """no class is lost, however rare."""
    X, y = example
    classes = np.unique(y)
    for rare in (None, classes[0], classes[-1]):
        is_kept = (y != rare) | (np.cumsum(y == rare) == 1)
        try:
            box = subject.fit(Example(X[is_kept], y[is_kept]))
        except ValueError:  # to refuse a class of one row is not to lose it
            continue
        where = "" if rare is None else f", with only the first row of {rare.item()!r} kept"
        known = list(getattr(box.model, "classes_", classes))
        if lost := [label for label in classes.tolist() if label not in known]:
            return f"classes_ lacks {lost}{where}"
        if not hasattr(box.model, "predict_proba"):
            continue
        given = np.asarray(box.model.predict_proba(X[is_kept]))
        if given.ndim == 2 and given.shape[1] < len(classes):
            return f"predict_proba has {given.shape[1]} columns for {len(classes)} classes{where}"
        # One column of zeros is a lost class; a constant model, with only one other, is not.
        if rare is None and given.ndim == 2 and 1 < given.any(axis=0).sum() < len(classes):
            return "predict_proba gives a class no probability on any row"
    return None


def _gives_distributions(subject: Subject, example: Example) -> None:
    """probabilities have a column for each class, are not negative, and sum to 1."""
    _probabilities(subject.fit(example), example.X)


def _orders_columns(subject: Subject, example: Example) -> str | None:
    """probability columns are in the order of classes_, or else of the sorted labels."""
    box = subject.fit(example)
    likeliest = _probabilities(box, example.X).argmax(axis=1)
    truths = box.classes.searchsorted(example.y)
    for order in map(np.array, permutations(range(len(box.classes)))):
        if (order[likeliest] == truths).mean() >= _LEARNT > (likeliest == truths).mean() + 0.1:
            return f"the columns for {box.classes.tolist()} hold {box.classes[order].tolist()}"
    return None


def _forgets(subject: Subject, example: Example) -> str | None:
    """no state is kept between fits."""
    other, reused = _relabelled(example), subject.fresh()
    first = subject.fit(example)
    expected = _outputs(first, example.X)
    is_stable = not _differ(expected, _outputs(first, example.X))
    is_repeatable = not _differ(expected, _outputs(subject.fit(example), example.X))
    subject.fit(other, reused)
    if is_stable and _differ(expected, _outputs(first, example.X)):
        return "a model changed when another was fitted"
    if is_repeatable and _differ(expected, _outputs(subject.fit(example, reused), example.X)):
        return "a fit gave another model after a fit to other labels"
    return None


def _repeats(subject: Subject, example: Example) -> str | None:
    """one seed gives one result."""
    first, second = (_outputs(subject.fit(example), example.X) for _ in range(2))
    if _differ(first, second):
        return "two fits differ: it draws without a seed, or its fits share some state"
    return None


def _uses_weights(subject: Subject, example: Example) -> str | None:
    """sample_weight, if it is taken, is not ignored."""
    if (keyword := subject.adapter.weight_keyword()) is None:
        return None
    both = Example(*map(np.concatenate, zip(example, _relabelled(example), strict=True)))
    weights = np.repeat([9.0, 1.0], len(example.y))
    first, second = (
        subject.fit(both, **{keyword: each.copy()}) for each in (weights, weights[::-1])
    )
    if not _differ(_outputs(first, example.X), _outputs(second, example.X)):
        return "with each row given twice under two labels, it did not matter which weighed more"
    return None


# A fault is reported under the first law that it breaks, so the more specific come first.
_LAWS: tuple[Law, ...] = (
    _fits,
    _leaves_inputs,
    _keeps_classes,
    _gives_distributions,
    _forgets,
    _repeats,
    _orders_columns,
    _uses_weights,
)
