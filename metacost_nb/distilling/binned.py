from metacost_nb.distilling.sample import BinnedSample, binned_sample, in_memory

__all__ = ["BinnedSample", "binned_sample", "in_memory"]
