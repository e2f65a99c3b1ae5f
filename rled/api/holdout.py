"""Judging a learner on the log that it learns from, such that no row judges a policy that it trained."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.api.policy import Decider, FittedPolicy
from rled.api.training import Training
from rled.arrays import Floats, Ints
from rled.data.records import Transitions
from rled.errors import RledError
from rled.io.recency import start_times
from rled.ope.evaluator import Evaluator
from rled.ope.targets import Target
from rled.streams import stream

N_FOLDS = 3
ONE_EPISODE = "the log is one single episode, so none can be held out"


def latest_share(holdout: str | None) -> float | None:
    if holdout is None:
        return None
    found = re.fullmatch(r"last: *([0-9]*\.?[0-9]+) *%", str(holdout).strip().lower())
    if not (found and 0 < float(found[1]) < 100):
        raise RledError(f"--holdout {holdout}: expected a share of the latest episodes, as in last:20%")
    return float(found[1]) / 100


@dataclass(frozen=True, eq=False)
class Holdout:
    """`folds` (E,) gives each of the log's episodes the fold that holds it out, or -1 if it only trains."""

    training: Training
    folds: Ints
    description: str

    @classmethod
    def of(cls, training: Training, share: float | None) -> "Holdout":
        """Cross-fitting, or else the latest `share` of the episodes."""
        count, sources = len(training.experience.log.starts()), training.experience.sources
        if count < 2:
            raise RledError(f"{ONE_EPISODE}; cut it up with --episode")
        if share is None:
            # Episodes with marked demonstrations are dealt first, so that each fold's learner keeps some.
            order = stream(training.seed, "held out").permutation(count)
            order = order[np.argsort(~np.isin(order, sources), kind="stable")]
            folds = np.argsort(order) % N_FOLDS
            description = f"each episode was judged by a policy fitted without it, in {folds.max() + 1} folds"
        else:
            times, source = start_times(training.experience)
            n_latest = int(np.clip(round(share * count), 1, count - 1))
            folds = (np.argsort(np.argsort(times, kind="stable")) >= count - n_latest) - 1
            description = f"the latest {n_latest:,} episodes, by {source}, judged a policy fitted on the earlier ones"
        if len(sources) and (sources >= 0).all() and len(held := set(folds[sources])) == 1 and held != {-1}:
            folds[sources] = -1  # or one policy would have no demonstration at all
        return cls(training, np.unique(folds, return_inverse=True)[1] - (folds.min() < 0), description)

    @cached_property
    def log(self) -> Transitions:
        """The rows that judge."""
        log = self.training.experience.log
        return log.take(self.folds[log.groups()] >= 0)

    @cached_property
    def evaluator(self) -> Evaluator:
        problem = self.training.problem
        return Evaluator(
            problem.schema, self.log, problem.gamma, self.training.seed, self._row_folds if self.folds.max() else None
        )

    def target(self, fit: Callable[[Training], FittedPolicy]) -> tuple[Target, Floats]:
        """The actions and the scores (N, A) of the policies that `fit` makes without each fold."""
        if not self.log:
            raise RledError("the episodes to hold out hold all of the demonstrations; hold out fewer")
        actions, probes, scores = [], [], np.zeros((len(self.log), self.training.problem.schema.n_actions))
        for fold in self.training.problem.progress(range(self.folds.max() + 1), "cross-fitting"):
            policy = fit(self.training.without(self.folds == fold))
            actions.append(Decider.of(policy).act(self.log.states, self.log.allowed))
            scores[self._row_folds == fold] = Decider.of(policy).scores(self.log.states[self._row_folds == fold])
            probes.append(Decider.of(policy).scores(self.log.states[:100]))
        target = Target.cross_fitted(actions, self._row_folds, self.training.problem.schema.n_actions)
        # A learner that ignores the log has the same scores in every fold.
        return replace(target, may_share_noise=any((probe != probes[0]).any() for probe in probes)), scores

    @cached_property
    def _row_folds(self) -> Ints:
        return self.folds[self.folds >= 0][self.log.groups()]
