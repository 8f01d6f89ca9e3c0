"""Restoring arrays to earlier contents, from compiled code."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from infodirected.jit.decorators import jit_kernel
from infodirected.jit.memory import get_address
from infodirected.jit.pinning import Pinned, is_state

_REGION = np.dtype([("address", "i8"), ("byte_count", "i8")])


class Snapshot(NamedTuple):
    """The contents of some arrays at one time.

    Attributes:
        regions: The address and size of each array.
        contents: Their bytes, concatenated.
    """

    regions: np.ndarray
    contents: np.ndarray


def find_state_arrays(*states: Any) -> list[np.ndarray] | None:
    """Return the arrays that hold all that `states` can learn, or None if other objects hold some.

    Those are the top-level arrays of each state, and every array of a user's compiled class.
    """
    arrays = []
    pending: list[Any] = [state.state if isinstance(state, Pinned) else None for state in states]
    while pending:
        value = pending.pop()
        if isinstance(value, np.ndarray) and value.flags.forc:
            arrays.append(value)
        elif is_state(value):
            pending += (field for field in value if not is_state(field))
        elif isinstance(value, tuple):
            pending += value
        elif not isinstance(value, int | float | str | np.number | np.bool_):
            return None
    return arrays


def take_snapshot(arrays: Iterable[np.ndarray]) -> Snapshot:
    """Return a snapshot of the contiguous `arrays`, which must outlive it."""
    arrays = list(arrays)
    regions = np.array([(get_address(array), array.nbytes) for array in arrays], _REGION)
    contents = bytearray().join(array.tobytes("A") for array in arrays)
    return Snapshot(regions, np.frombuffer(contents, np.uint8))


@intrinsic
def _copy_bytes(_: Any, target: Any, source: Any, byte_count: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        pointers = (builder.inttoptr(address, cgutils.voidptr_t) for address in values[:2])
        cgutils.raw_memcpy(builder, *pointers, values[2], itemsize=1)

    return types.void(types.int64, types.int64, types.int64), emit


@jit_kernel
def copy_array(source: np.ndarray, target: np.ndarray) -> None:
    """Copy the contiguous `source` to the start of `target`, with no loop to vectorize."""
    _copy_bytes(np.int64(target.ctypes.data), np.int64(source.ctypes.data), source.nbytes)


@jit_kernel
def restore_snapshot(snapshot: Snapshot) -> None:
    """Write the contents of `snapshot` back to its arrays."""
    source = np.int64(snapshot.contents.ctypes.data)
    for region in snapshot.regions:
        _copy_bytes(region.address, source, region.byte_count)
        source += region.byte_count
