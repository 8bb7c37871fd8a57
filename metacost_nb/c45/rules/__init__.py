"""C4.5RULES: from the paths of a tree to a short ordered list of rules."""
