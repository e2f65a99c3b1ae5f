"""The tree of a given depth that keeps most of a policy's scores (Athey and Wager, 2021).

Each question is the first of the best two levels from there on, found by trying all pairs of candidate questions.
"""

import numpy as np

from rled.arrays import Bools, Floats, total_by
from rled.data.records import Decisions
from rled.data.sampling import sample_rows
from rled.data.schema import Schema, is_masked
from rled.policies.rules import Question, Rules
from rled.policies.scorers import Scorer

_MOST_CELLS = 60_000  # rows × actions
_MOST_COLUMNS = 8
_N_CUTS = 24
_MOST_CATEGORIES = 12
_SMALLEST_LEAF = 0.005
_LEAST_GAIN = 0.003  # of all that could be gained over the best single action


def fit_rules(scorer: Scorer, schema: Schema, rows: Decisions, depth: int, rng: np.random.Generator) -> Rules:
    rows = rows.take(sample_rows(len(rows), max(_MOST_CELLS // schema.n_actions, 4000), rng))
    scores = scorer(rows.states)
    allowed = (
        np.ones(scores.shape, dtype=bool)
        if rows.allowed is None
        else rows.allowed | ~rows.allowed.any(axis=1, keepdims=True)
    )
    # Where a rule's action is not on offer another stands in, which is taken to be an average one.
    scores = (scores - scores.mean(axis=1, keepdims=True, where=allowed)) * allowed
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
    return rules_for(schema, rows.states, scores, weights, depth)


def rules_for(schema: Schema, states: Floats, scores: Floats, weights: Floats, depth: int) -> Rules:
    """The tree whose choices among K keep most of the rows' `scores` (N, K), by their `weights` (N,)."""
    unit = float(np.abs(scores).max()) or 1.0
    gains = scores * weights[:, None] / unit
    by_column = [_questions(schema, states, gains, column) for column in range(len(schema.columns))]
    by_column.sort(key=lambda questions: -max((_contrast(each(states), gains) for each in questions), default=0))
    questions = [question for questions in by_column[:_MOST_COLUMNS] for question in questions]
    answers = np.array([question(states) for question in questions], dtype=bool).reshape(len(questions), len(states)).T
    least = _LEAST_GAIN * (gains.max(axis=1).sum() - gains.sum(axis=0).max()) + 1e-9

    def grow(members: Bools, depth: int) -> tuple[Rules, float]:
        totals, sizes = gains[members].sum(axis=0), answers[members].sum(axis=0)
        leaf = Rules(unit * totals / weights[members].sum())
        usable = np.flatnonzero(np.minimum(sizes, members.sum() - sizes) > _SMALLEST_LEAF * len(states))
        if not (depth and len(usable)):
            return leaf, totals.max()
        best = usable[_worth(answers[members][:, usable], gains[members], depth > 1, least).argmax()]
        (yes, first), (no, second) = (grow(members & side, depth - 1) for side in (answers[:, best], ~answers[:, best]))
        if first + second <= totals.max() + least:
            return leaf, totals.max()
        return Rules(leaf.scores, questions[best], yes, no), first + second - least

    return grow(np.ones(len(states), dtype=bool), depth)[0]


def _worth(answers: Bools, gains: Floats, looks_ahead: bool, least: float) -> Floats:
    """For each of S questions, the gain of the best actions after it and, if it `looks_ahead`, after one more."""
    yes, total = answers.T @ gains, gains.sum(axis=0)
    alone = np.array([yes.max(axis=1), (total - yes).max(axis=1)])
    if not looks_ahead:
        return alone.sum(axis=0)
    matrix, best = answers.astype(np.float32), np.full((4, len(yes), len(yes)), -np.inf)
    for own, each, whole in zip(gains.T, yes.T, total, strict=True):
        both = (matrix.T * own.astype(np.float32)) @ matrix
        best = np.maximum(best, [both, each[:, None] - both, each - both, whole - each[:, None] - each + both])
    deeper = np.array([(best[0] + best[1]).max(axis=1), (best[2] + best[3]).max(axis=1)])
    return np.maximum(alone, deeper - least).sum(axis=0) + 1e-3 * alone.sum(axis=0)


def _contrast(answers: Bools, gains: Floats) -> float:
    """The squared error that a question saves in the scores."""
    size = answers.sum()
    return float(((answers @ gains - size * gains.mean(axis=0)) ** 2).sum() / max(size * (1 - size / len(answers)), 1))


def _questions(schema: Schema, states: Floats, gains: Floats, column: int) -> list[Question]:
    values, categories = states[:, column], schema.columns[column].categories
    if categories is not None:
        codes = values.astype(int) % (len(categories) + 1)
        counts = np.bincount(codes, minlength=len(categories))[: len(categories)]
        counts[list(map(is_masked, categories))] = 0
        present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        sets = [[code] for code in present[:_MOST_CATEGORIES]]
        if len(present) > 3:  # along the direction in which their scores differ most
            sums = np.column_stack([total_by(codes, each - each.mean())[present] for each in gains.T])
            order = present[np.argsort(sums @ np.linalg.svd(sums, full_matrices=False)[2][0] / counts[present])]
            sets += [
                sorted(order[:size]) for size in np.unique(np.linspace(2, len(order) - 2, _MOST_CATEGORIES).astype(int))
            ]
        return [Question(column, categories=tuple(map(int, codes))) for codes in sets]
    known = values[~np.isnan(values)]
    levels = np.unique(known)
    if not len(levels):
        return []
    cuts = (
        levels
        if len(levels) <= _N_CUTS
        else np.unique(np.quantile(known, np.linspace(0, 1, _N_CUTS + 2)[1:-1], method="lower"))
    )
    thresholds = [_round_between(cut, levels[np.searchsorted(levels, cut) + 1]) for cut in cuts[cuts < levels[-1]]]
    if len(known) == len(values):  # a later gap goes where most rows do
        return [Question(column, cut, bool((known <= cut).mean() >= 0.5)) for cut in thresholds]
    return [Question(column), *(Question(column, cut, side) for cut in thresholds for side in (False, True))]


def _round_between(low: float, high: float) -> float:
    """The shortest number from `low` up to, but not, `high`."""
    options = (float(f"{value:.{digits}g}") for digits in range(1, 16) for value in (low, (low + high) / 2))
    return next((value for value in options if low <= value < high), float(low))
