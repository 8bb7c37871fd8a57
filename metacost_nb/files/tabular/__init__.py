"""The parts of the file readers: bytes to text, text to cells, and cells to columns."""
