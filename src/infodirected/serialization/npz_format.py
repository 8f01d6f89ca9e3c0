"""Storage of nested data in one `.npz` file: a JSON header, and the arrays that it references.

The file contains no pickles, so reading it executes no code from it.
"""

import io
import json
import math
import os
import struct
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse

from infodirected.utils.filesystem import open_atomically
from infodirected.utils.validation import check_argument, check_limit

FORMAT = "infodirected-agent"
VERSION = 4
_MAX_UNCOMPRESSED_BYTES = 2**34

# Exceptions that corrupt bytes, or well-formed data of an unexpected type, can cause.
DECODE_ERRORS = (
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    OSError,
    EOFError,
    OverflowError,
    RuntimeError,
    IndexError,
    MemoryError,
    SyntaxError,
    struct.error,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def write_archive(path: str | os.PathLike[str], content: dict[str, Any]) -> None:
    """Write an archive atomically.

    Args:
        path: File to create or replace.
        content: Nested lists, tuples and dicts of None, numbers, strings, numeric arrays and CSR
            matrices.

    Raises:
        ValueError: If `content` contains a value of another type.
        OSError: If the write fails.
    """
    arrays: dict[str, Any] = {}
    encoded_content = _encode_value(content, "agent", arrays)
    header = {"format": FORMAT, "version": VERSION, "content": encoded_content}
    with open_atomically(path) as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def read_archive(path: str | os.PathLike[str]) -> tuple[int, dict[str, Any]]:
    """Return the format version and the content that `write_archive` wrote to `path`.

    Raises:
        ValueError: If the file is corrupt, or has another format or a later version.
        OSError: If the file cannot be opened.
    """
    with Path(path).open("rb") as file:
        try:
            arrays = _read_arrays(file)
            header = json.loads(arrays["header"].tobytes())
            check_argument(
                header["format"] == FORMAT, f"format must be {FORMAT!r}; got {header['format']!r}"
            )
            if header["version"] in range(1, VERSION + 1):
                return header["version"], _decode_value(header["content"], arrays)
        except DECODE_ERRORS as error:
            raise ValueError(f"{path} is not a saved agent, or is truncated or corrupt") from error
    raise ValueError(
        f"{path} has format version {header['version']}; this release reads 1 to {VERSION}"
    )


def _read_arrays(file: BinaryIO) -> dict[str, np.ndarray]:
    """Read each member whole, so that its checksum and its size are verified before its header."""
    arrays = {}
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        check_limit(
            "the size", sum(member.file_size for member in members), _MAX_UNCOMPRESSED_BYTES
        )
        for member in members:
            stream = io.BytesIO(archive.read(member))
            np.lib.format.read_magic(stream)
            shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
            byte_count = math.prod(shape) * dtype.itemsize
            check_argument(
                dtype.kind in "biuf" and stream.tell() + byte_count == member.file_size,
                f"{member.filename} is invalid",
            )
            stream.seek(0)
            arrays[member.filename.removesuffix(".npy")] = np.lib.format.read_array(stream)
    return arrays


def _encode_value(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    """Return JSON scalars unchanged and others as {type tag: payload}; add arrays to `arrays`."""
    match value:
        case np.generic():
            return _encode_value(value.item(), name, arrays)
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype.kind in "biuf":
            key = f"array{len(arrays)}"
            arrays[key] = value
            return {"array": key}
        case sparse.csr_array():
            components = [value.data, value.indices, value.indptr, value.shape]
            return {"csr": _encode_value(components, name, arrays)}
        case list() | tuple() if type(value) in (list, tuple):
            return {type(value).__name__: [_encode_value(item, name, arrays) for item in value]}
        case dict() if type(value) is dict and all(isinstance(key, str) for key in value):
            return {"dict": {key: _encode_value(item, key, arrays) for key, item in value.items()}}
        case dict() if type(value) is dict:
            return {"pairs": _encode_value(list(value.items()), name, arrays)}
    raise ValueError(
        f"cannot save {name}: expected a number, string, array, list, tuple or dict; "
        f"got {type(value).__name__}"
    )


def _decode_value(value: Any, arrays: dict[str, Any]) -> Any:
    """Invert `_encode_value`."""
    match value:
        case {"array": key}:
            return arrays[key]
        case {"csr": components}:
            *csr_arrays, shape = _decode_value(components, arrays)
            matrix = sparse.csr_array(tuple(csr_arrays), shape=shape)
            matrix.check_format()
            # SciPy skips this check if the last offset is not positive, and can then crash.
            check_argument(
                (np.diff(matrix.indptr) >= 0).all(), "sparse row offsets must not decrease"
            )
            return matrix
        case {"list": items}:
            return [_decode_value(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_decode_value(item, arrays) for item in items)
        case {"pairs": items}:
            return dict(_decode_value(items, arrays))
        case {"dict": items}:
            return {key: _decode_value(item, arrays) for key, item in items.items()}
    return value
