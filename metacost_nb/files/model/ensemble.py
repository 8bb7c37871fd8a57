"""An ensemble in a model file. A dropped member keeps its place, with a weight of 0."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.ensemble.committee import Committee
from metacost_nb.files.model.fields import SAFE, Field, Terms
from metacost_nb.files.model.kinds import MEMBER_KINDS, read_predictor, write_predictor


def write(committee: Committee, terms: Terms) -> dict[str, Any]:
    members = [{"model": write_predictor(member, terms)} for member in committee.members]
    for member, ballots in zip(members, committee.ballots or (), strict=False):
        member["ballots"] = ballots.tolist()
    return {
        "weights": committee.weights.tolist(),
        "tie_order": [terms.classes[c] for c in committee.preference],
        "members": members,
    }


def read(field: Field, terms: Terms) -> Committee:
    field.only("kind weights tie_order members")
    k = len(terms.classes)
    weights = np.array(field["weights"].shares(len(field["weights"].items())))
    preference = [terms.label(item) for item in field["tie_order"].items(k, k)]
    if len(set(preference)) < k:
        raise field["tie_order"].fault("a list with each class once")
    n_members = int(np.count_nonzero(weights))
    entries = field["members"].items(n_members, n_members)
    is_graded = "ballots" in entries[0]
    members, ballots = [], []
    for entry in entries:
        entry.only("model ballots" if is_graded else "model")
        members.append(read_predictor(entry["model"], terms, MEMBER_KINDS))
        if is_graded:
            ballots.append(entry["ballots"].matrix(len(members[-1].outcome_labels(k)), k, SAFE))
    return Committee(members, weights, np.array(preference, np.int64), ballots or None)
