"""The compiled grower of weighted Gini trees with the labels -1 and +1.

A row carries the total weight of each label, so repeated samples cost one row. Weights are integers: sums are
then exact in any order, ties are true ties, and a child's histogram is exactly its parent's less its sibling's.
"""

import numpy as np

from rled.arrays import Floats, Ints
from rled.compiled import compiled
from rled.trees.forest import LEAF

NEGATIVE, POSITIVE = 0, 1
_TOTAL_WEIGHT = 2.0**61


@compiled
def merge_samples(rows: Ints, signed_weights: Floats, n_rows: int) -> Ints:
    """The weight (n_rows, 2) of each label on each row, in units of 2⁻⁶¹ of the total."""
    weights = np.zeros((n_rows, 2), dtype=np.int64)
    total = np.abs(signed_weights).sum()
    if total > 0:
        scale = _TOTAL_WEIGHT / total
        for i in range(len(rows)):
            weights[rows[i], np.int64(signed_weights[i] > 0)] += np.int64(abs(signed_weights[i]) * scale)
    return weights


@compiled
def grow(
    codes: Ints, columns: Ints, lowest: Floats, highest: Floats, weights: Ints, max_depth: int, seed: int
) -> tuple[Ints, Floats, Ints]:
    """The `features`, `thresholds` and `children` of a tree whose leaves point to NEGATIVE or POSITIVE.

    `codes` (N, F) and its transpose `columns` hold the bins. A leaf takes the heavier label, NEGATIVE on a tie.
    A node whose rows all lean the same way is a leaf, since no split below it could change a prediction.
    """
    rows = np.flatnonzero(weights[:, NEGATIVE] | weights[:, POSITIVE]).astype(np.uint32)
    spare = np.empty_like(rows)
    n_inputs = codes.shape[1]
    capacity = 2 * max(1, min(len(rows), 1 << min(max_depth, 40)))
    features = np.empty(capacity, dtype=np.int32)
    thresholds = np.zeros(capacity)
    children = np.empty(capacity, dtype=np.int32)

    # The smaller child is grown first, so at most log2(N) nodes wait. Each has a slot in these three arrays.
    n_slots = int(np.log2(len(rows) + 1)) + 2
    waiting = np.empty((n_slots, 4), dtype=np.int64)  # the node, its first row, the end of its rows, its depth
    spans = np.empty((n_slots, n_inputs, 2), dtype=np.int64)  # the first and last bin that its rows may fill
    histograms = np.empty((n_slots, n_inputs, lowest.shape[1], 2), dtype=np.int64)
    waiting[0] = (0, 0, len(rows), 0)
    spans[0, :, 0], spans[0, :, 1] = 0, histograms.shape[2] - 1
    _fill(histograms, spans, 0, codes, weights, rows, 0, len(rows))

    slot, n_nodes, random_word = 0, 1, np.uint64(seed)
    while slot >= 0:
        node, start, end, depth = waiting[slot, 0], waiting[slot, 1], waiting[slot, 2], waiting[slot, 3]
        feature = LEAF
        if depth < max_depth and _is_mixed(weights, rows, start, end):
            random_word = random_word * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            first_input = int(np.int64(((random_word >> np.uint64(32)) * np.uint64(n_inputs)) >> np.uint64(32)))
            feature, left_bin, right_bin, left_label, right_label = _best_split(histograms, spans, slot, first_input)
        features[node] = feature
        if feature == LEAF:
            children[node] = _heavier_label(weights, rows, start, end)
            slot -= 1
            continue

        below, above = highest[feature, left_bin], lowest[feature, right_bin]
        midpoint = below / 2 + above / 2
        thresholds[node] = midpoint if midpoint < above else below
        left, right = n_nodes, n_nodes + 1
        children[node] = left
        n_nodes += 2
        if depth + 1 == max_depth:
            features[left], features[right], children[left], children[right] = LEAF, LEAF, left_label, right_label
            slot -= 1
            continue

        middle = _partition(columns[feature], left_bin, rows, spare, start, end)
        small, large = (left, start, middle, depth + 1), (right, middle, end, depth + 1)
        if middle - start > end - middle:
            small, large = large, small
        for i in range(4):
            waiting[slot, i], waiting[slot + 1, i] = large[i], small[i]
        _split_histogram(histograms, spans, slot, codes, weights, rows, small[1], small[2])
        slot += 1
    return features[:n_nodes].copy(), thresholds[:n_nodes].copy(), children[:n_nodes].copy()


@compiled
def _is_mixed(weights: Ints, rows: Ints, start: int, end: int) -> bool:
    for i in range(start + 1, end):
        row, previous = rows[i], rows[i - 1]
        if (weights[row, POSITIVE] > weights[row, NEGATIVE]) != (
            weights[previous, POSITIVE] > weights[previous, NEGATIVE]
        ):
            return True
    return False


@compiled
def _heavier_label(weights: Ints, rows: Ints, start: int, end: int) -> int:
    lead = 0
    for i in range(start, end):
        lead += weights[rows[i], POSITIVE] - weights[rows[i], NEGATIVE]
    return POSITIVE if lead > 0 else NEGATIVE


@compiled
def _fill(
    histograms: Ints, spans: Ints, slot: int, codes: Ints, weights: Ints, rows: Ints, start: int, end: int
) -> None:
    for feature in range(codes.shape[1]):
        for code in range(spans[slot, feature, 0], spans[slot, feature, 1] + 1):
            histograms[slot, feature, code, NEGATIVE] = histograms[slot, feature, code, POSITIVE] = 0
    for i in range(start, end):
        row = rows[i]
        negative, positive = weights[row, NEGATIVE], weights[row, POSITIVE]
        for feature in range(codes.shape[1]):
            code = codes[row, feature]
            histograms[slot, feature, code, NEGATIVE] += negative
            histograms[slot, feature, code, POSITIVE] += positive


@compiled
def _split_histogram(
    histograms: Ints, spans: Ints, slot: int, codes: Ints, weights: Ints, rows: Ints, start: int, end: int
) -> None:
    """Move the rows from `start` to `end` out of the histogram in `slot`, into the next slot."""
    for feature in range(codes.shape[1]):
        spans[slot + 1, feature, 0], spans[slot + 1, feature, 1] = spans[slot, feature, 0], spans[slot, feature, 1]
    _fill(histograms, spans, slot + 1, codes, weights, rows, start, end)
    for feature in range(codes.shape[1]):
        for code in range(spans[slot, feature, 0], spans[slot, feature, 1] + 1):
            histograms[slot, feature, code, NEGATIVE] -= histograms[slot + 1, feature, code, NEGATIVE]
            histograms[slot, feature, code, POSITIVE] -= histograms[slot + 1, feature, code, POSITIVE]


@compiled
def _best_split(histograms: Ints, spans: Ints, slot: int, first_input: int) -> tuple[int, int, int, int, int]:
    """The input, the filled bins on either side of the cut, and each side's heavier label; or LEAF.

    Minimises Σ_sides n·p/(n+p), half the weighted Gini impurity. Inputs are tried from `first_input` round, and
    the first of equal splits wins. Also narrows the slot's spans to the bins that are filled.
    """
    n_inputs = histograms.shape[1]
    all_negative = all_positive = 0
    for code in range(spans[slot, 0, 0], spans[slot, 0, 1] + 1):
        all_negative += histograms[slot, 0, code, NEGATIVE]
        all_positive += histograms[slot, 0, code, POSITIVE]

    best, least_impurity = (LEAF, 0, 0, 0, 0), np.inf
    for turn in range(first_input, first_input + n_inputs):
        feature = turn if turn < n_inputs else turn - n_inputs
        negative, positive, previous = 0, 0, -1
        for code in range(spans[slot, feature, 0], spans[slot, feature, 1] + 1):
            if not histograms[slot, feature, code, NEGATIVE] | histograms[slot, feature, code, POSITIVE]:
                continue
            if previous < 0:
                spans[slot, feature, 0] = code
            else:
                other_negative, other_positive = all_negative - negative, all_positive - positive
                impurity = float(negative) * positive / (negative + positive)
                impurity += float(other_negative) * other_positive / (other_negative + other_positive)
                if impurity < least_impurity:
                    least_impurity = impurity
                    best = (feature, previous, code, int(positive > negative), int(other_positive > other_negative))
            negative += histograms[slot, feature, code, NEGATIVE]
            positive += histograms[slot, feature, code, POSITIVE]
            previous = code
        spans[slot, feature, 1] = previous
    return best


@compiled
def _partition(column: Ints, last_left_bin: int, rows: Ints, spare: Ints, start: int, end: int) -> int:
    """Put the left child's rows first, keeping their order, and return where the right child's begin."""
    middle, n_right = np.uint64(start), np.uint64(0)
    for i in range(start, end):
        # Writing to both sides avoids a branch that the processor cannot predict.
        row = rows[i]
        rows[middle] = spare[n_right] = row
        goes_left = column[row] <= last_left_bin
        middle += np.uint64(goes_left)
        n_right += np.uint64(not goes_left)
    for i in range(np.int64(n_right)):
        rows[np.int64(middle) + i] = spare[i]
    return int(np.int64(middle))
