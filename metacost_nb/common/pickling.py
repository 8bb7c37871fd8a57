"""Pickles that keep loading when the package's private modules and classes are renamed.

A pickle normally names each object's module and class. Ours name only `metacost_nb._unpickle` and
a permanent name from the table below. To change a pickled class without breaking old pickles:

- A new class needs a line in the table, and `@pickled` unless it inherits from a class that has it.
- If a class moves or is renamed, change the right-hand side of its line, never the left.
- A new field needs a default: a class attribute, or for a named tuple a last field with a default.
  A named tuple's fields go by position. Any other change to the fields of a `Frozen` value is a
  step in `upgraded`.
- The first release pickled module paths. If one that it used is removed, add it to
  `_FORMER_MODULES`; if a class leaves one that stays, that one must still import it, as
  c45/rules/paths.py does `Rule`.
"""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any, TypeVar

T = TypeVar("T", bound=type)

_PACKAGE = "metacost_nb"
# Permanent name: where the class is now.
_CLASSES = {
    "Bag": "metacost.bagging.Bag",
    "Band": "report.discrimination.Band",
    "Baseline": "report.evaluation.Baseline",
    "Binning": "distilling.binning.Binning",
    "BlackBox": "learners.black_box.BlackBox",
    "BlackBoxLearner": "learners.adapter.BlackBoxLearner",
    "Booster": "distilling.teacher.boosting.Booster",
    "Calibration": "rules.calibration.Calibration",
    "Capacity": "report.segments.Capacity",
    "Classifier": "estimator.adapter.Classifier",
    "Coded": "table.frame.Coded",
    "Column": "costs.formulas.Column",
    "ColumnProfile": "model.profile.ColumnProfile",
    "Committee": "ensemble.committee.Committee",
    "Comparison": "experiments.ranking.Comparison",
    "Condition": "rules.conditions.Condition",
    "CostScorer": "estimator.scorer.CostScorer",
    "Costs": "costs.forms.Costs",
    "Diff": "report.diff.Diff",
    "Drift": "report.drift.Drift",
    "DriftCheck": "report.drift.DriftCheck",
    "Evaluation": "report.evaluation.Evaluation",
    "Explanation": "report.explanation.Explanation",
    "FitRecord": "model.record.FitRecord",
    "Formula": "rules.definitions.Formula",
    "Frame": "table.frame.Frame",
    "Judgements": "judgements.reading.Judgements",
    "Line": "rules.definitions.Line",
    "Lookup": "distilling.binning.Lookup",
    "LinePoints": "report.explanation.LinePoints",
    "LvqLearner": "lvq.learner.LvqLearner",
    "LvqOptions": "lvq.online.LvqOptions",
    "Member": "metacost.members.Member",
    "Mistake": "report.evaluation.Mistake",
    "Mixture": "distilling.teacher.mixture.Mixture",
    "Model": "model.model.Model",
    "NearMiss": "report.explanation.NearMiss",
    "Optimum": "search.optimum.Optimum",
    "Options": "c45.options.Options",
    "OutOfFold": "distilling.teacher.mixture.OutOfFold",
    "PairedTest": "experiments.ranking.PairedTest",
    "Panel": "metacost.votes.Panel",
    "Priorities": "judgements.priorities.Priorities",
    "Problem": "testing.strategies.Problem",
    "Profile": "model.profile.Profile",
    "Prototypes": "lvq.prototypes.Prototypes",
    "RandomTree": "distilling.teacher.forest.RandomTree",
    "Ranking": "report.discrimination.Ranking",
    "Reason": "report.explanation.Reason",
    "Recipe": "metacost.recipe.Recipe",
    "Repeats": "table.copies.Repeats",
    "Ridge": "distilling.teacher.ridge.Ridge",
    "Row": "table.frame.Row",
    "Rule": "rules.conditions.Rule",
    "RuleList": "rules.rule_list.RuleList",
    "RuleScore": "report.by_rule.RuleScore",
    "RulesLearner": "c45.learners.RulesLearner",
    "Sample": "table.training.Sample",
    "Schema": "table.schema.Schema",
    "Scorecard": "rules.definitions.Scorecard",
    "SegmentScore": "report.segments.SegmentScore",
    "StatedCondition": "rules.conditions.StatedCondition",
    "StatedConstraints": "model.record.StatedConstraints",
    "StatedRule": "rules.printing.StatedRule",
    "Steps": "rules.definitions.Steps",
    "Suggestion": "judgements.priorities.Suggestion",
    "Swap": "report.diff.Swap",
    "Sweep": "experiments.sweeping.Sweep",
    "Teacher": "distilling.teacher.fitting.Teacher",
    "TrainingSet": "table.training.TrainingSet",
    "Tree": "c45.tree.Tree",
    "TreeLearner": "c45.learners.TreeLearner",
    "ValidationReport": "report.validation.ValidationReport",
    "Variant": "metacost.recipe.Variant",
    "Verbatim": "rules.conditions.Verbatim",
}
_NAMES = {f"{_PACKAGE}.{place}": name for name, place in _CLASSES.items()}
# The first release also pickled these, which a training set now rebuilds from the user's table.
_REBUILT = "Ranks _Columns _FromFile _Matrix _Pandas _Polars _Records _Rows _Structured"
_FORMER_MODULES = """
    core core.costs core.frame core.model core.ranks core.schema core.tables core.training
    c45.conditions c45.rules.rule_list metacost.black_box report.ranking report.sweeping
"""


def pickled(kind: T) -> T:
    """Class decorator: pickle this class and its subclasses under their permanent names."""
    kind.__reduce_ex__ = _reduce  # type: ignore[assignment]
    return kind


def _reduce(value: object, protocol: int) -> Any:
    reduced: Any = object.__reduce_ex__(value, 2)  # (new, (class, *arguments), state, ...)
    name = _permanent_name(value)
    return reduced if name is None else (_unpickle, (name, *reduced[1][1:]), *reduced[2:])


def _unpickle(name: str, *arguments: Any) -> Any:
    kind = _class_named(name)
    return kind.__new__(kind, *arguments)


_unpickle.__module__ = _PACKAGE


def upgraded(value: object, fields: dict[str, Any]) -> dict[str, Any]:
    """A value's fields as any release pickled them, in their present form."""
    match _permanent_name(value):
        case "Comparison":  # the first release counted no conditions
            return {"n_conditions": dict.fromkeys(fields["mean"]), **fields}
        case "RuleList":  # the first two took a new category for a missing value
            return {"unseen_is_missing": True, **fields}
        case "TrainingSet":  # the first kept its ranks, which are now made when they are needed
            return {name: field for name, field in fields.items() if name != "ranks"}
    return fields


def _permanent_name(value: object) -> str | None:
    return _NAMES.get(f"{type(value).__module__}.{type(value).__qualname__}")


def _class_named(name: str) -> Any:
    if name in _REBUILT.split():
        return SimpleNamespace
    if name not in _CLASSES:
        raise AttributeError(f"{_PACKAGE} has no class {name!r}; a newer version may have it")
    module, _, kind = _CLASSES[name].rpartition(".")
    return getattr(import_module(f"{_PACKAGE}.{module}"), kind)


for _former in _FORMER_MODULES.split():
    _module = sys.modules[f"{_PACKAGE}.{_former}"] = ModuleType(f"{_PACKAGE}.{_former}")
    vars(_module)["__getattr__"] = _class_named
