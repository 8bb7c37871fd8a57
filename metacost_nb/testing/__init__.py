"""Tools for testing learners. Only this package imports Hypothesis."""

from metacost_nb.testing.learner_laws import check_learner
from metacost_nb.testing.strategies import Problem, costs, judgements, labels, problems, tables

__all__ = ["Problem", "check_learner", "costs", "judgements", "labels", "problems", "tables"]
