"""The families of the pipeline's own tasks, some policies for each, and their true values."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from rled.algos.base import fit_declared
from rled.experiment.exact import exact_value
from rled.experiment.rollouts import roll_out_policy
from rled.experiment.tasks import FiniteTask, Task
from rled.policies.kinds import GreedyPolicy, Policy, StochasticPolicy
from rled.policies.scorers import TableScores
from rled.workflow.choices import Learner


@dataclass(frozen=True)
class Case:
    """A log of `episodes` cut after `steps`. `noise` is the chance of a random action; None is the own log."""

    env: str
    episodes: int
    steps: int
    noise: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    roll_outs: int = 0


def table(decisions: int, episodes: int, steps: int, roll_outs: int) -> Case:
    return Case("table", episodes, steps, None, {"decisions": decisions}, roll_outs)


FAMILIES = {
    "one decision": [
        *(table(1, episodes, 1, 60_000) for episodes in (500, 2000, 5000, 1000)),
        Case("campaign", 3000, 1, roll_outs=200_000),
    ],
    "short episodes": [
        *(table(decisions, 6000 // decisions, decisions, 15_000) for decisions in (2, 3, 5, 8)),
        Case("retention", 800, 12, roll_outs=20_000),
    ],
    "long or endless": [
        *(
            table(decisions, episodes, steps, 4000)
            for decisions, episodes, steps in [(30, 250, 30), (0, 200, 40), (0, 1000, 8)]
        ),
        Case("maintenance", 150, 52, roll_outs=5000),
        Case("churn", 300, 40, 0.5, roll_outs=10_000),
    ],
    "finite": [
        Case("garnet", 400, 5, 1.0),
        Case("garnet", 200, 50, 0.3),
        Case("garnet", 4000, 5, 1.0, {"side": 4, "actions": 3}),
        Case("highway", 4000, 5, 1.0),
        Case("subscriptions", 1000, 24),
        Case("maze", 400, 20, 0.6),
        Case("inventory", 300, 20, 1.0),
        Case("sepsis", 3000, 100),
    ],
    "control": [
        Case("cartpole", 200, 100, 1.0, roll_outs=100),
        Case("cartpole", 30, 200, 0.3, roll_outs=100),
        Case("acrobot", 50, 200, 0.3, roll_outs=100),
        Case("mountaincar", 30, 200, 1.0, roll_outs=100),
        Case("beam", 200, 100, 0.6, roll_outs=2000),
        Case("swing", 80, 100, 0.5, roll_outs=2000),
        Case("lander", 200, 100, 0.4, roll_outs=2000),
    ],
}


def policies(task: Task, case: Case, algo: str, rng: np.random.Generator) -> Iterator[tuple[str, Policy]]:
    """A learned policy, a constant, and a threshold on the column that best tells its two commonest actions apart."""
    shown, log = task.follow(0.0, 5, min(case.steps, 20), rng), task.follow(case.noise, case.episodes, case.steps, rng)
    problem = task.describe(shown.as_demonstrations(), log)
    learned, one_hot = fit_declared(Learner.of(algo).algorithm, problem, rng).policy, np.eye(problem.schema.n_actions)
    yield algo, learned
    actions = learned.act(log.states)
    first, second = np.argsort(-np.bincount(actions, minlength=len(one_hot)), kind="stable")[:2]
    yield "constant", GreedyPolicy(lambda states: one_hot[np.full(len(states), first)])
    is_high = log.states > (medians := np.nan_to_num(np.nanmedian(log.states, axis=0)))
    links = ((actions == first) - (actions == first).mean()) @ is_high + 1e-3 * is_high.std(axis=0)
    column = np.abs(links).argmax()
    low, high = (second, first) if links[column] > 0 else (first, second)
    yield "threshold", GreedyPolicy(lambda states: one_hot[np.where(states[:, column] > medians[column], high, low)])


def truth(task: Any, case: Case, policy: Policy | None) -> float:
    """The value of a policy, or of the log's behaviour."""
    if isinstance(task, FiniteTask):
        own = StochasticPolicy(TableScores.of(task.mdp.dynamics.states, task.probabilities(case.noise)))
        return exact_value(task.mdp, policy or own)
    simulation, policy = task.simulator, policy or StochasticPolicy(partial(task.probabilities, case.noise))
    steps = None if simulation.schema.horizon else round(6 / (1 - simulation.gamma))

    def play(actor: Any, count: int, horizon: int | None, rng: np.random.Generator) -> Any:
        return simulation.play(actor, count, steps, rng)

    return float(roll_out_policy(play, policy, simulation.gamma, case.roll_outs, task.seed).discounted.mean())
