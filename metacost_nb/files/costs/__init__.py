"""Files of costs and of pairwise judgements."""
