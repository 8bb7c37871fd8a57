"""Gives each column of a file its type and its values."""
