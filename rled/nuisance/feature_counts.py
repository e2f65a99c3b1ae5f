"""The maximum-likelihood model of section 3 in Syed and Schapire (2007): each step's share of its pair's count."""

import numpy as np
from scipy import sparse

from rled.arrays import Bools, Floats, Ints
from rled.data.index import StateIndex, distinct
from rled.data.records import Demonstrations, Transitions
from rled.mdp.feature_model import FeatureModel, feature_rows
from rled.mdp.model import RewardFeatures
from rled.nuisance.counts import count, holds_all

_FALSE_ENDING_CHANCE = 0.01


def count_model(
    demonstrations: Demonstrations, log: Transitions, features: RewardFeatures, n_actions: int, gamma: float
) -> tuple[FeatureModel, Ints]:
    """The model, in which a pair that was never seen has an empty row, and the counts K (S, A).

    It starts where the demonstrations do. A terminated step leads to an ending with the features of its next state
    or, where those are not given, of its own.
    """
    goes_on, continues = ~log.terminated, demonstrations.continues()
    states, numbers = distinct(np.concatenate([demonstrations.states, log.states, log.next_states[goes_on]]))
    demonstrated, origins, successors = np.split(numbers, np.cumsum([len(demonstrations), len(log)]))
    shown_pairs, logged_pairs = demonstrated * n_actions + demonstrations.actions, origins * n_actions + log.actions

    index = StateIndex.of(features.states)
    rows = np.zeros(len(states), dtype=int)  # a state that nobody acted in is never planned through
    acted_in = np.unique(np.append(demonstrated, origins))
    rows[acted_in] = feature_rows(features, states[acted_in])
    last = _shown_endings(shown_pairs, continues, logged_pairs)
    arrivals = index.find(log.next_states[~goes_on])
    ending_rows, endings = np.unique(
        np.append(np.where(arrivals < 0, rows[origins[~goes_on]], arrivals), rows[demonstrated[last]]),
        return_inverse=True,
    )

    n_states = len(states) + len(ending_rows)
    loops = np.arange(len(states) * n_actions, n_states * n_actions)
    shown_steps = np.stack([shown_pairs[continues], demonstrated[1:][continues[:-1]]])
    logged_steps = np.stack([logged_pairs[goes_on], successors])
    shape = n_states * n_actions, n_states
    if holds_all(*(count(steps[0], steps[1], shape) for steps in (logged_steps, shown_steps))):
        shown_steps = shown_steps[:, :0]
    pairs, targets = np.hstack(
        [
            shown_steps,
            logged_steps,
            (np.append(logged_pairs[~goes_on], shown_pairs[last]), len(states) + endings),
            (loops, loops // n_actions),
        ]
    )
    counts = np.bincount(pairs, minlength=n_states * n_actions)
    transitions = sparse.csr_array((1 / counts[pairs], (pairs, targets)), shape)
    firsts = demonstrated[np.append(True, ~continues[:-1])]
    start: Floats = np.bincount(firsts, minlength=n_states) / len(firsts)
    values = sparse.csr_array(features.values)[np.append(rows, ending_rows)]
    is_ending = np.arange(n_states) >= len(states)
    model = FeatureModel(states, transitions, start, values, gamma, is_ending, np.zeros_like(is_ending))
    return model, counts.reshape(n_states, n_actions)


def _shown_endings(shown_pairs: Ints, continues: Bools, logged_pairs: Ints) -> Bools:
    """The demonstrated steps that ended their episode, although demonstrations do not say why they stop.

    Such a pair has no recorded outcome anywhere, and comes last more often than cuts at random would explain.
    """
    has_outcome = np.isin(shown_pairs, np.append(shown_pairs[continues], logged_pairs))
    n_stops = np.count_nonzero(~continues)
    by_chance = (n_stops / len(continues)) ** np.bincount(shown_pairs)[shown_pairs]
    return ~has_outcome & (n_stops * by_chance < _FALSE_ENDING_CHANCE)
