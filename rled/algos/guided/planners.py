"""The planner that a log's structure admits, if any, and how well its model foresees held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rled.algos.base import Fit, Problem, given
from rled.algos.grid import from_grid
from rled.algos.guided.preparing import on_columns, reading
from rled.algos.guided.structure import clearly_relevant, recurring_columns, smooth_columns
from rled.algos.planners.counts.count_planner import CountPlanner
from rled.algos.planners.smooth.smooth_planner import SmoothPlanner
from rled.study.episodes import Episodes
from rled.study.study import Study

_WELL_EXPLAINED = 0.5
_EVEN_ACCURACY = 0.9  # on development tasks, a smooth model that explained less seldom led to the better policy
_CREDIT_FOR_ODDS = 0.1
_CREDIT_OF_RECURRING_STATES = 0.8


@dataclass(frozen=True, eq=False)
class Planner:
    """One that reads some `columns`. Its `credit` is its head start on the blend, in standard errors."""

    algorithm: CountPlanner | SmoothPlanner
    columns: Sequence[int]
    rng: np.random.Generator
    credit: float = 0.0

    @classmethod
    def for_log(cls, problem: Problem, study: Study, rng: np.random.Generator) -> "Planner | None":
        problem = problem.on_grid()
        schema, log = problem.schema, given(problem.transitions)
        if schema.finite:
            return cls(CountPlanner(), range(len(schema.columns)), rng)
        relevant = clearly_relevant(schema, log, rng)
        if columns := recurring_columns(schema, log, relevant, study.relevant_columns(schema).tolist()):
            planner = cls(CountPlanner(), columns, rng)
            if explains_rewards(planner(problem), _timing_share(study.episodes)):
                return replace(planner, credit=_CREDIT_OF_RECURRING_STATES)
        columns, accuracy = smooth_columns(schema, log, relevant, rng)
        return cls(SmoothPlanner(), columns, rng, credit_for(accuracy)) if columns else None

    @property
    def name(self) -> str:
        return "count_planner" if isinstance(self.algorithm, CountPlanner) else "smooth_planner"

    def __call__(self, problem: Problem) -> Fit:
        narrow = on_columns(problem.on_grid(), self.columns, finite=isinstance(self.algorithm, CountPlanner))
        fit = reading(self.columns, self.algorithm.plan(narrow, self.rng))
        return replace(fit, policy=from_grid(problem.schema, fit.policy))


def credit_for(accuracy: float) -> float:
    """For a smooth model that explains this share of the held-out variance. A rough one starts behind."""
    own_odds, even_odds = (share / max(1 - share, 1e-3) for share in (accuracy, _EVEN_ACCURACY))
    return _CREDIT_FOR_ODDS * (own_odds - even_odds)


def explains_rewards(fit: Fit, taken_for_granted: float = 0) -> bool:
    """Of the share of their variance that is not `taken_for_granted`."""
    return fit.diagnostics["reward_variance_explained"] - taken_for_granted > _WELL_EXPLAINED * (1 - taken_for_granted)


def _timing_share(episodes: Episodes) -> float:
    """Where only the end pays, the share of the rewards' variance that its time alone explains, unless that is all."""
    if not episodes.pays_only_at_the_end:
        return 0.0
    rewards, times = episodes.log.rewards, episodes.log.terminated * (1 + episodes.times)
    means = np.bincount(times, rewards) / np.bincount(times).clip(1)
    left = (rewards - means[times]).var() / (rewards.var() or 1)
    return 1 - float(left) if left > 1e-9 else 0.0
