from metacost_nb.search.optimisers import pso as pso
