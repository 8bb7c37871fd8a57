"""Cost-sensitive classification with small, readable models.

    model = metacost_nb.distill(X, y, {"bad": 5}, max_conditions=16)

Only the names in `__all__` are public. Each is imported on first use, so that a process that only
predicts does not pay for the rest.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from metacost_nb.common.pickling import _unpickle

__version__ = "0.1.0"

# Type checkers, and tools that freeze an application, see only import statements, and those cannot
# be lazy. So each name is listed twice, and a test holds the two lists equal.
if TYPE_CHECKING:
    from metacost_nb.c45.learners import fit_rules, fit_tree
    from metacost_nb.costs.forms import Costs, cost_matrix
    from metacost_nb.costs.scores import mean_cost, total_cost_ratio
    from metacost_nb.distilling.fitting import distill
    from metacost_nb.distilling.teacher.fitting import Teacher, fit_teacher
    from metacost_nb.ensemble.fitting import fit_ensemble
    from metacost_nb.estimator.adapter import as_estimator
    from metacost_nb.estimator.scorer import cost_scorer
    from metacost_nb.experiments.comparison import compare
    from metacost_nb.experiments.ranking import Comparison
    from metacost_nb.experiments.sweeping import Sweep, sweep
    from metacost_nb.export.c import to_c, to_c_header
    from metacost_nb.export.dot import to_dot
    from metacost_nb.export.pmml import to_pmml
    from metacost_nb.export.python import to_python
    from metacost_nb.export.sql import to_sql
    from metacost_nb.files.costs.cost_file import read_costs
    from metacost_nb.files.model.document import load, save
    from metacost_nb.files.tables.table_file import read_table
    from metacost_nb.judgements.priorities import Priorities, ahp
    from metacost_nb.judgements.reading import merge_judgements
    from metacost_nb.lvq.learner import fit_lvq
    from metacost_nb.metacost.bagging import Bag
    from metacost_nb.metacost.fitting import bag, fit, refit, relabel
    from metacost_nb.metacost.stratify import oversample, undersample
    from metacost_nb.model.model import Model, expected_costs, predict, predict_proba
    from metacost_nb.plotting import plot
    from metacost_nb.precompiling import precompile
    from metacost_nb.report.diff import Diff, diff
    from metacost_nb.report.drift import Drift, drift
    from metacost_nb.report.evaluation import Evaluation, evaluate
    from metacost_nb.report.explanation import Explanation, explain
    from metacost_nb.report.validation import ValidationReport, validation_report
    from metacost_nb.rules.parsing import parse_rules
    from metacost_nb.rules.reasons import reasons
    from metacost_nb.rules.rule_list import deciding_rule, points
    from metacost_nb.search.optimisers import ga, pso, sa
    from metacost_nb.search.optimum import Optimum
else:
    _HOMES = {
        "c45.learners": ("fit_rules", "fit_tree"),
        "costs.forms": ("Costs", "cost_matrix"),
        "costs.scores": ("mean_cost", "total_cost_ratio"),
        "distilling.fitting": ("distill",),
        "distilling.teacher.fitting": ("Teacher", "fit_teacher"),
        "ensemble.fitting": ("fit_ensemble",),
        "estimator.adapter": ("as_estimator",),
        "estimator.scorer": ("cost_scorer",),
        "experiments.comparison": ("compare",),
        "experiments.ranking": ("Comparison",),
        "experiments.sweeping": ("Sweep", "sweep"),
        "export.c": ("to_c", "to_c_header"),
        "export.dot": ("to_dot",),
        "export.pmml": ("to_pmml",),
        "export.python": ("to_python",),
        "export.sql": ("to_sql",),
        "files.costs.cost_file": ("read_costs",),
        "files.model.document": ("load", "save"),
        "files.tables.table_file": ("read_table",),
        "judgements.priorities": ("Priorities", "ahp"),
        "judgements.reading": ("merge_judgements",),
        "lvq.learner": ("fit_lvq",),
        "metacost.bagging": ("Bag",),
        "metacost.fitting": ("bag", "fit", "refit", "relabel"),
        "metacost.stratify": ("oversample", "undersample"),
        "model.model": ("Model", "expected_costs", "predict", "predict_proba"),
        "plotting": ("plot",),
        "precompiling": ("precompile",),
        "report.diff": ("Diff", "diff"),
        "report.drift": ("Drift", "drift"),
        "report.evaluation": ("Evaluation", "evaluate"),
        "report.explanation": ("Explanation", "explain"),
        "report.validation": ("ValidationReport", "validation_report"),
        "rules.parsing": ("parse_rules",),
        "rules.reasons": ("reasons",),
        "rules.rule_list": ("deciding_rule", "points"),
        "search.optimisers": ("ga", "pso", "sa"),
        "search.optimum": ("Optimum",),
    }
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(_import_module(f"{__name__}.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]

    del TYPE_CHECKING
