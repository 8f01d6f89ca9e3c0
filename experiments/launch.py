"""Execution of one experiment from its Hydra configuration."""

import importlib
import threading
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from tqdm import tqdm

from infodirected.utils.validation import check_argument
from infodirected_experiments import config
from infodirected_experiments.backends.output_directory import remove_later_jobs, remove_outputs
from infodirected_experiments.findings import Findings
from infodirected_experiments.lab import open_runner
from infodirected_experiments.reporting import writers


def import_study(name: str) -> ModuleType:
    """Import the module `name` from `studies/`.

    Raises:
        ValueError: If it does not exist, or does not define `Settings`, `run` and `FIGURES`.
    """
    module_name = f"infodirected_experiments.studies.{name}"
    check_argument(find_spec(module_name), f"name={name} requires the module studies/{name}.py")
    study = importlib.import_module(module_name)
    for attribute in "Settings", "run", "FIGURES":
        check_argument(hasattr(study, attribute), f"studies/{name}.py must define {attribute}")
    return study


def run_experiment(composed_config: DictConfig) -> Findings:
    """Run the experiment that `composed_config` specifies, and return its findings.

    Raises:
        ValueError: If a setting is invalid.
    """
    study = import_study(composed_config.name)
    settings = config.build_settings(composed_config, study.Settings)
    with open_runner(settings) as runner:
        return study.run(settings, runner)


def run_and_write(composed_config: DictConfig) -> None:
    """Run an experiment, write its findings to Hydra's output directory, and print them.

    Args:
        composed_config: Configuration of the current Hydra job.
    """
    # The default lock is a named semaphore, which Python reports as leaked after Ctrl-C.
    tqdm.set_lock(threading.RLock())
    output_directory = Path(HydraConfig.get().runtime.output_dir)
    # Hydra has replaced the record of the settings, so earlier results must not survive a failure.
    remove_outputs(output_directory)
    if _is_first_numbered_job():
        remove_later_jobs(output_directory.parent)
    findings = run_experiment(composed_config)
    figures = import_study(composed_config.name).FIGURES
    writers.write_findings(findings, figures, composed_config, output_directory)
    print(f"{writers.format_findings(findings)}\n\nWritten to {output_directory}")


def _is_first_numbered_job() -> bool:
    """Return whether this is job 0 of a sweep whose directories are named by job number."""
    hydra_config = HydraConfig.get()
    sweep: Any = OmegaConf.to_container(hydra_config.sweep)
    job: Any = OmegaConf.to_container(hydra_config.job)
    return sweep["subdir"] == "${hydra.job.num}" and job["num"] == 0
