"""Atomic file writes, cache directories, and the source hash that invalidates caches."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

import platformdirs

_CHECKSUM_LENGTH = hashlib.sha256().digest_size


def hash_sources(package: str) -> str:
    """Return a hash of the relative path and the content of every Python source in `package`."""
    root = Path(str(files(package)))
    digest = hashlib.sha256()
    for path in sorted(root.rglob("*.py")):
        digest.update(b"\0".join([path.relative_to(root).as_posix().encode(), path.read_bytes()]))
    return digest.hexdigest()[:16]


def create_cache_directory(name: str, root: str | None = None) -> Path | None:
    """Create a cache directory, if it does not exist.

    Args:
        name: Name of the directory.
        root: Parent directory. Defaults to this package's user cache directory.

    Returns:
        The directory's path, or None if it cannot be created. It may be read-only.
    """
    directory = Path(root or platformdirs.user_cache_dir("infodirected"), name)
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return directory


def read_cache_entry(path: Path) -> bytes | None:
    """Return what `write_cache_entry` wrote to `path`, or None if it is missing or corrupt."""
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    checksum, content = entry[:_CHECKSUM_LENGTH], entry[_CHECKSUM_LENGTH:]
    return content if hashlib.sha256(content).digest() == checksum else None


def write_cache_entry(path: Path, content: bytes) -> None:
    """Write `content` to `path` with a checksum. A failure, such as a full disk, is ignored."""
    with suppress(OSError), open_atomically(path) as file:
        file.write(hashlib.sha256(content).digest())
        file.write(content)


@contextmanager
def open_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file that atomically replaces `path` when the `with` block succeeds.

    If the block raises, the temporary file is deleted and `path` is unchanged.

    Args:
        path: File to create or replace. An existing file keeps its permissions.

    Yields:
        The temporary file, open for binary writing.

    Raises:
        OSError: If the write fails. The error's filename is `path`.
    """
    target_path = Path(path).resolve()
    temporary_path = target_path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with temporary_path.open("xb") as file:
            if target_path.is_file():
                temporary_path.chmod(target_path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target_path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        temporary_path.unlink(missing_ok=True)
