"""d3rlpy's discrete BC and CQL on the control tasks. Prints a CSV row for each fit.

d3rlpy pins an older Gymnasium than rled's extra, so this runs in an environment of its own:

    python -m venv ../d3rlpy && ../d3rlpy/bin/pip install torch==2.13.0 d3rlpy==2.8.1 .
    ../d3rlpy/bin/python -m scripts.d3rlpy_rivals > outputs/guided/d3rlpy.csv
"""

import argparse
import contextlib
import sys
import time
from typing import Any

import d3rlpy
import numpy as np
import torch

from rled.arrays import Floats
from rled.data.records import Transitions
from rled.policies.kinds import GreedyPolicy
from scripts.control_data import ENVIRONMENTS, control_tables, control_task

BC_STEPS = 300
CQL_ALPHAS = (0.1, 1.0)


def episodes_of(rows: Transitions) -> list[Any]:
    """d3rlpy drops the last row of an episode that was cut short, so such an episode gets one more."""
    episodes = []
    for number in np.unique(rows.episodes):
        own = rows.take(rows.episodes == number)
        length = len(own) + (not own.terminated[-1])
        states = np.vstack([own.states, own.next_states[-1:]])[:length].astype(np.float32)
        actions, rewards = (np.append(column, 0)[:length, None] for column in (own.actions, own.rewards))
        episodes.append(d3rlpy.dataset.Episode(states, actions, rewards.astype(np.float32), bool(own.terminated[-1])))
    return episodes


def train(config: Any, tables: list[Transitions], n_actions: int, n_steps: int) -> GreedyPolicy:
    dataset = d3rlpy.dataset.ReplayBuffer(
        d3rlpy.dataset.InfiniteBuffer(),
        episodes=[episode for table in tables for episode in episodes_of(table)],
        action_space=d3rlpy.ActionSpace.DISCRETE,
        action_size=n_actions,
    )
    learner = config.create(device="cpu:0")
    learner.fit(dataset, n_steps, n_steps, logger_adapter=d3rlpy.logging.NoopAdapterFactory(), show_progress=False)

    def scores(states: Floats) -> Floats:
        return np.eye(n_actions)[learner.predict(states.astype(np.float32))]

    return GreedyPolicy(scores)


def rivals(shown: Transitions, log: Transitions, gamma: float, cql_steps: int) -> dict[str, tuple[Any, list, int]]:
    """Each one's settings, tables and steps. CQL also gets the demonstrations' rewards, unlike rled's learners."""

    def shared() -> dict[str, Any]:
        return {
            "observation_scaler": d3rlpy.preprocessing.StandardObservationScaler(),
            "encoder_factory": d3rlpy.models.VectorEncoderFactory([64, 64]),
        }

    # The defaults suit millions of steps: they would never update the target network within this budget.
    quick = {"learning_rate": 1e-3, "batch_size": 64, "target_update_interval": 50, "gamma": gamma}
    found = {"bc": (d3rlpy.algos.DiscreteBCConfig(batch_size=len(shown), **shared()), [shown], BC_STEPS)}
    for alpha in CQL_ALPHAS:
        config = d3rlpy.algos.DiscreteCQLConfig(alpha=alpha, **quick, **shared())
        found[f"cql alpha={alpha:g}"] = config, [shown, log], cql_steps
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", nargs="+", choices=ENVIRONMENTS, default=list(ENVIRONMENTS))
    parser.add_argument("--datasets", type=int, default=5)
    parser.add_argument("--cql-steps", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print("task,condition,dataset,learner,normalised_return,fit_seconds")
    for name in options.tasks:
        task = control_task(name, options.seed)
        for index in range(options.datasets):
            entries = rivals(*control_tables(task, index), task.simulator.gamma, options.cql_steps)
            for learner, (config, tables, n_steps) in entries.items():
                d3rlpy.seed(index)
                start = time.process_time()
                with contextlib.redirect_stdout(sys.stderr):  # d3rlpy logs to stdout
                    policy = train(config, tables, task.simulator.schema.n_actions, n_steps)
                seconds = time.process_time() - start
                print(f"{name},standard,{index},d3rlpy {learner},{1 - task.loss(policy):.4f},{seconds:.2f}", flush=True)


if __name__ == "__main__":
    main()
