"""From a command line in Hydra's grammar to composed configs, one for each point of its sweeps."""

import copy
import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_module
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, ValueType
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from rled.errors import RledError, unknown

GROUPS = ("env", "algo", "dataset", "sweep", "backend")
SEARCH_PATH = "hydra.searchpath"
MAX_SETTINGS = 100_000
_UNLISTED_SWEEPS = (ValueType.INTERVAL_SWEEP, ValueType.GLOB_CHOICE_SWEEP)

Choices = dict[str, list[Any]]
"""The values that each key takes in turn."""


@dataclass(frozen=True)
class Composed:
    """The `names` chosen in each group, the resolved `config`, and the `defaults` before any value was set."""

    names: dict[str, str]
    config: dict[str, Any]
    defaults: dict[str, Any]


def parse(arguments: Sequence[str], multirun: bool) -> Choices:
    choices: Choices = {}
    for argument in arguments:
        override = _parse_one(argument, multirun)
        head, dot, rest = override.key_or_group.partition(".")
        key = ("algo" if head == "algorithm" else head) + dot + rest
        if override.is_delete() or override.package or override.value_type in _UNLISTED_SWEEPS:
            raise RledError(f"{argument}: write key=value, or key=a,b,c with -m")
        if override.is_sweep_override() and not multirun:
            raise RledError(f"{argument} lists several values; add -m to run them all")
        choices[key] = _values(override)
        if not choices[key]:
            raise RledError(f"{argument} lists no value")
    return choices


class Composer:
    """Hydra composes each combination of group choices once; values are then set on a copy."""

    def __init__(self, search_path: Sequence[str]) -> None:
        self._search_path = f"{SEARCH_PATH}=[{','.join(_quoted(entry) for entry in search_path)}]"
        self._bases: dict[tuple[str, ...], tuple[dict[str, str], DictConfig]] = {}

    def expand(self, choices: Choices) -> Iterator[Composed]:
        if math.prod(map(len, choices.values())) > MAX_SETTINGS:
            raise RledError(f"a multirun is limited to {MAX_SETTINGS:,} combinations")
        for values in itertools.product(*choices.values()):
            yield self.compose(dict(zip(choices, values, strict=True)))

    def compose(self, point: dict[str, Any]) -> Composed:
        names, base = self._base(tuple(f"{group}={_quoted(str(point[group]))}" for group in GROUPS if group in point))
        config = copy.deepcopy(base)
        OmegaConf.set_struct(config, False)
        try:
            for key, value in point.items():
                if key not in GROUPS:
                    _check_key(key, base)
                    OmegaConf.update(config, key, value, merge=False)
            return Composed(names, _plain(config, resolve=True), _plain(base, resolve=False))
        except OmegaConfBaseException as error:
            raise RledError(f"{error.full_key}: {str(error).splitlines()[0]}") from None

    def _base(self, groups: tuple[str, ...]) -> tuple[dict[str, str], DictConfig]:
        if groups not in self._bases:
            try:
                config = compose("config", [self._search_path, *groups], return_hydra_config=True)
            except MissingConfigException as error:
                group, _, name = str(error.missing_cfg_file).partition("/")
                raise unknown(group, name, error.options or []) from None
            except (HydraException, OmegaConfBaseException, YAMLError) as error:
                raise RledError(f"{' '.join(groups)}: {' '.join(str(error).split())}") from None
            names = {group: config.hydra.runtime.choices[group] for group in GROUPS}
            self._bases[groups] = names, OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        return self._bases[groups]


@contextmanager
def composer(config_dirs: Sequence[str], search_path: Sequence[str] = ()) -> Iterator[Composer]:
    """Our own configs, then those in `config_dirs`, then those on Hydra's `search_path`."""
    for folder in config_dirs:
        if not Path(folder).is_dir():
            raise RledError(f"--config-dir {folder}: no such folder")
    with initialize_config_module("rled.conf", version_base="1.3"):
        yield Composer([*(f"file://{Path(folder).resolve()}" for folder in config_dirs), *search_path])


def _parse_one(argument: str, multirun: bool) -> Override:
    key, equals, value = argument.partition("=")
    if not equals:
        raise RledError(f"{argument}: expected key=value")
    # Hydra's grammar refuses or misreads much that is common in paths: accents, commas, brackets, digits alone.
    is_path = key == "out" or (key.endswith("path") and key != SEARCH_PATH)
    as_text = is_path and not value.startswith(("'", '"')) and not (multirun and "," in value)
    for text in ([] if as_text else [value]) + [_quoted(value)]:
        try:
            return OverridesParser.create().parse_overrides([f"{key}={text}"])[0]
        except HydraException:
            continue
    raise RledError(f"{argument}: {key!r} is not a valid key")


def _values(override: Override) -> list[Any]:
    if override.is_range_sweep():
        return list(itertools.islice(override.sweep_iterator(), MAX_SETTINGS + 1))
    if override.is_sweep_override():
        return [_parse_one(f"key={text}", False).value() for text in override.sweep_string_iterator()]
    return [override.value()]


def _check_key(key: str, base: DictConfig) -> None:
    """Keys inside a group are checked later, against the class that they configure."""
    if key.partition(".")[0] not in GROUPS and key not in base:
        nested = [f"{group}.{name}" for group in GROUPS for name in base.get(group) or ()]
        same_ending = [name for name in nested if name.endswith(f".{key}")]
        raise unknown("key", key, same_ending or [*map(str, base), *GROUPS, *nested])


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _plain(config: DictConfig, resolve: bool) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=resolve, throw_on_missing=resolve))
