"""The command line. Nothing is imported here, so that `--help` is quick."""
