"""Moved."""

from metacost_nb.common.layout import figure, percent

__all__ = ["figure", "percent"]
