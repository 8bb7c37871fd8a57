"""A fitting function as a scikit-learn classifier, without depending on scikit-learn."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.checks import listed, shown
from metacost_nb.common.pickling import pickled
from metacost_nb.costs.forms import bind_costs, stated_costs
from metacost_nb.costs.risk import least_risk
from metacost_nb.costs.scores import mean_cost
from metacost_nb.estimator.conventions import Requester, recoded_classes
from metacost_nb.learners.scikit_learn import has_params, parameters_of, takes_costs
from metacost_nb.model.model import Estimator, Model, predict_proba
from metacost_nb.table.labels import positions_in, read_labels
from metacost_nb.table.tables import as_table

_PACKAGE = sys.modules["metacost_nb"]
# What `fit` passes, and so is no parameter.
_DATA = ("X", "y", "sample_weight", "groups")


def as_estimator(function: Callable[..., Any], C: Any = None, **options: Any) -> Classifier:
    """A scikit-learn classifier that fits with `function(X, y, C, **options)`.

    `function` is any fitting function, such as `distill` or `fit`. `C` and each of its options is
    a parameter that a search can set. After `fit`, `.model_` is what the function returned.
    """
    if not callable(function):
        raise TypeError(f"function must be one such as distill or fit, not {shown(function)}")
    return Classifier(function, C).set_params(**options)


@pickled
class Classifier(Requester):
    """The result of `as_estimator`. Its parameters read and set as attributes too."""

    _estimator_type = "classifier"  # in place of the tags, before scikit-learn 1.6
    _decoded: Array | None = None  # the class that each label stands for, if they are codes

    def __init__(self, function: Callable[..., Any], C: Any = None, **options: Any) -> None:
        self.function, self.C, self._options = function, C, options

    def __getattr__(self, name: str) -> Any:
        if _is_parameter(name) and name in (parameters := self.get_params(deep=False)):
            return parameters[name]
        raise AttributeError(f"this estimator has no attribute {name!r}")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        assigned = {name: value for name, value in vars(self).items() if _is_parameter(name)}
        parameters = _defaults(self.function) | self._options | assigned
        for name, value in list(parameters.items()):
            if deep and has_params(value):
                parameters |= {f"{name}__{key}": each for key, each in value.get_params().items()}
        return parameters

    def set_params(self, **params: Any) -> Classifier:
        taken = parameters_of(params.get("function", self.function))
        known = sorted({*taken, *self.get_params(deep=False)} - set(_DATA))
        takes_any = any(each.kind is each.VAR_KEYWORD for each in taken.values())
        for key in sorted(params, key=len):  # an estimator before its own parameters
            name, _, inner = key.partition("__")
            if name not in known and not takes_any:
                raise ValueError(f"{shown(name)} is none of the parameters: {listed(known, 30)}")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            elif name in vars(self):
                setattr(self, name, params[key])
            else:
                self._options = self._options | {name: params[key]}
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Classifier:
        X, y = self._validated(X, y=y)
        options, (labels, codes) = self._changed_options(), read_labels(y)
        if sample_weight is not None:
            options["sample_weight"] = np.asarray(sample_weight)
        if groups is not None:
            options["groups"] = groups
        C = options.pop("C", None)
        if (names := recoded_classes(C, labels)) is not None:
            y = names[labels][codes]
            C = stated_costs(C, names)  # for a fold that lacks a class
        costs = [C] if C is not None and takes_costs(parameters_of(self.function)) else []
        model = self.function(X, y, *costs, **options)
        if not isinstance(model, Estimator):
            raise TypeError(f"function gave {shown(model)}, which is not a metacost_nb model")
        if isinstance(model, Model) and self.C is not None and not costs:
            raise ValueError("this function takes no costs, so its model would ignore C")
        table = as_table(X)
        self.model_, self.n_features_in_ = model, table.n_columns
        self.classes_, self._decoded = labels, names
        vars(self).pop("feature_names_in_", None)
        if table.names is not None:
            self.feature_names_in_ = np.array(table.names, object)
        return self

    def predict(self, X: Any) -> Array:
        """The model's labels. A bag or a teacher has none, so those of least expected cost."""
        model, X = self._fitted(), self._validated(X, reset=False)
        if isinstance(model, Model):
            labels = model.predict(X)
        else:
            shares, C = predict_proba(model, X), {} if self.C is None else self.C
            classes, matrix = bind_costs(
                C, model.classes, len(shares), allow_absent=True, X=X, schema=model.schema
            )
            labels = classes[least_risk(shares, matrix, positions_in(classes, model.classes))]
        return labels if self._decoded is None else positions_in(self._decoded, labels)

    def predict_proba(self, X: Any) -> Floats:
        """Real probabilities of `classes_`, which leaves out a class such as "refer"."""
        model = self._fitted()
        shares = predict_proba(model, self._validated(X, reset=False))
        names = self.classes_ if self._decoded is None else self._decoded[self.classes_]
        return shares[:, positions_in(model.classes, names)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, as for every scikit-learn classifier. To tune by cost, use `cost_scorer`."""
        return 1 - mean_cost(y, self.predict(X), {}, sample_weight=sample_weight)

    def set_fit_request(self, **aliases: bool | str | None) -> Any:
        return self._set_request("fit", aliases)

    def _default_requests(self) -> dict[str, tuple[str, ...]]:
        taken = ("groups",) if "groups" in parameters_of(self.function) else ()
        return {"fit": ("sample_weight", *taken), "score": ("sample_weight",)}

    def _changed_options(self) -> dict[str, Any]:
        """`C` and the options, without those that have their default."""
        defaults = _defaults(self.function) | {"function": self.function, "C": None}
        parameters = ({"C": self.C} | self.get_params(deep=False)).items()
        return {k: v for k, v in parameters if k not in defaults or v is not defaults[k]}

    def _validated(self, X: Any, **arguments: Any) -> Any:
        """Where scikit-learn is in use, an array gets its checks and errors. A table gets ours."""
        validate = getattr(sys.modules.get("sklearn.utils.validation"), "validate_data", None)
        is_array = type(X) is np.ndarray and X.dtype.names is None
        is_convertible = hasattr(X, "toarray") or not hasattr(X, "__len__")
        if validate is None or not (is_array or is_convertible):
            return (X, arguments["y"]) if "y" in arguments else X
        checked = validate(self, X, dtype=None, ensure_all_finite=False, **arguments)
        if "y" in arguments and checked[1].dtype.kind == "f":
            from sklearn.utils.multiclass import check_classification_targets

            check_classification_targets(checked[1])
        return checked

    def _fitted(self) -> Estimator:
        if not hasattr(self, "model_"):
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", ValueError)
            raise error("this estimator is not fitted yet; call its fit first")
        return self.model_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=True, string=True)
        targets = TargetTags(required=True)
        return Tags("classifier", targets, classifier_tags=ClassifierTags(), input_tags=inputs)

    def __getstate__(self) -> dict[str, Any]:
        """Our own functions are pickled by their public names."""
        name = getattr(self.function, "__name__", "")
        is_ours = name in _PACKAGE.__all__ and getattr(_PACKAGE, name) is self.function
        return vars(self) | ({"function": name} if is_ours else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        function = state["function"]
        function = getattr(_PACKAGE, function) if isinstance(function, str) else function
        vars(self).update(state, function=function)

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", repr(self.function))
        options = [f"{key}={value!r}" for key, value in self._changed_options().items()]
        return f"as_estimator({', '.join([name, *options])})"


def _defaults(function: Any) -> dict[str, Any]:
    return {
        name: parameter.default
        for name, parameter in parameters_of(function).items()
        if parameter.default is not parameter.empty and name not in _DATA
    }


def _is_parameter(name: str) -> bool:
    return not (name.startswith("_") or name.endswith("_"))
