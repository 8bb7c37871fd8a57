from metacost_nb.metacost.fitting import relabel

__all__ = ["relabel"]
