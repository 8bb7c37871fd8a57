"""What scikit-learn's meta-estimators do to their parts: recode labels, and route metadata."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array
from metacost_nb.common.checks import listed, plain
from metacost_nb.costs.forms import Costs, as_named_costs
from metacost_nb.table.labels import positions_in, sorted_labels, spelt_as


def recoded_classes(C: Any, labels: Array) -> Array | None:
    """The classes that the sorted `labels` stand for, if they are codes for those that `C` names.

    `VotingClassifier`, `StackingClassifier` and `cross_val_predict` replace the sorted classes by
    0 to K - 1, and do not say so. It shows only where `C` does not fit the labels as they are.
    """
    C = as_named_costs(C)
    if isinstance(C, Mapping):
        names = [plain(name) for name in C]
    elif isinstance(C, Costs) and C.classes is not None:
        names = C.classes.tolist()
    else:
        return None
    n_shared = np.count_nonzero(positions_in(labels, spelt_as(names, labels)) >= 0)
    # A dict may leave labels out, and a matrix may have classes without rows.
    does_fit = n_shared == (len(names) if isinstance(C, Mapping) else len(labels))
    if does_fit or labels.dtype.kind not in "iu" or labels[0] < 0:
        return None
    if labels[-1] == len(names) - 1:  # a fold may lack a class, but not the last
        return sorted_labels(names, "C")
    if labels[-1] == len(labels) - 1:
        raise ValueError(
            f"C names {listed(names)}, but the labels are {listed(labels)}. If scikit-learn has "
            "encoded them, as VotingClassifier, StackingClassifier and cross_val_predict do, C "
            "must name every class of y and no other, so that they can be matched to the codes"
        )
    return None


class Requester:
    """Metadata routing. Weights and groups are asked for by default, so none is dropped unseen."""

    def _default_requests(self) -> dict[str, tuple[str, ...]]:
        return {"score": ("sample_weight",)}

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if "_metadata_request" in vars(self):  # under this name, `clone` copies it
            return get_routing_for_object(vars(self)["_metadata_request"])
        request = MetadataRequest(owner=type(self).__name__)
        for method, names in self._default_requests().items():
            for name in names:
                getattr(request, method).add_request(param=name, alias=True)
        return request

    def set_score_request(self, **aliases: bool | str | None) -> Any:
        return self._set_request("score", aliases)

    def _set_request(self, method: str, aliases: Mapping[str, bool | str | None]) -> Any:
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            getattr(request, method).add_request(param=name, alias=alias)
        vars(self)["_metadata_request"] = request
        return self
