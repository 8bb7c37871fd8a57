"""Weighted learning vector quantisation."""
