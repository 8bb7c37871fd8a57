"""Finds the reader and writer of each kind of model. Only the one in use is imported."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from metacost_nb.files.model.json_values import JsonValue, Vocabulary
from metacost_nb.model.predictor import Predictor

# Each has a module here, with `write(predictor, vocabulary)` and `read(source, vocabulary)`.
MEMBER_KINDS = ("tree", "rules", "prototypes")
KINDS = (*MEMBER_KINDS, "ensemble")


def write_predictor(predictor: Predictor, vocabulary: Vocabulary) -> dict[str, Any]:
    return {"kind": predictor.kind, **_module(predictor.kind).write(predictor, vocabulary)}


def read_predictor(
    source: JsonValue, vocabulary: Vocabulary, kinds: Sequence[str] = KINDS
) -> Predictor:
    predictor: Predictor = _module(source["kind"].choice(kinds)).read(source, vocabulary)
    return predictor


def _module(kind: str | None) -> Any:
    return import_module(f"metacost_nb.files.model.{kind}")
