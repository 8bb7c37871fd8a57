"""MetaCost: bag, relabel each row with its least-risk class, and fit one model to that."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

from metacost_nb.core.arrays import Array, Floats
from metacost_nb.core.costs import bind_costs, warn_if_one_answer
from metacost_nb.core.labels import positions_in
from metacost_nb.core.model import Model, new_model, warn_if_constant
from metacost_nb.core.parallel import Progress, Seed, Workers, stream
from metacost_nb.core.risk import least_risk
from metacost_nb.core.training import Sample, training_set
from metacost_nb.metacost.bagging import Bag, fit_bag, recipe_for
from metacost_nb.metacost.learners import as_learner


def fit(
    X: Any,
    y: Any,
    C: Any,
    m: int = 50,
    n: int | None = None,
    p: bool = True,
    q: bool = False,
    *,
    learner: Any = "rules",
    learner_options: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Model:
    """Fit one model of low expected cost with MetaCost (Domingos 1999, Table 1).

    `C[i, j]` is the cost of predicting class i when the truth is j, classes sorted. It may also
    be a dict of the cost of missing each class, a `cost_matrix`, or a matrix for each row.

    `m` models are fitted, each to `n` rows drawn with replacement (by default, as many as there
    are). They vote with their probabilities if `p`, else with their answers. If `q`, all vote on
    every row; else only those that did not train on it. `learner` is "rules", "tree", a function
    `(X, y) -> model`, or an object with `fit`.
    """
    workers, method = Workers(n_jobs, executor, progress), as_learner(learner, learner_options)
    training = training_set(X, y, sample_weight, feature_names, categorical_features)
    recipe = recipe_for(training, method, m, n, p, q, random_state)
    classes, matrix = bind_costs(C, training.classes, len(training.matrix))
    return _fit_relabelled(fit_bag(training, recipe, workers), classes, matrix)


def bag(
    X: Any,
    y: Any,
    m: int = 50,
    n: int | None = None,
    p: bool = True,
    q: bool = False,
    *,
    learner: Any = "rules",
    learner_options: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Bag:
    """The part of `fit` that needs no costs. Pass the result to `refit` or `predict_proba`."""
    workers, method = Workers(n_jobs, executor, progress), as_learner(learner, learner_options)
    training = training_set(X, y, sample_weight, feature_names, categorical_features).detached()
    return fit_bag(training, recipe_for(training, method, m, n, p, q, random_state), workers)


def refit(bag: Bag, C: Any) -> Model:
    """The model that `fit` would give for these costs, at the price of one plain fit."""
    if not isinstance(bag, Bag):
        raise TypeError(f"refit needs the result of bag(X, y), not a {type(bag).__name__}")
    return _fit_relabelled(bag, *bind_costs(C, bag.classes, len(bag.probabilities)))


def _fit_relabelled(bag: Bag, classes: Array, matrix: Floats) -> Model:
    training, recipe = bag._training.over(classes), bag._recipe
    labels = least_risk(bag.probabilities, matrix, positions_in(classes, bag.classes))
    relabelled = Sample(labels, training.sample.weights, len(classes))
    predictor = recipe.learner.fit(training, relabelled, stream(recipe.seed))
    predictor = predictor.recounted(training, training.sample)
    model = new_model(f"MetaCost over {recipe}", predictor, training.schema, classes, matrix)
    if not warn_if_one_answer(classes, matrix):
        warn_if_constant(model, "at these costs, nothing found in X makes another answer pay")
    return model
