"""Moved."""

from metacost_nb.experiments.comparison import compare
from metacost_nb.experiments.ranking import Comparison

__all__ = ["Comparison", "compare"]
