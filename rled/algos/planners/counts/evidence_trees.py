"""Forests that split only where the evidence pays for it, so that they need no depth or leaf size.

A row has a class under each of C codings of the same outcome, such as a column's next value and its change. The
evidence of a node is the Dirichlet-multinomial likelihood of its classes, averaged over the codings, so each part
of a tree takes the coding that is simplest there. Splits are drawn in proportion to their evidence.
"""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, Ints
from rled.compiled import compiled
from rled.trees.forest import LEAF, Forest

N_FOLDS = 5
NO_LEAD = -1
_MAX_ROWS_A_TREE = 8000
_MAX_NODES = 1001
_MAX_DEPTH = 24
_CONCENTRATION = 1.0
_PARENT_WEIGHT = 1.0
_EM_STEPS = 100


@dataclass(frozen=True, eq=False)
class FoldedForest:
    """A forest for each fold, grown without that fold's rows. Its outputs are the classes of each coding in turn."""

    forests: tuple[Forest, ...]

    @classmethod
    def grow(
        cls,
        inputs: Floats,
        classes: Ints,
        folds: Ints,
        n_trees: int,
        split_cost: float,
        rng: np.random.Generator,
        lead: int = NO_LEAD,
    ) -> "FoldedForest":
        """`n_trees` for each fold, on `inputs` (N, F) and `classes` (C, N). A split's prior odds are e^−split_cost.

        If an input is the `lead`, each tree first parts all of its values, whatever the evidence.
        """
        ranks = np.array([np.unique(column, return_inverse=True)[1] for column in inputs.T])
        outputs, firsts = _outputs(classes)
        inputs, roots, forests = np.ascontiguousarray(inputs, dtype=float), np.zeros(1, dtype=np.int64), []
        for fold in range(N_FOLDS):
            rows = np.flatnonzero(folds != fold)
            samples = [rng.permutation(rows)[:_MAX_ROWS_A_TREE] for _ in range(n_trees)]
            grown = [_grow(inputs, ranks, outputs, firsts, sample, float(split_cost), lead, rng) for sample in samples]
            forests.append(Forest.weighted_sum([Forest(*tree, roots) for tree in grown], [1 / n_trees] * n_trees))
        return cls(tuple(forests))

    @classmethod
    def blend(cls, rivals: list["FoldedForest"], inputs: Floats, classes: Ints, folds: Ints) -> "FoldedForest":
        """The mixture of forests on the same rows that gives their held-out classes the highest likelihood."""
        outputs = _outputs(classes)[0].T
        probabilities = np.array(
            [np.take_along_axis(one.predict(inputs, folds), outputs, 1).sum(axis=1) for one in rivals]
        )
        shares = np.full(len(rivals), 1 / len(rivals))
        for _ in range(_EM_STEPS):
            shares *= (probabilities / (shares @ probabilities + 1e-300)).mean(axis=1)
        by_fold = zip(*(one.forests for one in rivals), strict=True)
        return cls(tuple(Forest.weighted_sum(forests, shares.tolist()) for forests in by_fold))

    def predict(self, inputs: Floats, folds: Ints | None = None) -> Floats:
        """Chances (N, K) that sum to 1 over all codings. With `folds`, from the trees that did not see each row."""
        if folds is None:
            return sum(forest.predict(inputs) for forest in self.forests) / N_FOLDS  # type: ignore[return-value]
        probabilities = np.empty((len(inputs), self.forests[0].values.shape[1]))
        for fold, forest in enumerate(self.forests):
            probabilities[folds == fold] = forest.predict(inputs[folds == fold])
        return probabilities


def _outputs(classes: Ints) -> tuple[Ints, Ints]:
    """Each class's output (C, N), and the first output (C + 1,) of each coding."""
    firsts = np.append(0, (classes.max(axis=1) + 1).cumsum())
    return np.ascontiguousarray(classes + firsts[:-1, None]), firsts


@compiled
def _grow(
    inputs: Floats,
    ranks: Ints,
    outputs: Ints,
    firsts: Ints,
    rows: Ints,
    split_cost: float,
    lead: int,
    rng: np.random.Generator,
) -> tuple[Ints, Floats, Ints, Floats]:
    """One tree, as the first four fields of a `Forest`. Coding c owns the outputs from firsts[c] to firsts[c+1]."""
    n_codings, n_rows = len(outputs), len(rows)
    size = min(_MAX_NODES, 2 * n_rows + 1)
    features, children = np.full(size, LEAF, dtype=np.int32), np.zeros(size, dtype=np.int32)
    thresholds = np.zeros(size)
    starts, ends, depths = np.zeros(size, np.int64), np.full(size, n_rows), np.zeros(size, np.int64)
    probabilities, values = np.empty((size, firsts[-1])), np.empty((size // 2 + 1, firsts[-1]))
    log_counts = np.empty((n_codings + 1, n_rows + 1))
    for c in range(n_codings + 1):
        n_classes = firsts[c + 1] - firsts[c] if c < n_codings else 1
        for count in range(n_rows + 1):
            log_counts[c, count] = np.log(count + _CONCENTRATION / n_classes)
        if c < n_codings:
            probabilities[0, firsts[c] : firsts[c + 1]] = 1 / n_classes
    left, right = np.zeros((n_codings, n_rows + 1)), np.zeros((n_codings, n_rows + 1))
    counts, ordered = np.zeros(firsts[-1], np.int64), rows.copy()

    node, n_nodes, n_leaves = 0, 1, 0
    while node < n_nodes:
        members = rows[starts[node] : ends[node]]
        n = len(members)
        _running_evidence(members, 1, outputs, log_counts, counts, left)
        unsplit, is_pure = _pooled(left, n), False
        shares = np.exp(left[:, n] - unsplit) / n_codings
        for c in range(n_codings):
            for k in range(firsts[c], firsts[c + 1]):
                probabilities[node, k] = (counts[k] + _PARENT_WEIGHT * probabilities[node, k]) / (n + _PARENT_WEIGHT)
                values[n_leaves, k] = shares[c] * probabilities[node, k]
                is_pure |= counts[k] == n

        best, best_cut, n_cuts = -np.inf, 0, 0
        is_forced = lead != NO_LEAD and n > 0 and _sort(members, ranks[lead], ordered)
        if not is_pure and depths[node] < _MAX_DEPTH and n_nodes + 2 <= size:
            for feature in range(len(ranks)):
                if (is_forced and feature != lead) or not _sort(members, ranks[feature], ordered):
                    continue
                _running_evidence(ordered[:n], 1, outputs, log_counts, counts, left)
                _running_evidence(ordered[:n], -1, outputs, log_counts, counts, right)
                for cut in range(1, n):
                    if ranks[feature, ordered[cut - 1]] != ranks[feature, ordered[cut]]:
                        n_cuts += 1
                        score = _pooled(left, cut) + _pooled(right, n - cut) - np.log(-np.log(rng.random()))
                        if score > best:
                            best, best_cut, features[node] = score, cut, feature

        if n_cuts and (is_forced or best - np.log(n_cuts) - split_cost > unsplit):
            _sort(members, ranks[features[node]], ordered)
            for i in range(n):
                members[i] = ordered[i]
            low, high = inputs[members[best_cut - 1], features[node]], inputs[members[best_cut], features[node]]
            thresholds[node], children[node] = low + 0.999 * rng.random() * (high - low), n_nodes
            starts[n_nodes], ends[n_nodes + 1] = starts[node], ends[node]
            ends[n_nodes] = starts[n_nodes + 1] = starts[node] + best_cut
            for child in range(n_nodes, n_nodes + 2):
                depths[child] = depths[node] + 1
                for k in range(firsts[-1]):
                    probabilities[child, k] = probabilities[node, k]
            n_nodes += 2
        else:
            features[node], children[node] = LEAF, n_leaves
            n_leaves += 1
        node += 1
    return features[:n_nodes], thresholds[:n_nodes], children[:n_nodes], values[:n_leaves].copy()


@compiled
def _running_evidence(rows: Ints, direction: int, outputs: Ints, log_counts: Floats, counts: Ints, out: Floats) -> None:
    """out[c, i] becomes the log evidence of the first or last i rows under coding c, and `counts` their classes."""
    counts[:] = 0
    for c in range(len(outputs)):
        total = 0.0
        for i in range(len(rows)):
            k = outputs[c, rows[i if direction > 0 else len(rows) - 1 - i]]
            total += log_counts[c, counts[k]] - log_counts[-1, i]
            out[c, i + 1] = total
            counts[k] += 1


@compiled
def _pooled(evidence: Floats, n: int) -> float:
    """The log of the mean over codings of exp(evidence[:, n])."""
    total = evidence[0, n]
    for c in range(1, len(evidence)):
        total = np.logaddexp(total, evidence[c, n])
    return total - np.log(len(evidence))


@compiled
def _sort(rows: Ints, ranks: Ints, out: Ints) -> bool:
    """A counting sort of `rows` by their `ranks`. If all are equal it returns False instead."""
    lowest = highest = ranks[rows[0]]
    for row in rows:
        lowest, highest = min(lowest, ranks[row]), max(highest, ranks[row])
    if lowest == highest:
        return False
    places = np.zeros(highest - lowest + 2, np.int64)
    for row in rows:
        places[ranks[row] - lowest + 1] += 1
    for i in range(1, len(places)):
        places[i] += places[i - 1]
    for row in rows:
        out[places[ranks[row] - lowest]] = row
        places[ranks[row] - lowest] += 1
    return True
