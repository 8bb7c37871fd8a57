"""Moved."""

from metacost_nb.experiments.ranking import Comparison

__all__ = ["Comparison"]
