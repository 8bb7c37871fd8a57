"""C4.5 release 8 and C4.5RULES."""
