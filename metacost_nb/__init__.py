"""Cost-sensitive classification with small, readable models.

    model = metacost_nb.fit(X, y, C, m=10, n=len(y) // 10)

Only the names in `__all__` are public. Each is imported on first use, so that a process that only
predicts does not pay for the rest.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from metacost_nb.c45.learners import fit_rules, fit_tree
    from metacost_nb.core.costs import Costs, cost_matrix
    from metacost_nb.core.model import Model, expected_costs, predict, predict_proba
    from metacost_nb.core.scores import mean_cost
    from metacost_nb.metacost.bagging import Bag
    from metacost_nb.metacost.fitting import bag, fit, refit
    from metacost_nb.metacost.relabelling import relabel
    from metacost_nb.metacost.stratify import oversample, undersample
else:
    _HOMES = {
        "c45.learners": ("fit_rules", "fit_tree"),
        "core.costs": ("Costs", "cost_matrix"),
        "core.model": ("Model", "expected_costs", "predict", "predict_proba"),
        "core.scores": ("mean_cost",),
        "metacost.bagging": ("Bag",),
        "metacost.fitting": ("bag", "fit", "refit"),
        "metacost.relabelling": ("relabel",),
        "metacost.stratify": ("oversample", "undersample"),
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
