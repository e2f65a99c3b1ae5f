"""How the columns of a state move: P(s′|s,a) = Π_j P(s′_j | s, a, s′_1..s′_{j−1}), with a forest for each factor.

Each column sees the next values of those before it, so columns that move together are modelled as such.
Those with the fewest values come first: such a column is often a regime, and the finer ones move by it.
Some trees part the actions first: greedy splits would miss an action whose effect changes sign with the state.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rled.algos.planners.counts.evidence_trees import NO_LEAD, FoldedForest
from rled.arrays import Floats, Ints
from rled.nuisance.counts import Tally

_MAX_COLUMNS = 16
_MAX_LEVELS = 600
_MAX_PAIRS = 60_000
_MAX_ROWS = 20_000
_MAX_ENTRIES = 3_000_000
_CHUNK_PAIRS = 2048
_NEGLIGIBLE = 2e-3
_TREES = 3
_SPLIT_COST = 0.0


@dataclass(frozen=True, eq=False)
class _Link:
    """One column with L values. `levels` (S,) numbers them, and `targets` (L, K) gives where each of the forest's
    outputs leads from each. `branches` (prefixes, L) extends a prefix of a state by a value, or is -1.
    The prefix consists of the `earlier` columns.
    """

    earlier: Ints
    levels: Ints
    targets: Ints
    branches: Ints
    forest: FoldedForest

    def probabilities(self, inputs: Floats, origins: Ints, folds: Ints | None) -> Floats:
        """The chances (N, L) of the column's next values."""
        n, n_levels = len(origins), len(self.targets)
        cells = self.targets[self.levels[origins]] + n_levels * np.arange(n)[:, None]
        sums = np.bincount(cells.ravel(), self.forest.predict(inputs, folds).ravel(), n * n_levels)
        return np.asarray(sums, dtype=float).reshape(n, n_levels)


@dataclass(frozen=True, eq=False)
class ColumnChain:
    """`examples[j]` gives a state with each prefix of j columns, and `folds` (S·A,) each pair's fold."""

    tally: Tally
    links: list[_Link]
    examples: list[Ints]
    ending: FoldedForest | None
    folds: Ints

    @classmethod
    def fit(cls, tally: Tally, folds: Ints, rng: np.random.Generator) -> "ColumnChain | None":
        """None where the states have too many columns or values for this to be worth its time."""
        moves = tally.moves.tocoo()
        rows = rng.permutation(np.repeat(np.arange(moves.nnz), moves.data.astype(int)))[:_MAX_ROWS]
        pairs, outcomes = moves.row[rows], moves.col[rows]
        ends = outcomes == tally.n_states
        if ends.all() or tally.states.shape[1] > _MAX_COLUMNS or tally.demonstrated.size > _MAX_PAIRS:
            return None
        columns = [np.unique(column, return_inverse=True) for column in tally.states.T]
        if max(len(values) for values, _ in columns) > _MAX_LEVELS:
            return None
        ending = None
        if ends.any():
            ending = FoldedForest.grow(tally.pair_inputs(pairs), 1 * ends[None], folds[pairs], _TREES, _SPLIT_COST, rng)
        pairs, outcomes = pairs[~ends], outcomes[~ends]

        leads = (NO_LEAD, tally.inputs.shape[1])
        links, examples, prefixes = [], [np.zeros(1, dtype=int)], np.zeros(tally.n_states, dtype=int)
        order = np.argsort([len(values) for values, _ in columns], kind="stable")
        for place, j in enumerate(order):
            (values, levels), earlier = columns[j], order[:place]
            before, after = levels[pairs // tally.n_actions], levels[outcomes]
            classes, targets = _code(values, tally.schema.columns[j].categories is None, before, after)
            inputs = _inputs(tally, pairs, outcomes, earlier)
            rivals = [
                FoldedForest.grow(inputs, classes, folds[pairs], _TREES, _SPLIT_COST, rng, lead) for lead in leads
            ]
            forest = FoldedForest.blend(rivals, inputs, classes, folds[pairs])
            branches = np.full((len(examples[-1]), len(values)), -1)
            _, firsts, longer = np.unique(prefixes * len(values) + levels, return_index=True, return_inverse=True)
            branches[prefixes, levels] = longer
            links.append(_Link(earlier, levels, targets, branches, forest))
            examples.append(firsts)
            prefixes = longer
        return cls(tally, links, examples, ending, folds)

    def predict(self, pairs: Ints, plausibility: Floats, held_out: bool = False) -> sparse.csr_array:
        """The chances (N, S+1) of the outcomes of `pairs`, with each next state weighted by its `plausibility` (S,)."""
        chunks = np.array_split(pairs, -(-len(pairs) // _CHUNK_PAIRS))
        return sparse.vstack([self._predict(chunk, plausibility, held_out) for chunk in chunks], format="csr")

    def _predict(self, pairs: Ints, plausibility: Floats, held_out: bool) -> sparse.csr_array:
        """Extends every prefix column by column, and drops those with a negligible share of their pair's mass."""
        tally, n = self.tally, len(pairs)
        negligible = max(_NEGLIGIBLE, tally.demonstrated.size / _MAX_ENTRIES)
        owners, prefixes, masses = np.arange(n), np.zeros(n, dtype=int), np.ones(n)
        for j, link in enumerate(self.links):
            sources, branches = pairs[owners], link.branches[prefixes]
            inputs = _inputs(tally, sources, self.examples[j][prefixes], link.earlier)
            probabilities = link.probabilities(
                inputs, sources // tally.n_actions, self.folds[sources] if held_out else None
            )
            probabilities = (probabilities + 1e-12) * (branches >= 0) * masses[:, None]
            if link is self.links[-1]:
                probabilities *= plausibility[self.examples[-1]][branches]
            largest = np.zeros(n)
            np.maximum.at(largest, owners, probabilities.max(axis=1))
            floors = np.minimum(negligible * np.bincount(owners, probabilities.sum(axis=1)), largest)
            kept = np.nonzero(probabilities >= floors[owners, None])
            owners, prefixes, masses = owners[kept[0]], branches[kept], probabilities[kept]

        ends: Floats = np.zeros(n)
        if self.ending:
            ends = self.ending.predict(tally.pair_inputs(pairs), self.folds[pairs] if held_out else None)[:, 1]
        masses *= ((1 - ends) / np.bincount(owners, masses))[owners]
        goes_on = sparse.csr_array((masses, (owners, self.examples[-1][prefixes])), (n, tally.n_states))
        return sparse.hstack([goes_on, sparse.csr_array(ends[:, None])], format="csr")


def _inputs(tally: Tally, pairs: Ints, successors: Ints, columns: Ints) -> Floats:
    """The pair, and the next value and the change of each of the `columns`."""
    known = tally.inputs[:, np.isin(tally.schema.input_columns(), columns)]
    after = known[successors]
    return np.hstack([tally.pair_inputs(pairs), after, _change(known[pairs // tally.n_actions], after)])


def _change(before: Floats, after: Floats) -> Floats:
    """Rounded, so that 0.3 − 0.2 and 0.2 − 0.1 are the same change."""
    return (after - before).astype(np.float32).astype(float)


def _code(values: Floats, is_number: bool, before: Ints, after: Ints) -> tuple[Ints, Ints]:
    """The classes (C, N) of the moves seen, and the level (L, K) that each class leads to from each level.

    A move is named by where it ends or by its change. A number's change leads to the nearest value that exists,
    so it stops at the column's limits. A category's change is only whether it stayed.
    """
    levels = np.arange(len(values))
    ends, by_end = np.unique(after, return_inverse=True)
    targets = np.tile(ends, (len(values), 1))
    if is_number:
        changes, by_change = np.unique(_change(values[before], values[after]), return_inverse=True)
        if len(changes) > _MAX_LEVELS:
            return by_end[None], targets
        reached = np.searchsorted((values[1:] + values[:-1]) / 2, values[:, None] + changes)
    else:
        changes, by_change = np.unique(np.where(before == after, -1, after), return_inverse=True)
        reached = np.where(changes < 0, levels[:, None], changes)
    return np.array([by_end, by_change]), np.hstack([targets, reached])
