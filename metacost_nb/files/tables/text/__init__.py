"""Lines, cells, and the numbers, dates and words written in them."""
