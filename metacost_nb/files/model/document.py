"""Saving and loading a model as JSON. docs/model-file.md defines the format.

Every version must open for ever. A change to what is written needs a new version, and a step in
`_upgrade`.
"""

from __future__ import annotations

import math
import os
from itertools import islice
from typing import Any, BinaryIO

import numpy as np

from metacost_nb.common.arrays import Array
from metacost_nb.common.atomic import write_atomically
from metacost_nb.common.checks import shown
from metacost_nb.costs.forms import Costs
from metacost_nb.costs.formulas import cost_entry
from metacost_nb.files.model.json_values import (
    SAFE,
    SUM_TOLERANCE,
    JsonValue,
    Vocabulary,
    checksum,
    dumped,
    parsed,
)
from metacost_nb.files.model.predictors import read_predictor, write_predictor
from metacost_nb.model.model import Model, require_exportable
from metacost_nb.model.profile import ColumnProfile, Profile
from metacost_nb.model.record import FitRecord, StatedConstraints
from metacost_nb.table.cells import Value, category_key
from metacost_nb.table.labels import MAX_CLASSES
from metacost_nb.table.schema import Categories, Schema

FORMAT = "metacost_nb model"
VERSION = 3
# Far more than a readable model needs, yet a wrong or hostile file cannot exhaust memory.
MAX_BYTES = 128 * 2**20

_LABEL_TYPES: dict[str, list[set[type]]] = {
    "text": [{str}],
    "bool": [{bool}],
    "object": [{str}, {int, bool}],
}
_NUMBER_TYPES = (
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *("float16", "float32", "float64", "longdouble"),
)


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model as JSON that a person can read. A failure leaves any old file whole."""
    model, path = require_exportable(model, "saved"), _as_path(path)
    document = _document(model)
    content = dumped({**document, "checksum": checksum(document)})
    if len(content) > MAX_BYTES:
        raise ValueError(
            f"the model needs {len(content):,} bytes, but a model file may have at most "
            f"{MAX_BYTES:,}; fit a smaller one"
        )
    _model(_checked(parsed(content)))  # a file that would not load must not replace one that does
    write_atomically(path, content)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save` wrote. Nothing in the file is run, and all of it is checked."""
    with open(path := _as_path(path), "rb") as file:
        return read_model(file, path)


def read_model(file: BinaryIO, name: str) -> Model:
    try:
        # In pieces, since a pipe has no size to check beforehand.
        content = b"".join(islice(iter(lambda: file.read(2**20), b""), MAX_BYTES // 2**20 + 1))
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is too large; a model file has at most {MAX_BYTES:,} bytes")
        return _model(_checked(parsed(content)))
    except ValueError as error:
        raise ValueError(f"cannot load {name}: {error}") from None


def _as_path(path: Any) -> str:
    if not isinstance(path, (str, os.PathLike)):
        raise TypeError(f"path must be the name of a file, not {shown(path)}")
    return os.fsdecode(path)


def _document(model: Model) -> dict[str, Any]:
    schema, dtype, costs, record = model.schema, model.classes.dtype, model.costs, model.record
    vocabulary = Vocabulary(schema, model.classes.tolist())
    # The seed is text, since many JSON tools round a large number.
    seed = None if record is None or record.seed is None else str(record.seed)
    return {
        "format": FORMAT,
        "version": VERSION,
        "method": model._method,
        **_given(notes=list(model._notes)),
        "classes": vocabulary.classes,
        "class_type": {"U": "text", "g": "longdouble"}.get(dtype.char, dtype.name),
        "costs": costs and {"rows": "predicted", "matrix": costs._entries().tolist()},
        "find_features_by": "name" if schema.is_named else "position",
        "features": [_feature(model, feature) for feature in range(len(schema.names))],
        "model": write_predictor(model.predictor, vocabulary),
        **_given(
            constraints=_write_constraints(model.constraints),
            fit=record and record._asdict() | {"seed": seed},
            training=model.profile and _write_profile(model.profile, vocabulary),
        ),
    }


def _given(**entries: Any) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value not in (None, [], {})}


def _feature(model: Model, feature: int) -> dict[str, Any]:
    schema = model.schema
    known, order = schema.categories[feature], schema.orders[feature]
    return {
        "name": schema.names[feature],
        **({} if known is None else {"categories": list(known)}),
        **_given(
            order=[known[code] for code in order] if known and order else None,
            abridged=feature in model.abridged or None,
            unit=schema.units[feature] or None,
        ),
    }


def _checked(document: Any) -> JsonValue:
    """The document without its checksum, once we know that it is ours and as we wrote it."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'it is not a model file, which has "format": "{FORMAT}"')
    version = JsonValue(document)["version"].whole(1, 2**53)
    if version > VERSION:
        raise ValueError(
            f"it has format version {version}, which is newer than the {VERSION} that this "
            "release reads; upgrade metacost_nb"
        )
    if "checksum" in document and document.pop("checksum") != checksum(document):
        raise ValueError(
            "it was edited or damaged after it was saved, since its checksum does not match; "
            'if you meant to edit it, delete the "checksum" entry'
        )
    _upgrade(document, version)
    return JsonValue(document)


def _upgrade(document: dict[str, Any], version: int) -> None:
    """Turn an earlier version into the present one. Version 2 only added entries to version 1."""
    model = document.get("model")
    if version < 3 and isinstance(model, dict) and model.get("kind") == "rules":
        model["unseen_is_missing"] = True


def _model(top: JsonValue) -> Model:
    top.only(
        "format version method notes classes class_type costs find_features_by features model "
        "constraints fit training"
    )
    classes, schema = _classes(top["classes"], top["class_type"]), _schema(top)
    vocabulary, features = Vocabulary(schema, classes.tolist()), top["features"].items()
    return Model(
        _method=top["method"].text(),
        _predictor=read_predictor(top["model"], vocabulary),
        _schema=schema,
        classes=classes,
        costs=None if top["costs"].value is None else _costs(top["costs"], classes),
        constraints=_constraints(top.get("constraints", {}), schema, classes.tolist()),
        record=_record(top["fit"]) if "fit" in top else None,
        _notes=tuple(note.text() for note in top.get("notes", []).items()),
        _profile=_profile(top["training"], vocabulary) if "training" in top else None,
        _abridged=tuple(j for j, own in enumerate(features) if own.get("abridged", False).flag()),
    )


def _costs(source: JsonValue, classes: Array) -> Costs:
    source.only("rows matrix")["rows"].choice(["predicted"])

    def entry(cost: JsonValue) -> float | str:
        is_formula = isinstance(cost.value, str)
        return cost_entry(cost.value, cost.path) if is_formula else cost.number()

    k = len(classes)
    entries = [list(map(entry, row.items(k, k))) for row in source["matrix"].items(k, k)]
    return Costs(classes, np.array(entries, object))


def _classes(source: JsonValue, class_type: JsonValue) -> Array:
    name = class_type.choice([*_LABEL_TYPES, *_NUMBER_TYPES])
    labels = _sorted_values(source, 1, MAX_CLASSES)
    if any(set(map(type, labels)) <= types for types in _LABEL_TYPES.get(name, [{int}])):
        try:
            with np.errstate(all="ignore"):
                classes = np.array(labels, str if name == "text" else name)
            if classes.tolist() == labels:
                return classes
        except OverflowError:
            pass
    raise source.fault(f"labels of the type {shown(name)}")


def _schema(top: JsonValue) -> Schema:
    features = top["features"].items(least=1)
    for feature in features:
        later = " order abridged unit" if "categories" in feature else " unit"
        feature.only("name categories" + later)
    names = tuple(feature["name"].text() for feature in features)
    top["features"].check_distinct(names, "name")
    categories = tuple(
        tuple(_sorted_values(feature["categories"])) if "categories" in feature else None
        for feature in features
    )
    return Schema(
        names,
        categories,
        top["find_features_by"].choice(["name", "position"]) == "name",
        orders=tuple(map(_order, features, categories)),
        units=tuple(feature["unit"].text() if "unit" in feature else None for feature in features),
    )


def _order(feature: JsonValue, known: Categories | None) -> tuple[int, ...] | None:
    if known is None or "order" not in feature:
        return None
    code_of = {value: code for code, value in enumerate(known)}
    order = [item.position(code_of, "one of the categories") for item in feature["order"].items()]
    if sorted(order) != list(range(len(known))):
        raise feature["order"].fault("a list with each category once")
    return tuple(order)


def _sorted_values(source: JsonValue, least: int = 0, most: int = 2**31) -> list[Value]:
    values = [item.plain() for item in source.items(least, most)]
    source.check_rising(map(category_key, values))
    return values


def _write_constraints(constraints: StatedConstraints) -> dict[str, Any]:
    monotone, shares = constraints.monotone or {}, constraints.max_share or {}
    entries = constraints._asdict() | {
        "monotone": [
            {"class": label, "feature": name, "direction": direction}
            for label, by_column in monotone.items()
            for name, direction in by_column.items()
        ],
        "max_share": [{"class": label, "share": share} for label, share in shares.items()],
    }
    return _given(**{key: list(v) if type(v) is tuple else v for key, v in entries.items()})


def _constraints(source: JsonValue, schema: Schema, labels: list[Any]) -> StatedConstraints:
    source.only(" ".join(StatedConstraints._fields))
    names, vocabulary = schema.names, Vocabulary(schema, labels)  # which has no definitions
    monotone: dict[Any, dict[str, int]] = {}
    for entry in source.get("monotone", []).items():
        label = labels[vocabulary.label(entry.only("class feature direction")["class"])]
        name = names[vocabulary.feature(entry["feature"])]
        monotone.setdefault(label, {})[name] = entry["direction"].whole(-1, 1)
    shares = {
        labels[vocabulary.label(entry.only("class share")["class"])]: entry["share"].number(0, 1)
        for entry in source.get("max_share", []).items()
    }
    first, order, exclude = (source.get(key, []).items() for key in ("first", "order", "exclude"))
    return StatedConstraints(
        monotone=monotone or None,
        first=tuple(line.text() for line in first) or None,
        min_support=source["min_support"].number(0) if "min_support" in source else None,
        max_share=shares or None,
        order=tuple(labels[vocabulary.label(item)] for item in order) or None,
        exclude=tuple(names[vocabulary.feature(item)] for item in exclude) or None,
        **{k: source[k].whole(0, 2**53) for k in ("max_conditions", "max_size") if k in source},
    )


def _record(source: JsonValue) -> FitRecord:
    seed, options = source.only(" ".join(FitRecord._fields))["seed"], source["options"]
    if seed.value is not None and not (seed.text().isdecimal() and len(seed.value) < 50):
        raise seed.fault("a whole number in quotes")
    if not isinstance(options.value, dict) or {list, dict} & set(map(type, options.value.values())):
        raise options.fault("an object of plain values")
    return FitRecord(
        source["version"].text(),
        seed.value and int(seed.value),
        options.value,
        source["n_rows"].whole(1, 2**53),
        source["data_hash"].text(),
    )


def _write_profile(profile: Profile, vocabulary: Vocabulary) -> dict[str, Any]:
    entry: dict[str, Any] = {"rows": profile.n_rows, "decided": list(profile.decided)}
    if profile.class_factors:
        entry["class_factors"] = list(profile.class_factors)
    entry["features"] = [_write_column(column, vocabulary) for column in profile.columns]
    if profile.unweighted is not None:
        entry["unweighted"] = _write_profile(profile.unweighted, vocabulary)
    return entry


def _write_column(column: ColumnProfile, vocabulary: Vocabulary) -> dict[str, Any]:
    name = vocabulary.schema.names[column.feature]
    entry = {"feature": name, "missing": column.n_missing, "sampled": column.n_sampled}
    if not vocabulary.is_numeric(column.feature):
        return {**entry, "single": column.n_single, "counts": list(column.category_counts)}
    keys = "cuts", "counts", "bounds", "point_mass"
    return {**entry, **{key: list(getattr(column, key)) for key in keys}}


def _profile(source: JsonValue, vocabulary: Vocabulary, may_nest: bool = True) -> Profile:
    source.only("rows decided class_factors features" + " unweighted" * may_nest)
    n_rows, factors, unweighted = source["rows"].number(math.ulp(0), SAFE), None, None
    if "class_factors" in source:
        factors = tuple(vocabulary.counts(source["class_factors"]))
    if "unweighted" in source:
        unweighted = _profile(source["unweighted"], vocabulary, may_nest=False)
    most = n_rows * (1 + SUM_TOLERANCE)
    columns = [_column(entry, vocabulary, most) for entry in source["features"].items()]
    source["features"].check_distinct([column.feature for column in columns], "feature")
    decided = tuple(item.number(0, SAFE) for item in source.get("decided", []).items())
    return Profile(n_rows, tuple(columns), factors, decided, unweighted)


def _column(source: JsonValue, vocabulary: Vocabulary, most: float) -> ColumnProfile:
    def optional(key: str, length: int, *limits: float) -> tuple[float, ...]:
        is_given = key in source and source[key].items()
        return tuple(source[key].numbers(length, *limits)) if is_given else ()

    feature, n_missing = vocabulary.feature(source["feature"]), source["missing"].number(0, most)
    n_sampled = source.get("sampled", 0).number(0, SAFE)
    most_sampled = n_sampled * (1 + SUM_TOLERANCE)
    if (known := vocabulary.schema.categories[feature]) is not None:
        n_single = source.only("feature missing sampled single counts")["single"].number(0, most)
        counts = optional("counts", len(known), 0, most_sampled)
        return ColumnProfile(feature, n_missing, n_single, n_sampled, category_counts=counts)
    source.only("feature missing sampled cuts counts bounds point_mass")
    cuts = tuple(item.number() for item in source["cuts"].items())
    source["cuts"].check_rising(cuts)
    counts = tuple(source["counts"].numbers(len(cuts), 0, most_sampled))
    if point_mass := optional("point_mass", 2):
        source["point_mass"].items()[1].number(0, 1)
    bounds = optional("bounds", 2)
    return ColumnProfile(feature, n_missing, 0.0, n_sampled, cuts, counts, bounds, point_mass)
