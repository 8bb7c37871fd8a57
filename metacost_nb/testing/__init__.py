"""Tools for testing learners. See docs/laws.md. Only this package imports Hypothesis."""

from metacost_nb.testing.strategies import Problem, costs, judgements, labels, problems, tables

__all__ = ["Problem", "costs", "judgements", "labels", "problems", "tables"]
