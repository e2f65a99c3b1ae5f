"""Choosing the terms of a baseline, and fitting their coefficients."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations

import msgspec
import numpy as np

from rled.arrays import Floats, Ints, total_by
from rled.data.baseline import Covariate, Term, cells_of, offers_of
from rled.data.folds import renumbered
from rled.data.profile import ColumnProfile
from rled.data.sampling import sample_rows
from rled.data.schema import UNSEEN, Column
from rled.features.ridge import leave_one_out_ridge
from rled.ope.case_mix import CaseMix
from rled.ope.estimate import Estimate
from rled.policies.usage import anonymous
from rled.study.study import Study

MOST_ROWS = 20_000

_MOST_COLUMNS = 20
_MOST_CATEGORIES, _FEWEST_ROWS = 200, 10
_MOST_CROSSES = 2  # for the actions, and as many for the scores
_CLEAR = 6.0  # standard errors, for the best of some hundred candidates
_PENALTIES = np.logspace(-1, 4, 11)
_DIGITS = 5


def single_terms(study: Study, read: Collection[str]) -> CaseMix:
    """With no coefficients yet. Of many columns, those that matter to the rewards, or that the policy has `read`."""
    schema, log = study.schema, study.log
    positions = list(range(len(schema.columns)))
    if len(positions) > _MOST_COLUMNS:
        wanted = [*study.relevant_columns(schema).tolist(), *(i for i in positions if schema.names[i] in read)]
        positions = sorted(list(dict.fromkeys(wanted))[:_MOST_COLUMNS])
    masked = anonymous(schema).columns
    pairs = [_with_common_categories(masked[i], log.states[:, i]) for i in positions]
    offers = offers_of(None if schema.is_catalogue else log.allowed)
    pairs += [(Column(name), values) for name, values in offers.items() if np.ptp(values)][:_MOST_COLUMNS]
    rows = sample_rows(len(log), MOST_ROWS)
    covariates = [
        Covariate(column, ColumnProfile.of(values[rows], column.categories is None, len(pairs)))
        for column, values in pairs
    ]
    mix = CaseMix(study.episodes, covariates, [], [values for _, values in pairs])
    return _with_terms(mix, [Term([i]) for i in range(len(pairs))])


def with_crosses(mix: CaseMix, rows: Ints, targets: Floats) -> CaseMix:
    """With terms for two or three columns at once, where the others clearly miss some `targets` (rows, M)."""
    pairs = zip(mix.covariates, mix.columns, strict=True)
    bins = [covariate.profile.bins(np.asarray(values)[rows]) for covariate, values in pairs]
    for _ in range(_MOST_CROSSES if len(bins) > 1 and targets.any() and len(rows) >= _FEWEST_ROWS else 0):
        features = centred(mix, rows)
        residuals = targets - features @ leave_one_out_ridge(features, targets, np.ones(len(rows)), _PENALTIES)
        residuals -= residuals.mean(axis=0)
        evidence: dict[tuple[int, ...], float] = {
            parts: _evidence(bins, parts, residuals) for parts in combinations(range(len(bins)), 2)
        }
        pair = max(evidence, key=evidence.__getitem__)
        evidence |= {(*pair, i): _evidence(bins, (*pair, i), residuals) for i in range(len(bins)) if i not in pair}
        best = max(evidence, key=evidence.__getitem__)
        if evidence[best] < _CLEAR or any(sorted(best) == sorted(term.parts) for term in mix.terms):
            break
        cells, counts = np.unique(cells_of([bins[i] for i in best]), return_counts=True)
        mix = _with_terms(mix, [Term(list(best), np.sort(cells[_common(counts)]).tolist())])
    return mix


def episode_scores(mix: CaseMix, estimates: Sequence[Estimate]) -> tuple[Ints, Floats]:
    """The first rows of a sample of episodes, and their doubly robust scores (rows, M), less the means."""
    sample = sample_rows(len(mix.episodes.starts), MOST_ROWS)
    rows = mix.episodes.starts[sample]
    return rows, np.column_stack([each.influences[sample] for each in estimates]) / mix.episodes.weights[rows, None]


def slopes_by_term(mix: CaseMix, rows: Ints, scores: Floats) -> list[Floats]:
    """(K, M) for each term, by ridge regression."""
    features, weights = centred(mix, rows), mix.episodes.weights[rows]
    slopes: Floats = np.zeros((features.shape[1], scores.shape[1]))
    if len(rows) >= _FEWEST_ROWS:
        slopes = leave_one_out_ridge(features, scores, weights / weights.mean(), _PENALTIES)
    return by_term(mix, slopes)


def centred(mix: CaseMix, rows: Ints) -> Floats:
    """The features (rows, ΣK + 1). The last is 0, so that there is one even with no columns."""
    parts = [
        np.zeros((len(rows), len(term.shares))) if features is None else features.toarray() - term.shares
        for term, features in ((term, mix.features(term, rows)) for term in mix.terms)
    ]
    return np.hstack([*parts, np.zeros((len(rows), 1))])


def by_term(mix: CaseMix, coefficients: Floats) -> list[Floats]:
    return np.split(coefficients, np.cumsum([len(term.shares) for term in mix.terms], dtype=int))[: len(mix.terms)]


def stored(values: Floats) -> list:
    """To a few digits, which keeps the file small."""
    return [stored(each) if values.ndim > 1 else float(f"{each:.{_DIGITS}g}") for each in values]


def _with_terms(mix: CaseMix, terms: Sequence[Term]) -> CaseMix:
    weights = mix.episodes.weights * (mix.episodes.times == 0)
    new = [msgspec.structs.replace(term, shares=stored(weights @ mix.features(term))) for term in terms]
    return replace(mix, terms=[*mix.terms, *new])


def _evidence(bins: Sequence[Ints], parts: Sequence[int], residuals: Floats) -> float:
    """By how many standard errors Σ (Σr)²/Σr², over the common cells of some columns, exceeds its mean by chance."""
    cells = renumbered(cells_of([bins[i] for i in parts]))
    common = _common(np.bincount(cells))
    scores = [total_by(cells, own)[common] ** 2 / total_by(cells, own**2)[common].clip(1e-300) for own in residuals.T]
    return float((np.sum(scores) - np.size(scores)) / np.sqrt(2 * np.size(scores) or 1))


def _with_common_categories(column: Column, codes: Floats) -> tuple[Column, Floats]:
    if column.categories is None:
        return column, codes
    kept = _common(np.bincount(codes[codes >= 0].astype(int), minlength=len(column.categories)))
    recoded = np.full(len(column.categories) + 1, UNSEEN)
    recoded[kept] = np.arange(len(kept))
    return Column(column.name, tuple(column.categories[code] for code in kept)), recoded[codes.astype(int)]


def _common(counts: Ints) -> Ints:
    """The mean reward of a rare kind would be noise, and would tell of its few rows."""
    order = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    return order[counts[order] >= _FEWEST_ROWS]
