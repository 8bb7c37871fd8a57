"""The one adapter for a user's own classifier: as a learner, a teacher or a method to compare."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Ints, replaced
from metacost_nb.common.checks import listed, shown, warn
from metacost_nb.learners import scikit_learn as sk
from metacost_nb.learners.black_box import BlackBox, black_box
from metacost_nb.model.predictor import Learner
from metacost_nb.table.cells import Cells
from metacost_nb.table.frame import Frame
from metacost_nb.table.schema import Schema
from metacost_nb.table.tables import as_table, library_of
from metacost_nb.table.training import Sample, TrainingSet

# A black box gets real copies of rows; more values than this would exhaust memory.
MAX_COPIED_VALUES = 10**9
_ROWS_TO_TELL_TEXT = 1000


class BlackBoxLearner(Learner):
    """A function `(X, y) -> model`, or an object with `fit`, which each fit makes afresh.

    It gets the user's own kind of table, their own labels, and a seed if it has none. `options`
    are keywords for each fit, and `role` is what errors call it.
    """

    name = "a black box"
    role = "learner"
    reads_user_table = True
    _config: dict[str, Any] | None = None

    def __init__(self, learner: Any, options: dict[str, Any], role: str = "learner") -> None:
        self.role, self._is_object = role, hasattr(learner, "fit")
        if self._is_object and isinstance(learner, type):
            raise TypeError(
                f"{role} must be an instance; write {learner.__name__}(), with brackets"
            )
        if not self._is_object and not callable(learner):
            named = "the name of a built-in learner, " if role == "learner" else ""
            raise TypeError(
                f"{role} must be {named}a function (X, y) -> model, or an object with fit, "
                f"not {shown(learner)}"
            )
        # Copied now, so that a later refit does not see the user's later changes.
        self._learner = self._copied(learner) if self._is_object else learner
        self._options, self._config = options, sk.current_config()

    @property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        """Those of the function, or of the object's `fit`; none if they cannot be read."""
        return sk.parameters_of(self._learner.fit if self._is_object else self._learner)

    @property
    def takes_weights(self) -> bool:
        return "sample_weight" in self.parameters or self.weight_keyword() is not None

    def prepare(self, training: TrainingSet, weight: float, weight_name: str) -> None:
        weights = training.sample.weights
        if not self.takes_weights:
            if (weights != np.round(weights)).any():
                raise ValueError(
                    f"sample_weight has fractions, but the {self.role} takes no sample_weight "
                    "argument; use whole numbers, which become copies of the rows"
                )
            check_copies(training, weights.sum(), "the sum of sample_weight")
        if self.weight_keyword() is None:
            check_copies(training, weight, weight_name)

    def fit(self, training: TrainingSet, sample: Sample, random: np.random.Generator) -> BlackBox:
        seen, columns = np.unique(sample.labels[sample.rows]), _without_row_numbers(training)
        if not columns:
            seen = sample.class_weights().argmax(axis=0, keepdims=True)
        box = black_box(None, training.classes, self.role, seen)
        if len(seen) == 1:
            return box
        if len(columns) < training.table.n_columns:
            training, box = training.with_columns(columns, True), replaced(box, columns=columns)
        rows, weights, options = sample.rows, sample.weights[sample.rows], {}
        # Copies of a row would fall on both sides of the classifier's own validation split.
        keyword = self.weight_keyword()
        if (weights != 1).any() and self.takes_weights and (keyword or not sample.is_drawn):
            options[keyword or "sample_weight"] = weights
        else:
            rows = np.repeat(rows, weights.astype(np.intp))
        schema = training.schema if self._needs_pandas(training) else None
        box = replaced(box, config=self._config, pandas_schema=schema)
        X, y = box.readable(training.table.take_rows(rows)), training.classes[sample.labels[rows]]
        arguments, keywords = self.extra_arguments(training, rows)
        fresh = self.fresh(random)
        try:
            model = self.fitted(fresh, X, y, *arguments, **keywords | options)
        except ValueError as error:
            # A subclass, such as for a wrong parameter, has its own cause and keeps its type.
            if type(error) is not ValueError or not (texts := _text_columns(training.schema)):
                raise
            raise ValueError(
                f"{error}; the {self.role} raised this on a table with text in {listed(texts, 4)}; "
                "if it takes only numbers, put it in a Pipeline after an encoder, such as "
                "OneHotEncoder(handle_unknown='ignore')"
            ) from error
        return replaced(box, model=model)

    def fresh(self, random: np.random.Generator) -> Any:
        """An unfitted copy of the object, or else the function, seeded where it had no seed."""
        if self._is_object:
            sk.seed_unset(classifier := sk.cloned(self._learner), random)
            return classifier
        seed = self.parameters.get("random_state")
        if seed is None or not (seed.default is None or seed.default is seed.empty):
            return self._learner
        return partial(self._learner, random_state=sk.new_seed(random))

    def fitted(self, fresh: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """The user's own model, from the result of `fresh`."""
        with sk.configured(self._config):
            model = (fresh.fit if self._is_object else fresh)(*arguments, **keywords)
        model = fresh if self._is_object and not hasattr(model, "predict") else model
        self.check_model(model)
        return model

    def extra_arguments(
        self, training: TrainingSet, rows: Ints
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments and keywords that follow `X` and `y`, which hold these rows."""
        return (), self._options

    def check_model(self, model: Any) -> None:
        if not hasattr(model, "predict"):
            raise TypeError(f"the {self.role} gave {shown(model)}, which has no predict method")

    def _copied(self, learner: Any) -> Any:
        try:
            copy = sk.cloned(learner)
        except TypeError as error:
            raise TypeError(
                f"the {self.role} cannot be copied ({error}); pass a function (X, y) -> model "
                "that makes a new one"
            ) from error
        if getattr(copy, "__dict__", {}).get("classes_") is not None:
            warn(
                f"the {self.role} is already fitted, and has no get_params to make it afresh, so "
                "each fit starts from a copy of what it has learnt; pass an unfitted one"
            )
        return copy

    def weight_keyword(self) -> str | None:
        """The keyword that takes row weights, if they would reach every model inside."""
        if not self._is_object:
            return "sample_weight" if "sample_weight" in self.parameters else None
        with sk.configured(self._config):
            return sk.weight_keyword(self._learner)

    def _needs_pandas(self, training: TrainingSet) -> bool:
        """Whether it would fail on the table's text, unless that came as pandas categories."""
        source = training.table.source
        if library_of(source) == "pandas":
            return sk.refuses_text_of(self._learner, source)
        has_text = isinstance(source, Frame) and "categorical" in source.types.values()
        return has_text and sk.reads_pandas(self._learner)


def _without_row_numbers(training: TrainingSet) -> list[int]:
    """The columns that a classifier gets. Text that we leave out stays, since it may encode it."""
    categories = training.schema.categories
    if () not in categories:
        return list(range(len(categories)))
    start = as_table(training.table.take_rows(training.sample.rows[:_ROWS_TO_TELL_TEXT]))
    return [
        j
        for j, known in enumerate(categories)
        if known != ()
        or all(isinstance(v, str) for v in Cells(start.column(j), "X").levels().values)
    ]


def _text_columns(schema: Schema) -> list[str]:
    """An ID column has text too, though it keeps no categories."""
    columns = zip(schema.names, schema.categories, strict=True)
    return [name for name, known in columns if known == () or str in map(type, known or ())]


def check_copies(training: TrainingSet, n_rows: float, name: str) -> None:
    most = max(MAX_COPIED_VALUES // training.table.n_columns, training.table.n_rows)
    if n_rows > most:
        raise ValueError(
            f"{name} is {n_rows:,.0f}, but a black box can be given at most {most:,} rows"
        )
