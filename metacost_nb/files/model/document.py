"""Saving and loading a model as JSON. docs/model-file.md defines the format.

Version 1 must open for ever. A change to what is written needs a new version.
"""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array
from metacost_nb.common.atomic import write_atomically
from metacost_nb.common.checks import shown
from metacost_nb.files.model.json_values import JsonValue, Vocabulary
from metacost_nb.files.model.kinds import read_predictor, write_predictor
from metacost_nb.files.model.text import checksum, dumped, parsed
from metacost_nb.model.model import Model, new_model, require_exportable
from metacost_nb.table.cells import Value
from metacost_nb.table.labels import MAX_CLASSES
from metacost_nb.table.schema import Schema

FORMAT = "metacost_nb model"
VERSION = 1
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


def _document(model: Model) -> dict[str, Any]:
    schema, dtype = model._schema, model.classes.dtype
    vocabulary = Vocabulary(schema, model.classes.tolist())
    label_type = {"U": "text", "g": "longdouble"}.get(dtype.char, dtype.name)
    costs = model.costs and {"rows": "predicted", "matrix": model.costs.matrix.tolist()}
    return {
        "format": FORMAT,
        "version": VERSION,
        "method": model._method,
        "classes": vocabulary.classes,
        "class_type": label_type,
        "costs": costs,
        "find_features_by": "name" if schema.is_named else "position",
        "features": [
            {"name": name} if known is None else {"name": name, "categories": list(known)}
            for name, known in zip(schema.names, schema.categories, strict=True)
        ],
        "model": write_predictor(model._predictor, vocabulary),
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
    return JsonValue(document)


def _model(top: JsonValue) -> Model:
    top.only("format version method classes class_type costs find_features_by features model")
    classes, schema = _classes(top["classes"], top["class_type"]), _schema(top)
    matrix = None
    if top["costs"].value is not None:
        costs = top["costs"].only("rows matrix")
        costs["rows"].choice(["predicted"])
        matrix = costs["matrix"].matrix(len(classes), len(classes))
    predictor = read_predictor(top["model"], Vocabulary(schema, classes.tolist()))
    return new_model(top["method"].text(), predictor, schema, classes, matrix)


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
    features = [feature.only("name categories") for feature in top["features"].items(least=1)]
    names = tuple(feature["name"].text() for feature in features)
    if len(set(names)) < len(names):
        raise top["features"].fault("a list with each name once")
    categories = tuple(
        tuple(_sorted_values(feature["categories"])) if "categories" in feature else None
        for feature in features
    )
    return Schema(names, categories, top["find_features_by"].choice(["name", "position"]) == "name")


def _sorted_values(source: JsonValue, least: int = 0, most: int = 2**31) -> list[Value]:
    values = [item.plain() for item in source.items(least, most)]
    keys = [(isinstance(value, str), value) for value in values]
    if not all(keys[at - 1] < keys[at] for at in range(1, len(keys))):
        raise source.fault("in rising order, with each value once")
    return values
