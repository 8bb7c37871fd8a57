"""LVQ prototypes in a model file."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.files.model.fields import SAFE, Field, Terms
from metacost_nb.lvq.prototypes import AXIS, NUMERIC, Prototypes


def write(model: Prototypes, terms: Terms) -> dict[str, Any]:
    axes = []
    for feature, category, offset, span, fill in model.axes.tolist():
        how: dict[str, Any] = {"offset": offset, "span": span}
        if category != NUMERIC:
            how = {"category": terms.values(feature, [category])[0]}
        axes.append({"feature": terms.schema.names[feature], **how, "if_missing": fill})
    prototypes = [
        {"class": terms.classes[label], "counts": counts.tolist(), "point": point.tolist()}
        for label, counts, point in zip(model.labels, model.counts, model.points, strict=True)
    ]
    return {"axes": axes, "prototypes": prototypes}


def read(field: Field, terms: Terms) -> Prototypes:
    field.only("kind axes prototypes")
    axes = np.array([_axis(entry, terms) for entry in field["axes"].items()], AXIS)
    entries = [entry.only("class counts point") for entry in field["prototypes"].items(least=1)]
    points = np.array([entry["point"].numbers(len(axes), -SAFE, SAFE) for entry in entries])
    labels = np.array([terms.label(entry["class"]) for entry in entries], np.int64)
    counts = np.array([terms.counts(entry["counts"]) for entry in entries])
    if not counts.any():
        raise field["prototypes"].fault("a list in which some count is above 0")
    return Prototypes(axes, points, labels, counts)


def _axis(field: Field, terms: Terms) -> tuple[int, int, float, float, float]:
    feature, fill = terms.feature(field["feature"]), field["if_missing"].number(-SAFE, SAFE)
    if terms.is_numeric(feature):
        field.only("feature offset span if_missing")
        return feature, NUMERIC, field["offset"].number(), field["span"].number(math.ulp(0)), fill
    field.only("feature category if_missing")
    return feature, terms.category(feature, field["category"]), 0.0, 1.0, fill
