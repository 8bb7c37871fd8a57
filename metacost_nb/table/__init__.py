"""A user's table, checked and encoded: its schema, labels, samples and column order."""
