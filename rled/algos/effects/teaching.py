"""What a teacher adds to scores that were learned from the log alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from rled.algos.effects.rloss import RLoss
from rled.algos.effects.stacking import Member, Prior, Stack
from rled.arrays import greedy
from rled.data.records import Demonstrations
from rled.features.actions import space_of
from rled.nuisance.teacher import Grade

_BLEND_SCALE = 0.2
_CLONE_SCALE = 0.3  # in standard deviations of the outcome
_LEAST_CHANCE = 0.02  # the learners' errors are only guessed, so the R-loss may still speak for a teacher
_PARAMETERS_AN_ACTION = 10


def taught(
    blend: Member,
    learners: Sequence[Member],
    clone: Member,
    demonstrations: Demonstrations,
    loss: RLoss,
    unit: float,
    model_error: float,
) -> tuple[Member, dict[str, float]]:
    """The `blend` of some `learners` plus the `clone`'s probabilities, at their weight's posterior mean.

    The teacher's trust is the prior chance that its clone knows something that the log's learners do not.
    """
    grade = _graded(demonstrations, loss, learners, unit, model_error, _chance_of_noise(blend, loss))
    members = [
        replace(blend, prior=Prior(1 / unit, _BLEND_SCALE / unit)),
        replace(clone, prior=Prior(0.0, _CLONE_SCALE, max(grade.trust, _LEAST_CHANCE))),
    ]
    stack = Stack.of(loss, members, with_constants=False)
    result = stack.as_member("taught", unit)
    overruled = greedy(result.scorer(demonstrations.states), demonstrations.allowed) != demonstrations.actions
    diagnostics = {"weight_of_teacher": float(stack.weights[1]), "teacher_overruled": float(overruled.mean())}
    return result, grade.diagnostics() | diagnostics


def _chance_of_noise(blend: Member, loss: RLoss) -> float:
    """That its held-out scores explain nothing of the outcomes, from even odds and the score test of their slope.

    The folds learn from each other's rows, which doubles that test's variance.
    """
    terms = loss.weights * loss.explained(blend.held_out) * loss.outcomes
    z = max(float(terms.sum() / (np.linalg.norm(terms) or 1)), 0.0)
    return float(expit(-(z**2) / 4))


def _graded(
    demonstrations: Demonstrations,
    loss: RLoss,
    learners: Sequence[Member],
    unit: float,
    model_error: float,
    worthless: float,
) -> Grade:
    """On the mean scores of some `learners`, in the reward's units, where the loss's outcomes have the given `unit`.

    Their standard error is their disagreement, that of a small model of each action's outcome, and the
    `model_error`, which is in units of their spread. Rows count only as far as the log varies its actions there.
    """
    n_actions = loss.schema.n_actions
    scores = np.array([each.scorer(demonstrations.states) for each in learners]) / unit
    scores -= scores.mean(axis=2, keepdims=True)
    n_informative = (loss.contrasts**2).sum() * n_actions / max(n_actions - 1, 1)
    noise = _PARAMETERS_AN_ACTION * space_of(loss.schema).basis.shape[1] / max(n_informative, 1)
    systematic = model_error * np.ptp(scores.mean(axis=0), axis=1).mean()
    errors = np.sqrt(noise + scores.var(axis=0).mean(axis=1, keepdims=True) + systematic**2)
    allowed = (
        np.ones((len(demonstrations), n_actions), dtype=bool)
        if demonstrations.allowed is None
        else demonstrations.allowed
    )
    return Grade.of(np.eye(n_actions)[demonstrations.actions], allowed, scores.mean(axis=0), errors, worthless)
