"""Benchmarks. Run each from the project root, as `python -m bench.NAME`. See RESULTS.md."""
