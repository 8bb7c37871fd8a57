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
from collections.abc import Callable
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from metacost_nb.common.atomic import write_atomically

Function = Callable[..., Any]

_PACKAGE = __name__.partition(".")[0]
_CHECKSUM_LENGTH = hashlib.sha256().digest_size
_SLOW_RUNS = "slow-runs"  # a file with one byte for each

# For each kernel that this process compiled and could not save, why not.
unsaved: dict[Function, str] = {}


def has_entry(kernel: Function) -> bool:
    """Whether this source is cached, though perhaps for another CPU or other argument types."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            if any(name.startswith(_prefix(kernel)) for name in os.listdir(folder)):
                return True
    return False


def read_entry(kernel: Function, variant: str) -> bytes | None:
    """`variant` is all else that the machine code depends on: types, options, Numba and CPU."""
    file_name = _file_name(kernel, variant)
    for folder in _folders():
        with contextlib.suppress(OSError):
            content = (folder / file_name).read_bytes()
            checksum, payload = content[:_CHECKSUM_LENGTH], content[_CHECKSUM_LENGTH:]
            if checksum == _checksum(file_name, payload):
                return payload
    return None


def write_entry(kernel: Function, variant: str, payload: bytes) -> None:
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


def count_slow_runs() -> int:
    """How many processes have said, with `add_slow_run`, that compiled code would have helped."""
    count = 0
    for folder in _folders():
        with contextlib.suppress(OSError):
            if os.access(folder, os.W_OK):  # or every process would compile, and none could save
                count += (folder / _SLOW_RUNS).stat().st_size
    return count


def add_slow_run() -> None:
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with open(folder / _SLOW_RUNS, "ab") as tally:
                tally.write(b".")
            return


def _folders() -> list[Path]:
    """Where entries are kept. Never a shared folder such as /tmp, since they hold code."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "metacost_nb")]
    folders = [Path(__file__).parent.parent / "__pycache__" / "kernels"]
    personal = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
    personal = personal or os.path.expanduser("~/.cache")
    return [*folders, Path(personal, "metacost_nb")] if os.path.isabs(personal) else folders


def _file_name(kernel: Function, variant: str) -> str:
    return f"{_prefix(kernel)}{_digest(variant)}.bin"


@cache
def _prefix(kernel: Function) -> str:
    # An extension module's suffix spells out the ABI flags (debug, free-threaded) on any system.
    interpreter = sys.implementation.cache_tag, getattr(sys, "abiflags", ""), EXTENSION_SUFFIXES
    releases = sys.modules[_PACKAGE].__version__, np.__version__
    code = _function_digest(kernel)
    return f"{kernel.__name__.strip('_')}-{_digest(repr((releases, interpreter, code)))}-"


def _description(value: Any, names: tuple[str, ...]) -> object:
    """All that Numba would freeze into machine code from a value, as this process loaded it.

    The source files may be absent, or may have been upgraded since. `names` are those used by the
    function that reads the value, and so the only attributes of a module or class that can matter.
    """
    if hasattr(value, "is_inlined"):
        return _function_digest(value)
    if isinstance(value, ModuleType) and value.__name__ in ("math", "numpy"):
        return value.__name__
    if isinstance(value, type) and hasattr(value, "_fields"):
        return value._fields, _description(tuple(vars(value)["_field_defaults"].items()), names)
    if isinstance(value, (ModuleType, type)):
        used = [name for name in names if name in vars(value)]
        others = tuple(name for name in names if name not in used)  # modules may import each other
        attributes = [(name, _description(vars(value)[name], others)) for name in used]
        return value.__name__, attributes
    if isinstance(value, tuple):
        return getattr(value, "_fields", None), [_description(item, names) for item in value]
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    if callable(value):  # a builtin, or a global that only shares its name with an attribute
        return getattr(value, "__name__", None)
    return type(value).__name__, value


@cache
def _function_digest(function: FunctionType) -> str:
    code, scope = function.__code__, function.__globals__
    read = {name: scope[name] for name in code.co_names if name in scope}
    enclosed = tuple(cell.cell_contents for cell in function.__closure__ or ())
    values = (*read.values(), enclosed, function.__defaults__, code.co_consts)
    layout = code.co_code, code.co_names, code.co_varnames, list(read), vars(function)
    return _digest(repr((layout, _description(values, code.co_names))))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _checksum(file_name: str, payload: bytes) -> bytes:
    return hashlib.sha256(file_name.encode() + payload).digest()
