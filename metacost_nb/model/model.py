"""The fitted model, and the functions that ask it for predictions."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Frozen, Ints
from metacost_nb.common.checks import ConstantModelWarning, listed, shown, warn
from metacost_nb.costs.forms import Costs, bind_costs
from metacost_nb.model.predictor import Predictor
from metacost_nb.model.profile import Profile, warn_of_new_missing
from metacost_nb.model.record import FitRecord, StatedConstraints
from metacost_nb.table.cells import Value
from metacost_nb.table.labels import positions_in
from metacost_nb.table.schema import Encoded, Schema, row_reader


class Estimator(Frozen):
    """Anything fitted that can give class probabilities for new rows."""

    classes: Array
    _schema: Schema
    _model_hint: ClassVar[str]  # if it is no `Model`, how to get one from it
    _class_factors: Floats | None = None

    @property
    def schema(self) -> Schema:
        return self._schema

    @property
    def class_factors(self) -> Floats | None:
        """The weights by class that make its training rows the population, under `class_shares`."""
        return self._class_factors

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self._schema.names

    @property
    def categories(self) -> dict[str, tuple[Value, ...]]:
        """Each categorical feature's sorted values, by name."""
        pairs = zip(self._schema.names, self._schema.categories, strict=True)
        return {name: values for name, values in pairs if values is not None}

    def encode(self, X: Any) -> tuple[Encoded, Ints]:
        """The rows as its predictor reads them, and their positions."""
        data = self._schema.encode(X)
        return data, np.arange(len(data.matrix))

    def _probabilities(self, data: Encoded, rows: Ints) -> Floats:
        raise NotImplementedError


class Model(Estimator):
    """A fitted classifier. It cannot be changed; print it to read it.

    `classes` are the sorted labels. `costs` are those that it was fitted for: None if it is
    cost-blind or had an array of costs for each row. `constraints` are those that it was fitted
    under, and `record` says how to fit it again, if that is known.
    """

    costs: Costs | None
    constraints: StatedConstraints = StatedConstraints()
    record: FitRecord | None = None
    _predictor: Predictor
    _method: str
    _notes: tuple[str, ...] = ()  # lines about the fit, printed below the costs
    _profile: Profile | None = None
    _abridged: tuple[int, ...] = ()  # the features that keep only the categories that it names

    def __getstate__(self) -> dict[str, Any]:
        cached = ("used_features", "_decide_row")
        return {name: value for name, value in vars(self).items() if name not in cached}

    @property
    def predictor(self) -> Predictor:
        return self._predictor

    @property
    def profile(self) -> Profile | None:
        return self._profile

    @property
    def abridged(self) -> tuple[int, ...]:
        return self._abridged

    @property
    def class_factors(self) -> Floats | None:
        factors = self._profile and self._profile.class_factors
        return np.array(factors) if factors else None

    @property
    def size(self) -> int:
        """Its non-empty leaves, rules (without the default) or prototypes; 0 for a black box."""
        return self._predictor.size

    @property
    def n_conditions(self) -> int:
        """Its thresholds, category values named and tests for a missing value.

        A formula adds 1, and a scorecard's lines count in place of its first cut-off. A tree counts
        the branches of each split less one, an ensemble sums its members, and prototypes and black
        boxes count 0.
        """
        return self._predictor.n_conditions

    @property
    def form(self) -> str:
        """For a list, "scorecard" if it has one, "formulas" if a rule does arithmetic, or "rules".

        Any other model is a "tree", "prototypes", an "ensemble" or a "black box".
        """
        return self._predictor.form

    @property
    def rules(self) -> list[Any]:
        """A list's rules as data, and last its default. `parse_rules` takes them back."""
        return self._predictor.stated(self._schema, self.classes.tolist())[1]

    @property
    def definitions(self) -> list[str]:
        """The lines that define a list's named formulas and its scorecard."""
        return self._predictor.stated(self._schema, self.classes.tolist())[0]

    @property
    def weights(self) -> Floats:
        """An ensemble's weight for each member, summing to 1; 0 for a member that was dropped."""
        weights: Floats | None = getattr(self._predictor, "weights", None)
        if weights is None:
            raise AttributeError("only a model from fit_ensemble has weights")
        return weights

    def predict(self, X: Any) -> Array:
        """The label for each row of `X`, which needs only the columns that the model uses."""
        if (label := self._decide_row(X)) is not None:
            return self.classes[label : label + 1].copy()
        return self.classes[self._predictor.decide(*self.encode(X))]

    @cached_property
    def used_features(self) -> tuple[int, ...]:
        """The positions in `feature_names` of the columns that it reads."""
        used = self._predictor.used_features()
        return tuple(range(len(self._schema.names)) if used is None else sorted(used))

    @cached_property
    def _decide_row(self) -> Callable[[Any], int | None]:
        """A list's quick way with one row. It gives None for more, or if a warning may be due."""
        if (predictor := self._predictor).kind != "rules":
            return lambda X: None
        read = row_reader(self._schema, self.used_features)
        columns = self._profile.columns if self._profile else ()
        never_blank = {c.feature for c in columns if not c.n_missing} & set(self.used_features)

        def decide(X: Any) -> int | None:
            if (row := read(X)) is None or math.isnan(sum(map(row.__getitem__, never_blank))):
                return None
            return predictor.decide_row(row)

        return decide

    def encode(self, X: Any) -> tuple[Encoded, Ints]:
        is_missing = self._predictor.unseen_is_missing
        data = self._schema.encode(X, self.used_features, unseen_is_missing=is_missing)
        if self._profile is not None:
            exempt = self._abridged if is_missing else ()
            warn_of_new_missing(self._profile, data.matrix, self._schema, exempt)
        return data, np.arange(len(data.matrix))

    def _probabilities(self, data: Encoded, rows: Ints) -> Floats:
        return self._predictor.probabilities(data, rows)

    def __str__(self) -> str:
        lines = self._predictor.describe(self._schema, self.classes.tolist())
        return "\n".join([*self.heading, *lines])

    @property
    def heading(self) -> list[str]:
        """The lines that are printed above the model: its method, costs and notes."""
        if self.costs is None:
            return [self._method, *self._notes]
        weights = self._predictor.class_weights()
        truths = np.arange(len(self.classes)) if weights is None else np.flatnonzero(weights)
        return [self._method, self.costs._in_words(truths), *self._notes]

    def _repr_html_(self) -> str | None:
        return self._predictor.html(self.heading, self._schema, self.classes.tolist())

    def __repr__(self) -> str:
        return f"<Model: {self._method}; size {self.size}; classes {listed(self.classes)}>"


def warn_if_constant(model: Model, cause: str) -> None:
    labels = model._predictor.possible_classes()
    if labels is not None and len(labels) == 1:
        only = shown(model.classes[labels[0]])
        warn(f"the model gives only one answer, {only}: {cause}", ConstantModelWarning)


def predict(model: Model, X: Any) -> Array:
    """The label for each row of `X`."""
    return as_model(model).predict(X)


def predict_proba(model: Estimator, X: Any) -> Floats:
    """Rows x classes: estimates of the real class probabilities, from a `Model` or a `Bag`."""
    estimator = model if isinstance(model, Estimator) else as_model(model)
    return estimator._probabilities(*estimator.encode(X))


def expected_costs(model: Estimator, X: Any, C: Any = None) -> Floats:
    """Rows x classes: the risk of each prediction, under `C` or else the model's own costs."""
    return risks_of(model, predict_proba(model, X), C, X)[1]


def risks_of(model: Estimator, probabilities: Floats, C: Any, X: Any) -> tuple[Array, Floats]:
    """The classes that the model and the costs name, and each row's risk of predicting each."""
    C, n_rows = costs_of(model, C), len(probabilities)
    classes, matrix = bind_costs(C, model.classes, n_rows, X=X, schema=model._schema)
    if len(classes) > len(model.classes):
        matrix = matrix[..., positions_in(classes, model.classes)]
    with np.errstate(under="ignore"):
        return classes, np.asarray(np.matmul(matrix, probabilities[:, :, None])[:, :, 0])


def costs_of(model: Any, C: Any) -> Any:
    """`C`, or else the model's own costs. The model may be a user's own classifier."""
    if C is None and (C := getattr(model, "costs", None)) is None:
        raise ValueError("pass C: this model was fitted without costs, or with costs row by row")
    return C


def class_shares_of(model: Model) -> dict[Any, float] | None:
    """The real base rates that it was fitted for, if any were given."""
    if model.class_factors is None or (weights := model.predictor.class_weights()) is None:
        return None
    real = weights * model.class_factors
    shares = zip(model.classes.tolist(), (real / real.sum()).tolist(), strict=True)
    return {label: share for label, share in shares if share}


def as_model(model: Any) -> Model:
    if not isinstance(model, Model):
        hint = f"; {model._model_hint}" if isinstance(model, Estimator) else ""
        raise TypeError(f"model must be a metacost_nb Model, not a {type(model).__name__}{hint}")
    return model


def require_exportable(model: Any, verb: str) -> Model:
    """The model, if we know all that defines it. `verb` is what cannot be done otherwise."""
    if as_model(model)._predictor.kind is None:
        raise ValueError(
            f"a black-box model cannot be {verb}, since its predictions come from the learner's "
            'own code; fit with learner="rules", "tree" or "lvq", or use distill'
        )
    return as_model(model)
