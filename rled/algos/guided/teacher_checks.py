"""What the demonstrated states say of a teacher. They show where it goes, which an estimate from the log must guess."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from rled.algos.base import Problem
from rled.arrays import Floats
from rled.data.records import Decisions
from rled.data.sampling import sample_rows
from rled.features.actions import space_of
from rled.features.maps import Standardised
from rled.nuisance.propensity import covers_folds
from rled.ope.assessment import NOTABLE_UNSUPPORTED
from rled.study.study import Study
from rled.trees.boosting import regress_by_folds

_MOST_ROWS, _MOST_QUERIES = 20_000, 1000
_FEW_COLUMNS = 16
_USUAL = 0.99
_FEWEST_UNITS = 10
_CLEAR_LOSS = 1.5  # spreads of the episodes' returns; on development tasks no good teacher seemed to lose 1
_TREES: dict[str, Any] = {"num_leaves": 16, "learning_rate": 0.2, "min_data_in_leaf": 10}


def teacher_leaves_the_log(problem: Problem, study: Study) -> bool:
    """Whether notably many demonstrated states lie farther from the log than nearly all of its held-out ones do."""
    schema, (demonstrations, log) = problem.schema, problem.tables()
    if not demonstrations or study.is_one_decision:
        return False
    rows = sample_rows(len(log), _MOST_ROWS)
    known, held_out = rows[study.folds[rows] > 0], rows[study.folds[rows] == 0]
    is_read = np.isin(schema.input_columns(), study.relevant_columns(schema)) | (len(schema.columns) <= _FEW_COLUMNS)
    if not (len(known) and len(held_out) and is_read.any()):
        return False
    places = Standardised.of(schema, log.states[rows])
    tree = KDTree(places(log.states[known])[:, is_read])
    of_log, of_teacher = (
        tree.query(places(states[sample_rows(len(states), _MOST_QUERIES)])[:, is_read])[0]
        for states in (log.states[held_out], demonstrations.states)
    )
    return bool((of_teacher > np.quantile(of_log, _USUAL)).mean() > NOTABLE_UNSUPPORTED)


def teacher_clearly_loses(problem: Problem, study: Study) -> bool:
    """By the performance difference lemma (Kakade and Langford, 2002), with A_b the behaviour's own advantage:

        V(teacher) − V(behaviour) = E Σ_t γᵗ·A_b(s_t, a_t),    along the teacher's episodes.

    A_b is a regression of the behaviour's Bellman residuals, so no policy is followed through a model.
    """
    schema, (demonstrations, log), episodes = problem.schema, problem.tables(), study.episodes
    if not demonstrations:
        return False
    rows = sample_rows(len(log), _MOST_ROWS)
    spread = episodes.returns_to_go[episodes.starts].std()
    if not (spread and episodes.n_units >= _FEWEST_UNITS and covers_folds(study.folds, rows)):
        return False

    def inputs(decisions: Decisions) -> Floats:
        return np.hstack([schema.inputs(decisions.states), space_of(schema).codes[decisions.actions]])

    residuals, weights = study.residuals(None)[rows], study.behaviour.weights[rows]
    forests = regress_by_folds(inputs(log.take(rows)), residuals, study.folds[rows], weights, **_TREES)
    advantage = np.mean([forest.predict(inputs(demonstrations)) for forest in forests])
    return bool(episodes.n_decisions * advantage < -_CLEAR_LOSS * spread)
