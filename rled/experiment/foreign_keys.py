"""In `-m algo=mine,lspi algo.penalty=0,1`, the setting is swept for the learner that has it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from omegaconf import OmegaConf

from rled.experiment.composing import Composer
from rled.settings import targets_in


@dataclass(frozen=True)
class ForeignKeys:
    """For each choice, such as "algo=lspi", the given keys that its class lacks and another choice's class has."""

    by_choice: dict[str, set[str]]

    @classmethod
    def of(cls, composer: Composer, choices: dict[str, list[str]]) -> "ForeignKeys":
        """`choices` holds the overrides that each key takes in turn."""
        by_choice: dict[str, set[str]] = {}
        for group in ("env", "algo"):
            keys = {key for key in choices if key.startswith(f"{group}.")}
            if keys and len(choices.get(group, ())) > 1:
                own = {line: _known(composer, line, group, keys) for line in choices[group]}
                by_choice |= {line: set.union(*own.values()) - known for line, known in own.items()}
        return cls(by_choice)

    def without(self, lines: Sequence[str]) -> tuple[str, ...]:
        foreign = {key for line in lines for key in self.by_choice.get(line, ())}
        return tuple(line for line in lines if line.lstrip("+~").partition("=")[0] not in foreign)


def _known(composer: Composer, line: str, group: str, keys: set[str]) -> set[str]:
    targets = targets_in(OmegaConf.to_container(composer.configure([line]))[group])  # type: ignore[index, call-overload]
    names = {field.name for own in targets[:1] if dataclasses.is_dataclass(own) for field in dataclasses.fields(own)}
    return {key for key in keys if key.split(".")[1] in names}
