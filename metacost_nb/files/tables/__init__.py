"""Reads tables: bytes to text, text to rows by format, and rows to typed columns."""
