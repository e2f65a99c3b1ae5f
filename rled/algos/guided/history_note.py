"""Whether a policy that read the episode so far would clearly do better."""

import numpy as np

from rled.algos.base import Problem, given
from rled.features.actions import in_outline, space_of
from rled.features.history import N_EARLIER, decision_summaries, earlier_totals, outcome_summaries
from rled.features.screening import foretelling
from rled.study.study import Study

_MOST_ACTIONS = 8
_NOTABLE_SHARE = 0.002  # of the variance of the rows' evidence on the effects


def history_notes(problem: Problem, study: Study) -> tuple[str, ...]:
    """It would if a summary of the history foretells an action's effect, beyond the columns that matter."""
    log, schema, nuisances = given(problem.transitions), problem.schema, study.nuisances
    if N_EARLIER in schema.names or not log.continues().any() or (schema.horizon and schema.horizon.stages):
        return ()
    outline = space_of(schema).outline
    schema, log = in_outline(schema, log)
    propensities = study.behaviour.propensity.held_out @ outline.members
    rows, residuals = nuisances.sample, study.residuals(None)
    actions = np.argsort(-np.bincount(log.actions), kind="stable")[:_MOST_ACTIONS]
    evidence = ((log.actions[:, None] == actions) - propensities[:, actions]) * residuals[:, None]
    of_actions = decision_summaries(schema, log, actions, []).values
    summaries = np.hstack([of_actions, outcome_summaries(log, residuals).values, earlier_totals(log, evidence)])
    columns = [*study.relevant_columns(schema), *([] if schema.step_column is None else [schema.step_column])]
    states = log.states[rows][:, columns]
    # The evidence is larger where the log varies its actions more.
    controls = propensities[rows][:, actions]
    controls = np.hstack([controls, controls**2, states])
    if columns:
        controls = np.hstack([controls, *(states > cut for cut in np.quantile(states, [0.2, 0.4, 0.6, 0.8], axis=0))])
    found = foretelling(summaries[rows], evidence[rows], controls, log.unit_numbers()[rows], 3)
    if sum(found.values()) < _NOTABLE_SHARE:
        return ()
    return ("what an action earns depends on the episode's earlier rows; --history lets the policy read them",)
