"""Runs that Hydra carries out itself: those that name a sweeper, a launcher or any other setting of Hydra's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from hydra.utils import to_absolute_path
from omegaconf import DictConfig, OmegaConf

from rled.errors import RledError
from rled.experiment import overrides
from rled.experiment.composing import GROUPS, Application, Composer, explained, resolved
from rled.experiment.foreign_keys import ForeignKeys
from rled.experiment.plan import DEFAULT_OUT, Plan, plans_of

Runner = Callable[[Sequence[Plan]], float]
"""Carries the plans out, and returns their mean loss."""


@dataclass(frozen=True)
class HydraJobs:
    """`changes` are the parts of Hydra's node that were set. `first` are the overrides of one of the jobs."""

    application: Application
    arguments: list[str]
    first: list[str]
    changes: set[str]
    multirun: bool
    foreign: ForeignKeys

    @classmethod
    def wanted(
        cls, application: Application, composer: Composer, arguments: Sequence[str], multirun: bool
    ) -> "HydraJobs | None":
        parsed = overrides.parse(arguments, multirun, composer.loader)
        choices = {key: overrides.lines_of(override) for key, override in parsed.items()}
        first = [lines[0] for lines in choices.values()]
        config = composer.configure(first)
        if not (changes := composer.hydra_changes(config)):
            return None
        lines, foreign = [str(override.input_line) for override in parsed.values()], ForeignKeys.of(composer, choices)
        multirun = multirun or config.hydra.mode == RunMode.MULTIRUN
        return cls(application, lines, list(foreign.without(first)), changes, multirun, foreign)

    @property
    def folder_key(self) -> str | None:
        """The folder of Hydra's that was named, which stands in for the default `out`."""
        preferred = ("sweep", "run") if self.multirun else ("run",)
        return next((f"hydra.{part}.dir" for part in preferred if part in self.changes), None)

    def launch(self, runner: Runner) -> None:
        plans_of(Composer(self.application), self.first, multirun=False)  # our own words for a mistake, before any work
        hydra, job = self.application.hydra(), partial(_job, self.application, self.folder_key, self.foreign, runner)
        current = HydraConfig.instance()
        previous = current.cfg
        try:
            with explained(()):
                launch = hydra.multirun if self.multirun else hydra.run
                launch(self.application.config_name, job, self._adding_settings())
        finally:
            current.cfg = previous

    def _adding_settings(self) -> list[str]:
        """Hydra refuses a setting that a YAML file omits, unless it comes with ++."""
        composer = Composer(self.application)
        parsed = overrides.parse(self.arguments, self.multirun, composer.loader)

        def is_omitted(key: str) -> bool:
            group, dot, _ = key.partition(".")
            if not (dot and group in GROUPS):
                return False
            files = [[line] for line in overrides.lines_of(parsed[group])] if group in parsed else [[]]
            return any(OmegaConf.select(composer.configure(own), key, default=...) is ... for own in files)

        pairs = zip(parsed, self.arguments, strict=True)
        return [f"++{line}" if line[0] not in "+~" and is_omitted(key) else line for key, line in pairs]

    def without_hydra(self) -> list[str]:
        """The arguments for a run on rled's own pool, which heeds only Hydra's folders."""
        if named := sorted(self.changes & {"sweeper", "launcher"}):
            raise RledError(f"Hydra's {named[0]} runs from the command line only: rled run")
        config = Composer(self.application).configure(self.first)
        if not self.folder_key or config.get("out", DEFAULT_OUT) != DEFAULT_OUT:
            return self.arguments
        return [*self.arguments, f"out={overrides.quoted(resolved(config, [self.folder_key])[self.folder_key])}"]


def _job(
    application: Application, folder_key: str | None, foreign: ForeignKeys, runner: Runner, config: DictConfig
) -> float:
    """It is planned from its overrides like any other run, so that it has the same label and shares the store."""
    hydra, out = HydraConfig.get(), str(config.get("out", DEFAULT_OUT))
    if folder_key and out == DEFAULT_OUT:
        out = hydra.sweep.dir if folder_key == "hydra.sweep.dir" else hydra.run.dir
    arguments = [*foreign.without(hydra.overrides.task), f"out={overrides.quoted(to_absolute_path(out))}"]
    return runner(plans_of(Composer(application), arguments, multirun=False))
