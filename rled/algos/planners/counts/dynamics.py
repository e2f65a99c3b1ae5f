"""Where each pair leads: its own counts, shrunk towards a prior that the other pairs give.

The prior mixes the chain of columns, the outcomes of the state's other actions, of the action in all states, and
a uniform draw. Its weights maximise the likelihood of each pair's outcomes with that pair left out.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, sparse, special

from rled.algos.planners.counts.columns import ColumnChain
from rled.algos.planners.counts.dirichlet import log_evidence
from rled.algos.planners.counts.evidence_trees import N_FOLDS
from rled.arrays import Floats, Ints
from rled.data.folds import deal
from rled.nuisance.counts import Tally, count

_PRIOR_WEIGHTS = 2.0 ** np.arange(-4, 9)
_MAX_CHECKED_PAIRS = 20_000
_EM_STEPS = 100
_SOURCES = ("columns", "same_state", "same_action", "uniform")


@dataclass(frozen=True, eq=False)
class Model:
    """P (S·A, S+1) = `direct` + `memberships`·`pools`, which stays sparse where P is not.

    `doubt` (S·A,) is the posterior variance of a pair's mean outcome over the variance of one outcome.
    """

    direct: sparse.csr_array
    memberships: sparse.csr_array
    pools: sparse.csr_array
    doubt: Floats
    diagnostics: dict[str, Any]

    def expect(self, values: Floats) -> Floats:
        """The mean (S·A,) of the outcomes' `values` (S+1,)."""
        return self.direct @ values + self.memberships @ (self.pools @ values)


def fit_dynamics(tally: Tally, rng: np.random.Generator) -> Model:
    moves, n_states, n_actions = tally.moves, tally.n_states, tally.n_actions
    all_pairs, visits = np.arange(moves.shape[0]), moves.sum(axis=1)
    states, actions = np.divmod(all_pairs, n_actions)
    by_state = count(states, all_pairs, (n_states, len(all_pairs))) @ moves
    by_action = count(actions, all_pairs, (n_actions, len(all_pairs))) @ moves
    in_state, in_action = by_state.sum(axis=1)[states] - visits, by_action.sum(axis=1)[actions] - visits
    anywhere = np.append(tally.appearances > 0, moves[:, [n_states]].nnz > 0).astype(float)
    anywhere /= anywhere.sum()

    checked = np.sort(rng.permutation(np.flatnonzero(visits))[:_MAX_CHECKED_PAIRS])
    seen = moves[checked].tocoo()
    pairs = checked[seen.row]
    guesses = np.zeros((seen.nnz, len(_SOURCES)))
    guesses[:, 1] = (by_state[states[pairs], seen.col] - seen.data) / in_state[pairs].clip(1)
    guesses[:, 2] = (by_action[actions[pairs], seen.col] - seen.data) / in_action[pairs].clip(1)
    guesses[:, 3] = anywhere[seen.col]
    by_columns = sparse.csr_array(moves.shape)
    chain = ColumnChain.fit(tally, deal(len(all_pairs), N_FOLDS, rng), rng)
    if chain:
        held_out = chain.predict(checked, np.ones(n_states), held_out=True)
        plausibility = _plausibility(tally, held_out, visits[checked])
        held_out = held_out * np.append(plausibility, 1)
        guesses[:, 0] = held_out.tocsr()[seen.row, seen.col] / held_out.sum(axis=1)[seen.row]
        by_columns = chain.predict(all_pairs, plausibility)

    support = np.column_stack([np.full(len(visits), 1e9 * bool(chain)), in_state, in_action, np.full(len(visits), 1e9)])
    mixture = _fit_mixture(guesses, support, pairs, seen.data)
    own, doubt, prior_weight = _shrink(seen, (guesses * mixture[pairs]).sum(axis=1), checked, visits)

    weights = mixture * (1 - own[:, None])
    from_state, from_action = weights[:, 1] / in_state.clip(1), weights[:, 2] / in_action.clip(1)
    # The pools hold the pair's own counts too, so these are taken out again.
    direct = moves * (own / visits.clip(1) - from_state - from_action)[:, None] + by_columns * weights[:, :1]
    pools = np.concatenate([states, n_states + actions, np.full(len(visits), n_states + n_actions)])
    memberships = (np.concatenate([from_state, from_action, weights[:, 3]]), (np.tile(all_pairs, 3), pools))
    shares = mixture[checked].mean(axis=0)
    return Model(
        sparse.csr_array(direct),
        sparse.csr_array(memberships),
        sparse.vstack([by_state, by_action, sparse.csr_array(anywhere[None])], format="csr"),
        doubt,
        {"prior_weight_in_rows": prior_weight}
        | {f"prior_share_{source}": float(share) for source, share in zip(_SOURCES, shares, strict=True)},
    )


def _plausibility(tally: Tally, held_out: sparse.csr_array, visits: Floats) -> Floats:
    """A weight (S,) that makes the chain reach unseen states no more often than Good and Turing's estimate says."""
    is_unseen = tally.appearances == 0
    imagined = visits @ (held_out @ np.append(is_unseen, False)) / visits.sum()
    expected = (tally.moves.sum(axis=0)[:-1] @ (tally.appearances == 1) + 0.5) / tally.moves.sum()
    return np.where(is_unseen, expected / max(imagined, expected), 1.0)


def _fit_mixture(guesses: Floats, support: Floats, pairs: Ints, counts: Floats) -> Floats:
    """Each pair's weights (S·A, sources). A source that rests on n rows counts in proportion to n/(n + half)."""

    def weights(logs: Floats, rows: Floats) -> Floats:
        masses = np.exp(logs[:-1]) * rows / (rows + np.exp(logs[-1]))
        return masses / masses.sum(axis=1, keepdims=True)

    def cost(logs: Floats) -> tuple[float, Floats]:
        prior = weights(logs, rows)
        probabilities = (prior * guesses).sum(axis=1)
        pulls = counts[:, None] * prior * (1 - guesses / probabilities[:, None])
        slope = np.append(pulls.sum(axis=0), -(pulls / (1 + rows / np.exp(logs[-1]))).sum())
        return -counts @ np.log(probabilities) + 0.02 * logs @ logs, slope + 0.04 * logs

    rows, start = support[pairs], np.zeros(len(_SOURCES) + 1)
    return weights(optimize.minimize(cost, start, jac=True, bounds=[(-15, 15)] * len(start)).x, support)


def _shrink(seen: sparse.coo_array, prior: Floats, checked: Ints, visits: Floats) -> tuple[Floats, Floats, float]:
    """The weight (S·A,) of each pair's own counts, its doubt, and the prior's typical weight in rows.

    A pair's chances are Dirichlet(α·prior), and α itself is drawn from a distribution that is fitted to all pairs.
    A pair that defies the prior, such as a step into a wall, is therefore believed sooner than the others.
    """
    likelihoods = special.softmax(log_evidence(seen, prior, _PRIOR_WEIGHTS), axis=1)
    informative, shares = likelihoods[visits[checked] > 1], np.full(len(_PRIOR_WEIGHTS), 1 / len(_PRIOR_WEIGHTS))
    for _ in range(_EM_STEPS):
        shares = shares * ((1 / (informative @ shares)) @ informative) + 0.1 / len(shares)
        shares /= shares.sum()
    posterior = np.tile(shares, (len(visits), 1))
    posterior[checked] *= likelihoods
    posterior /= posterior.sum(axis=1, keepdims=True)
    totals = visits[:, None] + _PRIOR_WEIGHTS
    own, doubt = visits * (posterior / totals).sum(axis=1), (posterior / (totals + 1)).sum(axis=1)
    return own, doubt, float(np.exp(shares @ np.log(_PRIOR_WEIGHTS)))
