"""Which rule of a list decides each row."""

from __future__ import annotations

from typing import Any

from metacost_nb.common.arrays import Ints
from metacost_nb.model.model import Model, as_model
from metacost_nb.rules.rule_list import RuleList


def deciding_rule(model: Model, X: Any) -> Ints:
    """For each row of `X`, the printed number of the rule that decides it, or 0 for the default."""
    rule_list = as_model(model)._predictor
    if not isinstance(rule_list, RuleList):
        raise ValueError(
            "this model is not a list of rules, so no one rule decides a row; "
            "explain(model, row) shows what does"
        )
    data, rows = model._encode(X)
    return (rule_list.first_matches(data.matrix, rows) + 1) % (rule_list.size + 1)
