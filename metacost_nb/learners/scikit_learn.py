"""The conventions of scikit-learn that a user's classifier may follow. Nothing here imports it."""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib.util import find_spec
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.table.schema import Schema

# Their classifiers take categories from a pandas frame, and from no other kind of table.
_BOOSTERS = ("lightgbm", "xgboost")
_PANDAS_READERS = (*_BOOSTERS, "sklearn")
_GRIDS = {"param_grid", "param_distributions", "search_spaces"}


def parameters_of(function: Any) -> Mapping[str, inspect.Parameter]:
    """Those of its signature, or none if that cannot be read."""
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def takes_costs(parameters: Mapping[str, inspect.Parameter]) -> bool:
    """Whether a fit's third argument is the costs. An optional one is more often, say, weights."""
    given = parameters.values()
    placed = [p for p in given if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(placed) < 3:
        return any(p.kind is p.VAR_POSITIONAL for p in given)
    third = placed[2]
    is_required = third.default is third.empty and third.name != "sample_weight"
    return is_required or (third.default is None and third.name in ("C", "costs"))


def has_params(value: Any) -> bool:
    """Whether `get_params` works; it fails on a subclass that does not store its arguments."""
    try:
        return not isinstance(value, type) and isinstance(value.get_params(), dict)
    except AttributeError:
        return False


def cloned(value: Any) -> Any:
    """An estimator made afresh from its parameters, or a deep copy of anything else."""
    if type(value) in (list, tuple):
        return type(value)(map(cloned, value))
    if has_params(value):
        with suppress(RuntimeError, TypeError):  # if its parameters do not rebuild it
            if hasattr(value, "__sklearn_clone__"):
                return value.__sklearn_clone__()
            own = {name: each for name, each in value.get_params().items() if "__" not in name}
            return type(value)(**{name: cloned(each) for name, each in own.items()})
    return copy.deepcopy(value)


def seed_unset(classifier: Any, random: np.random.Generator) -> None:
    """Give a seed to each `random_state` that is None, those of a pipeline's steps included."""
    if has_params(classifier) and hasattr(classifier, "set_params"):
        for name, value in sorted(classifier.get_params().items()):
            if value is None and name.rpartition("__")[2] == "random_state":
                classifier.set_params(**{name: new_seed(random)})
    elif getattr(classifier, "random_state", 0) is None:
        classifier.random_state = new_seed(random)


def new_seed(random: np.random.Generator) -> int:
    return int(random.integers(2**31))  # the most that every library takes


def weight_keyword(classifier: Any) -> str | None:
    """The keyword by which `fit` takes row weights and hands them to every model inside."""
    parameters = classifier.get_params() if has_params(classifier) else {}
    inner = [each for each in parameters.values() if has_params(each) and hasattr(each, "predict")]
    if inner and (current_config() or {}).get("enable_metadata_routing"):
        return None  # it would refuse weights that its parts had not requested
    if "steps" in parameters:  # a pipeline
        if any(hasattr(step, "fit_resample") for _, step in parameters["steps"]):
            return None  # the weights would not follow its rows
        name, last = parameters["steps"][-1]
        return (keyword := weight_keyword(last)) and f"{name}__{keyword}"
    for name in _GRIDS & parameters.keys():  # a search passes on its keywords
        keywords = set(map(weight_keyword, _candidates(parameters["estimator"], parameters[name])))
        return keywords.pop() if len(keywords) == 1 else None
    fits = [each.fit for each in (classifier, *inner)]
    return "sample_weight" if all("sample_weight" in parameters_of(f) for f in fits) else None


def _candidates(estimator: Any, grids: Any) -> Iterator[Any]:
    """A search's estimator, and a copy of it with each part that its grids would swap in."""
    yield estimator
    for grid in [grids] if isinstance(grids, Mapping) else grids:
        for name, values in grid.items():
            for part in filter(has_params, values if isinstance(values, (list, tuple)) else ()):
                yield cloned(estimator).set_params(**{name: part})


def current_config() -> dict[str, Any] | None:
    """What `sklearn.set_config` has set. It is kept for each thread, so workers must be told."""
    sklearn = sys.modules.get("sklearn")
    return None if sklearn is None else sklearn.get_config()


def configured(config: dict[str, Any] | None) -> AbstractContextManager[Any]:
    known = current_config()
    if config is None or known is None:
        return nullcontext()
    settings = {name: value for name, value in config.items() if name in known}
    context: AbstractContextManager[Any] = sys.modules["sklearn"].config_context(**settings)
    return context


def reads_pandas(classifier: Any) -> bool:
    return _package_of(classifier) in _PANDAS_READERS and find_spec("pandas") is not None


def refuses_text_of(classifier: Any, frame: Any) -> bool:
    """Whether a pandas frame has text that this classifier would take only as categories.

    Any other may be a pipeline that picks or encodes those columns itself.
    """
    has_text = any(dtype.kind in "OU" and str(dtype) != "category" for dtype in frame.dtypes)
    return has_text and _package_of(classifier) in _BOOSTERS


def _package_of(classifier: Any) -> str:
    return type(classifier).__module__.partition(".")[0]


def as_pandas(matrix: Floats, schema: Schema) -> Any:
    """Encoded rows as a frame, whose categorical columns have all the training categories."""
    import pandas as pd

    columns = {}
    for name, known, values in zip(schema.names, schema.categories, matrix.T, strict=True):
        if known is not None:
            values = pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), known)
        columns[name] = values
    return pd.DataFrame(columns)
