"""C4.5 and C4.5RULES as learners, and the functions that fit them without costs."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.c45.growing.categories import MAX_SUBSET_CATEGORIES
from metacost_nb.c45.growing.grow import grow
from metacost_nb.c45.measures import WEIGHT_TOLERANCE
from metacost_nb.c45.nodes import GrownTree
from metacost_nb.c45.options import Options
from metacost_nb.c45.pruning import prune
from metacost_nb.c45.rules.induce import induce_rules
from metacost_nb.c45.tree import Tree
from metacost_nb.common.checks import shown, warn
from metacost_nb.model.building import fitted_model
from metacost_nb.model.model import Model, warn_if_constant
from metacost_nb.model.predictor import Learner, Predictor
from metacost_nb.model.record import fit_record
from metacost_nb.runtime.parallel import Seed, root_seed, stream
from metacost_nb.table.training import Sample, TrainingSet, training_set


class _C45Learner(Learner):
    def __init__(self, options: Options, n_drawn: int = 0) -> None:
        self.options, self._n_drawn = options.checked(), n_drawn

    def with_features_per_split(self, n_columns: int) -> Learner:
        return type(self)(self.options, n_columns)

    def skips_unused_rows(self, training: TrainingSet) -> bool:
        return len(training.ranks.sorted_columns) == 0

    def _grow(
        self, training: TrainingSet, sample: Sample, random: np.random.Generator
    ) -> GrownTree:
        seed = int(random.integers(2**62)) if self._n_drawn else 0
        return grow(training, sample, self.options, self._n_drawn, seed)

    def prepare(self, training: TrainingSet, weight: float, weight_name: str) -> None:
        n_categories = training.ranks.n_categories
        if self.options.subsets and n_categories.max() > MAX_SUBSET_CATEGORIES:
            name = training.schema.names[n_categories.argmax()]
            raise ValueError(
                f"subsets=True takes at most {MAX_SUBSET_CATEGORIES:,} categories a column, "
                f"but column {shown(name)} has {n_categories.max():,}"
            )
        if weight < 2 * self.options.min_cases - WEIGHT_TOLERANCE:
            warn(
                f"{weight_name} is {weight:g}, too small for any split, which needs "
                f"2 * min_cases = {2 * self.options.min_cases} rows (a weight counts rows)"
            )


class TreeLearner(_C45Learner):
    name = "C4.5 tree"

    def fit(self, training: TrainingSet, sample: Sample, random: np.random.Generator) -> Predictor:
        grown = self._grow(training, sample, random)
        if not self.options.prune:
            return Tree(*grown.arrays)
        return Tree(*prune(grown, training.matrix, sample, self.options.confidence))


class RulesLearner(_C45Learner):
    name = "C4.5 rules"

    def fit(self, training: TrainingSet, sample: Sample, random: np.random.Generator) -> Predictor:
        return induce_rules(
            self._grow(training, sample, random), training, sample, self.options, random
        )


def fit_tree(
    X: Any,
    y: Any,
    *,
    min_cases: int = 2,
    confidence: float = 0.25,
    subsets: bool = False,
    prune: bool = True,
    max_depth: int | None = None,
    sample_weight: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
) -> Model:
    """Fit a C4.5 (release 8) decision tree, blind to costs.

    A test needs two branches of `min_cases` rows. A lower `confidence` prunes harder. `subsets`
    lets one branch take several categories.
    """
    learner = TreeLearner(Options(min_cases, confidence, subsets, prune, max_depth))
    training = training_set(X, y, sample_weight, feature_names, categorical_features)
    return _fit_blind(learner, training, seed=None)


def fit_rules(
    X: Any,
    y: Any,
    *,
    min_cases: int = 2,
    confidence: float = 0.25,
    subsets: bool = False,
    prune: bool = True,
    max_depth: int | None = None,
    random_state: Seed = 0,
    sample_weight: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
) -> Model:
    """Fit an ordered list of rules with C4.5RULES, blind to costs.

    The options are those of `fit_tree`. With `prune=False` each leaf of the unpruned tree becomes
    a rule as it stands. `random_state` seeds the search among many candidate rules.
    """
    learner = RulesLearner(Options(min_cases, confidence, subsets, prune, max_depth))
    training = training_set(X, y, sample_weight, feature_names, categorical_features)
    return _fit_blind(learner, training, root_seed(random_state))


def _fit_blind(learner: _C45Learner, training: TrainingSet, seed: int | None) -> Model:
    learner.prepare(training, training.sample.weights.sum(), "the total weight of the rows")
    predictor = learner.fit(training, training.sample, stream(seed or 0))
    record = fit_record(training, seed, learner.options._asdict())
    model = fitted_model(f"{learner.name}, cost-blind", predictor, training, record=record)
    warn_if_constant(model, "no test on X predicts y well enough to keep")
    return model
