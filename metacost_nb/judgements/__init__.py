"""Costs from pairwise judgements: the analytic hierarchy process."""
