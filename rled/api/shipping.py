"""`rled.simplify` and `rled.trial_size`."""

import numbers
import os
from typing import Any

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from rled.api.choices import check_share, check_whole
from rled.api.evaluating import JudgedLog
from rled.api.policy import Decider, FittedPolicy
from rled.api.rules import fitted, opened
from rled.api.training import speaker
from rled.errors import RledError
from rled.explain.policy_tree import fit_rules
from rled.io.sources.opening import Source
from rled.ope.evaluation import paired_gain
from rled.ope.evaluator import Evaluator
from rled.ope.results import LEVEL, number
from rled.ope.trial import TrialSize
from rled.policies.coding import CodedPolicy, Coding
from rled.policies.kinds import GreedyPolicy
from rled.streams import stream

_MOST_DEPTH = 8
_FLATTERED = "this log trained the policy and flatters it, so the gain is overstated; a held-out log gives a fair one"


def simplify(
    policy: FittedPolicy | str | os.PathLike[str],
    log: Source,
    *,
    depth: int = 3,
    seed: int = 0,
    quiet: bool = False,
    **columns: Any,
) -> FittedPolicy:
    """The tree of at most `depth` questions that keeps most of a policy's value in the states of a `log`.

    It prints as if/else rules. Its `diagnostics` hold `value_given_up`, with `ci_low` and `ci_high`.
    """
    policy, depth, tell = fitted(policy), check_whole("depth", depth, 0, _MOST_DEPTH), speaker(quiet)
    judged, decider = JudgedLog.read(log, [policy], None, columns), Decider.of(policy)
    tell(judged.experience.account.text())
    schema = decider.about.schema
    with threadpool_limits(1, "blas"):
        rules = fit_rules(
            decider.scores,
            schema,
            judged.targets.as_seen_by(policy),
            depth,
            stream(check_whole("seed", seed, 0), "rules"),
        )
        simple = CodedPolicy(
            Coding(np.full(len(schema.columns), np.nan), np.zeros(0, dtype=int)), GreedyPolicy(rules, None)
        )
        about = msgspec.structs.replace(decider.about, algo="rules", settings={"depth": depth}, warnings=[])
        evaluator = Evaluator(judged.experience.schema, judged.experience.log, judged.gamma, seed)
        whole, part = evaluator.assess([judged.targets.of(each) for each in (policy, FittedPolicy(simple, about))])
    loss = paired_gain(evaluator, whole, part, LEVEL)
    summary = f"Value given up: {loss}, of the policy's gain of {number(whole.gain.value)} over the logged behaviour."
    diagnostics = {"value_given_up": loss.estimate, "ci_low": loss.ci_low, "ci_high": loss.ci_high, "summary": summary}
    warnings = [_FLATTERED] * judged.has_trained(policy)
    if not about.in_reward_units:
        tell("note: the policy's scores are not in the reward's units, so the rules keep its value only roughly")
    for warning in warnings:
        tell(f"warning: {warning}")
    return FittedPolicy(simple, msgspec.structs.replace(about, diagnostics=diagnostics, warnings=warnings))


def trial_size(
    policy: Any,
    log: Source,
    *,
    power: float = 0.8,
    level: float = 0.95,
    gain: float | None = None,
    seed: int = 0,
    quiet: bool = False,
    **columns: Any,
) -> TrialSize:
    """The episodes that each arm of a test against the behaviour needs, to show a `gain` or the estimated one."""
    power, level, tell, policy = (
        check_share("--power", power),
        check_share("--level", level),
        speaker(quiet),
        opened(policy),
    )
    if gain is not None and not (isinstance(gain, numbers.Real) and 0 < gain < np.inf):
        raise RledError(f"--gain must be a number above 0, not {gain!r}")
    judged = JudgedLog.read(log, [policy], columns.pop("gamma", None), columns)
    tell(judged.experience.account.text())
    with threadpool_limits(1, "blas"):
        evaluator = Evaluator(
            judged.experience.schema, judged.experience.log, judged.gamma, check_whole("seed", seed, 0)
        )
        if gain is None:
            estimate = evaluator.gain_interval(evaluator.assess([judged.targets.of(policy)])[0].gain, LEVEL)
            if (gain := estimate.estimate) <= 0:
                raise RledError(f"the estimated gain is {estimate}; name the smallest gain worth showing with --gain")
            tell(f"note: the estimated gain is {estimate}; half that gain takes four times the episodes")
            if judged.has_trained(policy):
                tell(f"warning: {_FLATTERED}")
    if not evaluator.logged.is_nearly_complete:
        tell("warning: the log's episodes stop early, so whole ones vary more and the test needs more of them")
    return TrialSize.of(evaluator.logged, gain, power, level)
