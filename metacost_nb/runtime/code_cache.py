"""Compiled kernels on disk.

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
from pathlib import Path
from typing import Any

import numba
from numba import cloudpickle
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from metacost_nb.common.atomic import write_atomically
from metacost_nb.runtime.compile_hooks import announce_compile, unsaved

_CHECKSUM_LENGTH = hashlib.sha256().digest_size
# Looked up now, since a failure to load an entry would pass for a miss.
_reduce, _rebuild = CompileResult._reduce, CompileResult._rebuild


def cache_folders() -> list[Path]:
    """Where entries are kept. Never a shared folder such as /tmp, since they hold code."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "metacost_nb")]
    folders = [Path(__file__).parent.parent / "__pycache__" / "kernels"]
    personal = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
    personal = personal or os.path.expanduser("~/.cache")
    return [*folders, Path(personal, "metacost_nb")] if os.path.isabs(personal) else folders


class CodeCache(NullCache):
    def __init__(self, name: str, recipe: str) -> None:
        self._name, self._recipe = name, recipe

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's cache would first load its whole library of implementations, and SciPy with it.
        # That is most of a start-up, and code that is already compiled needs none of it.
        file_name = self._file_name(sig, target_context.codegen())
        for folder in cache_folders():
            with contextlib.suppress(Exception):
                content = (folder / file_name).read_bytes()
                checksum, payload = content[:_CHECKSUM_LENGTH], content[_CHECKSUM_LENGTH:]
                if checksum == _checksum(file_name, payload):
                    parts = cloudpickle.loads(payload)
                    return _rebuild(target_context, *parts)
        announce_compile()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            unsaved[self._name] = "its code holds addresses of this process"
            return
        file_name, payload = self._file_name(sig, cres.codegen), serialize.dumps(_reduce(cres))
        troubles = []
        for folder in cache_folders():
            try:
                folder.mkdir(parents=True, exist_ok=True)
                write_atomically(folder / file_name, _checksum(file_name, payload) + payload)
                return
            except OSError as error:
                troubles.append(f"{folder}: {error.strerror}")
        remedy = "set NUMBA_CACHE_DIR to a folder of your own that has room"
        unsaved[self._name] = "; ".join([*troubles, remedy])

    def _file_name(self, sig: Any, codegen: Any) -> str:
        host = sys.implementation.cache_tag, numba.__version__, codegen.magic_tuple()
        key = hashlib.sha256(repr((self._recipe, str(sig), host)).encode()).hexdigest()
        return f"{self._name}-{key[:24]}.bin"


def _checksum(file_name: str, payload: bytes) -> bytes:
    return hashlib.sha256(file_name.encode() + payload).digest()
