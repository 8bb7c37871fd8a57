from metacost_nb.search.optimisers import ga as ga
