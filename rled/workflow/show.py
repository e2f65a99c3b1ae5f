"""`rled show`: a policy beside the expert, as an animation or as a map."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from rled.algos.base import check_applicable, fit_declared
from rled.arrays import Floats
from rled.console import say
from rled.data.schema import Schema
from rled.envs.base import Environment
from rled.envs.finite.toy_text import ACTION_NAMES, ToyText
from rled.errors import RledError
from rled.experiment.exact import exact_values
from rled.experiment.tasks import Dataset, FiniteTask, make_task
from rled.io.cells.cells import Cells
from rled.io.cells.labels import Vocabulary
from rled.io.text import listed
from rled.mdp.model import Dynamics
from rled.mdp.sampling import sample_trajectories
from rled.policies.kinds import MixedPolicy, Policy, StochasticPolicy, components_of
from rled.policies.scorers import TableScores
from rled.reporting.grid_map import Grid, write_map
from rled.reporting.road import ROADS, Drive, write_animation
from rled.serving.decider import Decider
from rled.settings import build, check_whole
from rled.streams import stream
from rled.workflow.choices import Learner, from_yaml

MAX_STEPS = 1000


def show(
    env: str,
    *,
    policy_file: str | None,
    algo: str,
    settings: Mapping[str, Any],
    at: Mapping[str, str],
    steps: int,
    seed: int,
    output: str | None,
) -> str:
    """Draw the policy in `policy_file`, or else the one that `algo` learns in a run's first fit. Return the file."""
    groups = _grouped(settings)
    check_whole("steps", steps, 1, MAX_STEPS)
    environment = from_yaml("env", env, groups["env"], Environment)
    task = make_task(environment, check_whole("seed", seed, 0), 0)
    if not isinstance(task, FiniteTask):
        raise RledError(f"{env} is only simulated; show draws highway, driving and finite tasks that lie on a grid")
    dynamics, road = task.mdp.dynamics, ROADS.get(type(environment))
    suffixes = (".gif",) if road else (".png", ".pdf")
    output = output or Path(env).stem + suffixes[0]
    if Path(output).suffix.lower() not in suffixes:
        raise RledError(f"-o {output}: the picture of {env} needs a name that ends in {' or '.join(suffixes)}")
    if road and at:
        raise RledError(f"--at chooses a part of a map, and {env} is drawn as an animation")
    grid = None if road else Grid.of(dynamics, at)

    if policy_file is None:
        learner = Learner.of(algo, groups["algo"])
        name, policy = learner.name, _learn(learner, task, build(Dataset, groups["dataset"], "dataset."), env)
    elif groups["algo"] or groups["dataset"]:
        raise RledError(f"{policy_file} is fitted already, so --set takes only keys that start with env.")
    else:
        name, policy = Path(policy_file).stem, _adapted(Decider.read(policy_file), dynamics, env)
    expert = StochasticPolicy(TableScores.of(dynamics.states, task.expert))
    policies = {
        f"{title}, loss {round(task.loss(each), 3) + 0.0:.3f}": each
        for title, each in (("The expert", expert), (name, policy))
    }

    if road:
        write_animation(output, {title: _drive(task, each, steps, road) for title, each in policies.items()})
    elif grid:
        labels = ACTION_NAMES[environment.id] if isinstance(environment, ToyText) else dynamics.schema.actions
        panels = {
            title: (np.where(dynamics.terminal, -1, each.act(dynamics.states)), exact_values(task.mdp, each))
            for title, each in policies.items()
        }
        write_map(output, grid, [str(label) for label in labels], panels)
    return output


def _grouped(settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """A key without a group is the learner's, as in `rled fit`."""
    groups: dict[str, dict[str, Any]] = {"env": {}, "algo": {}, "dataset": {}}
    for key, value in settings.items():
        group, dot, rest = key.partition(".")
        group, key = (group, rest) if dot and group in groups else ("algo", key)
        groups[group][key] = value
    return groups


def _learn(learner: Learner, task: FiniteTask, dataset: Dataset, env: str) -> Policy:
    problem = task.problem(dataset, 0)
    check_applicable(learner.algorithm, learner.name, problem, env)
    with threadpool_limits(1):
        fit = fit_declared(learner.algorithm, problem, stream(task.seed, "fit", 0, 0))
    for warning in fit.warnings:
        say(f"warning: {warning}")
    return fit.policy


def _adapted(decider: Decider, dynamics: Dynamics, env: str) -> Policy:
    """A policy from tables, which has its own order of columns, categories and actions, in the environment's terms."""
    own, schema = decider.about.schema, dynamics.schema
    if foreign := [name for name in own.names if name not in schema.names]:
        raise RledError(f"the policy reads {listed(foreign)}, and the columns of {env} are {listed(schema.names)}")
    actions = Vocabulary(schema.actions).numbers(map(str, own.actions))
    if (actions < 0).any():
        raise RledError(
            f"the policy has the action {own.actions[actions.argmin()]!r}, "
            f"and those of {env} are {listed(map(str, schema.actions))}"
        )
    states = _recoded(dynamics, own, env)

    def tabulated(policy: Policy) -> Policy:
        probabilities = policy.probabilities(states) @ np.eye(schema.n_actions)[actions]
        return StochasticPolicy(TableScores.of(dynamics.states, probabilities))

    chances, components = zip(*components_of(decider.policy), strict=True)
    return MixedPolicy(tuple(map(tabulated, components)), np.array(chances), tabulated(decider.policy))


def _recoded(dynamics: Dynamics, own: Schema, env: str) -> Floats:
    columns = []
    for column in own.columns:
        position = dynamics.schema.names.index(column.name)
        values, categories = dynamics.states[:, position], dynamics.schema.columns[position].categories
        if column.categories is not None:
            cells = values if categories is None else np.array(categories, dtype=object)[values.astype(int)]
            values = Vocabulary(column.categories).encode(Cells.of(cells)).astype(float)
        elif categories is not None:
            raise RledError(f"the policy takes {column.name!r} for a number, and in {env} it is a name")
        columns.append(values)
    return np.column_stack(columns)


def _drive(task: FiniteTask, policy: Policy, steps: int, road: Callable[[Floats], Drive]) -> Drive:
    """One episode, from the same start for every policy. A mixed policy draws its component once."""
    chances, components = zip(*components_of(policy), strict=True)
    component = components[stream(task.seed, "components").choice(len(components), p=chances)]
    probabilities = component.probabilities(task.mdp.dynamics.states)
    return road(sample_trajectories(task.mdp, probabilities, 1, steps, stream(task.seed, "show")).states)
