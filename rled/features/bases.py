"""Features chosen from the data, and the sparse algebra that linear learners and kernels do on them."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import sparse

from rled.arrays import Floats, Ints
from rled.data.index import distinct
from rled.data.records import Demonstrations, Transitions
from rled.data.schema import Schema
from rled.features.maps import STORED_DECIMALS, Radial, Standardised

_SAMPLE_ROWS = 20_000
_BLOCK_ROWS = 32_768
_ROWS_PER_FEATURE = 10
_MAX_FEATURES = 2048
_N_NEAREST = 12
_BANDWIDTH_FACTORS = (0.35, 0.7, 1.4, 2.8)


def fit_radial(
    schema: Schema, demonstrations: Demonstrations, transitions: Transitions, most: int, rng: np.random.Generator
) -> Radial:
    """At `most` centres, by k-means. The bandwidth is the one that best predicts held-out next states."""
    from scipy.cluster import vq  # slow to import, and not needed for finite states

    states = np.concatenate([demonstrations.states, transitions.states])
    sample = states[rng.permutation(len(states))[:_SAMPLE_ROWS]]
    standardised = Standardised.of(schema, sample)
    points = standardised(distinct(sample)[0])
    affordable = min(len(states) // _ROWS_PER_FEATURE, _MAX_FEATURES) // schema.n_actions
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a cluster that empties keeps its centre, which does no harm
        centres, _ = vq.kmeans2(points, rng.permutation(points)[: min(most, max(4, affordable))], minit="matrix")
    spacing = float(np.sqrt(np.mean(vq.vq(points, centres)[1] ** 2))) or 1.0

    radial = Radial(standardised, centres.round(STORED_DECIMALS), spacing, _N_NEAREST)
    if len(transitions) < 2 * _ROWS_PER_FEATURE:
        return radial
    shuffled = transitions.take(rng.permutation(len(transitions))[:_SAMPLE_ROWS])
    candidates = [replace(radial, bandwidth=factor * spacing) for factor in _BANDWIDTH_FACTORS]
    return min(candidates, key=lambda candidate: _held_out_error(candidate, shuffled, schema.n_actions))


def indicators(numbers: Ints, count: int) -> sparse.csr_array:
    """A matrix (N, count) with a 1 in each row, in the column that `numbers` gives."""
    return sparse.csr_array((np.ones(len(numbers)), numbers, np.arange(len(numbers) + 1)), (len(numbers), count))


def by_action(features: sparse.csr_array, actions: Ints, n_actions: int) -> sparse.csr_array:
    """State features (N, K) as state-action features (N, K·A): feature k under action a is column k·A + a."""
    columns = features.indices * n_actions + actions.repeat(np.diff(features.indptr))
    return sparse.csr_array((features.data, columns, features.indptr), (len(actions), features.shape[1] * n_actions))


def gram_of(features: sparse.csr_array) -> sparse.csr_array:
    """ZᵀZ, summed over blocks of rows that fit the processor's cache."""
    gram = sparse.csr_array((features.shape[1],) * 2)
    for first in range(0, features.shape[0], _BLOCK_ROWS):
        block = features[first : first + _BLOCK_ROWS]
        gram += block.T.tocsr() @ block
    return gram


def ridge_inverse(gram: sparse.csr_array, ridge: float) -> sparse.csr_array:
    """(gram + ridge·I)⁻¹. Tabular features have a diagonal `gram`, which may be large; others have a small one."""
    diagonal = gram.diagonal()
    ridge = max(ridge, 1e-12 * max(1.0, diagonal.max()))
    if gram.nnz == np.count_nonzero(diagonal):
        return sparse.diags_array(1 / (diagonal + ridge), format="csr")
    return sparse.csr_array(np.linalg.inv(gram.toarray() + ridge * np.eye(len(diagonal))))


def _held_out_error(radial: Radial, shuffled: Transitions, n_actions: int) -> float:
    features = by_action(radial(shuffled.states), shuffled.actions, n_actions)
    targets: Floats = radial.standardised(shuffled.next_states)
    cut = 3 * len(shuffled) // 4
    known = features[:cut]
    weights = ridge_inverse(known.T @ known, 1e-5 * cut) @ (known.T @ targets[:cut])
    return float(np.mean((features[cut:] @ weights - targets[cut:]) ** 2))
