"""Grows the unpruned tree: the search for the best split at each node."""
