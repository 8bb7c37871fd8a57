"""Finds the reader and writer of each kind of model. Only the one in use is imported."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from metacost_nb.files.model.fields import Field, Terms
from metacost_nb.model.predictor import Predictor

# Each has a module here, with `write(predictor, terms)` and `read(field, terms)`.
MEMBER_KINDS = ("tree", "rules", "prototypes")
KINDS = (*MEMBER_KINDS, "ensemble")


def write_predictor(predictor: Predictor, terms: Terms) -> dict[str, Any]:
    return {"kind": predictor.kind, **_module(predictor.kind).write(predictor, terms)}


def read_predictor(field: Field, terms: Terms, kinds: Sequence[str] = KINDS) -> Predictor:
    predictor: Predictor = _module(field["kind"].choice(kinds)).read(field, terms)
    return predictor


def _module(kind: str | None) -> Any:
    return import_module(f"metacost_nb.files.model.{kind}")
