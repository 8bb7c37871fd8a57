"""Moved."""

from metacost_nb.plotting import plot

__all__ = ["plot"]
