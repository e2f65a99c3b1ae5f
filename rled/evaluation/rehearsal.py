"""A second opinion on continuous states: the policy rolled out in the simulator that `guided` learns from a log.

Pooled regions put every arrival back among the log's rows, so they miss small errors that build up step by step.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rled.algos.base import Problem
from rled.algos.guided.continuous.halves import N_MEMBERS, sample_rows
from rled.algos.guided.continuous.simulator import MIN_LOG_ROWS, Simulator
from rled.algos.guided.continuous.trials import Trials
from rled.arrays import Floats, Ints
from rled.data.records import Transitions
from rled.data.schema import Schema
from rled.policies.kinds import Act
from rled.streams import stream

_MOST_ROWS = 20_000
_N_EPISODES = 48
_STANDARD_ERRORS = 2.0


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """Cautious `returns` (members, episodes), and the discounted chance `tails` that each episode outlasts them."""

    returns: Floats
    tails: Floats

    def floor(self, estimate: float, low: float) -> float:
        """`low`, unless the returns are clearly lower. The tails are taken to be worth the `estimate`."""
        values = self.returns + self.tails * estimate
        noise = _STANDARD_ERRORS * values.std() / np.sqrt(values.size)
        return float(values.mean(axis=1).min() - noise) if values.mean() + noise < low else low


def rehearser(
    log: Transitions, schema: Schema, gamma: float, starts: Ints, seed: int
) -> Callable[[Act], Rehearsal | None]:
    """Learns the simulator once, for any number of policies. States that recur need none."""
    if schema.finite or len(log) < MIN_LOG_ROWS:
        return lambda act: None
    rng = stream(seed, "simulator")
    simulator = Simulator(Problem(schema, gamma, transitions=log.take(sample_rows(len(log), _MOST_ROWS, rng))), rng)
    trials = [Trials(simulator, member, log.states[starts]) for member in range(N_MEMBERS)]

    def rehearse(act: Act) -> Rehearsal:
        def team(numbers: Ints, states: Floats) -> Floats:
            return np.eye(schema.n_actions)[act(states, simulator.allowed(states))]

        luck = stream(seed, "rehearsal")
        runs = [one.run(team, 1, _N_EPISODES, luck) for one in trials]
        return Rehearsal(np.vstack([run.cautious for run in runs]), np.vstack([run.tails for run in runs]))

    return rehearse
