"""From composed configs to checked settings. Every mistake is refused here, before any work."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta

from rled.algos.base import Algorithm, check_applicable
from rled.envs.base import Environment
from rled.errors import RledError
from rled.experiment import overrides
from rled.experiment.backends import Backend
from rled.experiment.jobs import Setting
from rled.experiment.provenance import digest, numerical_digest, plugin_digest
from rled.experiment.records import LABEL_COLUMNS, Figure, Figures, Label, Request, Whole
from rled.experiment.tasks import Dataset, Task, make_task
from rled.settings import Count, build, build_plugin

MAX_FITS = 50_000_000
MAX_WORKERS = 1024


@dataclass(frozen=True)
class Sweep:
    """Named `grids`, each a list of overrides as after -m, and the `figures` to draw from them."""

    grids: dict[str, list[str]] = field(default_factory=lambda: {"": []})
    figures: Figures = field(default_factory=dict)


@dataclass(frozen=True)
class _TopLevel:
    n_envs: Count | None
    n_datasets: Count | None
    seed: Whole
    n_jobs: Annotated[int, Meta(ge=-MAX_WORKERS, le=MAX_WORKERS)]
    out: Annotated[str, Meta(min_length=1)]

    def __post_init__(self) -> None:
        if self.n_jobs == 0:
            raise RledError("n_jobs=0: expected a number of workers, or -1 for one on each core")


@dataclass
class Plan:
    """The work for one `out` and one set of workers. `settings` holds each request's setting by its key."""

    out: str
    n_jobs: int
    backend: Backend
    requests: list[Request] = field(default_factory=list)
    settings: dict[str, Setting] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)

    def configs(self) -> list[dict[str, Any]]:
        """Each request's whole config, with every default filled in."""
        shared = {"backend": _resolved(self.backend), "n_jobs": self.n_jobs, "out": self.out}
        return [
            request.config
            | {"n_envs": request.n_envs, "n_datasets": request.n_datasets, "seed": request.label.seed}
            | shared
            for request in self.requests
        ]


def make_plans(arguments: Sequence[str], multirun: bool = False, config_dirs: Sequence[str] = ()) -> list[Plan]:
    """The plans for a command line: one, unless it sweeps over `out`, `n_jobs` or the backend."""
    choices = overrides.parse(arguments, multirun)
    search_path = choices.pop(overrides.SEARCH_PATH, [[]])[0]
    if not isinstance(search_path, list):
        raise RledError(f"{overrides.SEARCH_PATH} must be a list, such as [pkg://my_package.conf]")
    builder = _PlanBuilder()
    with overrides.composer(config_dirs, search_path) as composer:
        for name in choices.pop("sweep", [None]):
            sweep = build(Sweep, composer.compose({"sweep": name}).config["sweep"], "sweep.") if name else Sweep()
            for grid, lines in sweep.grids.items():
                for composed in composer.expand(overrides.parse(lines, multirun=True) | choices):
                    builder.add(composed, grid).figures.update(sweep.figures)
    return list(builder.plans.values())


class _PlanBuilder:
    def __init__(self) -> None:
        self.plans: dict[str, Plan] = {}
        self._tasks: dict[str, Task] = {}
        self._n_fits = 0

    def add(self, composed: overrides.Composed, grid: str) -> Plan:
        config = composed.config
        if "sweep" in config:
            raise RledError("a sweep's keys cannot be set from the command line; set the keys that it varies")
        top = build(_TopLevel, {key: value for key, value in config.items() if key not in overrides.GROUPS})
        if composed.names["backend"] == "local" and "address" in config["backend"]:
            raise RledError("backend.address needs backend=dask")
        backend = _chosen(composed, "backend", Backend)
        setting = _setting(composed, top.seed)
        self._check(setting, composed.names)

        n_envs, n_datasets = top.n_envs or setting.environment.n_envs, top.n_datasets or setting.environment.n_datasets
        self._n_fits += n_envs * n_datasets
        if self._n_fits > MAX_FITS:
            raise RledError(f"n_envs × n_datasets × settings is limited to {MAX_FITS:,} fits in one run")
        resolved = {
            "env": _resolved(setting.environment),
            "algo": _resolved(setting.algorithm),
            "dataset": dataclasses.asdict(setting.dataset),
        }
        label = _label(composed, resolved, top.seed)
        plan = self.plans.setdefault(repr((top.out, top.n_jobs, backend)), Plan(top.out, top.n_jobs, backend))
        # Two names for the same settings are two rows of the summary, so the label is part of the key.
        setting = dataclasses.replace(setting, key=digest([setting.key, repr(label)]))
        plan.settings[setting.key] = setting
        plan.requests.append(Request(setting.key, label, n_envs, n_datasets, resolved, [grid] if grid else []))
        return plan

    def _check(self, setting: Setting, names: dict[str, str]) -> None:
        """Try the learner against a one-step data set from the first MDP."""
        if setting.env_key not in self._tasks:
            self._tasks[setting.env_key] = make_task(setting.environment, setting.seed, 0)
        smallest = Dataset(1, 1, 0.0, 1, 1, setting.dataset.behaviour)
        problem = self._tasks[setting.env_key].problem(smallest, 0)
        check_applicable(setting.algorithm, f"algo={names['algo']}", problem, f"env={names['env']}")


def _chosen(composed: overrides.Composed, group: str, base: type) -> Any:
    """An error names the group's choice, as a key may suit one choice of a multirun and not the next."""
    choice = f"{group}={composed.names[group]}"
    if not isinstance(composed.config.get(group), dict):
        raise RledError(f"{choice}: its file must hold keys and values, among them _target_")
    try:
        return build_plugin(composed.config[group], group, base)
    except RledError as error:
        raise RledError(f"{error} (with {choice})") from error


def _setting(composed: overrides.Composed, seed: int) -> Setting:
    environment: Environment = _chosen(composed, "env", Environment)
    algorithm: Algorithm = _chosen(composed, "algo", Algorithm)
    dataset = build(Dataset, composed.config["dataset"], "dataset.")
    env_key = digest([_resolved(environment), plugin_digest(type(environment)), environment.fingerprint()])
    algo_key = digest([_resolved(algorithm), plugin_digest(type(algorithm))])
    key = digest([env_key, algo_key, dataclasses.asdict(dataset), seed, numerical_digest()])
    return Setting(key, env_key, algo_key, environment, algorithm, dataset, seed)


def _resolved(plugin: Any) -> dict[str, Any]:
    settings = json.loads(json.dumps(dataclasses.asdict(plugin), default=repr))
    return {"_target_": f"{type(plugin).__module__}.{type(plugin).__qualname__}", **settings}


def _label(composed: overrides.Composed, resolved: dict[str, dict[str, Any]], seed: int) -> Label:
    # The label does not name the dataset's file, so its settings are compared with the class's defaults.
    defaults = composed.defaults | {"dataset": dataclasses.asdict(Dataset())}
    changed = [
        f"{group}.{key}={_spelled(resolved[group].get(key, value))}"
        for group in ("env", "algo", "dataset")
        for key, value in sorted(composed.config[group].items())
        if (key not in defaults[group] or value != defaults[group][key])
        and not (group == "dataset" and key in LABEL_COLUMNS)
    ]
    sizes = {key: value for key, value in resolved["dataset"].items() if key in LABEL_COLUMNS}
    return Label(composed.names["env"], composed.names["algo"], " ".join(changed), seed, **sizes)


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
