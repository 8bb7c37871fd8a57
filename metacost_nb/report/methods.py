"""Moved."""

from metacost_nb.experiments.methods import BUILT_IN, class_weights

__all__ = ["BUILT_IN", "class_weights"]
