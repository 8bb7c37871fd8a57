"""Saving and loading a model as JSON. docs/model-file.md defines the format.

Every version must open for ever. A change to what is written needs a new version.
"""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array
from metacost_nb.common.atomic import write_atomically
from metacost_nb.common.checks import shown, whole_number
from metacost_nb.costs.forms import Costs, cost_columns
from metacost_nb.costs.formulas import cost_entry
from metacost_nb.files.model.json_values import JsonValue, Vocabulary
from metacost_nb.files.model.kinds import read_predictor, write_predictor
from metacost_nb.files.model.profile import read_profile, write_profile
from metacost_nb.files.model.text import checksum, dumped, parsed
from metacost_nb.model.model import Model, require_exportable
from metacost_nb.table.cells import Value, category_key
from metacost_nb.table.labels import MAX_CLASSES
from metacost_nb.table.schema import Categories, Schema

FORMAT = "metacost_nb model"
VERSION = 2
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


def save(model: Model, path: str | os.PathLike[str], *, version: int | None = None) -> None:
    """Write the model as JSON that a person can read. A failure leaves any old file whole.

    The file has format version 1 unless the model needs version 2. `version=2` also keeps the
    training counts that `drift` uses; `version=1` drops counts, notes and units, so that the first
    release can open the file.
    """
    model, path = require_exportable(model, "saved"), _as_path(path)
    document = _document(
        model, None if version is None else whole_number(version, "version", most=VERSION)
    )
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
    path = _as_path(path)
    try:
        return _model(_checked(parsed(_content(path))))
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def _as_path(path: Any) -> str:
    if not isinstance(path, (str, os.PathLike)):
        raise TypeError(f"path must be the name of a file, not {shown(path)}")
    return os.fsdecode(path)


def _content(path: str) -> bytes:
    with open(path, "rb") as file:
        # A pipe has no size to check beforehand.
        size = os.fstat(file.fileno()).st_size or MAX_BYTES
        if size <= MAX_BYTES and len(content := file.read(size + 1)) <= MAX_BYTES:
            return content
    raise ValueError(f"it is too large; a model file has at most {MAX_BYTES:,} bytes")


def _document(model: Model, version: int | None) -> dict[str, Any]:
    schema, dtype, costs = model._schema, model.classes.dtype, model.costs
    amounts = () if costs is None else cost_columns(costs)
    vocabulary = Vocabulary(schema, model.classes.tolist(), version=2 if amounts else 1)
    predictor = write_predictor(model._predictor, vocabulary)
    if version is None:
        has_units = any(schema.units[feature] for feature in model._used_features)
        has_more = has_units or model._saves_counts or model._notes or model._abridged
        version = 2 if has_more else vocabulary.version
    elif version < vocabulary.version:
        new = "costs that are formulas" if amounts else "conditions"
        raise ValueError(f"this model has {new} that version 1 of the file cannot hold")
    document = {
        "format": FORMAT,
        "version": version,
        "method": model._method,
        **({"notes": list(model._notes)} if model._notes and version >= 2 else {}),
        "classes": vocabulary.classes,
        "class_type": {"U": "text", "g": "longdouble"}.get(dtype.char, dtype.name),
        "costs": costs and {"rows": "predicted", "matrix": costs._entries().tolist()},
        "find_features_by": "name" if schema.is_named else "position",
        "features": [_feature(model, feature, version) for feature in range(len(schema.names))],
        "model": predictor,
    }
    if model._profile is not None and version >= 2:
        document["training"] = write_profile(model._profile, vocabulary)
    return document


def _feature(model: Model, feature: int, version: int) -> dict[str, Any]:
    schema = model._schema
    known, order = schema.categories[feature], schema.orders[feature]
    entry: dict[str, Any] = {"name": schema.names[feature]}
    entry["categories"] = None if known is None else list(known)
    if version >= 2:
        entry["order"] = [known[code] for code in order] if known and order else None
        entry["abridged"] = feature in model._abridged or None
        entry["unit"] = schema.units[feature] or None
    return {key: value for key, value in entry.items() if value is not None}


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
    return JsonValue(document)


def _model(top: JsonValue) -> Model:
    version = top["version"].whole(1, VERSION)
    keys = "format version method classes class_type costs find_features_by features model"
    top.only(keys + " notes training" * (version >= 2))
    classes, schema = _classes(top["classes"], top["class_type"]), _schema(top, version)
    vocabulary, features = Vocabulary(schema, classes.tolist(), version), top["features"].items()
    profile = read_profile(top["training"], vocabulary) if "training" in top else None
    return Model(
        _method=top["method"].text(),
        _predictor=read_predictor(top["model"], vocabulary),
        _schema=schema,
        classes=classes,
        costs=None if top["costs"].value is None else _costs(top["costs"], classes, version),
        _notes=tuple(note.text() for note in top["notes"].items()) if "notes" in top else (),
        _profile=profile,
        _saves_counts=profile is not None,
        _abridged=tuple(
            at
            for at, entry in enumerate(features)
            if "abridged" in entry and entry["abridged"].flag()
        ),
    )


def _costs(source: JsonValue, classes: Array, version: int) -> Costs:
    source.only("rows matrix")["rows"].choice(["predicted"])

    def entry(cost: JsonValue) -> float | str:
        is_formula = version >= 2 and isinstance(cost.value, str)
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


def _schema(top: JsonValue, version: int) -> Schema:
    features = top["features"].items(least=1)
    for feature in features:
        later = " order abridged unit" if "categories" in feature else " unit"
        feature.only("name categories" + later * (version >= 2))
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
