"""A command line in Hydra's grammar, read by Hydra's parser."""

import itertools
from collections.abc import Sequence

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from rled.errors import RledError

MAX_SETTINGS = 100_000


def parse(arguments: Sequence[str], multirun: bool, loader: ConfigLoader | None = None) -> dict[str, Override]:
    """The last override of each key. `loader` lists the choices for a glob()."""
    parsed = [_parse_one(argument, multirun, OverridesParser.create(loader)) for argument in arguments]
    return {override.get_key_element().lstrip("+~"): override for override in parsed}


def lines_of(override: Override) -> list[str]:
    """An override for each value that it sweeps over. An interval gives its start."""
    key = override.get_key_element()
    if override.is_interval_sweep():
        return [f"{key}={override.value().start}"]  # type: ignore[union-attr]
    if not override.is_sweep_override():
        return [str(override.input_line)]
    if values := list(itertools.islice(override.sweep_string_iterator(), MAX_SETTINGS + 1)):
        return [f"{key}={value}" for value in values]
    raise RledError(f"{override.input_line} lists no value")


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _parse_one(argument: str, multirun: bool, parser: OverridesParser) -> Override:
    key, equals, value = argument.partition("=")
    if not (equals or key.startswith("~")):
        raise RledError(f"{argument}: expected key=value")
    if key.lstrip("+~").partition(".")[0] == "algorithm":
        key = key.replace("algorithm", "algo", 1)
    # Hydra's grammar refuses or misreads much that is common in paths: accents, commas, brackets, digits alone.
    is_path = key.lstrip("+") == "out" or (key.endswith(("path", ".dir")) and not key.endswith("searchpath"))
    as_text = is_path and not value.startswith(("'", '"')) and not (multirun and "," in value)
    for text in ([] if as_text else [value]) + [quoted(value)]:
        try:
            return parser.parse_overrides([key + equals + text])[0]
        except HydraException:
            continue
    raise RledError(f"{argument}: {key!r} is not a valid key")
