"""Replacement of one run's output files by another's, which preserves every other file.

A manifest in the directory lists the checksum and name of each file that a run wrote. A file that
it does not list, or that has been edited since, belongs to the user.
"""

import hashlib
import itertools
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from infodirected.utils.filesystem import open_atomically

_MANIFEST_NAME = ".manifest.sha256"
_COMPLETION_MARKER = "summary.csv"
_HYDRA_FILE_NAMES = "config.yaml", "hydra.yaml", "overrides.yaml"


def remove_outputs(directory: Path) -> None:
    """Delete the files that an earlier run wrote to `directory`, and mark it as incomplete."""
    manifest_path = directory / _MANIFEST_NAME
    entries = set()
    if manifest_path.exists():
        entries = set(manifest_path.read_text("utf-8", "replace").splitlines())
    names = {entry.partition("  ")[2] for entry in entries}
    paths = [path for path in directory.iterdir() if path.name in names and path.is_file()]
    for path in sorted(paths, key=lambda path: path.name != _COMPLETION_MARKER):
        if _format_entry(path.name, path.read_bytes()) in entries:
            path.unlink(missing_ok=True)
    _back_up_file(directory / _COMPLETION_MARKER)
    manifest_path.unlink(missing_ok=True)


def remove_later_jobs(sweep_directory: Path) -> None:
    """Delete the files of jobs 1, 2, ... in `sweep_directory`: a new sweep may have fewer."""
    for manifest_path in list(sweep_directory.glob(f"[1-9]*/{_MANIFEST_NAME}")):
        directory = manifest_path.parent
        if directory.name.isdecimal():
            remove_outputs(directory)
            for name in _HYDRA_FILE_NAMES:
                (directory / ".hydra" / name).unlink(missing_ok=True)
            with suppress(OSError):  # a directory that holds the user's files stays
                (directory / ".hydra").rmdir()
                directory.rmdir()


def replace_outputs(directory: Path, contents: Mapping[str, bytes]) -> None:
    """Replace an earlier run's files in `directory` by `contents`, a mapping from file names.

    The manifest is written first, so that it covers an interrupted run, and `summary.csv` last, so
    that a directory that contains it is complete.
    """
    remove_outputs(directory)
    manifest = "".join(f"{_format_entry(*item)}\n" for item in contents.items())
    files = {_MANIFEST_NAME: manifest.encode(), **contents}
    for name in sorted(files, key=lambda name: name == _COMPLETION_MARKER):
        _back_up_file(directory / name)
        with open_atomically(directory / name) as file:
            file.write(files[name])


def _format_entry(name: str, content: bytes) -> str:
    """Return a line of the manifest, in the format of `sha256sum`."""
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _back_up_file(path: Path) -> None:
    """Rename `path`, if it exists, to the first unused name of `path.1.bak`, `path.2.bak`, ..."""
    if path.is_file():
        candidates = (path.with_name(f"{path.name}.{index}.bak") for index in itertools.count(1))
        backup_path = next(candidate for candidate in candidates if not candidate.exists())
        path.rename(backup_path)
        print(f"Renamed {path} to {backup_path.name}")
