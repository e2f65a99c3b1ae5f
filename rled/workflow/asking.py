"""The states in which an expert's answer would be worth most."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rled.algos.base import Problem, Progress, fit_declared
from rled.algos.guided.guided import Guided
from rled.arrays import Bools, Floats, among_allowed
from rled.data.folds import unit_folds
from rled.data.index import StateIndex
from rled.decide.questions import expected_regrets, varied_rows
from rled.errors import RledError
from rled.io.cells.labels import masked
from rled.io.queries import QueryReader
from rled.io.sources.header import Wanted
from rled.io.sources.opening import Source, open_table
from rled.io.spec import SPELLING, Spec
from rled.io.text import loose
from rled.io.translating import named_columns
from rled.nuisance.cross_fit import cross_fit
from rled.policies.file import About
from rled.serving.decider import Decider
from rled.streams import stream
from rled.workflow.judged_log import JudgedLog

_N_SPLITS = 2
_MOST_ROWS = 20_000
_LEAST_REGRET = 0.3  # where the committee agrees it may still be wrong as one


def questions_for(
    decider: Decider, judged: JudgedLog, n: int, demos: Source, columns: dict[str, Any], progress: Progress
) -> pd.DataFrame:
    """`columns` are the flags by which the `demos` are read."""
    if judged.spec.stages:
        raise RledError(
            "`ask` writes a state a row, and demonstrations for --stage are wide rows; have the expert fill in those"
        )
    study, rng = judged.study.sampled(_MOST_ROWS), stream(judged.seed, "ask")
    schema, rows = judged.experience.schema, judged.experience.log.take(study.rows)
    target = judged.targets_on(rows).of(decider)
    problem = Problem(study.schema, study.gamma, transitions=study.log, study=study)
    learner = Guided(extrapolate=True)  # untried actions are just what an expert can speak for

    def scores_from(half: Bools) -> Floats:
        member = fit_declared(learner, problem.only(half) if half.any() else problem, rng).policy
        return among_allowed(member.scores(study.log.states), rows.allowed)

    committee: list[Floats] = []
    for _ in progress(range(_N_SPLITS), "fitting a committee"):
        committee += cross_fit(scores_from, unit_folds(study.log, rng, 2)).models
    worths = study.visits(target) * (expected_regrets(committee, target.probabilities.argmax(axis=1)) + _LEAST_REGRET)
    candidates, columns_asked = np.arange(len(rows)), _columns_for_refitting(judged, decider.about)
    asked = replace(schema, columns=tuple(schema.columns[i] for i in columns_asked))
    states = rows.states[:, columns_asked]
    if demos is not None:
        spec = Spec.of({name: value for name, value in columns.items() if name in SPELLING})
        table = open_table(demos, "demos", Wanted(replace(spec, state=tuple(asked.names))))
        answered = QueryReader(asked, judged.spec.exact_labels).read(table, spec).states
        candidates = np.flatnonzero(StateIndex.of(answered).find(states) < 0)
    if len(candidates):
        coded = study.nuisances
        candidates = candidates[
            varied_rows(coded.schema, coded.log.states[candidates], worths[candidates], coded.relevant_columns, n)
        ]
    frame = pd.DataFrame(named_columns(asked, states[candidates]), index=range(len(candidates))).infer_objects()
    if rows.allowed is not None:
        frame[judged.spec.allowed_actions or "allowed_actions"] = [
            "|".join(np.array(schema.actions, dtype=str)[row]) for row in rows.allowed[candidates]
        ]
    frame[list(judged.experience.source.roles.actions)] = None
    return frame


def _columns_for_refitting(judged: JudgedLog, about: About) -> list[int]:
    """Demonstrations need all the columns that `fit` read, and not only those that the policy uses."""
    schema = judged.experience.schema
    names = [judged.renamed.get(name, name) for name in about.schema.names]
    known = {masked(loose(name)) for name in names}
    known |= set(about.wider_training.schema.names if about.wider_training else ())
    has_all = about.wider_training is not None or about.placed.width == len(about.schema.columns)
    return [
        i
        for i, name in enumerate(schema.names)
        if masked(loose(name)) in known or i == schema.step_column or not has_all
    ]
