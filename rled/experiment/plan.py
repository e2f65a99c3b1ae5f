"""From composed configs to checked settings. Every mistake is refused here, before any work."""

import dataclasses
import difflib
import itertools
import json
import math
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta

from rled.algos.base import Algorithm, check_applicable
from rled.envs.base import Environment
from rled.errors import RledError, unknown
from rled.experiment import overrides
from rled.experiment.backends import Backend, Local
from rled.experiment.composing import GROUPS, OWN_CONFIG, Application, Composed, Composer, resolved
from rled.experiment.foreign_keys import ForeignKeys
from rled.experiment.jobs import Setting
from rled.experiment.provenance import digest, numerical_digest, plugin_digest
from rled.experiment.records import (
    LABEL_COLUMNS,
    MAX_FIGURES,
    Figure,
    Figures,
    Label,
    Request,
    Whole,
    flattened,
    spelled,
)
from rled.experiment.tasks import Dataset, Task, make_task
from rled.settings import Count, build, build_plugin, targets_in

MAX_FITS = 50_000_000
MAX_WORKERS = 1024
DEFAULT_OUT = "outputs/runs"
_LIKENESS_OF_A_TYPO = 0.8


@dataclass(frozen=True)
class Sweep:
    """Named `grids`, each a list of overrides as after -m, and the `figures` to draw from them."""

    grids: dict[str, list[str]] = field(default_factory=lambda: {"": []})
    figures: Figures = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, figure in self.figures.items():
            if figure.grid not in self.grids:
                raise RledError(f"sweep.figures.{name}.grid: {unknown('grid', figure.grid, self.grids)}")


@dataclass(frozen=True)
class _TopLevel:
    n_envs: Count | None = None
    n_datasets: Count | None = None
    seed: Whole = 0
    n_jobs: Annotated[int, Meta(ge=-MAX_WORKERS, le=MAX_WORKERS)] = -1
    out: Annotated[str, Meta(min_length=1)] = DEFAULT_OUT
    keep_fits: bool = False

    def __post_init__(self) -> None:
        if self.n_jobs == 0:
            raise RledError("n_jobs=0: expected a number of workers, or -1 for one on each core")


@dataclass
class Plan:
    """The work for one `out` and one set of workers. `settings` holds each request's setting by its key.

    `extras` holds each request's other top-level keys, such as those that a user added to interpolate from.
    """

    out: str
    n_jobs: int
    backend: Backend
    requests: list[Request] = field(default_factory=list)
    settings: dict[str, Setting] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    extras: list[dict[str, Any]] = field(default_factory=list)
    command: str = ""

    def configs(self) -> list[dict[str, Any]]:
        """Each request's whole config, with every default filled in."""
        shared = {"backend": _resolved(self.backend, {}), "n_jobs": self.n_jobs, "out": self.out}
        return [
            request.config
            | {"n_envs": request.n_envs, "n_datasets": request.n_datasets, "seed": request.label.seed}
            | shared
            | extras
            for request, extras in zip(self.requests, self.extras, strict=True)
        ]


def make_plans(arguments: Sequence[str], multirun: bool = False, config_dirs: Sequence[str] = ()) -> list[Plan]:
    """The plans for a command line: one, unless it sweeps over `out`, `n_jobs` or the backend."""
    application, arguments = Application.of(arguments, config_dirs)
    return plans_of(Composer(application), arguments, multirun)


def plans_of(composer: Composer, arguments: Sequence[str], multirun: bool) -> list[Plan]:
    given, builder = _choices(composer, arguments, multirun), _PlanBuilder()
    of_sweep = {key: given.pop(key) for key in list(given) if key.partition(".")[0] == "sweep"}
    for sweep_lines in itertools.product(*of_sweep.values()):
        config = composer.configure([*sweep_lines, *(lines[0] for lines in given.values())])
        settings = resolved(config, ["sweep"])["sweep"]
        sweep = build(Sweep, settings, "sweep.") if settings else _plain_sweep(given)
        for grid, lines in sweep.grids.items():
            choices = _choices(composer, lines, multirun=True) | given
            if math.prod(map(len, choices.values())) > overrides.MAX_SETTINGS:
                raise RledError(f"a multirun is limited to {overrides.MAX_SETTINGS:,} combinations")
            requests = []
            for point in _points(composer, choices):
                plan = builder.add(composer.compose(point), grid)
                plan.figures.update(sweep.figures)
                requests.append(plan.requests[-1])
            _check_axes(sweep, grid, requests)
    # Where the results go is no part of how they were made, and may be a path that is nobody's business.
    command = shlex.join(each for each in arguments if not each.lstrip("+").startswith("out="))
    return [dataclasses.replace(plan, command=command) for plan in builder.plans.values()]


def _choices(composer: Composer, arguments: Sequence[str], multirun: bool) -> dict[str, list[str]]:
    """For each key, the overrides that it takes in turn."""
    parsed = overrides.parse(arguments, multirun, composer.loader)
    for override in parsed.values():
        if override.is_interval_sweep():
            raise RledError(f"{override.input_line} needs a sweeper that samples, such as -m hydra/sweeper=optuna")
        if override.is_sweep_override() and not multirun:
            raise RledError(f"{override.input_line} lists several values; add -m to run them all")
    return {key: overrides.lines_of(override) for key, override in parsed.items()}


def _points(composer: Composer, choices: dict[str, list[str]]) -> Iterator[tuple[str, ...]]:
    """Every combination. A learner that lacks another's setting comes once, without it."""
    foreign = ForeignKeys.of(composer, choices)
    return iter(dict.fromkeys(map(foreign.without, itertools.product(*choices.values()))))


def _plain_sweep(given: dict[str, list[str]]) -> Sweep:
    """A multirun gets a figure for each setting that it varies."""
    varied = [
        key for key, lines in given.items() if lines[1:] and re.fullmatch(r"(env|algo|dataset)\.[\w.]{1,90}", key)
    ]
    grid = " ".join(varied)
    return Sweep({grid: []}, {key: Figure(grid, key) for key in varied[:MAX_FIGURES]})


def _check_axes(sweep: Sweep, grid: str, requests: Sequence[Request]) -> None:
    keys = {*LABEL_COLUMNS, *(key for each in requests for key in flattened(each.config, whole_nodes=True))}
    for name, figure in sweep.figures.items():
        if figure.grid == grid and figure.x not in keys:
            raise RledError(f"sweep.figures.{name}.x: {unknown('setting', figure.x, keys)}")


class _PlanBuilder:
    def __init__(self) -> None:
        self.plans: dict[str, Plan] = {}
        self._tasks: dict[str, Task] = {}
        self._n_fits = 0

    def add(self, composed: Composed, grid: str) -> Plan:
        config = composed.config
        own = [each.name for each in dataclasses.fields(_TopLevel)]
        top = build(_TopLevel, {key: value for key, value in config.items() if key in own})
        extras = {key: value for key, value in config.items() if key not in (*own, *GROUPS, "sweep")}
        for key in extras.keys() - composed.interpolated:
            if difflib.get_close_matches(key, [*own, *GROUPS], cutoff=_LIKENESS_OF_A_TYPO):
                raise unknown("key", key, [*own, *GROUPS])
        if composed.names["backend"] == "local" and "address" in config["backend"]:
            raise RledError("backend.address needs backend=dask")
        backend = _chosen(composed, "backend", Backend) if "backend" in config else Local()
        setting = _setting(composed, top.seed)
        # A config may spell a plugin out, and choose no file.
        parts = {"env": setting.environment, "algo": setting.algorithm}
        names = {group: composed.names[group] or type(part).__name__.lower() for group, part in parts.items()}
        self._check(setting, names)

        n_envs, n_datasets = top.n_envs or setting.environment.n_envs, top.n_datasets or setting.environment.n_datasets
        self._n_fits += n_envs * n_datasets
        if self._n_fits > MAX_FITS:
            raise RledError(f"n_envs × n_datasets × settings is limited to {MAX_FITS:,} fits in one run")
        whole = {group: _resolved(part, config[group]) for group, part in parts.items()}
        whole["dataset"] = dataclasses.asdict(setting.dataset)
        label = _label(composed, names, whole, top.seed)
        plan = self.plans.setdefault(repr((top.out, top.n_jobs, backend)), Plan(top.out, top.n_jobs, backend))
        # Two names for the same settings are two rows of the summary, so the label is part of the key.
        kept_as = label.algo if top.keep_fits else None
        setting = dataclasses.replace(setting, key=digest([setting.key, repr(label)]), kept_as=kept_as)
        plan.settings[setting.key] = setting
        plan.requests.append(Request(setting.key, label, n_envs, n_datasets, whole, [grid] if grid else []))
        plan.extras.append(extras | ({"keep_fits": True} if top.keep_fits else {}))
        return plan

    def _check(self, setting: Setting, names: dict[str, str]) -> None:
        """Try the learner against a one-step data set from the first MDP."""
        if setting.env_key not in self._tasks:
            self._tasks[setting.env_key] = make_task(setting.environment, setting.seed, 0)
        smallest = Dataset(1, 1, 0.0, 1, 1, setting.dataset.behaviour, teacher=setting.dataset.teacher)
        problem = self._tasks[setting.env_key].problem(smallest, 0)
        check_applicable(setting.algorithm, f"algo={names['algo']}", problem, f"env={names['env']}")


def _chosen(composed: Composed, group: str, base: type) -> Any:
    """An error names the group's choice, as a key may suit one choice of a multirun and not the next."""
    choice = f"{group}={composed.names[group]}"
    if group not in composed.config:
        raise RledError(f"the config has no {group}; put `- {OWN_CONFIG}` first among its defaults")
    if not isinstance(composed.config.get(group), dict):
        raise RledError(f"{choice}: its file must hold keys and values, among them _target_")
    try:
        return build_plugin(composed.config[group], group, base)
    except RledError as error:
        raise RledError(f"{error} (with {choice})") from error


def _setting(composed: Composed, seed: int) -> Setting:
    environment: Environment = _chosen(composed, "env", Environment)
    algorithm: Algorithm = _chosen(composed, "algo", Algorithm)
    dataset = build(Dataset, composed.config.get("dataset") or {}, "dataset.")
    env_key = digest([*_identity(environment, composed.config["env"]), environment.fingerprint()])
    algo_key = digest(_identity(algorithm, composed.config["algo"]))
    key = digest([env_key, algo_key, dataclasses.asdict(dataset), seed, numerical_digest()])
    return Setting(key, env_key, algo_key, environment, algorithm, dataset, seed)


def _identity(plugin: Any, config: dict[str, Any]) -> list[Any]:
    return [_resolved(plugin, config), *(plugin_digest(each) for each in targets_in(config) if isinstance(each, type))]


def _resolved(plugin: Any, config: dict[str, Any]) -> dict[str, Any]:
    """Every setting. A nested object stands as its config, since its repr may hold an address."""
    settings = json.loads(json.dumps(dataclasses.asdict(plugin), default=repr))
    nested = {key: value for key, value in config.items() if targets_in(value)}
    return {"_target_": f"{type(plugin).__module__}.{type(plugin).__qualname__}", **settings, **nested}


def _label(composed: Composed, names: dict[str, str], whole: dict[str, dict[str, Any]], seed: int) -> Label:
    # The label does not name the dataset's file, so its settings are compared with the class's defaults.
    defaults = flattened(composed.defaults | {"dataset": dataclasses.asdict(Dataset())})
    given, values = flattened({group: composed.config.get(group) or {} for group in whole}), flattened(whole)
    in_effect = {key: values[key] for key in defaults if key in values} | given  # a deleted key has the class's default
    changed = [
        f"{key}={spelled(values.get(key, value))}"
        for group in whole
        for key, value in sorted(in_effect.items())
        if key.startswith(f"{group}.")
        and (key not in defaults or value != defaults[key])
        and key.removeprefix("dataset.") not in LABEL_COLUMNS
    ]
    sizes = {key: value for key, value in whole["dataset"].items() if key in LABEL_COLUMNS}
    return Label(names["env"], names["algo"], " ".join(changed), seed, **sizes)
