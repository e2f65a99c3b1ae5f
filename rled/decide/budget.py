"""What a policy gains if only a share of the decisions may depart from the default action."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats
from rled.ope.evaluator import Evaluator
from rled.ope.results import Interval
from rled.ope.targets import Target
from rled.ope.verdicts import paired_gain

_IDLE_LABELS = ("nothing", "none", "no", "wait", "control", "hold", "keep", "run", "false", "0")
_N_POINTS = 6


@dataclass(frozen=True)
class BudgetCurve:
    """The gain over always taking `default`, where the policy decides only its best `shares` of the rows."""

    default: str
    shares: list[float]
    gains: list[Interval]

    @classmethod
    def of(cls, evaluator: Evaluator, target: Target, scores: Floats, level: float) -> "BudgetCurve | None":
        """The default is the action whose label says that it does nothing, or else the log's commonest."""
        log, labels = evaluator.logged.log, [str(label) for label in evaluator.logged.schema.actions]
        idle = [action for action, label in enumerate(labels) if label.lower() in _IDLE_LABELS]
        default = idle[0] if idle else int(np.bincount(log.actions).argmax())
        base = Target.constant(default, log, len(labels))
        treated = np.flatnonzero(~target.probabilities[:, default].astype(bool))
        if len(treated) < 0.02 * len(log) or (log.allowed is not None and not log.allowed[:, default].all()):
            return None
        leads = (scores * target.probabilities).sum(axis=1) - scores[:, default]
        ranks = np.full(len(log), np.inf)
        ranks[treated[np.argsort(-leads[treated], kind="stable")]] = np.arange(len(treated))
        counts = np.linspace(0, len(treated), _N_POINTS + 1)[1:]
        partial = [target.only_in(ranks < count, base) for count in counts]
        untreated, *found = evaluator.assess([base, *partial])
        if not untreated.is_supported:
            return None
        gains = [Interval(0.0, 0.0, 0.0, level), *(paired_gain(evaluator, each, untreated, level) for each in found)]
        return cls(labels[default], [0.0, *(counts / len(log)).tolist()], gains)
