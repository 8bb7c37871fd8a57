"""The `auto` combiner: soft voting, by what each prediction cost on the training rows."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.ensemble.members import FittedMember
from metacost_nb.lvq.epochs import TIE_TOLERANCE
from metacost_nb.lvq.losses import RowLosses
from metacost_nb.table.training import Sample

# Grades keep this many bits, so that the units of the costs cannot change them.
_BITS = 30


def ballots(member: FittedMember, sample: Sample, losses: RowLosses) -> Floats:
    """Outcomes x predictions: what each saves a row of that outcome, against the costliest.

    The mean is over one row more than there are, so an outcome seen in few rows has less say.
    """
    outcomes, weights = member.outcomes[sample.rows].astype(np.int64), sample.weights[sample.rows]
    risks = losses.risks(outcomes, len(member.labels), sample)
    costliest = risks.max(axis=1, keepdims=True)
    with np.errstate(under="ignore"):
        support = np.bincount(outcomes, weights, len(risks)) + min(1.0, weights.mean())
        savings = np.where(risks < costliest * (1 - TIE_TOLERANCE), costliest - risks, 0.0)
        fractions, exponents = np.frexp(savings / support[:, None])
        return np.asarray(np.ldexp(np.rint(fractions * 2**_BITS), exponents - _BITS))
