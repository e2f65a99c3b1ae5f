"""Building settings dataclasses from YAML values, with keys, types and ranges checked."""

import dataclasses
import importlib
import inspect
import math
import numbers
import typing
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from rled.errors import RledError, nearest, unknown

Count = Annotated[int, Meta(ge=1)]
Natural = Annotated[int, Meta(ge=0)]
Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Discount = Annotated[float, Meta(gt=0, lt=1)]

Settings = TypeVar("Settings")


def build(cls: type[Settings], values: Mapping[str, Any], prefix: str = "") -> Settings:
    """`cls(**values)`. An error names the key at fault, after `prefix`."""
    fields = {field.name: field for field in dataclasses.fields(typing.cast(Any, cls)) if field.init}
    for key in values:
        if key not in fields:
            raise unknown("key", prefix + key, [prefix + name for name in fields])
    for name, field in fields.items():
        if name not in values and field.default is field.default_factory:  # both are MISSING
            raise RledError(f"{prefix}{name} needs a value")
    hints = typing.get_type_hints(cls, include_extras=True)
    return cls(**{key: _checked(prefix + key, value, hints[key]) for key, value in values.items()})


def build_plugin(config: Mapping[str, Any], group: str, base: type) -> Any:
    """The subclass of `base` that `_target_` names, with the config's other keys as its settings."""
    settings = dict(config)
    target = str(settings.pop("_target_", ""))
    cls = _located(target, group)
    if not (isinstance(cls, type) and issubclass(cls, base) and dataclasses.is_dataclass(cls)):
        raise RledError(f"{group}._target_: {target} must be a dataclass that derives from {base.__name__}")
    if inspect.isabstract(cls):
        raise RledError(f"{group}._target_: {target} lacks {', '.join(getattr(cls, '__abstractmethods__', ()))}")
    return build(cls, settings, f"{group}.")


def targets_in(value: Any) -> list[Any]:
    """The classes and functions that a config's value names, at any depth."""
    if isinstance(value, Mapping):
        own = [_located(str(value["_target_"]), "")] if "_target_" in value else []
        return own + targets_in(list(value.values()))
    return [target for each in value for target in targets_in(each)] if isinstance(value, list) else []


def json_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values as they come back from a JSON file. An object that has no such form gives its repr."""
    encoded = msgspec.json.encode(
        values, enc_hook=lambda each: each.tolist() if hasattr(each, "tolist") else repr(each)
    )
    return msgspec.json.decode(encoded)


def _located(target: str, key: str) -> Any:
    module, _, name = target.rpartition(".")
    if not module:
        raise RledError(f"{key}._target_ must name a class, such as my_package.MyClass")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise RledError(f"{key}._target_: cannot import {target}: {error}") from error


def _nested(key: str, value: Any) -> Any:
    """The value with each `_target_` in it built: a dataclass with our checks, and anything else by Hydra."""
    if isinstance(value, list):
        return [_nested(f"{key}.{number}", each) for number, each in enumerate(value)]
    if not isinstance(value, Mapping):
        return value
    if "_target_" not in value:
        return {name: _nested(f"{key}.{name}", each) for name, each in value.items()}
    if dataclasses.is_dataclass(_located(str(value["_target_"]), key)) and "_partial_" not in value:
        return build_plugin(value, key, object)
    from hydra.errors import HydraException
    from hydra.utils import instantiate

    try:
        return instantiate(value, _convert_="all")
    except HydraException as error:
        raise RledError(f"{key}: {error.__cause__ or error}") from None


def _checked(key: str, value: Any, annotation: Any) -> Any:
    if isinstance(value, Mapping | list) and (built := _nested(key, value)) != value:
        return tuple(built) if typing.get_origin(annotation) is tuple else built
    if isinstance(value, float) and not math.isfinite(value):
        raise RledError(f"{key}={value}: expected a finite number")
    try:
        return msgspec.convert(value, annotation)
    except msgspec.ValidationError as error:
        reason = str(error).replace("`", "").replace("Expected", "expected")
        if typing.get_origin(annotation) is Literal:
            choices = [str(choice) for choice in typing.get_args(annotation)]
            reason = f"expected one of {', '.join(choices)}; did you mean {nearest(str(value), choices)!r}?"
        raise RledError(f"{key}={value}: {reason}") from None


def check_whole(name: str, value: int, least: int, most: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= value <= most:
        raise RledError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return int(value)
