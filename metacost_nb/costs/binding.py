from metacost_nb.costs.forms import BoundCosts, with_costs

__all__ = ["BoundCosts", "with_costs"]
