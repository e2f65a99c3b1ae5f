"""One network that imitates both the log's behaviour and the teacher (multi-task learning: Caruana, 1997).

    logits of the behaviour = f(s),    logits of the teacher = f(s) + g(s),

where f and g share their hidden layers, and g starts at 0. The log is many times larger, and shows which combinations
of columns a decision turns on. Where the demonstrations do not go, the teacher is taken to act as the log does.
The behaviour's loss is the cross-entropy, and the teacher's is RCAL's.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rled.data.folds import N_FOLDS, deal
from rled.data.records import Decisions
from rled.data.sampling import sampled
from rled.data.schema import Schema
from rled.features.actions import space_of
from rled.features.maps import Standardised
from rled.nuisance.adam import Adam
from rled.nuisance.perceptron import Perceptron
from rled.nuisance.rcal import GAMMA, PENALTY, objective
from rled.parallel import in_parallel
from rled.policies.scorers import Scorer, SoftmaxScores, mapped, mean_of

_N_STEPS = 1000
_LOG_BATCH, _TEACHER_BATCH = 192, 96
_STEP_SIZE = 8e-3
_DECAY = 3e-4
_N_NETWORKS = 8
_MOST_ROWS = 50_000
_LEAST_SCALE = 0.05  # of a column's spread in both tables
_NOTABLE_GAIN = 0.1  # of the actions' entropy
_NONE = np.zeros(0, dtype=int)


@dataclass(frozen=True, eq=False)
class Imitators:
    """The probability of each action under the `behaviour` and under the `teacher`."""

    behaviour: Scorer
    teacher: Scorer

    @classmethod
    def fit(
        cls, features: Standardised, log: Decisions, demonstrations: Decisions, rng: np.random.Generator
    ) -> "Imitators":
        """Either table may be empty."""
        n_actions, continues = features.schema.n_actions, demonstrations.continues()
        logged, demonstrated = (features(table.states).astype(np.float32) for table in (log, demonstrations))
        n_logged, n_demonstrated = _LOG_BATCH * bool(log), _TEACHER_BATCH * bool(demonstrations)
        network = Perceptron.drawn(logged.shape[1], 2 * n_actions, rng)
        network.parameters[-2][:, n_actions:] = 0
        to_behaviour, to_teacher = (np.kron([[1], [share]], np.eye(n_actions)).astype(np.float32) for share in (0, 1))
        adam = Adam(network.parameters, _STEP_SIZE, _DECAY, _N_STEPS)
        for _ in range(_N_STEPS):
            log_rows = rng.integers(len(log) or 1, size=n_logged)
            rows = rng.integers(len(demonstrations) or 1, size=n_demonstrated)
            goes_on = np.flatnonzero(continues[rows])
            layers = network.layers(np.vstack([logged[log_rows], demonstrated[rows], demonstrated[rows[goes_on] + 1]]))
            slopes = np.zeros_like(layers[-1])
            if log:
                logits = layers[-1][:n_logged] @ to_behaviour
                slopes[:n_logged] = objective(logits, log.actions[log_rows], _NONE, GAMMA, 0)[1] @ to_behaviour.T
            if demonstrations:
                q = layers[-1][n_logged:] @ to_teacher
                slopes[n_logged:] = (
                    objective(q, demonstrations.actions[rows], goes_on, GAMMA, PENALTY)[1] @ to_teacher.T
                )
            adam.update(network.gradients(layers, slopes))
        return cls(*(SoftmaxScores(network.scorer(features, mixing)) for mixing in (to_behaviour, to_teacher)))


def imitate(schema: Schema, log: Decisions, demonstrations: Decisions, rng: np.random.Generator) -> Imitators:
    """The mean of several networks. A log with no rule to learn would only teach the teacher's its noise."""
    log, demonstrations = (sampled(table, _MOST_ROWS, rng) for table in (log, demonstrations))
    features = _features(schema, log, demonstrations)
    if log and demonstrations and not _has_a_rule(features, log, rng):
        log = log.take(_NONE)
    networks = in_parallel(partial(Imitators.fit, features, log, demonstrations), rng.spawn(_N_NETWORKS))
    # Neighbouring amounts share their votes, most of all the nearest, or the choice would be as noisy as one bin.
    are_near = 1.0 * space_of(schema).are_near
    shared = are_near @ are_near
    shared /= shared.diagonal().max()
    behaviour, teacher = mean_of([each.behaviour for each in networks]), mean_of([each.teacher for each in networks])
    return Imitators(mapped(behaviour, shared), mapped(teacher, shared))


def _features(schema: Schema, log: Decisions, demonstrations: Decisions) -> Standardised:
    """On the teacher's scale, if there is one. A log may range so widely that its fine distinctions would vanish."""
    of_both = Standardised.of(schema, np.vstack([log.states, demonstrations.states]))
    if not demonstrations:
        return of_both
    own = Standardised.of(schema, demonstrations.states)
    varies = np.ptp(schema.inputs(demonstrations.states), axis=0) > 0
    return replace(own, scales=np.where(varies, np.maximum(own.scales, _LEAST_SCALE * of_both.scales), of_both.scales))


def _has_a_rule(features: Standardised, log: Decisions, rng: np.random.Generator) -> bool:
    """Whether a network foretells the actions of held-out rows notably better than their overall shares do."""
    is_held_out = deal(len(log), N_FOLDS, rng) == 0
    pilot = Imitators.fit(features, log.take(~is_held_out), log.take(_NONE), rng).behaviour
    held_out = log.take(is_held_out)
    by_network = pilot(held_out.states)[np.arange(len(held_out)), held_out.actions]
    by_shares = np.bincount(log.actions)[held_out.actions] / len(log)
    return bool(np.log(by_network.clip(1e-3)).mean() > (1 - _NOTABLE_GAIN) * np.log(by_shares).mean())
