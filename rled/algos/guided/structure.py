"""Whether a log has the structure that one of the planners needs, and in which columns."""

from dataclasses import replace

import numpy as np

from rled.algos.planners.smooth.ensemble_ridge import EnsembleRidge, design
from rled.algos.planners.smooth.halves import N_BLOCKS, READS
from rled.arrays import Floats
from rled.data.folds import deal
from rled.data.records import Transitions
from rled.data.recurrence import columns_of_few_values, recur_and_move
from rled.data.sampling import sampled
from rled.data.schema import Schema
from rled.features.hinges import Hinges
from rled.features.screening import relevant_columns

_CLEAR_LEAD = 3.0
_MOST_COLUMNS = 12
_MOST_ROWS = 4000
_PREDICTABLE = 0.7
_LEAST_ACCURACY = 0.1
_FEW_COLUMNS = 8


def clearly_relevant(schema: Schema, log: Transitions, rng: np.random.Generator) -> list[int]:
    step = [] if schema.step_column is None else [schema.step_column]
    return sorted({*relevant_columns(log, _MOST_COLUMNS, rng, _CLEAR_LEAD).tolist(), *step})


def recurring_columns(schema: Schema, log: Transitions, relevant: list[int], likely: list[int]) -> list[int]:
    """Columns of few values that move and make states which recur, if no other is clearly `relevant`. Otherwise none.

    All such columns are taken if they can be, and else those that are `likely` to matter.
    """
    discrete = columns_of_few_values(log.states)
    for columns in (discrete, [i for i in discrete if i in relevant or i in likely]):
        if set(relevant) <= set(columns) and recur_and_move(schema, log, columns):
            return columns
    return []


def smooth_columns(
    schema: Schema, log: Transitions, relevant: list[int], rng: np.random.Generator
) -> tuple[list[int], float]:
    """The columns of a physical system, if much of what matters changes foreseeably, and its model's R².

    That is the changes' mean or, if it is lower, the rewards'. A counter is foreseeable too, and says nothing of them.
    """
    log = sampled(log.take(~log.terminated), _MOST_ROWS, rng)
    numbers = [
        i
        for i, column in enumerate(schema.columns)
        if column.categories is None and len(log) and np.ptp(_changes(log, i)) and i != schema.step_column
    ]
    if len(log) < 8 * N_BLOCKS or not numbers:
        return [], 0.0
    # A physical quantity stays close to its last value, or else it would have shown as relevant.
    numbers.sort(key=lambda i: (i not in relevant, _changes(log, i).std() / (log.states[:, i].std() or 1)))
    numbers = numbers[:_MOST_COLUMNS]
    if len(numbers) > _FEW_COLUMNS:
        numbers = [i for i in numbers if i in relevant or _changes(log, i).std() < log.states[:, i].std()] or numbers
    *of_moves, of_rewards = _explained(schema, log, numbers, rng).tolist()
    shares = dict(zip(numbers, of_moves, strict=True))
    predictable = [i for i in numbers if shares[i] > _PREDICTABLE]
    if not predictable or 3 * len(predictable) < len({*predictable, *set(relevant) & set(numbers)}):
        return [], 0.0
    columns = range(len(schema.columns)) if len(schema.columns) <= _FEW_COLUMNS else {*relevant, *predictable}
    return sorted(columns), min(float(np.mean([shares[i] for i in predictable])), max(of_rewards, _LEAST_ACCURACY))


def _changes(log: Transitions, column: int) -> Floats:
    return (log.next_states[:, column] - log.states[:, column])[~log.terminated]


def _explained(schema: Schema, log: Transitions, columns: list[int], rng: np.random.Generator) -> Floats:
    """The held-out R² of each column's change and then of the reward, under the smooth planner's own kind of model."""
    own = Schema(tuple(schema.columns[i] for i in columns), schema.actions)
    rows = replace(log.as_demonstrations(), states=log.states[:, columns])
    changes = np.column_stack([log.next_states[:, columns] - rows.states, log.rewards - log.rewards[0]])
    blocks = deal(len(log), N_BLOCKS, rng)
    hinges, unseen = Hinges.of(own, rows.states, min(128, len(log) // 4), rng), ~READS[0, blocks]
    guesses = EnsembleRidge.fit(hinges, rows, changes, blocks).predict(
        0, design(hinges, rows.states[unseen]), rows.actions[unseen]
    )
    return 1 - ((changes[unseen] - guesses) ** 2).mean(axis=0) / changes.var(axis=0).clip(1e-300)
