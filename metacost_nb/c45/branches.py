from metacost_nb.c45.nodes import branch_conditions as branch_conditions
