"""Moved."""

from metacost_nb.experiments.significance import sign_test, wilcoxon_test

__all__ = ["sign_test", "wilcoxon_test"]
