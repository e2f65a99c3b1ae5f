"""What a learner chose in rows that it had not seen."""

from dataclasses import dataclass, replace

from rled.arrays import Floats
from rled.study.study import Study
from rled.study.target import Target


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Choices in the rows of a `study`, as a `target` to judge, and the `scores` (N, A) behind them.

    They are not `is_fair` if something beside the nuisances was learned from all the rewards.
    """

    study: Study
    target: Target
    scores: Floats
    is_fair: bool = True

    @classmethod
    def greedy(cls, study: Study, scores: Floats) -> "HeldOut":
        """From each row's scores by a model that was fitted on the other folds."""
        return cls(study, replace(Target.greedy(scores, study.log), may_share_noise=True), scores)
