"""The processor, package versions and source hashes that a result depends on."""

import platform
from functools import cache
from importlib.metadata import distributions, version

from llvmlite.binding import get_host_cpu_name

from infodirected.utils.filesystem import hash_sources

_PACKAGES = "infodirected", "numpy", "scipy", "numba", "pandas", "scikit-learn"


@cache
def get_versions() -> dict[str, str]:
    """Return every input of a result other than its settings.

    Returns:
        The processor's name, the version of Python and of each numerical package, and the hashes
        `library_source` and `experiments_source`. Every call returns the same dictionary.
    """
    return {
        "processor": get_host_cpu_name(),  # rounding can differ between processors
        "python": platform.python_version(),
        **{package: version(package) for package in _PACKAGES},
        **{package.name: package.version for package in distributions(name="jax")},  # optional
        "library_source": hash_sources("infodirected"),
        "experiments_source": hash_sources("infodirected_experiments"),
    }


# Hash the sources at import time, while the files on disk still match the imported modules.
get_versions()
