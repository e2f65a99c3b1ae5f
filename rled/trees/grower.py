"""The compiled grower of weighted Gini trees with the labels -1 and +1.

A row carries the total weight of each label, so repeated samples cost one row. Weights are counted in whole units of
2⁻⁶¹ of their sum: sums are then exact in any order, and a child's histogram is exactly its parent's less its sibling's.
A histogram lists only the bins that hold weight, so a small node costs little however many bins there are.

Small nodes cost little arithmetic and many branches that the processor guesses wrong, so the inner loops avoid
branching on the data. Indices are unsigned, which spares numba's test for a negative one.
"""

import numpy as np
from numpy import uint64 as unsigned

from rled.arrays import Floats, Ints
from rled.compiled import compiled, inlined
from rled.trees.forest import LEAF

# The columns of the rows' weights, and of a histogram.
NEGATIVE, POSITIVE, BIN = 0, 1, 2
_TOTAL_WEIGHT = 2.0**61
_LEAST_SUM = 2.0**-900  # keeps the scale finite

Node = tuple[int, int, int, int, int, int, int]
"""A node's number, the start and end of its rows and of its riders, and its negative and positive weight."""


@compiled
def grow(
    codes: Ints,
    columns: Ints,
    starts: Ints,
    lowest: Floats,
    highest: Floats,
    weights: Floats,
    max_depth: int,
    seed: int,
) -> tuple[Ints, Floats, Ints, Ints]:
    """A tree's `features`, `thresholds` and `children`, whose leaves point to a label, and its -1 or +1 on each row.

    `columns` (F, N) and its transpose `codes` hold the bins. A leaf takes the heavier label, NEGATIVE on a tie.
    A node whose rows all lean the same way is a leaf, since no split below it could change a prediction.
    Rows without weight are riders: they go down the tree only to be given its output.
    """
    # A node's rows are a stretch of orders[depth % 2], and so are its riders. A split sorts them into the other order.
    orders = np.empty((2, len(weights)), dtype=np.uint32)
    scale = _scale(weights)
    n_rows = _put_riders_last(orders, weights, scale)
    capacity = 2 * max(1, min(n_rows, 1 << min(max_depth, 40)))
    features, children = np.empty(capacity, dtype=np.int32), np.empty(capacity, dtype=np.int32)
    thresholds, outputs = np.zeros(capacity), np.empty(len(weights), dtype=np.int8)
    inputs = np.empty(len(lowest), dtype=np.int64)
    for feature in range(len(columns)):
        inputs[starts[feature] : starts[feature + 1]] = feature

    # The smaller child is grown first, so at most log2(N) nodes wait. Each has a slot in these two arrays.
    n_slots = int(np.log2(n_rows + 1)) + 2
    waiting, histograms = np.empty((n_slots, 10), dtype=np.int64), np.empty((n_slots, len(lowest), 3), dtype=np.int64)
    tally = np.zeros(2 * len(lowest), dtype=np.int64)
    n_leaning = _count(tally, codes, starts, weights, scale, orders, 0, 0, n_rows)
    negative, positive = tally[NEGATIVE : 2 * starts[1] : 2].sum(), tally[POSITIVE : 2 * starts[1] : 2].sum()
    _push(waiting, 0, (0, 0, n_rows, n_rows, len(weights), negative, positive), 0, n_leaning, _list(tally, histograms))

    slot, n_nodes, random_word = 0, 1, unsigned(seed)
    while slot >= 0:
        current, depth, n_leaning, n_bins = _peek(waiting, slot)
        node, start, end, riders_start, riders_end, negative, positive = current
        side, cut = depth & 1, -1
        if (n_leaning > 0) & (n_leaning < end - start):
            random_word = random_word * unsigned(6364136223846793005) + unsigned(1442695040888963407)
            favoured = starts[((random_word >> unsigned(32)) * unsigned(len(columns))) >> unsigned(32)]
            cut, left_negative, left_positive = _best_cut(histograms, slot, n_bins, negative, positive, favoured)
        if cut < 0:
            features[unsigned(node)], children[unsigned(node)] = LEAF, positive > negative
            _label(outputs, orders, side, start, end, positive > negative)
            _label(outputs, orders, side, riders_start, riders_end, positive > negative)
            slot -= 1
            continue

        below, above = _entry(histograms, slot, cut)[BIN], _entry(histograms, slot, cut + 1)[BIN]
        feature = features[unsigned(node)] = inputs[unsigned(below)]
        thresholds[unsigned(node)], last_left_bin = _threshold(below, above, lowest, highest)
        children[unsigned(node)] = n_nodes
        last_left_code = last_left_bin - starts[unsigned(feature)]
        middle = _partition(columns, feature, last_left_code, orders, side, start, end)
        riders_middle = _partition(columns, feature, last_left_code, orders, side, riders_start, riders_end)
        left = (n_nodes, start, middle, riders_start, riders_middle, left_negative, left_positive)
        right_weights = negative - left_negative, positive - left_positive
        right = (n_nodes + 1, middle, end, riders_middle, riders_end, *right_weights)
        small, large = (left, right) if middle - start <= end - middle else (right, left)
        if (depth + 1 == max_depth) | (end - start == 2):
            n_leaning = n_small_leaning = n_small_bins = 0  # which makes leaves of both
        else:
            n_small_leaning = _count(tally, codes, starts, weights, scale, orders, 1 - side, small[1], small[2])
            n_bins, n_small_bins = _divide(histograms, slot, n_bins, tally)
        _push(waiting, slot, large, depth + 1, n_leaning - n_small_leaning, n_bins)
        _push(waiting, slot + 1, small, depth + 1, n_small_leaning, n_small_bins)
        slot, n_nodes = slot + 1, n_nodes + 2
    return features[:n_nodes].copy(), thresholds[:n_nodes].copy(), children[:n_nodes].copy(), outputs


@inlined
def _scale(weights: Floats) -> float:
    """The units in a weight of 1. Weights that are not finite would lead the grower outside its arrays."""
    negative = positive = 0.0
    for row in range(len(weights)):
        negative, positive = negative + weights[row, NEGATIVE], positive + weights[row, POSITIVE]
    if not negative + positive < np.inf:
        raise OverflowError("the weights are not finite")
    return _TOTAL_WEIGHT / max(negative + positive, _LEAST_SUM)


@inlined
def _put_riders_last(orders: Ints, weights: Floats, scale: float) -> int:
    n_rows = 0
    for row in range(len(weights)):
        orders[0, unsigned(n_rows)] = orders[0, unsigned(len(weights) - 1 - row + n_rows)] = row
        n_rows += max(weights[row, NEGATIVE], weights[row, POSITIVE]) * scale >= 1
    return n_rows


@inlined
def _push(waiting: Ints, slot: int, node: Node, depth: int, n_leaning: int, n_bins: int) -> None:
    """`n_leaning` of the node's rows lean positive, and its histogram lists `n_bins`."""
    i = unsigned(slot)
    waiting[i, 0], waiting[i, 1], waiting[i, 2], waiting[i, 3], waiting[i, 4], waiting[i, 5], waiting[i, 6] = node
    waiting[i, 7], waiting[i, 8], waiting[i, 9] = depth, n_leaning, n_bins


@inlined
def _peek(waiting: Ints, slot: int) -> tuple[Node, int, int, int]:
    i = unsigned(slot)
    node = waiting[i, 0], waiting[i, 1], waiting[i, 2], waiting[i, 3], waiting[i, 4], waiting[i, 5], waiting[i, 6]
    return node, waiting[i, 7], waiting[i, 8], waiting[i, 9]


@inlined
def _label(outputs: Ints, orders: Ints, side: int, start: int, end: int, is_positive: bool) -> None:
    for i in range(unsigned(start), unsigned(end)):
        outputs[orders[unsigned(side), i]] = 2 * is_positive - 1


@inlined
def _count(
    tally: Ints, codes: Ints, starts: Ints, weights: Floats, scale: float, orders: Ints, side: int, start: int, end: int
) -> int:
    """Add the rows' weights to the `tally`, which has two places for every bin. Return how many lean positive."""
    n_leaning = 0
    for i in range(unsigned(start), unsigned(end)):
        row = orders[unsigned(side), i]
        negative, positive = int(weights[row, NEGATIVE] * scale), int(weights[row, POSITIVE] * scale)
        n_leaning += positive > negative
        for feature in range(codes.shape[1]):
            place = unsigned(2) * (starts[feature] + codes[row, feature])
            tally[place] += negative
            tally[place + unsigned(POSITIVE)] += positive
    return n_leaning


@inlined
def _list(tally: Ints, histograms: Ints) -> int:
    """Empty the tally into the root's histogram, and return its length."""
    n_bins = 0
    for number in range(histograms.shape[1]):
        negative, positive = _take(tally, number)
        n_bins = _append(histograms, 0, n_bins, negative, positive, number)
    return n_bins


@inlined
def _divide(histograms: Ints, slot: int, n_bins: int, tally: Ints) -> tuple[int, int]:
    """Take the tally out of the histogram in `slot`, and empty it into the next slot's. Return both lengths."""
    n_kept = n_moved = 0
    for i in range(n_bins):
        had_negative, had_positive, number = _entry(histograms, slot, i)
        negative, positive = _take(tally, number)
        n_moved = _append(histograms, slot + 1, n_moved, negative, positive, number)
        n_kept = _append(histograms, slot, n_kept, had_negative - negative, had_positive - positive, number)
    return n_kept, n_moved


@inlined
def _take(tally: Ints, number: int) -> tuple[int, int]:
    negative, positive = tally[unsigned(2 * number + NEGATIVE)], tally[unsigned(2 * number + POSITIVE)]
    tally[unsigned(2 * number + NEGATIVE)] = tally[unsigned(2 * number + POSITIVE)] = 0
    return negative, positive


@inlined
def _entry(histograms: Ints, slot: int, position: int) -> tuple[int, int, int]:
    i, j = unsigned(slot), unsigned(position)
    return histograms[i, j, NEGATIVE], histograms[i, j, POSITIVE], histograms[i, j, BIN]


@inlined
def _append(histograms: Ints, slot: int, length: int, negative: int, positive: int, number: int) -> int:
    """The histogram's new length. A bin without weight is written too, but the next one takes its place."""
    i, j = unsigned(slot), unsigned(length)
    histograms[i, j, NEGATIVE], histograms[i, j, POSITIVE], histograms[i, j, BIN] = negative, positive, number
    return length + (negative + positive > 0)


@inlined
def _best_cut(
    histograms: Ints, slot: int, n_bins: int, all_negative: int, all_positive: int, favoured: int
) -> tuple[int, int, int]:
    """The position in the histogram of the left child's last bin, and its weights. -1 if all rows share their bins.

    Minimises Σ_sides n·p/(n+p), half the weighted Gini impurity. Of equal cuts the first wins, counting round from
    the `favoured` bin. A cut after an input's last bin gives 0/0, which never wins.
    """
    best, best_negative, best_positive, least = -1, 0, 0, _rank(np.inf, False)
    negative = positive = 0
    for i in range(n_bins - 1):
        more_negative, more_positive, number = _entry(histograms, slot, i)
        negative, positive = negative + more_negative, positive + more_positive
        n, p = float(negative), float(positive)
        other_n, other_p = float(all_negative - negative), float(all_positive - positive)
        impurity = (n * p * (other_n + other_p) + other_n * other_p * (n + p)) / ((n + p) * (other_n + other_p))
        rank = _rank(impurity, number < favoured)
        if rank < least:
            best, best_negative, best_positive, least = i, negative, positive, rank
        if negative + positive == all_negative + all_positive:  # the next bin is another input's first
            negative = positive = 0
    return best, best_negative, best_positive


@inlined
def _rank(impurity: float, loses_ties: bool) -> np.uint64:
    """Floats without a sign are ordered like their bits, with NaN last. One more bit settles ties."""
    return np.float64(impurity).view(np.uint64) << unsigned(1) | unsigned(loses_ties)


@inlined
def _threshold(below: int, above: int, lowest: Floats, highest: Floats) -> tuple[float, int]:
    """Midway between two bins but never inside one, and the last bin below that."""
    last, midpoint = unsigned(below), highest[unsigned(below)] / 2 + lowest[unsigned(above)] / 2
    for number in range(unsigned(below + 1), unsigned(above)):
        last += unsigned(lowest[number] <= midpoint)
    low, high = highest[last], lowest[last + unsigned(1)]
    if not low <= midpoint < high:  # a row's own value is not to be stored
        midpoint = low / 2 + high / 2
    return (midpoint if midpoint < high else low), int(np.int64(last))


@inlined
def _partition(columns: Ints, feature: int, last_left_code: int, orders: Ints, side: int, start: int, end: int) -> int:
    """Fill the same stretch of the other order from both ends, and return where the right child's part begins."""
    front, back = unsigned(start), unsigned(end - 1)
    for i in range(unsigned(start), unsigned(end)):
        row = orders[unsigned(1 - side), front] = orders[unsigned(1 - side), back] = orders[unsigned(side), i]
        goes_left = columns[unsigned(feature), row] <= last_left_code
        front += unsigned(goes_left)
        back -= unsigned(not goes_left)
    return int(np.int64(front))
