"""`rled.simplify`."""

import math
import os
from typing import Any

import msgspec

from rled.api.policy import FittedPolicy, opened
from rled.data.schema import Places
from rled.data.terms import Promise
from rled.features.coding import Coding
from rled.io.sources.opening import Source
from rled.nuisance.rule_trees import fit_rules
from rled.ope.results import LEVEL, Interval, number
from rled.ope.verdicts import paired_gain
from rled.parallel import on_cores
from rled.policies.coding import CodedPolicy
from rled.policies.file import About, WiderSketch
from rled.policies.kinds import GreedyPolicy
from rled.policies.usage import Narrowed, anonymous
from rled.serving.decider import Decider
from rled.streams import stream
from rled.workflow.choices import check_whole
from rled.workflow.judged_log import FLATTERED, JudgedLog
from rled.workflow.targets import fitted
from rled.workflow.training import speaker

_MOST_DEPTH = 8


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
    decider, depth, tell = fitted(opened(policy)), check_whole("depth", depth, 0, _MOST_DEPTH), speaker(quiet)
    judged = JudgedLog.read(log, [decider], None, seed, columns)
    tell(judged.experience.account.text())
    schema = decider.about.schema
    with on_cores():
        rules = fit_rules(
            decider.scores,
            schema,
            judged.targets.as_seen_by(decider),
            depth,
            stream(judged.seed, "rules"),
        )
        narrow = Narrowed.of(CodedPolicy(Coding.identity(len(schema.columns)), GreedyPolicy(rules, None)), schema)
        simple, about = narrow.policy, _about_rules(decider.about, narrow, depth)
        evaluator = judged.evaluator
        whole, part = evaluator.assess([judged.targets.of(each) for each in (decider, Decider(simple, about))])
    loss = paired_gain(evaluator, whole, part, LEVEL)
    summary = f"Value given up: {loss}, of the policy's gain of {number(whole.gain.value)} over the logged behaviour."
    diagnostics = {"value_given_up": loss.estimate, "ci_low": loss.ci_low, "ci_high": loss.ci_high, "summary": summary}
    warnings = [FLATTERED] if judged.has_trained(decider) else []
    if not about.in_reward_units:
        tell("note: the policy's scores are not in the reward's units, so the rules keep its value only roughly")
    for warning in warnings:
        tell(f"warning: {warning}")
    promise = about.promise and _lowered(about.promise, loss)
    return FittedPolicy(
        Decider(simple, msgspec.structs.replace(about, diagnostics=diagnostics, warnings=warnings, promise=promise))
    )


def _lowered(promise: Promise, loss: Interval) -> Promise:
    """Less the value given up, whose error is taken to be independent."""
    value = promise.value - loss.estimate
    below = math.hypot(promise.value - promise.low, loss.ci_high - loss.estimate)
    above = math.hypot(promise.high - promise.value, loss.estimate - loss.ci_low)
    return Promise(value, value - below, value + above, promise.today)


def _about_rules(about: About, narrow: Narrowed, depth: int) -> About:
    """The rules keep the sketch of the log that trained their policy, which flatters them too."""
    places = about.placed
    return msgspec.structs.replace(
        about,
        algo="rules",
        settings={"depth": depth},
        warnings=[],
        schema=narrow.schema,
        places=Places(tuple(places.positions[i] for i in narrow.positions), places.width),
        profile=about.profile and about.profile.only(narrow.positions),
        training=None,
        wider_training=about.wider_training
        or (about.training and WiderSketch(anonymous(about.schema), about.training)),
    )
