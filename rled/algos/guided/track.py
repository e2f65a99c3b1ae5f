"""What the demonstrated states say of a teacher. They show where it goes, which an estimate from the log must guess."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from rled.algos.base import Problem, given
from rled.arrays import Bools, Floats, Ints
from rled.data.records import Demonstrations
from rled.data.sampling import sample_rows
from rled.features.actions import space_of
from rled.features.maps import Standardised
from rled.nuisance.propensity import covers_folds
from rled.ope.assessment import NOTABLE_UNSUPPORTED
from rled.policies.scorers import BoostedScores
from rled.study.study import Study
from rled.trees.boosting import regress_by_folds
from rled.trees.forest import Forest

_MOST_ROWS, _MOST_QUERIES = 20_000, 1000
_FEW_COLUMNS = 16
_USUAL = 0.99
_FEWEST_UNITS = 10
_CLEAR_LOSS = 1.0  # spreads of the episodes' returns
_TREES: dict[str, Any] = {"num_leaves": 16, "learning_rate": 0.2, "min_data_in_leaf": 10}


@dataclass(frozen=True, eq=False)
class Track:
    """Some `demonstrations`, each with its `nearest` row of the log, and whether it `is_far` from that.

    Far is farther than nearly all of the log's held-out rows lie from the others.
    """

    problem: Problem
    study: Study
    demonstrations: Demonstrations
    nearest: Ints
    is_far: Bools

    @classmethod
    def of(cls, problem: Problem, study: Study) -> "Track | None":
        """None where there is no teacher, or no track: one decision leads nowhere."""
        schema, (demonstrations, log) = problem.schema, problem.tables()
        rows = sample_rows(len(log), _MOST_ROWS)
        if not demonstrations or study.is_one_decision or not covers_folds(study.folds, rows):
            return None
        is_narrow = len(schema.columns) <= _FEW_COLUMNS
        is_read = np.isin(schema.input_columns(), study.relevant_columns(schema)) | is_narrow
        if not is_read.any():
            return None
        known, held_out = rows[study.folds[rows] > 0], rows[study.folds[rows] == 0]
        held_out = held_out[sample_rows(len(held_out), _MOST_QUERIES)]
        demonstrations = demonstrations.take(sample_rows(len(demonstrations), _MOST_QUERIES))
        places = Standardised.of(schema, log.states[rows])
        tree = KDTree(places(log.states[known])[:, is_read])
        usual_distances = tree.query(places(log.states[held_out])[:, is_read])[0]
        distances, nearest = tree.query(places(demonstrations.states)[:, is_read])
        return cls(problem, study, demonstrations, known[nearest], distances > np.quantile(usual_distances, _USUAL))

    def leaves_the_log(self) -> bool:
        return bool(self.is_far.mean() > NOTABLE_UNSUPPORTED)

    def clearly_loses(self) -> bool:
        """By the performance difference lemma (Kakade and Langford, 2002), with A_b the behaviour's own advantage:

            V(teacher) − V(behaviour) = E Σ_t γᵗ·A_b(s_t, a_t),    along the teacher's episodes,
            A_b(s, a) = f(s, a) − Σ_a′ b(a′|s)·f(s, a′).

        f is a regression of the behaviour's Bellman residuals, so no policy is followed through a model. Those cannot
        know of a goal that the log never reaches, so the teacher's steps must also earn no more than the log's.
        """
        study, actions = self.study, self.demonstrations.actions
        spread = study.episodes.returns_to_go[study.episodes.starts].std()
        if not spread or study.episodes.n_units < _FEWEST_UNITS:
            return False
        taken = np.eye(self.problem.schema.n_actions)[actions]
        contrasts = taken - study.behaviour.propensity.held_out[self.nearest]
        advantage = (contrasts * self._foretold(study.residuals(None))).sum(axis=1).mean()
        if study.episodes.n_decisions * advantage > -_CLEAR_LOSS * spread:
            return False
        rewards = study.log.rewards - study.log.rewards.min()  # if they never vary, they then tie without rounding
        return bool((taken * self._foretold(rewards)).sum(axis=1).mean() <= rewards.mean())

    def _foretold(self, targets: Floats) -> Floats:
        """A regression of the log's `targets` (N,), for each action in the demonstrated states (M, A)."""
        schema, log, study = self.problem.schema, given(self.problem.transitions), self.study
        rows, codes = sample_rows(len(log), _MOST_ROWS), space_of(schema).codes
        inputs = np.hstack([schema.inputs(log.states[rows]), codes[log.actions[rows]]])
        forests = regress_by_folds(inputs, targets[rows], study.folds[rows], study.behaviour.weights[rows], **_TREES)
        forest = Forest.mean(forests)
        return BoostedScores(schema, forest, codes)(self.demonstrations.states)
