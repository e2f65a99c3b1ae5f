"""Where a policy leads, by a walk over the logged rows (Ormoneit and Sen, 2002; Fonteneau et al., 2013).

In a state the walk takes one of the nearest rows that followed the policy, earns its reward, and goes on from its next
state. With P the resulting chain and p₀ its start, the rows' occupancy is d = Σ_t (γ·Pᵀ)ᵗ·p₀.

It only ever averages what was logged, so unlike a regression it cannot be led to promise more than that. Its fault is
the opposite one: each stitch pulls it back towards the states that the log is full of.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from rled.arrays import Bools, Floats, Ints
from rled.data.sampling import sample_units
from rled.nuisance.nuisances import Nuisances
from rled.nuisance.twins import N_NEIGHBOURS, SLACK, Twins
from rled.streams import stream
from rled.study.episodes import Episodes

_MOST_ROWS = 12_000
_MOST_STEPS = 1000
_NEGLIGIBLE = 1e-3  # of the episodes, at their discount
_USUAL = 0.99  # the quantile of the followers' own distances that still counts as near
_RIM = 0.002  # of the followers at each end of a column
_FAR, _LEAST_FAR = 2.0, 0.5  # times that distance, and in standard deviations


@dataclass(frozen=True, eq=False)
class Walk:
    """Numbers (N,) for each row of the log, which are 0 outside the rows that were walked on.

    `starts` are the episodes' shares, and `occupancy` is d. `densities` are d over the log's own occupancy, averaged
    among the followers near each row. `strays` is the part of d that leads out of the followers' states.
    `stitches` is the part after which the policy would not act as the log went on to.
    `twins` pairs followers with each other.
    """

    starts: Floats
    occupancy: Floats
    densities: Floats
    strays: Floats
    stitches: Floats
    twins: Twins


class Terrain:
    """A sample of the log's rows, placed by the normal scores of the columns that matter."""

    def __init__(self, episodes: Episodes, nuisances: Nuisances) -> None:
        sample = nuisances.sample
        rng = stream(nuisances.behaviour.seed, "walk")
        self._rows = sample[sample_units(episodes.log.take(sample), _MOST_ROWS, rng)]
        self._episodes, log = episodes, episodes.log
        # Summaries of the history can be dozens, among which no row has a neighbour.
        n_columns = len(nuisances.schema.columns) - nuisances.n_added
        self._here, self._there = (
            nuisances.basis.places(states[self._rows], n_columns) for states in (log.states, log.next_states)
        )

    def walk(self, masses: Floats, ratios: Floats) -> Walk:
        """From the rows' `masses` (N,) in the log, and the policy's non-negative `ratios` (N,)."""
        episodes, rows = self._episodes, self._rows
        starts, occupancy, densities, strays = np.zeros((4, len(masses)))
        starts[rows] = masses[rows] * (episodes.times[rows] == 0)
        is_follower = (masses * ratios)[rows] > 0
        if not (starts.any() and is_follower.any()):
            return Walk(0 * starts, occupancy, densities, strays, 0 * strays, Twins(np.zeros((2, 0), dtype=int)))
        starts /= starts.sum()
        followers = rows[is_follower]
        pulls, discounts = (masses * ratios)[followers], episodes.discounts[followers]
        tree, ranks = KDTree(self._here[is_follower]), range(1, 1 + min(N_NEIGHBOURS, len(followers)))
        spacings, around = tree.query(self._here, ranks, SLACK)
        distances, ahead = tree.query(self._there[is_follower], ranks, SLACK)

        onwards = (_chances(ahead, pulls) * discounts[:, None]).T.tocsr()
        arriving = starts[rows] @ _chances(around, pulls)
        for _ in range(episodes.schema.horizon.length if episodes.schema.horizon else _MOST_STEPS):
            occupancy[followers] += arriving
            arriving = onwards @ arriving
            if arriving.sum() < _NEGLIGIBLE:
                break

        densities[rows] = occupancy[followers][around].sum(axis=1) / pulls[around].sum(axis=1)
        densities *= occupancy.sum() / (densities[followers] @ pulls)
        is_far = distances.mean(axis=1) > max(
            _FAR * np.quantile(spacings[is_follower].mean(axis=1), _USUAL), _LEAST_FAR
        )
        leaves = is_far | _is_beyond(self._there[is_follower], self._here[is_follower])
        strays[followers] = _beyond_chance(occupancy[followers] * discounts, pulls * discounts, leaves)
        unfollowed = 1 - ratios.clip(max=1)
        next_unfollowed = np.where(episodes.log.continues(), np.roll(unfollowed, -1), unfollowed.mean())
        stitches = occupancy * episodes.discounts * next_unfollowed
        return Walk(
            starts, occupancy, densities, strays, stitches, Twins.among(followers, around[is_follower], episodes.units)
        )


def _chances(neighbours: Ints, pulls: Floats) -> sparse.csr_array:
    """The chance (M, F) of going on with each follower, given M states' `neighbours` and the followers' `pulls`."""
    chances = pulls[neighbours] / pulls[neighbours].sum(axis=1, keepdims=True)
    firsts = np.arange(0, neighbours.size + 1, neighbours.shape[1])
    return sparse.csr_array((chances.ravel(), neighbours.ravel(), firsts), (len(neighbours), len(pulls)))


def _is_beyond(places: Floats, known: Floats) -> Bools:
    """Whether each of the `places` (M, F) lies in some column among the last few of the `known`, or past them.

    A policy that runs off along a column keeps the walk among those few, where no stitch is long.
    """
    rim = min(max(N_NEIGHBOURS / len(known), _RIM), 0.5)
    low, high = np.quantile(known, [rim, 1 - rim], axis=0)
    return ((places < low) | (places > high)).any(axis=1)


def _beyond_chance(onwards: Floats, logged: Floats, leaves: Bools) -> Floats:
    """The occupancy (F,) that goes `onwards` and `leaves`, less the share of the `logged` masses that does so too."""
    by_chance = onwards.sum() * (logged @ leaves) / (logged.sum() or 1)
    return onwards * leaves * max(1 - by_chance / (onwards @ leaves or 1), 0)
