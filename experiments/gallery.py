"""Access to findings for the notebooks and the report, and export of figures to `figures/`.

If the environment variable INFODIRECTED_PREVIEW names a directory, every experiment runs with
`quick=true`, and all output is written to that directory.
"""

import io
import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
lazy from IPython.display import Image

from infodirected_experiments import config, launch
from infodirected_experiments.findings import Findings
from infodirected_experiments.reporting import writers

PREVIEW_DIRECTORY = os.environ.get("INFODIRECTED_PREVIEW")


def get_figure_directory() -> Path:
    """Return the output directory for figures, creating it if necessary.

    The working directory may be either the project root or `notebooks/`.
    """
    project_root = Path.cwd().parent if Path.cwd().name == "notebooks" else Path.cwd()
    figure_directory = Path(PREVIEW_DIRECTORY or project_root, "figures")
    figure_directory.mkdir(parents=True, exist_ok=True)
    return figure_directory


def publish_figure(figure: Figure, name: str) -> Image:
    """Save `figure` as `figures/<name>.png`, and return a lower-resolution copy for display."""
    writers.save_figure(figure, get_figure_directory() / f"{name}.png")
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return Image(buffer.getvalue())


@dataclass(frozen=True)
class LoadedStudy:
    """The findings of one experiment, with methods that display them in a notebook.

    Attributes:
        name: Name of the experiment.
        findings: Its findings.
    """

    name: str
    findings: Findings

    def figure(self, name: str | None = None) -> Image:
        """Draw a figure, save it in `figures/`, and return it for display.

        Args:
            name: Key in the study's `FIGURES`. The default is the name of the experiment.
        """
        name = name or self.name
        return publish_figure(launch.import_study(self.name).FIGURES[name](self.findings), name)

    def build_regret_table(self) -> pd.DataFrame:
        """Return a table of mean regret ± standard error, by setting and policy."""
        return writers.build_regret_table(self.findings)

    def get_verdicts(self, pattern: str = "") -> pd.DataFrame:
        """Return the claims whose ids match the regular expression `pattern`, indexed by id."""
        return self.findings.verdicts.set_index("claim").filter(regex=pattern or ".", axis=0)


def load(name: str) -> LoadedStudy:
    """Return the experiment `name` at its default settings, computing only uncached results."""
    overrides = ["reuse=true"]
    if PREVIEW_DIRECTORY:
        overrides += ["quick=true", f"cache='{Path(PREVIEW_DIRECTORY, 'cache')}'"]
    return LoadedStudy(name, launch.run_experiment(config.compose_config(name, *overrides)))
