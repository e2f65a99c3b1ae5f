"""Limits, costs and charges when a policy is judged on a log."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rled.api.decide import APPROXIMATE_LIMITS, arbitrary_choice
from rled.api.judged_log import JudgedLog
from rled.api.policy import FittedPolicy
from rled.api.targets import fitted
from rled.arrays import Floats, Ints
from rled.data.findings import Finding, Severity
from rled.data.records import Transitions
from rled.decide.allocation import allocate
from rled.decide.limits import Limits
from rled.io.amounts import read_amounts
from rled.io.experience import Experience
from rled.io.translating import action_numbers
from rled.ope.further import outcome_of
from rled.ope.results import Spend
from rled.ope.targets import Target


@dataclass(frozen=True, eq=False)
class Spending:
    """The `target` that is judged, and the `costs` (N or 1, A) of the log's actions.

    Under limits, `limited` holds the actions (N,) and their mean prices (A,), by the policy's own numbers.
    """

    target: Target
    costs: Floats | None
    budget: float | None
    limited: tuple[Ints, Floats] | None
    findings: list[Finding]

    @classmethod
    def of(
        cls,
        judged: JudgedLog,
        policy: Any,
        limits: Mapping[Any, Any] | None,
        costs: Mapping[Any, Any] | None,
        budget: float | None,
    ) -> "Spending":
        """Limits are met over all of the log's rows, by their weights."""
        logged, log = judged.experience.schema.actions, judged.experience.log
        own = policy.actions if isinstance(policy, FittedPolicy) else []
        unlogged = action_numbers(own, logged, judged.options.exact_labels) < 0
        labels = [*logged, *(label for label, is_new in zip(own, unlogged, strict=True) if is_new)]
        amounts = judged.amounts("--cost", tuple(costs.items()), labels) if costs else None
        of_logged = None if amounts is None else amounts[:, : len(logged)]
        if not limits and budget is None:
            return cls(judged.targets.of(policy), of_logged, None, None, [])
        policy = fitted(policy)
        of_own = None if amounts is None else amounts[:, action_numbers(own, labels, judged.options.exact_labels)]
        resources = Limits.of(own, _weights(log), limits, of_own, budget)
        assert resources is not None
        allocation = allocate(judged.targets.own_scores(policy), judged.targets.actions_of(policy), resources)
        messages = arbitrary_choice(allocation.n_arbitrary, len(log))
        messages += [] if judged.evaluator.logged.is_one_decision else [APPROXIMATE_LIMITS]
        findings = [Finding("limits", Severity.WARNS, "the policy", message) for message in messages]
        limited = allocation.actions, resources.uses.mean(axis=0) @ allocation.prices
        return cls(judged.targets.taking(policy, allocation.actions), of_logged, budget, limited, findings)

    def spend(self, judged: JudgedLog, against: Target | None, level: float) -> tuple[Spend | None, list[Finding]]:
        """Costs that are no charges are not in the gain, and they may undo it."""
        if self.costs is None:
            return None, []
        log = judged.evaluator.log
        costs = np.broadcast_to(self.costs, self.target.probabilities.shape)
        paid = costs[np.arange(len(log)), log.actions]
        totals = float(_weights(log) @ self.target.mean_of(costs, log)), float(_weights(log) @ paid)
        if log.charges is not None or not costs.any():
            return Spend(*totals, self.budget, None), []
        net = outcome_of(judged.evaluator, log.rewards - paid, self.target, against, level).gain
        message = f"costs are not subtracted from the reward, and with them the gain would be {net}"
        advice = "Give them with --charge as well; if the reward is net of them or in other units, charge 0"
        severity = Severity.WARNS if net.ci_low > 0 else Severity.WITHHOLDS_BETTER
        return Spend(*totals, self.budget, net), [Finding("gross_gain", severity, "the gain", message, advice)]


def charges_in(experience: Experience, log: Transitions) -> Floats | None:
    """Of each action in some rows of the `log`, (N or 1, A)."""
    reader, actions = experience.last_reader, experience.schema.actions
    charges = [pair for pair in reader.options.charges if action_numbers([pair[0]], actions, False)[0] >= 0]
    if not charges:
        return None
    rows, is_taken = np.asarray(log.table_rows), log.actions[:, None] == np.arange(len(actions))
    return read_amounts("--charge", charges, actions, reader.table, reader.options.decimal, rows, is_taken)


def _weights(log: Transitions) -> Floats:
    return np.ones(len(log)) if log.weights is None else log.weights
