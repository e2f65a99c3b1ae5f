"""Estimates beside true values: a row for each policy on each fresh log of one task."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import rled
from rled.envs.base import Environment
from rled.experiment.tasks import make_task
from rled.ope.evaluation import evaluation_of
from rled.ope.results import LEVEL, Evaluation
from rled.streams import stream
from rled.study.study import Study
from rled.study.target import Target
from rled.workflow.choices import Learner, from_yaml
from rled.workflow.fitting import Fitting
from rled.workflow.training import Training
from scripts.calibration import hard_logs, tasks

OWN_ESTIMATE = "fit --report"
FAMILIES = [*tasks.FAMILIES, *hard_logs.FAMILIES, OWN_ESTIMATE]

Row = dict[str, Any]


def trials(family: str, index: int, n_logs: int, algo: str, seed: int) -> list[Row]:
    if family == OWN_ESTIMATE:
        rows = _own_estimates(index, n_logs, algo, seed)
    elif family in tasks.FAMILIES:
        rows = _on_task(family, index, n_logs, algo, seed)
    else:
        rows = _on_story(family, index, n_logs, seed)
    return [{"family": family, "task": index} | row for row in rows]


def _on_task(family: str, index: int, n_logs: int, algo: str, seed: int) -> Iterator[Row]:
    """Every other log lacks its probabilities."""
    case = tasks.FAMILIES[family][index % len(tasks.FAMILIES[family])]
    task = make_task(from_yaml("env", case.env, case.settings, Environment), seed, index)
    policies = dict(tasks.policies(task, case, algo, stream(seed, "policies", index)))
    values = {name: tasks.truth(task, case, policy) for name, policy in policies.items()}
    behaviour = tasks.truth(task, case, None)
    for number in range(n_logs):
        log = task.follow(case.noise, case.episodes, case.steps, stream(seed, "log", index, number))
        if number % 2:
            log = replace(log, action_probabilities=None)
        problem = task.describe(log.as_demonstrations(), log)
        study = Study.of(problem.schema, log, problem.gamma, number)
        for name, policy in policies.items():
            result = evaluation_of(study, Target.of(policy.act, log, problem.schema.n_actions), LEVEL)
            yield {"env": case.env, "log": number, "policy": name} | _row(result, values[name], behaviour)


def _on_story(family: str, index: int, n_logs: int, seed: int) -> Iterator[Row]:
    tell = hard_logs.FAMILIES[family][index % len(hard_logs.FAMILIES[family])]
    story = tell(stream(seed, family, index))
    for number in range(n_logs):
        log = story.draw(stream(seed, family, index, number))
        for name, (policy, value) in story.policies.items():
            result = rled.evaluate(policy, log, seed=number, quiet=True, **story.keywords)
            yield {"env": tell.__name__, "log": number, "policy": name} | _row(result, value, story.behaviour)


def _own_estimates(index: int, n_logs: int, algo: str, seed: int) -> Iterator[Row]:
    """The report's cross-fitted estimate, beside the value of the policy that is saved. A log takes four fits."""
    tellers = [tell for family, own in hard_logs.FAMILIES.items() if family != hard_logs.UNIDENTIFIED for tell in own]
    tell = tellers[index % len(tellers)]
    story = tell(stream(seed, OWN_ESTIMATE, index))
    columns = dict(story.keywords)
    gamma = columns.pop("gamma", None)
    learner = Learner.of(algo)
    for number in range(-(-n_logs // 3)):
        log = story.draw(stream(seed, OWN_ESTIMATE, index, number))
        training = Training.read(
            None, log, columns, features={}, needs_rewards=True, gamma=gamma, seed=number, quiet=True
        )
        fitting = Fitting.of(training, learner)
        result = fitting.evaluation
        value = story.value_of(rled.FittedPolicy(fitting.decider).predict)
        yield {"env": tell.__name__, "log": number, "policy": algo} | _row(result, value, story.behaviour)


def _row(result: Evaluation, value: float, behaviour: float) -> Row:
    return {
        "method": result.method,
        "supported": result.extrapolated_gain is None,
        "disagrees": any("clearly disagree" in warning for warning in result.warnings),
        "verdict": str(result.verdict),
        "value": value,
        "estimate": result.estimate,
        "low": result.ci_low,
        "high": result.ci_high,
        "gain": value - behaviour,
        "gain_estimate": result.gain.estimate,
        "gain_low": result.gain.ci_low,
        "gain_high": result.gain.ci_high,
    }
