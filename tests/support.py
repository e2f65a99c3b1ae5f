"""Small problems and process helpers that many tests share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import sparse

from rled.experiment.tasks import Dataset, make_task
from rled.nuisance.counts import Tally
from rled.plugin import Demonstrations, Dynamics, FiniteMDP, Problem, Schema, Transitions

ROOT = Path(__file__).parents[1]


def random_mdp(seed, n_states=6, n_actions=3, gamma=0.9):
    """A small MDP with dense random dynamics and normal rewards."""
    rng = np.random.default_rng(seed)
    transitions = sparse.csr_array(rng.dirichlet(np.full(n_states, 0.5), size=n_states * n_actions))
    states = np.arange(n_states, dtype=float)[:, None]
    dynamics = Dynamics(Schema.numeric(["s"], range(n_actions)), states, transitions, np.full(n_states, 1 / n_states))
    return FiniteMDP(dynamics, rng.normal(size=(n_states, n_actions)), gamma)


def awkward_problem(seed, n_shown, n_logged, n_states=6, n_actions=3):
    """An expert at odds with itself, terminations, and states whose allowed actions vary."""
    rng = np.random.default_rng(seed)

    def decisions(count):
        actions = rng.integers(n_actions, size=count)
        allowed = (rng.random((count, n_actions)) < 0.7) | (np.arange(n_actions) == actions[:, None])
        return {"states": rng.integers(n_states, size=(count, 1)), "actions": actions, "allowed": allowed}

    following = decisions(n_logged)
    log = Transitions(
        **decisions(n_logged),
        rewards=rng.normal(size=n_logged),
        next_states=following["states"],
        next_allowed=following["allowed"],
        terminated=rng.random(n_logged) < 0.2,
    )
    return Problem(Schema.numeric(["s"], range(n_actions)), 0.9, Demonstrations(**decisions(n_shown)), log)


def task_and_problem(environment, seed=0, **dataset):
    task = make_task(environment, seed, 0)
    return task, task.problem(Dataset(**dataset), 0)


def run_rled(*arguments, cwd=None, env=None, stdout=subprocess.PIPE):
    """The `rled` command in a process of its own."""
    command = [sys.executable, "-m", "rled", *map(str, arguments)]
    streams = {"stdout": stdout, "stderr": subprocess.PIPE}
    return subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), text=True, timeout=300, **streams)


def tally_of(problem):
    return Tally.of(problem.schema, *problem.tables(), problem.states)
