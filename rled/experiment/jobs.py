"""What a worker does: fit and score a batch of jobs."""

import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from rled.algos.base import Algorithm, Need, fit_declared
from rled.envs.base import Environment
from rled.errors import RledError
from rled.experiment.keeping import Kept
from rled.experiment.records import MAX_LOSS, RawReturns
from rled.experiment.tasks import Dataset, Task, make_task
from rled.parallel import on_cores
from rled.streams import stream


@dataclass(frozen=True, eq=False)
class Setting:
    """All that decides a result, apart from its indices.

    `key` is a digest of the settings and the numerical code. `env_key` and `algo_key` stand for those two parts.
    With `kept_as`, the learner's name, each score comes with its fit.
    """

    key: str
    env_key: str
    algo_key: str
    environment: Environment
    algorithm: Algorithm
    dataset: Dataset
    seed: int
    kept_as: str | None = None


class Job(NamedTuple):
    setting: Setting
    env_index: int
    dataset_index: int


class Score(NamedTuple):
    loss: float
    returns: RawReturns
    fit_seconds: float
    warnings: tuple[str, ...]
    kept: Kept | None = None


@dataclass(frozen=True)
class TaskRequest:
    """Compares by key, because a plugin's settings need not be hashable."""

    env_key: str
    seed: int
    env_index: int
    environment: Environment = field(compare=False)

    @classmethod
    def of(cls, setting: Setting, env_index: int) -> "TaskRequest":
        return cls(setting.env_key, setting.seed, env_index, setting.environment)


_warmed_up: set[str] = set()


def run_batch(jobs: Sequence[Job]) -> list[Score | str]:
    """For each job its score or, if it failed, the reason in a line, with any traceback below it."""
    for setting, _, _ in jobs:
        if setting.algo_key not in _warmed_up:
            with suppress(Exception):  # the fit will meet the same fault, and report it with its indices
                setting.algorithm.warm_up()
            _warmed_up.add(setting.algo_key)
    outcomes: dict[tuple[Any, ...], Score | str] = {}
    with on_cores(1), threadpool_limits(1):  # the last digits of BLAS's results depend on its threads
        for job in jobs:
            if _inputs(job) not in outcomes:
                outcomes[_inputs(job)] = _attempt(job)
    return [outcomes[_inputs(job)] for job in jobs]


def _inputs(job: Job) -> tuple[Any, ...]:
    """What the fit depends on. Jobs that differ only in a table that the learner does not see share one fit."""
    setting, data, sees = job.setting, job.setting.dataset, job.setting.algorithm.sees()
    demonstrations = (data.expert_trajectories, data.expert_horizon, data.expert_noise, data.teacher)
    log = (data.random_trajectories, data.random_horizon, data.behaviour, data.epsilon)
    tables = (Need.DEMONSTRATIONS in sees and demonstrations, Need.TRANSITIONS in sees and log)
    return (setting.env_key, setting.algo_key, setting.seed, job.env_index, job.dataset_index, tables, setting.kept_as)


def _attempt(job: Job) -> Score | str:
    try:
        return _score(job)
    except RledError as error:
        return str(error)
    except (Exception, SystemExit) as error:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        reason = f"{type(error).__name__}: {error} ({Path(origin.filename).name}, line {origin.lineno})"
        return " ".join(reason.split()) + _plugins_traceback(error, job.setting)


def _plugins_traceback(error: BaseException, setting: Setting) -> str:
    """Further lines, from where a plugin's own code was entered. There are none if it never was."""
    plugins = {type(part).__module__.partition(".")[0] for part in (setting.algorithm, setting.environment)} - {"rled"}
    entry = error.__traceback__
    while entry and entry.tb_frame.f_globals.get("__name__", "").partition(".")[0] not in plugins:
        entry = entry.tb_next
    return "\n" + "".join(traceback.format_exception(type(error), error, entry)).rstrip() if entry else ""


def _score(job: Job) -> Score:
    setting, env_index, dataset_index = job
    task = _task(TaskRequest.of(setting, env_index))
    problem = task.problem(setting.dataset, dataset_index)
    started = time.perf_counter()
    fit = fit_declared(setting.algorithm, problem, stream(setting.seed, "fit", env_index, dataset_index))
    seconds = time.perf_counter() - started
    loss, returns = task.score(fit.policy)
    if not abs(loss) <= MAX_LOSS:  # NaN too
        raise RledError(f"the policy's loss is {loss}")
    kept = Kept.of(fit, problem, setting.kept_as, setting.algorithm, setting.seed) if setting.kept_as else None
    return Score(loss, returns, seconds, tuple(map(str, fit.warnings)), kept)


@lru_cache(maxsize=1)
def _task(request: TaskRequest) -> Task:
    """Jobs come grouped by MDP, so a worker builds and solves each one once."""
    return make_task(request.environment, request.seed, request.env_index)
