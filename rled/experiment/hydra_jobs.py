"""Runs that Hydra carries out itself: those that name a sweeper, a launcher or any other setting of Hydra's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from hydra.utils import to_absolute_path
from omegaconf import DictConfig

from rled.errors import RledError
from rled.experiment import overrides
from rled.experiment.composing import Application, Composer, explained, resolved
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

    @classmethod
    def wanted(
        cls, application: Application, composer: Composer, arguments: Sequence[str], multirun: bool
    ) -> "HydraJobs | None":
        parsed = overrides.parse(arguments, multirun, composer.loader).values()
        first = [overrides.lines_of(override)[0] for override in parsed]
        config = composer.configure(first)
        if not (changes := composer.hydra_changes(config)):
            return None
        lines = [str(override.input_line) for override in parsed]
        return cls(application, lines, first, changes, multirun or config.hydra.mode == RunMode.MULTIRUN)

    @property
    def folder_key(self) -> str | None:
        """The folder of Hydra's that was named, which stands in for the default `out`."""
        preferred = ("sweep", "run") if self.multirun else ("run",)
        return next((f"hydra.{part}.dir" for part in preferred if part in self.changes), None)

    def launch(self, runner: Runner) -> None:
        plans_of(Composer(self.application), self.first, multirun=False)  # our own words for a mistake, before any work
        hydra, job = self.application.hydra(), partial(_job, self.application, self.folder_key, runner)
        current = HydraConfig.instance()
        previous = current.cfg
        try:
            with explained(()):
                (hydra.multirun if self.multirun else hydra.run)(self.application.config_name, job, self.arguments)
        finally:
            current.cfg = previous

    def without_hydra(self) -> list[str]:
        """The arguments for a run on rled's own pool, which heeds only Hydra's folders."""
        if named := sorted(self.changes & {"sweeper", "launcher"}):
            raise RledError(f"Hydra's {named[0]} runs from the command line only: rled run")
        config = Composer(self.application).configure(self.first)
        if not self.folder_key or config.get("out", DEFAULT_OUT) != DEFAULT_OUT:
            return self.arguments
        return [*self.arguments, f"out={overrides.quoted(resolved(config, [self.folder_key])[self.folder_key])}"]


def _job(application: Application, folder_key: str | None, runner: Runner, config: DictConfig) -> float:
    """It is planned from its overrides like any other run, so that it has the same label and shares the store."""
    hydra, out = HydraConfig.get(), str(config.get("out", DEFAULT_OUT))
    if folder_key and out == DEFAULT_OUT:
        out = hydra.sweep.dir if folder_key == "hydra.sweep.dir" else hydra.run.dir
    arguments = [*hydra.overrides.task, f"out={overrides.quoted(to_absolute_path(out))}"]
    return runner(plans_of(Composer(application), arguments, multirun=False))
