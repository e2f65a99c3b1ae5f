"""Keeping a policy to today's practice where the log has all but never tried its action."""

from dataclasses import replace

import numpy as np

from rled.algos.base import Fit, Problem
from rled.arrays import Bools, Floats, greedy
from rled.data.records import Demonstrations
from rled.data.sampling import sample_rows
from rled.nuisance.rule_trees import rules_for
from rled.nuisance.support import Gap, Support
from rled.parallel import in_parallel
from rled.policies.guarded import Guarded
from rled.policies.kinds import GreedyPolicy, in_batches
from rled.policies.rules import Rules
from rled.study.held_out import HeldOut

_MOST_ROWS = 20_000
_DEPTH = 5
_LEAST_SHARE = 0.2  # of a teacher's decisions there; fewer may be slips
_LEAST_TRUST = 0.1  # below this a teacher no longer speaks for an action
_MOST_WARNINGS = 3


def guarded(problem: Problem, support: Support, fit: Fit) -> Fit:
    """A few rules find the states of each gap in the `support`, where its actions lose more than they could lead by."""
    assert isinstance(fit.policy, GreedyPolicy)
    if not support.gaps:
        return fit
    schema, (demonstrations, log) = problem.schema, problem.tables()
    rows = sample_rows(len(log), _MOST_ROWS)
    states = log.states[rows]
    allowed = np.ones((len(rows), schema.n_actions), dtype=bool) if log.allowed is None else log.allowed[rows]
    scores = in_batches(fit.policy.scores, schema, states)
    chosen = greedy(scores, allowed)
    if fit.diagnostics.get("teacher_trust", 1) < _LEAST_TRUST:
        demonstrations = Demonstrations.empty(schema)
    penalty = 2 * float(np.ptp(scores, axis=1).max()) or 1.0
    gaps = [gap for gap in support.take(rows).gaps if allowed[np.ix_(gap.rows, gap.actions)].any()]
    if support.is_tried[rows, chosen].all():  # rules would only make the policy larger
        gaps = [gap for gap in gaps if gap.is_everywhere]

    def guard_for(gap: Gap) -> Rules:
        offered = allowed[:, gap.actions].any(axis=1)
        gains = np.where(gap.rows[offered], 1.0, -1.0)[:, None] * [0, 1]
        rules = (
            Rules(gains[0])
            if gap.is_everywhere
            else rules_for(schema, states[offered], gains, np.ones(len(gains)), _DEPTH)
        )
        return _as_guard(rules, penalty * gap.actions, demonstrations.states, gap.actions[demonstrations.actions])

    guards, warnings = [], {}
    for gap, guard in zip(gaps, in_parallel(guard_for, gaps), strict=True):
        is_barred = guard(states).min(axis=1) < 0
        if is_barred.any():
            guards.append(guard)
        if share := (is_barred & gap.actions[chosen]).mean():
            warnings[_warning(gap.name, guard.conditions_below_zero(schema), share)] = share
    if not guards:
        return fit
    # Those that ask no question become one, since there may be hundreds.
    constants = [guard.scores for guard in guards if guard.question is None]
    guards = [guard for guard in guards if guard.question] + ([Rules(np.min(constants, axis=0))] if constants else [])
    policy, held_out = GreedyPolicy(Guarded(fit.policy.scorer, tuple(guards)), None), fit.held_out
    if held_out:
        scores = sum((guard(log.states) for guard in guards), held_out.scores)
        is_changed = (greedy(scores, log.allowed) != greedy(held_out.scores, log.allowed)).any()
        held_out = HeldOut.greedy(held_out.study, scores) if is_changed else replace(held_out, scores=scores)
    gravest = sorted(warnings, key=lambda text: -warnings[text])[:_MOST_WARNINGS]
    return replace(fit, policy=policy, held_out=held_out, warnings=(*fit.warnings, *gravest))


def _warning(action: str, regions: list[str], share: float) -> str:
    where = ", or".join(f" where {region}" for region in regions[:_MOST_WARNINGS])
    where += ", among others" if regions[_MOST_WARNINGS:] else ""
    return (
        f"the log all but never takes {action!r}{where}, so the policy does not either, "
        f"although it scores best in {share:.1%} of the rows; --extrapolate allows it"
    )


def _as_guard(rules: Rules, penalties: Floats, demonstrations: Floats, takes_it: Bools) -> Rules:
    """Leaves of untried states cost the `penalties` (A,), unless a teacher `takes_it` in some of its states there."""
    if not (rules.question and rules.yes and rules.no):
        return Rules(-penalties * (rules.scores[1] > 0 and takes_it.sum() <= _LEAST_SHARE * len(takes_it)))
    answers = rules.question(demonstrations)
    yes, no = (
        _as_guard(branch, penalties, demonstrations[side], takes_it[side])
        for branch, side in ((rules.yes, answers), (rules.no, ~answers))
    )
    return Rules(0 * penalties, rules.question, yes, no)
