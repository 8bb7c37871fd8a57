"""Selective ensembles: members, and the ways to weigh their votes."""
