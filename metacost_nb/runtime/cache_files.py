"""The files that hold compiled kernels. Looking for one does not import Numba.

Numba's own cache can serve stale code after an upgrade, cannot be read from a read-only install,
raises on a full disk or a damaged file, and mixes up entries when two processes write at once.
Here each entry is one checksummed file, named by all that it depends on and put in place
atomically. Any trouble is only a miss.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

import numpy as np

from metacost_nb.common.atomic import write_atomically
from metacost_nb.runtime.helper import Helper, with_helpers

_PACKAGE = __name__.partition(".")[0]
_CHECKSUM_LENGTH = hashlib.sha256().digest_size
_CONSTANTS = (int, float, str, tuple, np.generic, np.dtype)

# For each kernel that this process compiled and could not save, why not.
unsaved: dict[Callable[..., Any], str] = {}


def has_entry(kernel: Callable[..., Any]) -> bool:
    """Whether this source is cached, though perhaps for another CPU or other argument types."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            if any(name.startswith(_prefix(kernel)) for name in os.listdir(folder)):
                return True
    return False


def read_entry(kernel: Callable[..., Any], variant: str) -> bytes | None:
    """`variant` is all else that the machine code depends on: types, options, Numba and CPU."""
    file_name = _file_name(kernel, variant)
    for folder in _folders():
        with contextlib.suppress(OSError):
            content = (folder / file_name).read_bytes()
            checksum, payload = content[:_CHECKSUM_LENGTH], content[_CHECKSUM_LENGTH:]
            if checksum == _checksum(file_name, payload):
                return payload
    return None


def write_entry(kernel: Callable[..., Any], variant: str, payload: bytes) -> None:
    file_name, troubles = _file_name(kernel, variant), []
    for folder in _folders():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / file_name, _checksum(file_name, payload) + payload)
            return
        except OSError as error:
            troubles.append(f"{folder}: {error.strerror}; ")
    unsaved[kernel] = (
        "".join(troubles) + "set NUMBA_CACHE_DIR to a folder of your own that has room"
    )


def _folders() -> list[Path]:
    """Where entries are kept. Never a shared folder such as /tmp, since they hold code."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "metacost_nb")]
    folders = [Path(__file__).parent.parent / "__pycache__" / "kernels"]
    personal = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
    personal = personal or os.path.expanduser("~/.cache")
    return [*folders, Path(personal, "metacost_nb")] if os.path.isabs(personal) else folders


def _file_name(kernel: Callable[..., Any], variant: str) -> str:
    return f"{_prefix(kernel)}{_digest(variant)}.bin"


@cache
def _prefix(kernel: Callable[..., Any]) -> str:
    # An extension module's suffix spells out the ABI flags (debug, free-threaded) on any system.
    interpreter = sys.implementation.cache_tag, getattr(sys, "abiflags", ""), EXTENSION_SUFFIXES
    code = [list(_ingredients(function)) for function in with_helpers(kernel)]
    return f"{kernel.__name__.strip('_')}-{_digest(repr((_runtime_digest(), interpreter, code)))}-"


@cache
def _runtime_digest() -> str:
    """Changes with the code that compiles kernels. A frozen application has only the version."""
    from importlib.resources import files

    digest = hashlib.sha256(sys.modules[_PACKAGE].__version__.encode())
    with contextlib.suppress(OSError, ValueError):
        entries = [files(_PACKAGE) / "runtime"]
        for entry in entries:
            if entry.name.endswith((".py", ".pyc")):
                digest.update(entry.name.encode() + entry.read_bytes())
            elif entry.is_dir() and entry.name != "__pycache__":
                entries += sorted(entry.iterdir(), key=lambda inner: inner.name)
    return digest.hexdigest()


def _ingredients(function: Callable[..., Any]) -> Iterator[object]:
    """The function's code, constants and tuple layouts, as this process loaded them.

    The files may be absent, or may have been upgraded since.
    """
    code = function.__code__
    yield code.co_code, code.co_consts, code.co_names, function.__defaults__
    for name, value in sorted(function.__globals__.items()):
        if isinstance(value, type) and hasattr(value, "_fields"):
            yield value._fields
        elif name in code.co_names and isinstance(value, Helper):
            yield name, type(value).__name__
        elif name in code.co_names and isinstance(value, np.ndarray):
            yield name, value.dtype, value.tolist()
        elif name in code.co_names and isinstance(value, _CONSTANTS):
            yield name, value


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _checksum(file_name: str, payload: bytes) -> bytes:
    return hashlib.sha256(file_name.encode() + payload).digest()
