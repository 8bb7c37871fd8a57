"""MetaCost (Domingos 1999), and the stratification that it is measured against."""
