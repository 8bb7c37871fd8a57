"""Hands freed memory back to the system, between two steps that each need much."""

from __future__ import annotations

import sys

# With fewer cells than this there is too little to gain.
_LARGE_TABLE = 2**22


def release_free_memory(n_cells: int) -> None:
    """glibc keeps what small arrays leave, and cannot use it for one large array."""
    if n_cells >= _LARGE_TABLE and sys.platform == "linux":
        import ctypes

        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(ctypes.c_size_t(0))
