"""Moved."""

from typing import Any

from metacost_nb.common.arrays import replaced
from metacost_nb.experiments import splits
from metacost_nb.table.training import read_groups


def Splitter(training: Any, groups: Any, time: Any) -> splits.Splitter:
    return splits.Splitter(replaced(training, groups=read_groups(groups, training.n_rows)), time)
