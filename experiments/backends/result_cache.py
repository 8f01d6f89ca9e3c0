"""An on-disk cache of function results, with one checksummed pickle file per call."""

import os
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import joblib
from joblib.hashing import NumpyHasher

from infodirected.utils.filesystem import (
    create_cache_directory,
    read_cache_entry,
    write_cache_entry,
)
from infodirected.utils.validation import check_argument


class _KeyHasher(NumpyHasher):
    """The hasher of `joblib.hash`, with a hash of a `partial` that does not change on use."""

    def reducer_override(self, value: Any) -> Any:
        """Reduce a `partial` as if its `__dict__` had never been read; skip any other `value`."""
        if type(value) is not partial:
            return NotImplemented
        # Reading `__dict__`, as `simulate` does, changes its pickled form from None to {}.
        return partial, (value.func,), (value.func, value.args, value.keywords, vars(value) or None)


@dataclass(frozen=True)
class ResultCache:
    """A cache of results, keyed by function and positional arguments.

    Attributes:
        directory: Directory of the cache files. None disables caching.
        reuse: Whether to read existing entries. If false, they are recomputed and overwritten.
    """

    directory: Path | None
    reuse: bool

    def get_or_compute[T](
        self,
        function: Callable[..., T],
        arguments: tuple[Any, ...],
        execution_options: Mapping[str, Any],
    ) -> T:
        """Return `function(*arguments, **execution_options)`, from the cache if it is there.

        A corrupt entry is recomputed, and a result that cannot be stored is still returned.

        Args:
            function: Module-level function with a picklable result.
            arguments: Positional arguments, which are part of the cache key.
            execution_options: Keyword arguments, which are not part of the cache key and so must
                not affect the result.
        """
        if self.directory is None:
            return function(*arguments, **execution_options)
        path = self.directory / f"{_KeyHasher('sha1').hash((function, arguments))}.pickle"
        if self.reuse and (entry := read_cache_entry(path)):
            return pickle.loads(entry)
        result = function(*arguments, **execution_options)
        write_cache_entry(path, pickle.dumps(result))
        return result


def create_result_cache(
    root_directory: str | None, versions: dict[str, str], reuse: bool
) -> ResultCache:
    """Create a cache in a subdirectory that is specific to `versions`.

    Args:
        root_directory: The `cache` setting. None selects the user's cache directory, and disables
            caching if that is not writable.
        versions: Result of `get_versions`. Any change to it selects a different subdirectory.
        reuse: Whether the cache reads existing entries.

    Raises:
        ValueError: If `root_directory` is given and is not writable. A full disk only disables
            caching.
    """
    root_directory = root_directory and os.path.expanduser(root_directory)  # noqa: PTH111
    directory = create_cache_directory(f"results-{joblib.hash(versions)[:16]}", root_directory)
    if root_directory and not (directory and os.access(directory, os.W_OK)):
        root = Path(root_directory).absolute()
        ancestor = next(path for path in (root, *root.parents) if path.exists())
        check_argument(
            ancestor.is_dir() and os.access(ancestor, os.W_OK),
            f"cache must be a writable directory, not {root_directory!r}",
        )
    return ResultCache(directory, reuse)
