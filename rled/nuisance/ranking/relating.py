"""Which relations between a request's columns and a candidate's matter."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from rled.arrays import Bools, Floats
from rled.data.sampling import sample_rows
from rled.data.schema import Schema
from rled.features.relations import DISTANCE, PRODUCT, Relation, possible_relations, with_relations
from rled.nuisance.ranking.basis import Basis
from rled.nuisance.ranking.losses import Loss
from rled.nuisance.ranking.terms import Terms

_FALSE_ALARMS = 0.005  # for each kind in each round: all folds share them, so they would flatter held-out rows
_MOST_PAIRS, _MOST_CELLS = 60_000, 30_000_000
_MOST_IN_A_ROUND = 8
_MOST_FACTORS = 60  # on each side
_MIDDLE = (0.25, 0.5, 0.75)  # quantiles, whose mean also lies between the values of a flag
_CLEAR = 2.0  # a rise in the deviance
_MOST_ALIKE = 0.9  # the correlation with one that was chosen


def relations_for(schema: Schema, are_of_request: Bools, rows: Floats, loss: Loss) -> tuple[Relation, ...]:
    """Those that foretell what a model without them leaves of the `loss`, on sets of `rows` (N, M, D).

    The first model has single columns alone, and the second has products too. Distances that matter are also tried
    in twos, as for the two coordinates of a place. What both leave is searched for products of three.
    """
    flat = rows.reshape(-1, rows.shape[2])
    possible = list(possible_relations(schema, are_of_request, flat[sample_rows(len(flat), 5000)]))
    some = sample_rows(len(rows), min(_MOST_PAIRS, _MOST_CELLS // (1 + len(possible))) // rows.shape[1] + 1)
    rows, loss = rows[some], loss.take(some)
    flat = rows.reshape(-1, rows.shape[2])

    def fitted(relations: tuple[Relation, ...], with_products: bool) -> tuple[Terms, Floats, Floats]:
        """The model, its features, and its pulls."""
        basis = Basis.of(schema, are_of_request, flat, relations)
        features = basis.features(with_relations(flat, relations).reshape(*rows.shape[:2], -1))
        terms = Terms.fit(basis, features, [], loss, with_products)
        scores = terms.scores(features)
        return terms, features, loss.refined(scores).pulls(scores)

    pulls = fitted((), with_products=False)[2]
    found = _clearest(possible, flat, pulls)
    terms, features, pulls = fitted(_distinct([*_clearest(_in_twos(found), flat, pulls)[:2], *found], flat, ()), True)
    chosen = _needed(terms, features, loss, len(schema.columns))
    chosen += _distinct(_clearest(possible, flat, pulls), flat, chosen)
    return chosen + _distinct(_products(schema, terms.basis, features, flat, pulls), flat, chosen)


def _needed(terms: Terms, features: Floats, loss: Loss, n_columns: int) -> tuple[Relation, ...]:
    """The relations without whose terms the loss would clearly rise. Others only stood in for a product."""
    scores, owners = terms.scores(features), terms.basis.owners
    loss = loss.refined(scores)

    def rise_without(column: int) -> float:
        is_kept = (owners[terms.lefts] != column) & (owners[terms.rights] != column)
        return loss.of(replace(terms, coefficients=terms.coefficients * is_kept).scores(features)) - loss.of(scores)

    least = _CLEAR * loss.noise(scores)
    return tuple(each for column, each in enumerate(terms.basis.relations, n_columns) if rise_without(column) > least)


def _clearest(possible: list[Relation], rows: Floats, pulls: Floats) -> list[Relation]:
    """By the score test, with Bonferroni's correction among those of a kind."""
    counts, found = Counter(each.kind for each in possible), {}
    for relation in possible:
        values = relation(rows)
        values = values.clip(max=values.mean() + 4 * values.std() + 1)
        terms = ((values - values.mean()).reshape(pulls.shape) * pulls).sum(axis=1)
        statistic = abs(terms.sum()) / (np.linalg.norm(terms) + 1e-9)
        if statistic > -ndtri(_FALSE_ALARMS / 2 / counts[relation.kind]):
            found[relation] = statistic
    return sorted(found, key=lambda each: -found[each])


def _products(schema: Schema, basis: Basis, features: Floats, rows: Floats, pulls: Floats) -> list[Relation]:
    """Those of two inputs on one side that foretell the `pulls` when they multiply an input of the other side."""
    owners = basis.owners[1 : 1 + basis.n_inputs]
    inputs = features[1 : 1 + basis.n_inputs].reshape(len(owners), pulls.size).clip(-1, 1)
    sides = [np.flatnonzero((basis.are_of_request[owners] == side) & (owners < len(schema.columns))) for side in (1, 0)]
    weights, statistics = pulls.ravel().astype(inputs.dtype), dict[tuple[int, int], float]()
    for own, others in (sides, sides[::-1]):
        own = own[:_MOST_FACTORS]
        pulled = (inputs[others] * weights).T
        squares = pulled**2
        for place, first in enumerate(own[:-1].tolist()):
            seconds = own[place + 1 :][owners[own[place + 1 :]] != owners[first]]
            products = inputs[first] * inputs[seconds]
            scores = np.abs(products @ pulled) / np.sqrt(products**2 @ squares + 1e-9)
            statistics |= {
                (first, second): each.max(initial=0) for second, each in zip(seconds.tolist(), scores, strict=True)
            }
    bar = -ndtri(_FALSE_ALARMS / max(len(statistics) * len(owners), 1))

    def product_of(pair: tuple[int, int]) -> Relation:
        columns = owners[list(pair)].tolist()
        are_labels = tuple(schema.columns[i].categories is not None for i in columns)
        centres = [
            rows[inputs[own].argmax(), i] if is_label else np.mean(np.quantile(rows[:, i], _MIDDLE))
            for own, i, is_label in zip(pair, columns, are_labels, strict=True)
        ]
        return Relation(PRODUCT, (columns[0],), (columns[1],), None, tuple(map(float, centres)), are_labels)

    clear = sorted((pair for pair in statistics if statistics[pair] > bar), key=lambda pair: -statistics[pair])
    return list(map(product_of, clear[: 2 * _MOST_IN_A_ROUND]))


def _in_twos(relations: list[Relation]) -> list[Relation]:
    distances = [each for each in relations if each.kind == DISTANCE][:_MOST_IN_A_ROUND]
    return [
        Relation(DISTANCE, one.firsts + other.firsts, one.seconds + other.seconds)
        for one, other in combinations(distances, 2)
        if not set(one.columns) & set(other.columns)
    ]


def _distinct(found: list[Relation], rows: Floats, chosen: tuple[Relation, ...]) -> tuple[Relation, ...]:
    """The first few that are not much like those before them."""
    kept = list(chosen)
    for relation in found:
        if len(kept) == len(chosen) + _MOST_IN_A_ROUND:
            break
        if not any(_are_alike(relation(rows), other(rows)) for other in kept):
            kept.append(relation)
    return tuple(kept[len(chosen) :])


def _are_alike(one: Floats, other: Floats) -> bool:
    """By their correlation. A constant adds nothing, and so is like anything."""
    one, other = one - one.mean(), other - other.mean()
    return bool(abs(one @ other) >= _MOST_ALIKE * np.linalg.norm(one) * np.linalg.norm(other))
