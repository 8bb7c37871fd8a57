"""A model file as bytes: JSON laid out for reading, and a checksum that ignores the layout."""

from __future__ import annotations

import binascii
import json
from typing import Any

from metacost_nb.table.cells import is_whole

# Saved files are laid out to this width, so a change would change their bytes.
_WIDTH = 100
# Above the 10 levels of an ensemble of rule lists, and far below Python's recursion limit.
_DEEPEST = 16


def dumped(document: dict[str, Any]) -> bytes:
    # A lone surrogate has no UTF-8 form, and its backslash escape is also its JSON escape.
    return (_laid_out(_normalised(document), "") + "\n").encode("utf-8", "backslashreplace")


def parsed(content: bytes) -> Any:
    if not content.strip():
        raise ValueError("it is empty")
    try:
        return json.loads(content, object_pairs_hook=_object, parse_constant=_refuse_constant)
    except UnicodeDecodeError:
        raise ValueError("it is cut off, or is not a model file, which is UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is cut off, damaged or not JSON ({error})") from None
    except RecursionError:
        raise ValueError("it is nested too deeply to be a model file") from None


def checksum(document: dict[str, Any]) -> str:
    """Of the content alone, so that new line ends or indentation do not change it."""
    text = json.dumps(_normalised(document), sort_keys=True, separators=(",", ":"))
    return f"{binascii.crc32(text.encode('ascii')):08x}"


def _normalised(value: Any, depth: int = 0) -> Any:
    """With 1 for 1.0, since JSON tools do not keep the difference."""
    if depth > _DEEPEST:
        raise ValueError("it is nested too deeply to be a model file")
    if isinstance(value, dict):
        return {key: _normalised(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_normalised(item, depth + 1) for item in value]
    return int(value) if isinstance(value, float) and is_whole(value) else value


def _laid_out(value: Any, indent: str) -> str:
    """On one line if it is short, or holds nothing that nests further than a list of values."""
    line = json.dumps(value, ensure_ascii=False, allow_nan=False)
    if len(line) + len(indent) <= _WIDTH or _is_flat(value):
        return line
    inner = indent + " "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _laid_out(v, inner) for v in value) + f"\n{indent}]"
    if all(map(_is_flat, value.values())):
        return line
    entries = (f'{inner}"{key}": {_laid_out(item, inner)}' for key, item in value.items())
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"


def _is_flat(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return not any(isinstance(item, (list, dict)) for item in items)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        raise ValueError("it gives one entry twice in the same object")
    return entries


def _refuse_constant(name: str) -> None:
    raise ValueError(f"it holds {name}, but every number must be finite")
