"""Parsing of command-line overrides with Hydra's grammar, and advice on how to write them."""

import os
import re
import shlex

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, ValueType
from hydra.errors import HydraException

_PATH_KEYS = frozenset({"cache", "hydra.run.dir", "hydra.sweep.dir"})
_GROUPED_INTEGER = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
# No sweep or list has an item such as 000, so this comma can only be a thousands separator.
_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d),(?=0\d\d\b)")


def join_split_lists(arguments: list[str]) -> list[str]:
    """Rejoin each list in `arguments` that the shell split, such as `gap=[0.1,` and `0.3]`."""
    joined: list[str] = []
    for argument in arguments:
        previous = joined[-1] if joined else ""
        is_incomplete = previous.endswith(",") or previous.count("[") > previous.count("]")
        if is_incomplete and "=" not in argument and not re.match(r"-[-a-z]", argument):
            joined[-1] += f" {argument}"
        else:
            joined.append(argument)
    return joined


def parse_override(argument: str) -> Override:
    """Parse one override. A path may contain any character, and its leading `~` is expanded.

    Raises:
        ValueError: If Hydra's grammar rejects `argument`. The message shows how to write it.
    """
    parser = OverridesParser.create()
    key, separator, text = argument.partition("=")
    is_path = separator and key.lstrip("+") in _PATH_KEYS
    try:
        override = parser.parse_override(argument)
    except HydraException as error:
        if not is_path:
            raise ValueError(f"cannot parse {argument!r}: {_advise_on_syntax(argument)}") from error
    else:
        value = override.value()
        is_sweep = override.is_sweep_override() and not override.is_hydra_override()
        if not is_path or is_sweep or value is None:
            return override
        if isinstance(value, str):  # otherwise keep the text: the directory 0.10 is not 0.1
            text = value
    # Unlike Path.expanduser, this preserves the text of an interpolation.
    return parser.parse_override(f"{key}={_quote_text(os.path.expanduser(text))}")  # noqa: PTH111


def _quote_text(text: str) -> str:
    return QuotedString(text, Quote.double).with_quotes()


def _advise_on_syntax(argument: str) -> str:
    key, _, text = argument.partition("=")
    if not re.fullmatch(r"[+~]*[\w.@/]+", key, re.ASCII) or not text:
        return "write setting=value, with no space around =, and quote a value that has spaces"
    string_example = shlex.quote(f"{key}={_quote_text(text)}")
    return f"write a list as '{key}=[1,2]', and a string as {string_example}"


def check_commas(override: Override, is_multirun: bool) -> None:
    """Check that `override` has no thousands separator, and is a sweep only if `is_multirun`.

    Raises:
        ValueError: If not. The message shows how to write each thing that it may have meant.
    """
    if override.is_delete():
        return
    key, text = override.key_or_group, override.get_value_string()
    if not isinstance(override.value(), str) and _THOUSANDS_SEPARATOR.search(text):
        is_integer = _GROUPED_INTEGER.fullmatch(text)
        corrected = text.replace(",", "") if is_integer else _THOUSANDS_SEPARATOR.sub("", text)
        raise ValueError(f"{key}={text} has a thousands separator: write {key}={corrected}")
    if is_multirun or not override.is_sweep_override():
        return
    advice = "add --multirun"
    if _GROUPED_INTEGER.fullmatch(text):
        advice += f", or write {key}={text.replace(',', '')} for one number"
    if key in _PATH_KEYS:
        advice += f", or write {shlex.quote(f'{key}={_quote_text(text)}')} for one path"
    elif key != "exp" and override.value_type == ValueType.SIMPLE_CHOICE_SWEEP:
        advice += f". If {key} takes a list, write '{key}=[{text}]'"
    raise ValueError(f"{key}={text} is a sweep: {advice}")
