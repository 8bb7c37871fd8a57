"""The "training" entry of a model file: the counts that `drift` compares new rows with."""

from __future__ import annotations

from math import ulp
from typing import Any

from metacost_nb.files.model.json_values import SAFE, SUM_TOLERANCE, JsonValue, Vocabulary
from metacost_nb.model.profile import ColumnProfile, Profile


def write_profile(profile: Profile, vocabulary: Vocabulary) -> dict[str, Any]:
    features = []
    for feature, n_missing, n_single, n_sampled, cuts, counts in profile.columns:
        numbers = {"sampled": n_sampled, "cuts": list(cuts), "counts": list(counts)}
        rest = numbers if vocabulary.is_numeric(feature) else {"single": n_single}
        features.append({"feature": vocabulary.schema.names[feature], "missing": n_missing, **rest})
    factors = {"class_factors": list(profile.class_factors)} if profile.class_factors else {}
    return {"rows": profile.n_rows, **factors, "features": features}


def read_profile(source: JsonValue, vocabulary: Vocabulary) -> Profile:
    n_rows, factors = source.only("rows class_factors features")["rows"].number(ulp(0), SAFE), None
    if "class_factors" in source:
        factors = tuple(vocabulary.counts(source["class_factors"]))
    most = n_rows * (1 + SUM_TOLERANCE)
    columns = [_column(entry, vocabulary, most) for entry in source["features"].items()]
    source["features"].check_distinct([column.feature for column in columns], "feature")
    return Profile(n_rows, tuple(columns), factors)


def _column(source: JsonValue, vocabulary: Vocabulary, most: float) -> ColumnProfile:
    feature, n_missing = vocabulary.feature(source["feature"]), source["missing"].number(0, most)
    if not vocabulary.is_numeric(feature):
        n_single = source.only("feature missing single")["single"].number(0, most)
        return ColumnProfile(feature, n_missing, n_single)
    n_sampled = source.only("feature missing sampled cuts counts")["sampled"].number(0, SAFE)
    cuts = tuple(item.number() for item in source["cuts"].items())
    source["cuts"].check_rising(cuts)
    counts = source["counts"].numbers(len(cuts), 0, n_sampled * (1 + SUM_TOLERANCE))
    return ColumnProfile(feature, n_missing, 0.0, n_sampled, cuts, tuple(counts))
