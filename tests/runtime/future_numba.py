"""Plays a release of Numba that has renamed one internal, for each name given, in a fork each.

The name changes throughout Numba, which therefore still works; only outsiders are left behind.
"""

import gc
import json
import os
import sys
import tempfile
import traceback
import types
import warnings

import numba
import numpy as np

from metacost_nb.runtime.jit import helper, inlined, kernel


@inlined
def doubled(x):
    return 2 * x


@helper
def odd(x):
    return doubled(x) + 1


@kernel
def first(values):
    return odd(values[0])


@kernel
def last(values):
    return odd(values[-1])


def renamed_in(code, name):
    names = tuple(f"{name}_new" if used == name else used for used in code.co_names)
    constants = (renamed_in(c, name) if hasattr(c, "co_names") else c for c in code.co_consts)
    return code.replace(co_names=names, co_consts=tuple(constants))


def rename(name, parts_of_numba):
    if name in sys.modules:
        sys.modules[name] = None
        parent, _, child = name.rpartition(".")
        return delattr(sys.modules[parent], child)
    for part in parts_of_numba:
        if isinstance(part, types.FunctionType):
            if name in part.__code__.co_names:
                part.__code__ = renamed_in(part.__code__, name)
        elif name in vars(part):
            setattr(part, f"{name}_new", vars(part)[name])
            delattr(part, name)


def is_numbas(thing):
    if type(thing) is types.ModuleType:
        return vars(thing).get("__name__", "").startswith("numba")
    owner = thing if issubclass(type(thing), (type, types.FunctionType)) else type(thing)
    return str(getattr(owner, "__module__", "")).startswith("numba") and hasattr(thing, "__dict__")


def outcome():
    with tempfile.TemporaryDirectory() as cache, warnings.catch_warnings(record=True) as caught:
        os.environ["NUMBA_CACHE_DIR"] = cache
        warnings.simplefilter("always")
        results = [run.sized(1e9)(np.array([1, 20])) for run in (first, last)]
        return {
            "results": results,
            "compiled": all(run._dispatcher.signatures for run in (first, last)),
            "cached": bool(os.listdir(cache)),
            "warnings": [str(warning.message) for warning in caught],
        }


if __name__ == "__main__":
    numba.njit(lambda values: 2 * values[0] + 1)(np.arange(2))  # loads all of Numba, once
    parts = list(filter(is_numbas, gc.get_objects()))
    for name in sys.argv[1:]:
        if os.fork() == 0:
            try:
                rename(name, parts)
                print(json.dumps([name, outcome()]), flush=True)
            except Exception:
                print(json.dumps([name, traceback.format_exc()]), flush=True)
            os._exit(0)
        os.wait()
