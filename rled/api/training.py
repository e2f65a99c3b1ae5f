"""From the user's tables to a problem, and from a learner's answer to a fitted policy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from rled import __version__
from rled.algos.base import Need, Problem, check_applicable, fit_declared, no_progress
from rled.api.choices import Learner, check_whole, discount
from rled.api.policy import FittedPolicy
from rled.arrays import Bools
from rled.console import say, show_if_slow
from rled.data.profile import Profile
from rled.data.records import joined
from rled.data.sketch import Sketch
from rled.errors import RledError
from rled.io.options import TableOptions, names_in
from rled.io.qualities import read_qualities
from rled.io.reading import Experience, open_tables, read_experience
from rled.io.sources.opening import Source
from rled.io.table import loose
from rled.mdp.model import RewardFeatures
from rled.policies.file import About
from rled.settings import json_values
from rled.streams import stream

Names = str | Sequence[str]

_TRIAL_ROWS = 500
_HOW_TO_GIVE = {
    Need.DEMONSTRATIONS: "pass them with --demos or mark them with --expert",
    Need.TRANSITIONS: "pass one with --log",
    Need.REWARD_FEATURES: "name their columns with --more-is-better and --less-is-better",
}


def speaker(quiet: bool) -> Callable[[str], None]:
    return (lambda message: None) if quiet else say


def directions(more_is_better: Names, less_is_better: Names) -> dict[str, bool]:
    """For each reward feature's column, whether more of it is better."""
    more, less = names_in(more_is_better), names_in(less_is_better)
    if len(set(map(loose, more + less))) < len(more + less):
        raise RledError("--more-is-better and --less-is-better name a column twice")
    return dict.fromkeys(more, True) | dict.fromkeys(less, False)


@dataclass(frozen=True, eq=False)
class Training:
    """The tables, read once, for any number of fits."""

    experience: Experience
    options: TableOptions
    problem: Problem
    seed: int

    @classmethod
    def read(
        cls,
        demos: Source,
        log: Source,
        columns: Mapping[str, Any],
        *,
        features: Mapping[str, bool],
        needs_rewards: bool,
        gamma: float | None,
        seed: int,
        quiet: bool,
    ) -> "Training":
        options, seed = TableOptions.of(columns), check_whole("seed", seed, 0)
        gamma = discount(gamma, options)
        tables = open_tables(demos, log, options)
        experience = read_experience(tables, options, needs_rewards=needs_rewards)
        reward_features = None
        if features:
            scored = read_qualities(list(tables.values()), experience, options, features)
            reward_features = RewardFeatures(tuple(features), *scored)
        speaker(quiet)(experience.account.text())
        transitions = experience.transitions
        if gamma == 1 and transitions and not transitions.terminated.any():
            raise RledError(
                "gamma=1 needs episodes that end, and no row is marked as terminated; "
                "if episodes have a fixed length, give it with --horizon"
            )
        problem = Problem(
            experience.schema,
            gamma,
            experience.demonstrations or None,
            transitions or None,
            reward_features=reward_features,
            progress=no_progress if quiet else show_if_slow,
        )
        return cls(experience, options, problem, seed)

    def without(self, is_held_out: Bools) -> "Training":
        """This training without some of the log's episodes (E,), and without the demonstrations marked in them."""
        log, sources = self.experience.log, self.experience.sources
        stays = (sources < 0) | ~is_held_out[sources]
        kept = replace(
            self.experience,
            sources=np.where(sources < 0, -1, np.cumsum(~is_held_out)[sources] - 1)[stays],
            log=log.take(~is_held_out[log.groups()]),
            demonstrations=self.experience.demonstrations.take(stays),
        )
        problem = replace(self.problem, demonstrations=kept.demonstrations or None, transitions=kept.transitions)
        return replace(self, experience=kept, problem=problem)

    def check(self, learner: Learner) -> None:
        lacking = learner.algorithm.needs & ~self.problem.offers
        if lacking and all(need in _HOW_TO_GIVE for need in lacking):
            wants = "; it also needs ".join(f"{need.describe()}: {_HOW_TO_GIVE[need]}" for need in lacking)
            raise RledError(f"{learner.name} needs {wants}")
        check_applicable(learner.algorithm, learner.name, self.problem, "a table")

    def fit(self, learner: Learner) -> FittedPolicy:
        self.check(learner)
        with threadpool_limits(1, "blas"):  # sums differ with the number of threads
            fit = fit_declared(learner.algorithm, self.problem, stream(self.seed, "fit"))
        states = np.concatenate([rows.states for rows in self.problem.tables()])
        fit.policy.act(states[:: 1 + len(states) // _TRIAL_ROWS])  # a policy that cannot act is refused now
        seen = self.experience.transitions
        if Need.TRANSITIONS not in learner.algorithm.sees():  # it has still met the rows that it imitates
            log = self.experience.log
            seen = joined(log.take(np.isin(log.groups(), self.experience.sources)), self.experience.demonstrated)
        about = About(
            schema=self.problem.schema,
            gamma=self.problem.gamma,
            algo=learner.name,
            settings=json_values(learner.settings),
            seed=self.seed,
            rled_version=__version__,
            columns=json_values(self.options.worth_remembering()),
            diagnostics=json_values(dict(fit.diagnostics)),
            warnings=list(fit.warnings),
            in_reward_units=fit.in_reward_units,
            profile=Profile.of(self.problem.schema, states),
            leaks=self.experience.leaks,
            training=Sketch.of(seen) if seen else None,
        )
        return FittedPolicy(fit.policy, about)
