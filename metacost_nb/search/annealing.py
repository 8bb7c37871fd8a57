from metacost_nb.search.optimisers import sa as sa
