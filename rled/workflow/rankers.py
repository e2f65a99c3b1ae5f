"""Any ranker that a user can bring, as the probabilities of the candidates in a log's requests."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rled.arrays import Floats, Ints, among_allowed, greedy, in_pieces
from rled.data.findings import Finding, Severity
from rled.data.schema import Schema
from rled.errors import RledError, unknown
from rled.features.pairs import Pairs, as_chosen, candidates_of
from rled.io.catalogue.building import choices_in
from rled.io.cells.labels import Vocabulary
from rled.io.experience import Experience
from rled.io.roles.roles import require
from rled.io.states import StateColumn
from rled.io.text import loose, quoted
from rled.io.translating import named_columns, recoded
from rled.policies.scorers import ColumnScores, Scorer
from rled.serving.decider import Decider
from rled.study.hindsight import have_seen_rewards
from rled.study.logged_probabilities import explores_uniformly
from rled.study.target import Target, among
from rled.workflow.targets import Always, FromColumn, Targets, answer_of

_PAIRS_AT_ONCE = 2_000_000
_ROUNDING = 0.02


class Rankers(Targets):
    """What is asked of single rows, such as whether they trained a policy, is answered for the chosen pairs."""

    def __init__(self, experience: Experience, exact_labels: bool, renamed: dict[str, str]) -> None:
        schema, self._requests = experience.schema, experience.log
        chosen = replace(experience, schema=schema.of_policies, log=as_chosen(schema, experience.log))
        super().__init__(chosen, exact_labels, renamed)
        self._catalogue, self._choices = schema, choices_in(experience.source)
        self._candidates = candidates_of(experience.log)
        self._is_offered, self._rows = self._candidates.offered, np.asarray(experience.log.table_rows)

    def of(self, policy: Any) -> Target:
        if isinstance(policy, Decider):
            return self.taking(policy, self.actions_of(policy))
        if isinstance(policy, Always):
            if (code := self._items.numbers([str(policy.label)]))[0] < 0:
                raise unknown("item", str(policy.label), self._items.spellings)
            return self._naming(code)
        if isinstance(policy, FromColumn):
            return self._by_column(policy.name)
        return self._by_numbers(self._asked(policy), "the policy's numbers")

    def actions_of(self, policy: Decider) -> Ints:
        return greedy(self.own_scores(policy), None)

    def taking(self, policy: Decider, actions: Ints) -> Target:
        return Target(actions[:, None] == np.arange(self._is_offered.shape[1]))

    def mixing(self, policy: Decider, probabilities: Floats) -> Target:
        return Target(among(probabilities, self._is_offered))

    def own_scores(self, policy: Decider) -> Floats:
        pairs, scorer = self.pairs_for(policy)
        return among_allowed(pairs.scores(scorer), self._is_offered)

    def as_profiled(self, policy: Decider) -> Floats:
        pairs, scorer = self.pairs_for(policy)
        return pairs.sample()[:, scorer.columns]

    def explores_uniformly(self, policy: Decider) -> bool:
        return explores_uniformly(self._requests, self._catalogue.n_actions)

    def pairs_for(self, policy: Decider) -> tuple[Pairs, ColumnScores]:
        """The log's pairs, in a ranker's own columns and codes, and its scores on their rows."""
        whole, schema = Pairs.of(self._catalogue, self._requests), policy.about.schema
        known, width = list(map(loose, whole.plain.names)), whole.states.shape[1]
        positions = np.array([known.index(loose(name)) for name in self._names_for(schema)], dtype=int)
        order = np.argsort(positions)

        def in_its_codes(own: int) -> Floats:
            source, values = whole.plain.columns[positions[own]], [*whole.states.T, *whole.values][positions[own]]
            schemas = Schema((source,), ()), Schema((schema.columns[own],), ())
            return recoded(values[:, None], *schemas, [source.name], self._exact)[:, 0]

        columns, n_request = list(map(in_its_codes, order)), int((positions < width).sum())
        states = np.column_stack([whole.states[:, :0], *columns[:n_request]])
        plain = replace(schema, columns=tuple(schema.columns[i] for i in order))
        scorer: Scorer = policy.policy.scores
        return Pairs(plain, states, tuple(columns[n_request:]), whole.slots), ColumnScores(np.argsort(order), scorer)

    @cached_property
    def _items(self) -> Vocabulary:
        return Vocabulary(self._candidates.columns[-1].categories or (), self._exact)

    def _naming(self, codes: Ints) -> Target:
        """The policy that takes the item with one of these `codes` (N or 1,)."""
        is_named = (self._candidates.items == codes[:, None]) & self._is_offered
        if count := int((~is_named.any(axis=1)).sum()):
            self._warn(
                "not_on_offer", f"in {count:,} requests the policy's item is no candidate, so a random one stands in"
            )
        return Target(among(1.0 * is_named, self._is_offered))

    def _by_column(self, name: str) -> Target:
        """A column that differs between a request's candidates holds numbers, and any other names an item."""
        table, choices, offering = self._experience.source.table, self._choices, self._choices.offering
        column = require(table, name, "of scores")
        if column == choices.mark:
            return Target(self._requests.actions[:, None] == np.arange(self._is_offered.shape[1]))
        is_probability = column == self._experience.source.roles.single.get("action_probability")
        if not (column in choices.columns or (is_probability and offering.has_a_row_each)):
            codes = self._items.encode(table[column][self._rows])
            if (codes < 0).all():
                raise RledError(f"{quoted(column)} neither differs between a request's candidates nor names an item")
            return self._naming(codes)
        numbers = offering.values_of(
            column, StateColumn(column), column in choices.of_items, self._experience.spec.decimal
        )
        slots = offering.slots[self._rows]
        if len(lacking := slots[np.isnan(numbers[slots]) & (slots >= 0)]):
            row = offering.item_rows[lacking].min() if column in choices.of_items else lacking.min()
            raise RledError(f"{choices.table_with(column).where(row, column)}: the score is missing")
        return self._by_numbers(numbers[slots], f"the numbers in {quoted(column)}")

    def _by_numbers(self, numbers: Floats, what: str) -> Target:
        """Probabilities (N, A), if each request's sum to 1. Otherwise the highest is taken, and ties share it."""
        if have_seen_rewards(self._requests, numbers):
            message = f"{what} fit the mean rewards of this log better than chance allows, which flatters them"
            advice = "They seem to be worked out from these very rows; evaluate on requests that they have not seen"
            self.findings.append(Finding("hindsight", Severity.WITHHOLDS_BETTER, "the policy", message, advice))
        masses = np.where(self._is_offered, numbers, 0)
        if (masses >= 0).all() and np.allclose(masses.sum(axis=1), 1, atol=_ROUNDING):
            if ((masses > 0) & (masses < 1)).any():
                message = f"{what} sum to 1 in each request, so they are judged as the chances of a random choice"
                advice = "To judge always taking the highest, double them"
                self.findings.append(Finding("probabilities", Severity.WARNS, "the policy", message, advice))
            return Target(among(masses, self._is_offered))
        scores = among_allowed(numbers, self._is_offered)
        return Target(among(1.0 * (scores == scores.max(axis=1, keepdims=True)), self._is_offered))

    def _asked(self, policy: Any) -> Floats:
        """What a function or a model gives (N, A) for a frame with a row for each candidate of whole requests."""
        import pandas as pd  # slow to import

        item, request = self._candidates.columns[-1], self._choices.offering.request
        described = tuple(each for each in self._catalogue.candidates or () if each != item)
        pairs = Pairs.of(replace(self._catalogue, candidates=(*described, item)), self._requests)
        ids = np.array(self._experience.source.table[request].values())[self._rows] if request else self._rows
        numbers: Floats = np.zeros(self._is_offered.shape)
        for piece in in_pieces(np.arange(len(pairs)), 1 + _PAIRS_AT_ONCE // numbers.shape[1]):
            own, slots = np.nonzero(self._is_offered[piece])
            frame = pd.DataFrame(named_columns(pairs.plain, pairs.rows(piece[own], slots))).infer_objects()
            frame.insert(0, request or "request", ids[piece[own]], allow_duplicates=True)
            method = "predict_proba" if hasattr(policy, "predict_proba") else "predict"
            numbers[piece[own], slots] = _checked(answer_of(policy, frame, list(frame)[1:-1], method), len(own), method)
        return numbers


def _checked(answer: Any, n_rows: int, method: str) -> Floats:
    """A classifier's number is the probability of its last class."""
    try:
        numbers = np.asarray(answer, dtype=float)
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    numbers = numbers[:, -1] if numbers.ndim == 2 and (method == "predict_proba" or numbers.shape[1] == 1) else numbers
    if numbers.shape != (n_rows,):
        raise RledError(f"a ranker is given a row for each of {n_rows:,} candidates, and must give a number for each")
    if count := np.isnan(numbers).sum():
        raise RledError(f"the ranker gave NaN for {count:,} of {n_rows:,} candidates; fill the gaps in what it reads")
    return numbers
