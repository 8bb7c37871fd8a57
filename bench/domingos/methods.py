"""The methods of Tables 2 to 5, each as a way from one training split to a model for any costs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import metacost_nb as mc
from metacost_nb.c45.learners import RulesLearner
from metacost_nb.c45.options import Options
from metacost_nb.common.arrays import Bools, Floats, Ints, replaced
from metacost_nb.experiments.methods import class_weights
from metacost_nb.metacost.bagging import fit_bag
from metacost_nb.metacost.recipe import recipe_for
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.runtime.parallel import Workers
from metacost_nb.table.training import Sample, TrainingSet, training_set

Predict = Callable[[Floats], Any]
ForCosts = Callable[[mc.Costs], Predict]


class Split(NamedTuple):
    X: Floats
    y: Ints
    nominal: Bools
    seed: int

    def rules(self, y: Ints, weights: Any = None) -> Predict:
        """Cost-blind rules for these labels. Relabelling may leave just one class."""
        if (y == y[0]).all():
            return _always(y[0])
        options: dict[str, Any] = {"categorical_features": self.nominal, "random_state": self.seed}
        return mc.fit_rules(self.X, y, sample_weight=weights, **options).predict


def _always(label: Any) -> Predict:
    return lambda X: np.full(len(X), label)


def _constant(split: Split) -> ForCosts:
    return lambda C: _always(C.matrix[:, split.y].sum(axis=1).argmin())


def _cost_blind(split: Split) -> ForCosts:
    predict = split.rules(split.y)
    return lambda C: predict


def _stratified(resample: Callable[..., Ints], split: Split) -> ForCosts:
    def for_costs(C: mc.Costs) -> Predict:
        rows = resample(split.y, C, random_state=split.seed)
        return split.rules(split.y, np.bincount(rows, minlength=len(split.y)))

    return for_costs


def _weighted_tree(split: Split) -> ForCosts:
    fit = partial(mc.fit_tree, split.X, split.y, categorical_features=split.nominal)
    return lambda C: fit(sample_weight=class_weights(split.y, C, np.ones(len(split.y)))).predict


def metacost(split: Split, **recipe: Any) -> ForCosts:
    """One bag, with the paper's raw votes, serves all the costs."""
    options: dict[str, Any] = {"categorical_features": split.nominal, "random_state": split.seed}
    bag = mc.bag(split.X, split.y, n_jobs=1, smoothing=0, **options, **recipe)
    return lambda C: mc.refit(bag, C).predict


def _single_model(split: Split) -> ForCosts:
    model = mc.fit_rules(
        split.X, split.y, categorical_features=split.nominal, random_state=split.seed
    )
    probabilities = mc.predict_proba(model, split.X)
    return lambda C: split.rules(mc.relabel(probabilities, C, classes=model.classes))


class _WholeCoverRules(RulesLearner):
    """A rule's probabilities come from all the rows that meet it, not only those it decides."""

    def fit(self, training: TrainingSet, sample: Sample, random: np.random.Generator) -> RuleList:
        rules = super().fit(training, sample, random)
        assert isinstance(rules, RuleList)
        labels, weights = sample.labels[sample.rows], sample.weights[sample.rows]
        estimates = rules.estimates.copy()
        matrix = training.matrix[sample.rows]
        for at, rule in enumerate(rules.rules):
            meets = np.all([c.holds_in(matrix[:, c.feature]) for c in rule.conditions], axis=0)
            if meets.any():
                counts = np.bincount(labels, weights * meets, sample.n_classes)
                estimates[at] = counts / counts.sum()
        return replaced(rules, estimates=estimates)


class _SmoothedRules(RulesLearner):
    """Laplace's estimate: each rule counts one more row of every class."""

    def fit(self, training: TrainingSet, sample: Sample, random: np.random.Generator) -> RuleList:
        rules = super().fit(training, sample, random)
        assert isinstance(rules, RuleList)
        counts = rules.counts + 1
        return replaced(rules, estimates=counts / counts.sum(axis=1, keepdims=True))


def _over(learner: type[RulesLearner], split: Split, m: int = 50) -> ForCosts:
    training = training_set(split.X, split.y, None, None, split.nominal)
    recipe = recipe_for(training, learner(Options()), m, None, True, False, split.seed)
    bag = fit_bag(training, recipe, Workers(n_jobs=1))
    return lambda C: mc.refit(bag, C).predict


# The names are those of reference/paper-costs.csv, where the paper has the method.
METHODS: dict[str, Callable[[Split], ForCosts]] = {
    "constant": _constant,
    "weighted-tree": _weighted_tree,
    "cost-blind": _cost_blind,
    "undersample": partial(_stratified, mc.undersample),
    "oversample": partial(_stratified, mc.oversample),
    "metacost": metacost,
    "metacost-m20": partial(metacost, m=20),
    "metacost-m10": partial(metacost, m=10),
    "single-model-probabilities": _single_model,
    "metacost-p-false": partial(metacost, p=False),
    "metacost-q-true": partial(metacost, q=True),
    "metacost-whole-cover": partial(_over, _WholeCoverRules),
    "metacost-laplace": partial(_over, _SmoothedRules),
    "metacost-laplace-m10": partial(_over, _SmoothedRules, m=10),
    "metacost-tree": partial(metacost, learner="tree"),
    "metacost-tree-q-true": partial(metacost, learner="tree", q=True),
}
