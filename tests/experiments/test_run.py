"""The command line, run in this process."""

import errno
import os
import shutil
import signal
import sys
from pathlib import Path

import pandas as pd
import pytest
from cases import ROOT
from matplotlib.figure import Figure
from omegaconf import OmegaConf

from infodirected_experiments import config, run
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.studies import gaussian, linear

EXPERIMENT_TEXT = "name: gaussian\ntrials: 7\nhorizon: 9\nk: 3\n"
HEADER = "# @package _global_\n"


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command line, split at spaces, and returns its stdout."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tqdm.tqdm.set_lock", lambda lock: None)
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    monkeypatch.setattr("hydra.core.utils.logging.config.dictConfig", lambda settings: None)

    def run_command(command_line, *arguments, full_error="0"):
        monkeypatch.setenv("HYDRA_FULL_ERROR", full_error)
        arguments = ["cache=cache", *command_line.split(), *arguments]
        monkeypatch.setattr(sys, "argv", ["infodirected", *arguments])
        run.main()
        return capsys.readouterr().out

    return run_command


@pytest.fixture
def get_error(run_command):
    def get_error(command_line):
        with pytest.raises(SystemExit) as exit_info:
            run_command(command_line)
        (line,) = exit_info.value.code.splitlines()  # Python prints it, and exits with status 1
        return line

    return get_error


@pytest.fixture
def stub_studies(monkeypatch):
    """Make `gaussian` and `linear` write a figure and a table of their own, without simulating."""

    def run_study(settings, lab):
        table = pd.DataFrame({"seed": [settings.seed]})
        return Findings(Runs(), [], {"summary": table, settings.name: table})

    for name, study in {"gaussian": gaussian, "linear": linear}.items():
        monkeypatch.setattr(study, "run", run_study)
        monkeypatch.setattr(study, "FIGURES", {name: lambda findings: Figure((0.1, 0.1))})


@pytest.fixture
def experiment_path(tmp_path, monkeypatch):
    """Return the path of the file of `+exp=custom`, in a copy of the configuration package."""
    directory = shutil.copytree(ROOT / "experiments" / "conf", tmp_path / "copied_conf")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(config, "PACKAGE", directory.name)
    monkeypatch.setattr(config, "_EXPERIMENT_DIRECTORY", directory / "exp")
    monkeypatch.setattr(config, "NAMES", ["custom"])
    yield directory / "exp" / "custom.yaml"
    del sys.modules[directory.name]


def list_names(directory):
    return {path.name for path in Path(directory).glob("[!.]*")}


def read_seeds(directory):
    return [pd.read_csv(path).seed[0] for path in sorted(Path(directory).rglob("summary.csv"))]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("+exp=sparce_linear", "sparse_linear"),
        ("+exp=gaussian,lineer --multirun", "no experiment 'lineer'"),
        ("+horizn=3", "choose from cache, d, gap, horizon"),
        ("horizn=3", "no setting 'horizn'"),
        ("trials=0", "trials must be an integer from 1"),
        ("trials=many", "trials: Value 'many'"),
        ("trials=1,000", "write trials=1000"),
        ("trials=1,000 --multirun", "write trials=1000"),
        ("horizon=2,500,000", "write horizon=2500000"),
        ("trials=1,500", "write trials=1500"),
        ("d=[8,1,024]", "write d=[8,1024]"),
        ("trials = 5", "no space around ="),
        ("trials=${oc.env:INFODIRECTED_UNSET}", "'INFODIRECTED_UNSET' not found"),
        ("quick=no", "quick must be true or false"),
        ("d=8,32", "d=[8,32]"),
        ("d=(8,32)", "write a list as 'd=[1,2]'"),
        ("d=[]", "d must be a value or a flat list"),
        ("d=4096 s=8", "limit of 1,048,576"),
        ("seed=range(2)", "add --multirun"),
        ("hydra.mode=multirun seed=0,1", "expected one of [RUN, MULTIRUN]"),
        ("hydra.mode=MULTIRUN hydra.run.dir=out", "hydra.sweep.dir=out"),
        ("--trials=5", "unrecognized arguments: --trials=5"),
    ],
)
def test_invalid_arguments_exit_with_one_line(arguments, message, get_error, tmp_path):
    assert message in get_error(f"+exp=sparse_linear {arguments}")
    assert not list(tmp_path.rglob("summary.csv"))


def test_integer_setting_is_read_from_environment_variable(monkeypatch):
    monkeypatch.setenv("N", "35")
    composed_config = config.compose_config("horizon", "trials=${oc.env:N,20}")
    assert config.build_settings(composed_config, config.Settings).trials == 35


def test_missing_experiment_lists_names(get_error):
    assert "choose from any_prior, asymptotic, beta_bernoulli" in get_error("")


@pytest.mark.parametrize(
    ("arguments", "key", "expected"),
    [
        ("gap=[0.1, 0.3]", "gap", [0.1, 0.3]),
        ("gap=[ -0.1 , -0.3 ] seed=1", "gap", [-0.1, -0.3]),
        ("trials=${oc.env:INFODIRECTED_UNSET,20}", "trials", 20),
        ("trials=${size:30,20}", "trials", 30),
        ("trials=${size:30,20} quick=${oc.env:INFODIRECTED_UNSET,false}", "trials", 30),
        ("cache=null", "cache", None),
    ],
)
def test_override_sets_value(arguments, key, expected, run_command):
    settings = OmegaConf.create(run_command(f"--cfg job +exp=sparse_linear --resolve {arguments}"))
    assert str(settings[key]) == str(expected)


@pytest.mark.usefixtures("stub_studies")
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("+exp=gaussian hydra.mode=MULTIRUN seed=0,1", [0, 1]),
        ("+exp=gaussian --multirun seed=range(2)", [0, 1]),
        ("+exp=gaussian -m seed=3, 4", [3, 4]),
        ("-m +exp=glob([gauss*,linear])", [0, 0]),
    ],
)
def test_sweep_runs_each_job(arguments, expected, run_command):
    run_command(arguments)
    assert read_seeds("outputs") == expected


def test_sweep_does_not_reuse_results_across_seeds(run_command, tmp_path):
    run_command("+exp=sparse_linear d=8 gap=0.4 trials=40 horizon=300 --multirun seed=0,1")
    assert len({path.read_text() for path in tmp_path.rglob("summary.csv")}) == 2


@pytest.mark.usefixtures("stub_studies")
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((name, name) for name in ["résultats", "it's (1)", "a,b", "k=3", "0.10"]),
        ("~/out", "home/out"),
        ("'~/é/${name}'", "home/é/gaussian"),
    ],
)
def test_output_directory_accepts_any_path(text, expected, run_command, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    run_command("+exp=gaussian", f"hydra.run.dir={text}")
    assert (tmp_path / expected / "summary.csv").exists()


@pytest.mark.parametrize(
    "text",
    [
        EXPERIMENT_TEXT,
        f"---\n{HEADER}{EXPERIMENT_TEXT}",
        f"# A comment.\n{HEADER}{EXPERIMENT_TEXT}",
        f"\ufeff{HEADER}{EXPERIMENT_TEXT}",
        f"\ufeff{EXPERIMENT_TEXT}".replace("\n", "\r\n"),
        f"{HEADER}{EXPERIMENT_TEXT}".replace("\n", "\r\n"),
    ],
    ids=["no_header", "document_marker", "comment", "bom", "bom_crlf_no_header", "crlf"],
)
def test_experiment_file_variant_sets_defaults(text, experiment_path, run_command):
    experiment_path.write_bytes(text.encode())
    settings = OmegaConf.create(run_command("+exp=custom k=4 --cfg job"))
    assert (settings.name, settings.trials, settings.k) == ("gaussian", 7, 4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "add the line 'name: custom'"),
        (b"name:\n", "add the line 'name: custom'"),
        (b"name: custom\n", "requires the module studies/custom.py"),
        (b"name: gaussian\n\ttrials: 7\n", "line 2"),
        (b"- name\n", "Cannot merge DictConfig with ListConfig"),
        (EXPERIMENT_TEXT.encode("utf-16"), "custom.yaml is not a valid UTF-8 YAML mapping"),
    ],
    ids=["empty", "null_name", "no_module", "tab", "list", "utf_16"],
)
def test_invalid_experiment_file_error_names_cause(content, message, experiment_path, get_error):
    experiment_path.write_bytes(content)
    assert message in get_error("+exp=custom")


def test_hydra_full_error_preserves_traceback(run_command, get_error, monkeypatch):
    def run_faulty_study(settings, lab):
        return int("bug")

    monkeypatch.setattr(gaussian, "run", run_faulty_study)
    assert "invalid literal" in get_error("+exp=gaussian")
    with pytest.raises(ValueError, match="invalid literal") as error_info:
        run_command("+exp=gaussian", full_error="1")
    assert error_info.traceback[-1].name == "run_faulty_study"


@pytest.mark.usefixtures("stub_studies")
class TestReusedOutputDirectory:
    def test_holds_only_latest_run_and_user_files(self, run_command):
        run_command("+exp=linear hydra.run.dir=fresh")
        run_command("+exp=gaussian hydra.run.dir=out")
        user_names = {"notes.csv", "plot.png", "gaussian.csv"}  # the last is an edited output
        for name in user_names:
            Path("out", name).write_text("user data")
        run_command("+exp=linear hydra.run.dir=out")
        assert list_names("out") == list_names("fresh") | user_names

    def test_failed_run_leaves_no_results(self, run_command, get_error):
        run_command("+exp=gaussian hydra.run.dir=out")
        get_error("+exp=gaussian hydra.run.dir=out trials=0")
        assert list_names("out") == set()

    def test_full_disk_leaves_no_summary_and_next_run_cleans_up(self, run_command, get_error):
        def sync_until_disk_full(descriptor):
            if Path("out/claims.csv").exists():
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setattr(os, "fsync", sync_until_disk_full)
            assert "No space left" in get_error("+exp=gaussian hydra.run.dir=out")
        assert list_names("out") & {"summary.csv", "gaussian.png"} == {"gaussian.png"}
        run_command("+exp=linear hydra.run.dir=out")
        assert "gaussian.png" not in list_names("out")

    @pytest.mark.parametrize("name", ["summary.csv", "config.yaml"])
    def test_user_file_with_output_name_is_backed_up(self, name, run_command):
        Path("out").mkdir()
        for content in "first", "second":
            Path("out", name).write_text(content)
            assert f"{name} to {name}." in run_command("+exp=gaussian hydra.run.dir=out")
        assert [path.read_text() for path in sorted(Path("out").glob("*.bak"))] == [
            "first",
            "second",
        ]

    def test_shorter_sweep_removes_earlier_jobs(self, run_command):
        run_command("+exp=gaussian -m seed=0,1,2 hydra.sweep.dir=out")
        Path("out/2/notes.txt").touch()
        run_command("+exp=gaussian -m seed=5 hydra.sweep.dir=out")
        assert read_seeds("out") == [5]
        assert list_names("out") == {"0", "2", "multirun.yaml"}
        assert list_names("out/2") == {"notes.txt"}

    def test_sweep_with_named_subdirectories_keeps_other_jobs(self, run_command):
        for seed in 1, 0:
            run_command(
                f"+exp=gaussian -m seed={seed} hydra.sweep.dir=out", "hydra.sweep.subdir=${seed}"
            )
        assert read_seeds("out") == [0, 1]
