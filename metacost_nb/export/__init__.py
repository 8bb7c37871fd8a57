"""A model as C, Python, SQL or a Graphviz drawing."""
