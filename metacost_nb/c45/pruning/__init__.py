"""Error-based pruning with subtree raising."""
