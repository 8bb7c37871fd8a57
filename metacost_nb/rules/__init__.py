"""Conditions and rule lists, which C4.5, distilling and the exports share."""
