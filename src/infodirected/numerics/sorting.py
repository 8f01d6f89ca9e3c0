"""Sorting for kernels, which cannot call NumPy's sorts because those allocate."""

from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.utils.array_types import FloatArray, IntArray


@jit_kernel
def sort_by_key(keys: FloatArray, indices: IntArray) -> None:
    """Heapsort `indices` in place by ascending `keys[index]`, with ties in ascending index."""
    heap_size = len(indices)
    root = len(indices) // 2  # decreases to 0 while the heap is built
    while heap_size > 1:
        if root:
            root -= 1
        else:
            heap_size -= 1
            indices[0], indices[heap_size] = indices[heap_size], indices[0]
        parent = root
        sifted_index = indices[root]
        while 2 * parent + 1 < heap_size:
            child = 2 * parent + 1
            if child + 1 < heap_size and _is_before(keys, indices[child], indices[child + 1]):
                child += 1
            if not _is_before(keys, sifted_index, indices[child]):
                break
            indices[parent] = indices[child]
            parent = child
        indices[parent] = sifted_index


@jit_inline
def _is_before(keys: FloatArray, i: int, j: int) -> bool:
    return keys[i] < keys[j] or (keys[i] == keys[j] and i < j)
