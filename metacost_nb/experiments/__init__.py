"""Experiments that fit many models: comparisons on shared folds, and sweeps over costs."""
