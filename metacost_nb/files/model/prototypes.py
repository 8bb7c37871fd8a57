"""LVQ prototypes in a model file."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.files.model.json_values import SAFE, JsonValue, Vocabulary
from metacost_nb.lvq.prototypes import AXIS, NUMERIC, Prototypes


def write(model: Prototypes, vocabulary: Vocabulary) -> dict[str, Any]:
    axes = []
    for feature, category, offset, span, fill in model.axes.tolist():
        how: dict[str, Any] = {"offset": offset, "span": span}
        if category != NUMERIC:
            how = {"category": vocabulary.values(feature, [category])[0]}
        axes.append({"feature": vocabulary.schema.names[feature], **how, "if_missing": fill})
    prototypes = [
        {"class": vocabulary.classes[label], "counts": counts.tolist(), "point": point.tolist()}
        for label, counts, point in zip(model.labels, model.counts, model.points, strict=True)
    ]
    return {"axes": axes, "prototypes": prototypes}


def read(source: JsonValue, vocabulary: Vocabulary) -> Prototypes:
    source.only("kind axes prototypes")
    axes = np.array([_axis(entry, vocabulary) for entry in source["axes"].items()], AXIS)
    entries = [entry.only("class counts point") for entry in source["prototypes"].items(least=1)]
    points = np.array([entry["point"].numbers(len(axes), -SAFE, SAFE) for entry in entries])
    labels = np.array([vocabulary.label(entry["class"]) for entry in entries], np.int64)
    counts = np.array([vocabulary.counts(entry["counts"]) for entry in entries])
    if not counts.any():
        raise source["prototypes"].fault("a list in which some count is above 0")
    return Prototypes(axes, points, labels, counts)


def _axis(source: JsonValue, vocabulary: Vocabulary) -> tuple[int, int, float, float, float]:
    feature, fill = vocabulary.feature(source["feature"]), source["if_missing"].number(-SAFE, SAFE)
    if vocabulary.is_numeric(feature):
        source.only("feature offset span if_missing")
        return feature, NUMERIC, source["offset"].number(), source["span"].number(math.ulp(0)), fill
    source.only("feature category if_missing")
    return feature, vocabulary.category(feature, source["category"]), 0.0, 1.0, fill
