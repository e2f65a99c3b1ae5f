"""The count planner as a candidate, where states recur."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rled.algos.base import Fit, Problem, given, no_progress
from rled.algos.guided.preparing import on_columns, reading
from rled.algos.planners.counts.count_planner import CountPlanner, deconfounded
from rled.arrays import Floats, greedy
from rled.nuisance.cross_fit import CrossFit
from rled.parallel import in_parallel
from rled.study.held_out import HeldOut
from rled.study.study import Study
from rled.study.tabular_q import TabularQ
from rled.study.target import Target


def recurring_columns(problem: Problem, study: Study) -> list[int]:
    """Those by which the study counts, if it has found that no others matter."""
    if problem.schema.levers or not isinstance(study.value_model, TabularQ):
        return []
    names = {study.episodes.schema.names[i] for i in study.value_model.columns}
    return [i for i, name in enumerate(problem.schema.names) if name in names]


def planned_from_counts(
    whole: Problem, sampled: Problem, study: Study, columns: Sequence[int], rng: np.random.Generator
) -> Fit:
    """A plan from the `whole` log, which counts can afford, with held-out choices in the `sampled` one of the study."""
    log, rngs = given(sampled.transitions), rng.spawn(3)
    halves = study.folds % 2  # together they cost about one more fit
    weighted = replace(deconfounded(sampled, rng), progress=no_progress, study=None)
    final = weighted if len(given(whole.transitions)) == len(log) else deconfounded(whole, rng)
    parts = [weighted.only(halves != half) for half in range(2)] if halves.any() else []

    def plan(number: int) -> Fit:
        narrow = on_columns([final, *parts][number], columns, finite=True)
        return reading(columns, CountPlanner().plan(narrow, rngs[number]))

    fit, *by_fold = in_parallel(plan, range(1 + len(parts)))
    scores: list[Floats] = [each.policy.scores(log.states) for each in by_fold or [fit]]
    target = Target.cross_fitted([greedy(each, log.allowed) for each in scores], halves, sampled.schema.n_actions)
    own_scores = CrossFit(scores, halves).held_out(lambda each, rows: each[rows])
    return replace(fit, held_out=HeldOut(study, replace(target, may_share_noise=True), own_scores))
