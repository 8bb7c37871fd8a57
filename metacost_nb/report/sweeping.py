"""Moved."""

from metacost_nb.experiments.sweeping import Sweep, sweep

__all__ = ["Sweep", "sweep"]
