"""The pipeline as a Hydra application: where configs are found, and how they are composed.

Hydra's own entry points put an application's configs before the user's, and allow one application in a process. So
this module builds it from the parts that they use, which is one reason why Hydra's version is pinned.
"""

import copy
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from rled.errors import RledError, unknown
from rled.experiment import overrides
from rled.files import CONF

GROUPS = ("env", "algo", "dataset", "backend")
_TOP_LEVEL = ("n_envs", "n_datasets", "seed", "n_jobs", "out", "keep_fits")
OWN_CONFIG = "rled"
"""A second name of conf/config.yaml, so that a user's own config.yaml counts only when it is named."""

_NO_SUCH_KEY = r"Could not (?:override|delete from config\.) '([^']*)'(?:\.\s+To append| does not exist)"
_SEARCH_PATH = "hydra.searchpath"


@dataclass(frozen=True)
class Composed:
    """The `names` chosen in each group, the resolved `config`, and the `defaults` in the chosen files.

    `interpolated` are the top-level keys that other values refer to.
    """

    names: dict[str, str]
    config: dict[str, Any]
    defaults: dict[str, Any]
    interpolated: set[str]


@dataclass(frozen=True)
class Application:
    """Configs are looked for on the `search_path`, in its order, and then among our own."""

    search_path: tuple[str, ...] = ()
    config_name: str = OWN_CONFIG

    @classmethod
    def of(
        cls, arguments: Sequence[str], config_dirs: Sequence[str] = (), config_name: str | None = None
    ) -> tuple["Application", list[str]]:
        """The application, and the arguments that are left for it."""
        for folder in config_dirs:
            if not Path(folder).is_dir():
                raise RledError(f"--config-dir {folder}: no such folder")
        paths = [argument for argument in arguments if argument.lstrip("+").startswith(f"{_SEARCH_PATH}=")]
        entries = overrides.parse(paths, False)[_SEARCH_PATH].value() if paths else []
        if not isinstance(entries, list):
            raise RledError(f"{_SEARCH_PATH} must be a list, such as [pkg://my_package.conf]")
        search_path = (*(f"file://{Path(folder).resolve()}" for folder in config_dirs), *map(str, entries))
        return cls(search_path, config_name or OWN_CONFIG), [each for each in arguments if each not in paths]

    def hydra(self) -> Hydra:
        version.setbase("1.3")
        ConfigStore.instance().store(OWN_CONFIG, OmegaConf.load(CONF / "config.yaml"))
        search_path = create_config_search_path(f"file://{CONF}")
        for entry in self.search_path:
            search_path.prepend("user", entry, SearchPathQuery(provider="main"))
        return Hydra("rled", ConfigLoaderImpl(search_path))


class Composer:
    """Composing is slow, so Hydra does it once for all points that differ only in rled's own settings."""

    def __init__(self, application: Application) -> None:
        self.loader, self._name = application.hydra().config_loader, application.config_name
        self._load = cache(self._load_afresh)
        self._parse = cache(lambda line: overrides.parse([line], False).popitem())

    def compose(self, lines: Sequence[str]) -> Composed:
        config = self.configure(lines)
        names = {group: str(config.hydra.runtime.choices.get(group) or "") for group in GROUPS}
        defaults: dict[str, Any] = {
            group: self._file(group, names[group]) if names[group] else {} for group in ("env", "algo")
        }
        keys = [str(key) for key in config if key != "hydra"]
        interpolated = set(re.findall(r"\$\{\.*(\w+)", str(OmegaConf.masked_copy(config, keys))))
        return Composed(names, resolved(config, keys), defaults, interpolated)

    def configure(self, lines: Sequence[str]) -> DictConfig:
        """The whole config, Hydra's own node included, with its interpolations still in it."""
        parsed = [self._parse(line) for line in lines]
        for_hydra = tuple(_spelled(override) for key, override in parsed if not self._is_setting(key))
        config = copy.deepcopy(self._load(self._name, for_hydra))
        OmegaConf.set_struct(config, False)  # a class may have settings that its file leaves out
        with explained(lines):
            for key, override in parsed:
                if self._is_setting(key):
                    _apply(config, key, override)
        return config

    def hydra_changes(self, config: DictConfig) -> set[str]:
        """The parts of Hydra's own node, such as `sweeper` or `run`, that differ from their defaults."""
        given, usual = (_hydra_node(each) for each in (config, self._load(OWN_CONFIG, ())))
        return {key for key in given if given[key] != usual.get(key)}

    def _is_setting(self, key: str) -> bool:
        head, dot, _ = key.partition(".")
        return bool(dot) if head in GROUPS else key in _TOP_LEVEL

    def _file(self, group: str, name: str) -> Any:
        node = self._load(OWN_CONFIG, (f"{group}={overrides.quoted(name)}",)).get(group)
        return OmegaConf.to_container(node) if isinstance(node, DictConfig) else {}

    def _load_afresh(self, name: str, lines: tuple[str, ...]) -> DictConfig:
        with explained(lines):
            try:
                return self.loader.load_configuration(name, list(lines), RunMode.RUN)
            except HydraException as error:
                if found := re.match(_NO_SUCH_KEY, str(error)):
                    others = tuple(line for line in lines if line.lstrip("~").partition("=")[0] != found[1])
                    raise _unknown_key(found[1], self._load(name, others)) from None
                raise


def resolved(config: DictConfig, keys: Sequence[str]) -> dict[str, Any]:
    """The values of these `keys`. They may refer to Hydra's node, as in ${hydra:runtime.cwd}."""
    current = HydraConfig.instance()
    running = current.cfg
    try:
        if running is None:
            current.set_config(config)
        with explained(()):
            values = {key: OmegaConf.select(config, key, throw_on_missing=True) for key in keys}
            return {
                key: OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
                if OmegaConf.is_config(value)
                else value
                for key, value in values.items()
            }
    finally:
        current.cfg = running


def compose_file(group: str, path: Path) -> Any:
    """A file of a `group`, wherever it lies. Its `defaults` may name the files beside it, and our own."""
    with tempfile.TemporaryDirectory() as root:  # Hydra finds a group's files only in a folder of its name
        Path(root, group).mkdir()
        for file in {*path.parent.glob("*.yaml"), path}:
            shutil.copy(file, Path(root, group, "_chosen.yaml" if file == path else file.name))
        composer = Composer(Application((f"file://{root}", f"file://{path.resolve().parent.parent}")))
        try:
            return resolved(composer.configure([f"{group}=_chosen"]), [group])[group]
        except RledError as error:
            raise RledError(f"{path}: {str(error).replace('_chosen', path.stem)}") from None


@contextmanager
def explained(lines: Sequence[str]) -> Iterator[None]:
    """Hydra's and OmegaConf's errors as ours, in one line."""
    try:
        yield
    except RledError:
        raise
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if not error.options:
            raise RledError(f"there is no config {error.missing_cfg_file!r}; does it need --config-dir?") from None
        raise unknown(group, name, error.options) from None
    except OmegaConfBaseException as error:
        raise RledError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise RledError(f"{' '.join(lines)}: a config has itself among its defaults; rename yours") from None
    except (HydraException, YAMLError, ValueError) as error:
        raise RledError(f"{' '.join(lines)}: {' '.join(str(error).split())}".removeprefix(": ")) from None


def _spelled(override: Override) -> str:
    """A file's name is text, even if it looks like a number."""
    is_choice = override.key_or_group in (*GROUPS, "sweep") and not override.is_delete()
    if override.key_or_group == "sweep" and override.value() is None:
        return "~sweep"
    if is_choice and not isinstance(override.value(), dict | list):
        return f"{override.get_key_element()}={overrides.quoted(str(override.value()))}"
    return str(override.input_line)


def _apply(config: DictConfig, key: str, override: Override) -> None:
    if not override.is_delete():
        OmegaConf.update(config, key, override.value())
        return
    parent, _, name = key.rpartition(".")
    node = OmegaConf.select(config, parent)
    names = list(map(str, node)) if isinstance(node, DictConfig) else []
    if name not in names:
        raise unknown("key", key, [f"{parent}.{each}".lstrip(".") for each in names])
    if override.value() not in (None, node.get(name)):
        raise RledError(f"{override.input_line}: {key} is {node[name]}")
    del node[name]


def _unknown_key(key: str, config: DictConfig) -> RledError:
    nested = [
        f"{group!s}.{name!s}" for group in config if isinstance(config.get(group), DictConfig) for name in config[group]
    ]
    same_ending = [name for name in nested if name.endswith(f".{key}") and not name.startswith("hydra.")]
    return unknown("key", key, same_ending or [*map(str, config), "sweep", *nested])


def _hydra_node(config: DictConfig) -> dict[str, Any]:
    node = cast(dict[str, Any], OmegaConf.to_container(config.hydra))
    node["job"] |= {"override_dirname": None, "config_name": None}
    return {key: value for key, value in node.items() if key not in ("runtime", "overrides", "searchpath")}
