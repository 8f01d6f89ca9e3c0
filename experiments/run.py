"""Run an experiment: `python experiments/run.py +exp=sparse_linear`."""

import os
import signal
import sys
from argparse import ArgumentError
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import hydra
from hydra._internal.utils import get_args_parser
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from infodirected_experiments import config, overrides
lazy from infodirected_experiments import launch

# Any other exception is a bug, and keeps its traceback.
_REPORTED_ERRORS = (
    ValueError,
    OSError,
    MemoryError,
    ArgumentError,
    HydraException,
    OmegaConfBaseException,
)


@contextmanager
def _exit_on_error() -> Iterator[None]:
    """Exit with a one-line description of a configuration or I/O error, instead of a traceback."""
    try:
        yield
    except _REPORTED_ERRORS as error:
        # Hydra's message says what it was doing, and its context says what went wrong.
        chain = [error, error.__context__] if isinstance(error, HydraException) else [error]
        lines = (str(link or "").strip().partition("\n")[0].rstrip(":") for link in chain)
        sys.exit(f"error: {': '.join(filter(None, lines)) or type(error).__name__}")


def _prepare_arguments(arguments: list[str]) -> list[str]:
    """Validate a command line, and return it in the form that Hydra requires."""
    arguments = overrides.join_split_lists(arguments)
    parser = get_args_parser()
    parser.exit_on_error = False
    options = parser.parse_intermixed_args(arguments)
    if options.shell_completion:
        return arguments
    for override in options.overrides:  # Hydra requires the overrides to be contiguous
        arguments.remove(override)
    is_help = options.help or options.hydra_help or options.info
    prepared = config.prepare_overrides(options.overrides, options.multirun, not is_help)
    return prepared + arguments


def main() -> None:
    """Run the experiment that `sys.argv` specifies."""
    # Every file is written atomically, so Ctrl-C need not wait for the compiler or for threads.
    # A cluster cancels the tasks of a client that disconnects.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    shows_traceback = os.environ.get("HYDRA_FULL_ERROR") == "1"
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra re-raises errors, for _exit_on_error to report

    def handle_errors() -> AbstractContextManager[None]:
        return nullcontext() if shows_traceback else _exit_on_error()

    @hydra.main(config_path=f"pkg://{config.PACKAGE}", config_name="config", version_base=None)
    def run_job(composed_config: DictConfig) -> None:
        with handle_errors():  # Hydra would defer the error until a sweep's last job
            launch.run_and_write(composed_config)

    with handle_errors():
        sys.argv[1:] = _prepare_arguments(sys.argv[1:])
        run_job()


if __name__ == "__main__":
    main()
