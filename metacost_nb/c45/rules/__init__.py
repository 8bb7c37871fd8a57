"""C4.5RULES: from the paths of a tree to a short ordered list of rules.

`induce` runs the steps: `paths` picks the leaves, `generalise` drops conditions, `select` keeps
each class's subset of minimum description length (`coding`), and `induce` orders them in a list.
Every step weighs sets of rows, which `bit_layout` holds as bitsets.
"""
