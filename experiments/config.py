"""Conversion of Hydra overrides to typed settings. Imports are minimal, so `--help` is fast."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, cast, get_origin, get_type_hints

import hydra
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException, ValidationError
from yaml import YAMLError

from infodirected_experiments.overrides import check_commas, parse_override

PACKAGE = "infodirected_experiments.conf"
_EXPERIMENT_DIRECTORY = files(PACKAGE) / "exp"
NAMES = sorted(
    file.name.removesuffix(".yaml")
    for file in _EXPERIMENT_DIRECTORY.iterdir()
    if file.name.endswith(".yaml") and not file.name.startswith(".")
)
# Naming the package here makes a file's `# @package _global_` line optional. Hydra ignores that
# line after a byte order mark, `---` or another comment.
_EXPERIMENT_KEY = "+exp@_global_"


def _resolve_size(full_value: Any, quick_value: Any, *, _root_: DictConfig) -> Any:
    """Resolve `${size:full_value,quick_value}` according to the `quick` setting."""
    quick = str(_root_.quick).lower()  # an environment variable resolves to a string
    if quick not in ("true", "false"):
        raise ValueError(f"quick must be true or false, not {_root_.quick!r}")
    return OmegaConf.create([full_value, quick_value])[1 if quick == "true" else 0]


OmegaConf.register_new_resolver("size", _resolve_size, replace=True)


@dataclass
class Settings:
    """The settings common to all experiments. A study subclasses this to add its own.

    Attributes:
        name: Name of the experiment, and of its module in `studies/`.
        seed: Seed of all random streams.
        trials: Number of trials in each simulation.
        horizon: Number of rounds in each trial.
        workers: Number of threads. None means one per core, or one per cluster thread.
        scheduler: Address of a Dask scheduler. None runs the trials locally.
        cache: Directory of the result cache. None means the user's cache directory.
        reuse: Whether to read cached results.
        quick: Whether every `${size:full,quick}` resolves to its second value.
    """

    name: str
    seed: int
    trials: int
    horizon: int
    workers: int | None
    scheduler: str | None
    cache: str | None
    reuse: bool
    quick: bool


def prepare_overrides(
    arguments: Iterable[str], is_multirun: bool = False, requires_experiment: bool = True
) -> list[str]:
    """Validate the overrides of a command line, and return them in the form to pass to Hydra.

    Args:
        arguments: Overrides, such as "+exp=gaussian" and "trials=50".
        is_multirun: Whether `--multirun` was given. `hydra.mode=MULTIRUN` has the same effect.
        requires_experiment: Whether `+exp` must be present.

    Raises:
        ValueError: If an override cannot be parsed; the experiment is missing or unknown, or a
            setting is unknown (the message lists the valid names); the experiment's file is
            invalid; or an override is inconsistent with the presence or absence of `--multirun`.
    """
    overrides = list(map(parse_override, arguments))
    by_key = {override.key_or_group: override for override in overrides}
    experiment = by_key.get("exp")
    if experiment is None or experiment.is_delete():
        if requires_experiment:
            raise ValueError(f"+exp=NAME is missing; choose from {', '.join(NAMES)}")
        return [str(override.input_line) for override in overrides]

    mode = [str(by_key["hydra.mode"].input_line)] if "hydra.mode" in by_key else []
    defaults = [_load_defaults(name, mode) for name in _list_experiments(experiment)]
    valid_keys = set(get_type_hints(Settings)).union(*defaults) - {"name", "hydra"}
    is_multirun |= any(default.hydra.mode == RunMode.MULTIRUN for default in defaults)
    for key, override in by_key.items():
        if key == "hydra.run.dir" and is_multirun:
            raise ValueError(f"a sweep requires hydra.sweep.dir={override.value()}, not {key}")
        is_setting = override is not experiment and not override.is_hydra_override()
        if is_setting and key.partition(".")[0] not in valid_keys:
            choices = ", ".join(sorted(map(str, valid_keys)))
            raise ValueError(f"there is no setting {key!r}; choose from {choices}")
        check_commas(override, is_multirun)
    others = [str(override.input_line) for override in overrides if override.key_or_group != "exp"]
    return [f"{_EXPERIMENT_KEY}={experiment.get_value_string()}", *others]


def _list_experiments(override: Override) -> list[str]:
    """Return the names that a `+exp` override selects, which may be a sweep such as `glob(*)`."""
    value: Any = override.value()
    if not override.is_sweep_override():
        return [str(value)]
    if hasattr(value, "filter"):
        return value.filter(NAMES)
    return [str(getattr(item, "text", item)) for item in override.sweep_iterator()]


def _load_defaults(name: str, hydra_overrides: list[str]) -> DictConfig:
    """Return the default settings of the experiment `name`, and Hydra's with `hydra_overrides`."""
    path = _EXPERIMENT_DIRECTORY / f"{name}.yaml"
    if name not in NAMES:
        raise ValueError(
            f"there is no experiment {name!r} (no file {path}); choose from {', '.join(NAMES)}"
        )
    try:
        defaults = _compose_overrides(
            [f"{_EXPERIMENT_KEY}={name}", *hydra_overrides], return_hydra_config=True
        )
    except (YAMLError, ValueError, OSError, OmegaConfBaseException) as error:
        description = " ".join(str(error).replace(f'in "{path}",', "at").split())
        raise ValueError(f"{path} is not a valid UTF-8 YAML mapping: {description}") from error
    if not defaults.get("name"):
        raise ValueError(f"{path} must name its module in studies/: add the line 'name: {name}'")
    return defaults


def _compose_overrides(overrides: list[str], return_hydra_config: bool = False) -> DictConfig:
    with hydra.initialize_config_module(PACKAGE, version_base=None):
        return hydra.compose("config", overrides, return_hydra_config)


def compose_config(name: str, *overrides: str) -> DictConfig:
    """Return the configuration that the command line `+exp=name *overrides` would build.

    Args:
        name: Name of the experiment.
        *overrides: Hydra overrides, such as "trials=50".

    Raises:
        ValueError: If `prepare_overrides` rejects the command line.
    """
    return _compose_overrides(prepare_overrides([f"+exp={name}", *overrides]))


def _convert_integral_floats(value: Any) -> Any:
    """Convert integral floats to `int`, so that an integer setting accepts a value such as 1e4."""
    if isinstance(value, list):
        return list(map(_convert_integral_floats, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def build_settings[S: Settings](composed_config: DictConfig, schema: type[S]) -> S:
    """Convert a configuration to a type-checked instance of `schema`.

    Args:
        composed_config: Hydra configuration. A scalar given for a list becomes a one-item list.
        schema: `Settings` or a subclass of it.

    Raises:
        ValueError: If a value has the wrong type, or is an empty or nested list.
    """
    values = cast(dict[str, Any], OmegaConf.to_container(composed_config, resolve=True))
    typed_config = OmegaConf.structured(schema)
    type_hints = get_type_hints(schema)
    for key, value in values.items():
        if get_origin(type_hints.get(key)) is list and not isinstance(value, list):
            value = [value]
        is_nested = isinstance(value, list) and any(isinstance(item, list) for item in value)
        if value == [] or is_nested:
            raise ValueError(f"{key} must be a value or a flat list of values, not {value}")
        try:
            typed_config[key] = _convert_integral_floats(value)
        except ValidationError as error:
            raise ValueError(f"{key}: {error}") from error
    return cast(S, OmegaConf.to_object(typed_config))
