"""Grows the unpruned tree of C4.5 release 8.

Read in this order:

- `grow` is the depth-first loop: weigh a node, choose its test, partition its cases.
- `split` searches for the test. Each column offers its best, and the best gain ratio wins among
  those of at least average gain. A column's best test comes from one of three searches:
  - `sorted_cuts`, for a numeric column of many values, scans the node's cases in sorted order;
  - `cuts`, for a numeric column of few values, scans the node's class histogram;
  - `categories` reads the same histogram, and gives a branch to each value or subset of values.
- `partition` divides the cases between the children. `workspace` allocates all the memory.

Why it is quick:

- Presorting. A column of many values is sorted once for all nodes and all resamples, as 32-bit
  entries that each split partitions stably and without jumps (`partition`).
- Branch and bound. A sorted column is counted in blocks, and a bound on each block's gain spares
  most of the logarithms (`sorted_cuts`). At a node of two classes a case is one byte.
- Histogram subtraction. The larger side of a split takes over its parent's histogram, less the
  cases of the smaller side (`histograms`).
- Pruning starts from the order in which growing left the cases, and stops pricing a raised subtree
  as soon as it has lost (`c45.pruning`).

One-byte cases and subtraction need whole weights and a table with no missing value, and pruning's
short cuts need rows that were not split into fractions. `tests/c45/test_short_cuts.py` checks that
none changes a tree. Each is more code to compile, so run `python -m bench.startup` before
adding another. A table compiles only the parts that its kinds of column need: see `grow.grow`.
"""
