"""What is done today: by the teacher, and by the rule behind the log."""

import numpy as np

from rled.algos.base import Problem, given
from rled.algos.effects.effects import as_fit, behaviour_of
from rled.algos.effects.stacking import Member
from rled.algos.guided.contest import Candidate, winner_of
from rled.algos.planners.counts.count_planner import CountPlanner
from rled.data.records import Demonstrations
from rled.nuisance.expert import suits_a_network
from rled.nuisance.imitators import imitate
from rled.nuisance.levers import fit_clone
from rled.nuisance.propensity import Propensity
from rled.policies.kinds import GreedyPolicy, in_batches
from rled.policies.scorers import Scorer, SummedScores
from rled.study.study import Study

CLONE, RULE = "clone", "rule"
DESCRIPTIONS = {CLONE: "the teacher's clone", RULE: "the log's own rule"}


def counts_apply(problem: Problem) -> bool:
    return problem.schema.finite and not problem.schema.levers


def clone_without_log(problem: Problem, rng: np.random.Generator) -> Scorer:
    if not counts_apply(problem):
        return fit_clone(problem.schema, *problem.tables(), rng)
    policy = CountPlanner().plan(problem, rng).policy
    assert isinstance(policy, GreedyPolicy)
    return policy.scorer


def rule_of(problem: Problem, propensity: Propensity, must_hold_up: bool, rng: np.random.Generator) -> Member:
    """Scores that are highest for what the log mostly does. Its greedy policy is the behaviour less its noise.

    If it `must_hold_up` over long episodes by itself, it is cloned as a teacher would be.
    """
    schema, log = problem.schema, given(problem.transitions)
    if must_hold_up and suits_a_network(schema, log):
        scorer = imitate(schema, log, Demonstrations.empty(schema), rng).behaviour
        return Member(RULE, scorer, in_batches(scorer, schema, log.states))
    return behaviour_of(problem, propensity)


def incumbent_among(study: Study, clone: Member | None, rule: Member, can_judge_teacher: bool) -> Candidate:
    """The teacher's `clone`, unless there is none, or it earns less than the log did and the log's `rule` beats it.

    Estimates are pulled towards the log's own value. That can hide a good teacher's gain, but not make it a loss.
    """
    scores = {CLONE: clone, RULE: rule}
    fits = {name: as_fit(each, study, {}, in_reward_units=False) for name, each in scores.items() if each}
    first, *others = Candidate.judged(study, fits)
    is_in_question = can_judge_teacher and first.assessment.extrapolated_gain().value < 0
    return winner_of(first, others) if is_in_question else first


def anchored(advantages: Member, incumbent: Member, model_error: float) -> Member:
    """The `advantages`, where leaving the `incumbent` costs the `model_error` times their usual spread."""
    if not model_error:
        return advantages
    cost = model_error * (float(np.ptp(advantages.held_out, axis=1).mean()) or 1.0)
    scorer = SummedScores((advantages.scorer, incumbent.scorer), np.array([1, cost]))
    return Member(advantages.name, scorer, advantages.held_out + cost * incumbent.held_out)
