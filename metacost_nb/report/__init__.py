"""What a model costs, how methods compare, and why a row got its answer."""
