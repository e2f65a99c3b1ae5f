"""Whether the log has been where the teacher goes. If not, it cannot know what the teacher earns there."""

import numpy as np
from scipy.spatial import KDTree

from rled.algos.base import Problem
from rled.data.sampling import sample_rows
from rled.features.maps import Standardised
from rled.ope.assessment import NOTABLE_UNSUPPORTED
from rled.study.study import Study

_MOST_ROWS, _MOST_QUERIES = 20_000, 1000
_FEW_COLUMNS = 16
_USUAL = 0.99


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
