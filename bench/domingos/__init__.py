"""The experiments of Domingos (1999). Run `python -m bench.domingos --help`."""
