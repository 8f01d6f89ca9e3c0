"""The disk cache of compiled kernels."""

import hashlib
import sys
from functools import cache

import llvmlite
import numba
import numpy as np

from infodirected.utils.filesystem import (
    create_cache_directory,
    hash_sources,
    read_cache_entry,
    write_cache_entry,
)

# Numba's own cache misses an edit to a callee in another file. The hash is taken on import, while
# the source on disk is the source that runs.
_SOURCE_HASH = hash_sources("infodirected")
_TOOLCHAIN = sys.version, numba.__version__, llvmlite.__version__, np.__version__


class KernelCache:
    """Machine code, one checksummed file a key, in `NUMBA_CACHE_DIR` or the user's cache."""

    def __init__(self) -> None:
        self._directory = create_cache_directory(f"kernels-{_SOURCE_HASH}", numba.config.CACHE_DIR)

    def read(self, key: str) -> bytes | None:
        """Return the code stored under `key`, or None, in which case the caller compiles it."""
        content = (
            read_cache_entry(self._directory / _build_file_name(key)) if self._directory else None
        )
        if content is None:
            announce_compilation("kernels; later runs load them from a cache")
        return content

    def write(self, key: str, content: bytes) -> None:
        """Store `content` under `key`, if the cache is writable."""
        if self._directory:
            write_cache_entry(self._directory / _build_file_name(key), content)


def _build_file_name(key: str) -> str:
    return hashlib.sha256(repr((key, _TOOLCHAIN)).encode()).hexdigest()[:32] + ".kernel"


@cache
def announce_compilation(subject: str) -> None:
    """If stderr is a terminal, print that `subject` is being compiled, once in each process."""
    if sys.stderr and sys.stderr.isatty():
        print(f"infodirected: compiling {subject}", file=sys.stderr)
