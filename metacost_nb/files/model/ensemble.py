"""An ensemble in a model file. A dropped member keeps its place, with a weight of 0."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.ensemble.committee import Committee
from metacost_nb.files.model.json_values import SAFE, JsonValue, Vocabulary
from metacost_nb.files.model.kinds import MEMBER_KINDS, read_predictor, write_predictor


def write(committee: Committee, vocabulary: Vocabulary) -> dict[str, Any]:
    members = [{"model": write_predictor(member, vocabulary)} for member in committee.members]
    for member, ballots in zip(members, committee.ballots or (), strict=False):
        member["ballots"] = ballots.tolist()
    return {
        "weights": committee.weights.tolist(),
        "tie_order": [vocabulary.classes[c] for c in committee.preference],
        "members": members,
    }


def read(source: JsonValue, vocabulary: Vocabulary) -> Committee:
    source.only("kind weights tie_order members")
    k = len(vocabulary.classes)
    weights = np.array(source["weights"].shares(len(source["weights"].items())))
    preference = [vocabulary.label(item) for item in source["tie_order"].items(k, k)]
    source["tie_order"].check_distinct(preference, "class")
    n_members = int(np.count_nonzero(weights))
    entries = source["members"].items(n_members, n_members)
    is_graded = "ballots" in entries[0]
    members, ballots = [], []
    for entry in entries:
        entry.only("model ballots" if is_graded else "model")
        members.append(read_predictor(entry["model"], vocabulary, MEMBER_KINDS))
        if is_graded:
            ballots.append(entry["ballots"].matrix(len(members[-1].outcome_labels(k)), k, SAFE))
    return Committee(members, weights, np.array(preference, np.int64), ballots or None)
