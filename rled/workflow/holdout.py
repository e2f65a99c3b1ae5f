"""Judging a learner on the log that it learns from, such that no row judges a policy that it trained."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.algos.base import Problem
from rled.arrays import Bools, Floats, Ints
from rled.data.records import Transitions
from rled.data.sampling import sample_rows
from rled.errors import RledError
from rled.io.recency import start_times
from rled.nuisance.cross_fit import cross_fit
from rled.ope.evaluator import Evaluator
from rled.ope.targets import Target
from rled.policies.kinds import Policy, in_batches
from rled.streams import stream
from rled.workflow.training import Training

ONE_EPISODE = "the log is one single episode or unit, so none can be held out"

_N_FOLDS = 3  # one fewer than for nuisance models, since each is a whole fit
_PROBED_ROWS = 100


def latest_share(holdout: str | None) -> float | None:
    if holdout is None:
        return None
    found = re.fullmatch(r"last: *([0-9]*\.?[0-9]+) *%", str(holdout).strip().lower())
    if not (found and 0 < float(found[1]) < 100):
        raise RledError(f"--holdout {holdout}: expected a share of the latest episodes, as in last:20%")
    return float(found[1]) / 100


@dataclass(frozen=True, eq=False)
class Holdout:
    """`folds` (N,) gives each of the log's rows the fold that holds it out, or -1 if it only trains."""

    training: Training
    folds: Ints
    description: str

    @classmethod
    def of(cls, training: Training, share: float | None, n_folds: int = _N_FOLDS) -> "Holdout":
        """Cross-fitting by unit, or else the latest `share` of the episodes."""
        log, shown = training.experience.log, training.experience.demonstrations
        units = log.unit_numbers() if share is None else log.groups()
        count = int(units.max()) + 1
        if count < 2:
            raise RledError(f"{ONE_EPISODE}; cut it up with --episode")
        is_marked = shown.origins_in(log)
        if share is None:
            # Units with marked demonstrations are dealt first, so that each fold's learner keeps some.
            order = stream(training.seed, "held out").permutation(count)
            order = order[np.argsort(~np.isin(order, units[is_marked]), kind="stable")]
            folds = (np.argsort(order) % n_folds)[units]
            description = f"each episode was judged by a policy fitted without it, in {folds.max() + 1} folds"
        else:
            times, source = start_times(training.experience)
            n_latest = int(np.clip(round(share * count), 1, count - 1))
            folds = ((np.argsort(np.argsort(times, kind="stable")) >= count - n_latest) - 1)[units]
            description = f"the latest {n_latest:,} episodes, by {source}, judged a policy fitted on the earlier ones"
        if shown and not shown.outside(log) and len(held := set(folds[is_marked])) == 1 and held != {-1}:
            folds[np.isin(units, units[is_marked])] = -1  # or one policy would have no demonstration at all
        return cls(training, np.unique(folds, return_inverse=True)[1] - (folds.min() < 0), description)

    @cached_property
    def log(self) -> Transitions:
        """The rows that judge."""
        return self.training.experience.log.take(self.folds >= 0)

    @cached_property
    def evaluator(self) -> Evaluator:
        problem = self.training.problem
        return Evaluator(problem.schema, self.log, problem.gamma, self.training.seed)

    def target(self, learn: Callable[[Problem], Policy]) -> tuple[Target, Floats]:
        """The actions and the scores (N, A) of the policies that `learn` makes without each fold."""
        log, problem = self.log, self.training.problem
        if not log:
            raise RledError("the episodes to hold out hold all of the demonstrations; hold out fewer")

        def learn_from(rows: Bools) -> Policy:
            held_out = np.asarray(log.episodes)[~rows]
            return learn(problem.only(~np.isin(np.asarray(problem.tables()[1].episodes), held_out)))

        fitted = cross_fit(
            learn_from, self.folds[self.folds >= 0], lambda folds: problem.progress(folds, "cross-fitting")
        )
        actions = [in_batches(policy.act, problem.schema, log.states, log.allowed) for policy in fitted.models]
        scores = fitted.held_out(lambda policy, rows: in_batches(policy.scores, problem.schema, log.states[rows]))
        # A learner that ignores the log has the same scores in every fold.
        probes = [policy.scores(log.states[sample_rows(len(log), _PROBED_ROWS)]) for policy in fitted.models]
        target = Target.cross_fitted(actions, fitted.folds, problem.schema.n_actions)
        return replace(target, may_share_noise=any((probe != probes[0]).any() for probe in probes)), scores
