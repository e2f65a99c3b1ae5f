"""Learners and environments by the name of their YAML file, and the few numbers that every function takes."""

import dataclasses
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from rled.algos.base import Algorithm
from rled.errors import RledError, unknown
from rled.files import CONF
from rled.io.spec import Spec
from rled.settings import build_plugin

Choice = str | os.PathLike[str] | Algorithm


@dataclass(frozen=True)
class Learner:
    name: str
    algorithm: Algorithm

    @classmethod
    def of(cls, algo: Choice, settings: Mapping[str, Any] | None = None) -> "Learner":
        if isinstance(algo, type) and issubclass(algo, Algorithm):
            raise RledError(f"algo is the class {algo.__name__}; pass {algo.__name__}()")
        if not isinstance(algo, str | os.PathLike | Algorithm):
            raise RledError(
                f"algo must be a learner's name, its YAML file or a rled.plugin.Algorithm, "
                f"not a {type(algo).__name__}; a scikit-learn model goes in models"
            )
        if not isinstance(algo, Algorithm):
            return cls(Path(algo).stem.lower(), from_yaml("algo", algo, settings or {}, Algorithm))
        if settings:
            raise RledError("a learner that is passed as an object has its settings already")
        return cls(type(algo).__name__, algo)

    @property
    def settings(self) -> dict[str, Any]:
        return dataclasses.asdict(cast(Any, self.algorithm))


def from_yaml(group: str, choice: str | os.PathLike[str], settings: Mapping[str, Any], base: type) -> Any:
    """The plugin that `choice` names among our own, or whose YAML file it points to, with `settings` changed."""
    path = Path(choice)
    if path.suffix not in (".yaml", ".yml"):
        own = {file.stem: file for file in (CONF / group).glob("*.yaml")}
        if str(choice).lower() not in own:
            raise unknown(group, str(choice), own)
        path = own[str(choice).lower()]
    try:
        loaded = OmegaConf.load(path)
        if "defaults" in loaded:
            from rled.experiment.composing import compose_file  # Hydra is slow to import

            config = compose_file(group, path)
        else:
            config = OmegaConf.to_container(loaded, resolve=True)
    except (OSError, YAMLError, UnicodeError, OmegaConfBaseException) as error:
        raise RledError(f"cannot read {path}: {' '.join(str(error).split())}") from None
    if not isinstance(config, dict):
        raise RledError(f"{path} must hold keys and values, among them _target_")
    changes = {key.removeprefix(f"{group}."): value for key, value in settings.items()}
    return build_plugin({str(key): value for key, value in config.items()} | changes, group, base)


def parse_settings(assignments: list[str]) -> dict[str, Any]:
    """Values are read as in a YAML file."""
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        try:
            values = OmegaConf.to_container(OmegaConf.from_dotlist([f"value={text}"]))
        except (YAMLError, OmegaConfBaseException):
            values = None
        if not (equals and isinstance(values, dict)):
            raise RledError(f"--set {assignment}: expected key=value")
        settings[key.strip()] = values["value"]
    return settings


def discount(gamma: float | None, spec: Spec) -> float:
    """By default 0.99, but a final outcome after several stages is not discounted."""
    if gamma is None:
        return 1.0 if spec.stages else 0.99
    if not isinstance(gamma, numbers.Real) or not 0 < float(gamma) <= 1:
        raise RledError(f"gamma must be above 0 and at most 1, not {gamma!r}")
    return float(gamma)


def check_share(name: str, value: float) -> float:
    if not (isinstance(value, numbers.Real) and 0 < value < 1):
        raise RledError(f"{name} must be above 0 and below 1, such as 0.9, and not {value!r}")
    return float(value)
