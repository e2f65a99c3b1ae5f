"""Any policy that a user can bring, as action probabilities in the rows of a log."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rled.arrays import Bools, Floats, Ints, among_allowed
from rled.data.findings import Finding, Severity
from rled.data.records import Transitions
from rled.data.schema import Label, Schema, is_masked
from rled.errors import RledError, unknown
from rled.io.cells.cells import MISSING_LABELS, Cells
from rled.io.cells.labels import masked
from rled.io.experience import Experience
from rled.io.levers import amounts_of, correspondence, placed
from rled.io.roles.roles import require
from rled.io.spec import names_in
from rled.io.table import Table
from rled.io.text import listed, loose, quoted
from rled.io.translating import action_numbers, named_columns, recoded, table_columns
from rled.policies.coding import takes_missing
from rled.serving.decider import Decider
from rled.study.logged_probabilities import explores_uniformly
from rled.study.target import Target, among


@dataclass(frozen=True)
class Always:
    label: Any


@dataclass(frozen=True)
class FromColumn:
    name: str

    def columns(self, table: Table) -> tuple[str, ...]:
        return (self.name,) if table.find(self.name) else names_in(self.name)


def always(label: Any) -> Always:
    """The policy that takes one action in every state, and at every stage. Several columns take a tuple."""
    return Always(label)


def from_column(name: str | Sequence[str]) -> FromColumn:
    """The policy whose action for each row of the log stands in a column of it; or, for candidates, whose score."""
    return FromColumn(",".join(name) if isinstance(name, list | tuple) else str(name))


def fitted(policy: Any) -> Decider:
    if not isinstance(policy, Decider):
        raise RledError("this needs the scores of a policy from `fit`, or its file")
    return policy


def of_fixed_actions(policy: Any, command: str) -> Decider:
    """A `fitted` policy that is no ranker."""
    if fitted(policy).about.catalogue:
        raise RledError(f"{command} is for a fixed set of actions, and this policy ranks the candidates of a catalogue")
    return fitted(policy)


def name_of(policy: Any) -> str:
    match policy:
        case Always(label):
            return f"always {label}"
        case FromColumn(name):
            return f"the column {name}"
        case str() | os.PathLike():
            return f"the policy {Path(policy).name}"
        case Decider():
            return "the rules" if policy.about.algo == "rules" else f"the policy by {policy.about.algo}"
    name = getattr(policy, "__name__", type(policy).__name__)
    return f"the policy {name}" if name.isidentifier() else "the other policy"


def answer_of(policy: Any, frame: Any, usual: Sequence[str], method: str = "predict") -> Any:
    """A function's for a `frame`, or a model's by a `method`."""
    lent = frame.copy(deep=False)  # it may be sorted in place
    answer = _predicted(policy, lent, usual, method) if hasattr(policy, "predict") else policy(lent)
    return _in_order(answer, frame) if hasattr(answer, "iloc") else answer


def _predicted(policy: Any, frame: Any, usual: Sequence[str], method: str) -> Any:
    """A model without names for its inputs takes all columns, or else the `usual` ones."""
    predict = getattr(policy, method)
    if hasattr(policy, "feature_names_in_"):  # scikit-learn wants its own columns, in its own order
        if lacking := [name for name in policy.feature_names_in_ if name not in frame]:
            raise RledError(f"the model needs {listed(lacking)}, and the log's state is {listed(frame, 20)}")
        return predict(frame[list(policy.feature_names_in_)])
    if hasattr(policy, "n_features_in_"):
        frame = frame if frame.shape[1] == policy.n_features_in_ else frame[list(usual)]
        if frame.shape[1] != policy.n_features_in_:
            raise RledError(f"the model takes {policy.n_features_in_} columns; name them, in order, with state=")
        return predict(frame.to_numpy())
    return predict(frame)


def _in_order(answer: Any, frame: Any) -> Any:
    """Sorting or grouping in pandas moves the rows. Their index says where each belongs: by number, or by columns.

    A lookup's index repeats a column as it stands, under any name. All other indexes are refused.
    """
    index = answer.index
    rows, keys = index.get_level_values(-1), [name for name in index.names if name is not None and name in frame]
    if len(index) != len(frame):
        return answer  # the caller says what is due
    if rows.name not in keys and rows.dtype.kind == "i" and rows.sort_values().equals(frame.index):
        return answer.iloc[rows.argsort()]
    columns = [cells.set_axis(cells).index for _, cells in frame.items()]
    if all(any(map(index.get_level_values(level).equals, columns)) for level in range(index.nlevels)):
        return answer
    if len(keys) == index.nlevels and index.is_unique:
        positions = index.get_indexer(frame.set_index(keys).index)
        if positions.min() >= 0:
            return answer.iloc[positions]
    raise RledError(
        "the index of the policy's answer does not say which row each value is for; keep that of the frame that it "
        "was given or, if the values are in that frame's order, give them with .to_numpy()"
    )


class Targets:
    """`renamed` gives the log's name for a fitted policy's column, where the two differ. `findings` grows."""

    def __init__(self, experience: Experience, exact_labels: bool, renamed: dict[str, str]) -> None:
        self._experience, self._exact, self._renamed = experience, exact_labels, renamed
        self._schema, self._log = experience.schema, experience.log
        self.findings: list[Finding] = []

    def of(self, policy: Any) -> Target:
        if isinstance(policy, Decider):
            return self.taking(policy, self.actions_of(policy))
        if self._schema.levers:
            return self._with_settings(self._settings_of(policy))
        if isinstance(policy, Always):
            if action_numbers([policy.label], self._schema.actions, self._exact)[0] < 0:
                raise unknown("action", str(policy.label), map(str, self._schema.actions))
            return self._target([policy.label], np.ones((len(self._log), 1), dtype=bool))
        if isinstance(policy, FromColumn):
            return self._from_column(policy.name)
        return self._from_answer(self._ask(policy))

    def actions_of(self, policy: Decider) -> Ints:
        """By their numbers in the policy."""
        return self._own_actions(policy, self._log.states, self._log.allowed)

    def taking(self, policy: Decider, actions: Ints) -> Target:
        schema = policy.about.schema
        if schema.references or self._schema.references:
            settings = schema.settings_in(self.own_states(policy, self._log.states), actions)
            return self._with_settings(list(settings.values()))
        if self._schema.levers:
            return Target(correspondence(schema, self._schema, self._exact)[actions])
        return self._target(schema.actions, actions[:, None] == np.arange(schema.n_actions))

    def mixing(self, policy: Decider, probabilities: Floats) -> Target:
        """Each of a fitted policy's own actions with these `probabilities` (N, A)."""
        schema = policy.about.schema
        if not (schema.references or self._schema.references):
            return Target(probabilities @ correspondence(schema, self._schema, self._exact))
        parts = (self.taking(policy, np.full(len(self._log), action)) for action in range(schema.n_actions))
        return Target(
            np.asarray(sum(own[:, None] * part.probabilities for own, part in zip(probabilities.T, parts, strict=True)))
        )

    def scores(self, policy: Decider) -> Floats:
        """A fitted policy's scores (N, A) for the log's actions, and its lowest for those that it does not know."""
        scores = policy.scores(self.own_states(policy, self._log.states))
        return np.column_stack([scores, scores.min(axis=1)])[:, self._numbers_in(policy.about.schema)]

    def own_scores(self, policy: Decider) -> Floats:
        own = self.as_seen_by(policy)
        return among_allowed(policy.scores(own.states), own.allowed)

    def as_seen_by(self, policy: Decider) -> Transitions:
        """The log in a policy's own codes."""
        schema = policy.about.schema
        return self._in_codes(schema, self._names_for(schema))

    def as_profiled(self, policy: Decider) -> Floats:
        """Rows like those of the policy's `Profile`."""
        return self.as_seen_by(policy).states

    def explores_uniformly(self, policy: Decider) -> bool:
        return explores_uniformly(self.as_seen_by(policy), policy.about.schema.n_actions)

    def in_codes_of(self, schema: Schema) -> Transitions | None:
        """The same for a `schema` whose names may be masked, or None if the log's columns do not fit it."""
        known = {key: name for name in self._schema.names for key in (loose(name), masked(loose(name)))}
        names = [known.get(name if is_masked(name) else loose(name)) for name in self._names_for(schema)]
        try:
            return self._in_codes(schema, list(map(str, names)))
        except RledError:  # a column is absent, or no longer holds numbers
            return None

    def own_states(self, policy: Decider, states: Floats) -> Floats:
        schema = policy.about.schema
        return recoded(states, self._schema, schema, self._names_for(schema), self._exact)

    def _names_for(self, schema: Schema) -> list[str]:
        return [self._renamed.get(name, name) for name in table_columns(schema)]

    def _in_codes(self, schema: Schema, names: list[str]) -> Transitions:
        """An action that the `schema` does not know gets the number after its last."""
        log = self._log
        numbers = self._numbers_in(schema) % (schema.n_actions + 1)
        return replace(
            log,
            states=recoded(log.states, self._schema, schema, names, self._exact),
            next_states=recoded(log.next_states, self._schema, schema, names, self._exact),
            actions=numbers[log.actions],
            allowed=self._allowed_among(schema.actions, log.allowed),
            next_allowed=None,
        )

    def _numbers_in(self, schema: Schema) -> Ints:
        """For each of the log's actions the nearest of the `schema`'s, or -1."""
        weights = correspondence(self._schema, schema, self._exact)
        return np.where(weights.any(axis=1), weights.argmax(axis=1), -1)

    def _logged_settings(self) -> dict[str, Any]:
        """Each action column as it stands in the log."""
        reader, levels = self._experience.source, self._schema.levels_of(self._log.actions)
        return {
            lever.name: reader.numbers.read(column)[self._log.table_rows]
            if lever.is_amount
            else np.array(lever.levels)[own]
            for lever, column, own in zip(self._schema.levers, reader.roles.actions, levels, strict=True)
        }

    def _settings_of(self, policy: Any) -> list[Any]:
        """What any policy puts in each action column, in each row."""
        levers, reader = self._schema.levers, self._experience.source
        if isinstance(policy, FromColumn):
            names = [require(reader.table, name, "of proposed actions") for name in policy.columns(reader.table)]
            pairs = zip(names, [*levers, *levers[:1] * len(names)], strict=False)
            return [
                (reader.numbers.read(name) if lever.is_amount else np.array(reader.table[name].values(), dtype=object))[
                    self._log.table_rows
                ]
                for name, lever in pairs
            ]
        answer = policy.label if isinstance(policy, Always) else self._ask(policy)
        if len(levers) == 1:
            return [np.squeeze(answer)]
        if hasattr(answer, "keys"):
            return [answer[lever.name] for lever in levers if lever.name in answer]
        if isinstance(answer, str):
            return list(names_in(answer))
        return (
            list(answer)
            if isinstance(answer, tuple)
            else list(np.array(list(answer), dtype=object).reshape(len(self._log), -1).T)
        )

    def _with_settings(self, settings: list[Any]) -> Target:
        levers, n_rows = self._schema.levers, len(self._log)
        if len(settings) != len(levers) or any(np.shape(each) not in ((), (n_rows,)) for each in settings):
            raise RledError(
                f"the policy must give {listed(lever.name for lever in levers)} for each of {n_rows:,} rows"
            )
        columns, levels = [], self._schema.levels_of(self._log.actions)
        for lever, values, logged, own in zip(levers, settings, self._logged_settings().values(), levels, strict=True):
            cells = Cells.of(np.resize(np.array(np.asarray(values).tolist()), n_rows))
            if lever.is_amount:
                amounts = amounts_of(cells)
                if count := np.isnan(amounts).sum():
                    raise RledError(
                        f"the policy gave no number for {quoted(lever.name)} in {count:,} of the {n_rows:,} rows"
                    )
                # Where it does as the log did, it is rounded as the log was.
                multiples = amounts / self._schema.scales(lever.reference, self._log.states)
                cells = Cells.of(np.where(amounts == logged, np.array(lever.levels, dtype=float)[own], multiples))
            columns.append(cells)
        return Target(placed(levers, columns, self._exact))

    def _allowed_among(self, labels: Sequence[Label], allowed: Bools | None) -> Bools | None:
        numbers = action_numbers(labels, self._schema.actions, self._exact)
        return None if allowed is None else allowed[:, numbers] & (numbers >= 0)

    def _own_actions(self, policy: Decider, states: Floats, allowed: Bools | None) -> Ints:
        states = self.own_states(policy, states)
        if not takes_missing(policy.policy) and np.isnan(states).any():
            name = policy.about.schema.names[np.isnan(states).any(axis=0).argmax()]
            raise RledError(
                f"the log has gaps in {quoted(name)}, which a policy file of format 1 cannot fill; fit it again"
            )
        return policy.act(states, self._allowed_among(policy.about.schema.actions, allowed))

    def _from_column(self, name: str) -> Target:
        table, rows = self._experience.source.table, np.asarray(self._log.table_rows)
        column = require(table, name, "of proposed actions")
        cells = table[column][rows]
        if (is_blank := cells.missing(MISSING_LABELS)).any():
            raise RledError(f"{table.where(rows[is_blank].min(), column)}: the proposed action is missing")
        return self._from_labels(cells)

    def _ask(self, policy: Any) -> Any:
        import pandas as pd  # slow to import

        frame = pd.DataFrame(named_columns(self._schema, self._log.states), index=range(len(self._log))).infer_objects()
        if self._schema.levers and not hasattr(policy, "predict"):
            frame = frame.assign(**self._logged_settings())
        return answer_of(policy, frame, table_columns(self._schema))

    def _from_answer(self, answer: Any) -> Target:
        """Labels, or a frame of probabilities with a column for each."""
        n_rows = len(self._log)
        if hasattr(answer, "columns") and list(answer.columns) != ["action"]:
            try:
                probabilities = np.asarray(answer, dtype=float)
            except (TypeError, ValueError):
                raise RledError("the policy gave a frame that does not hold probabilities") from None
            if len(probabilities) != n_rows or not (
                (probabilities >= 0).all() and np.allclose(probabilities.sum(axis=1), 1, atol=1e-3)
            ):
                raise RledError(f"the policy must give {n_rows:,} rows of probabilities, each of which sums to 1")
            return self._target(list(answer.columns), probabilities / probabilities.sum(axis=1, keepdims=True))
        labels = np.asarray(answer)
        if labels.shape not in ((), (n_rows,), (n_rows, 1)):
            raise RledError(
                f"the policy's answer has the shape {labels.shape}; expected a label for each of {n_rows:,} rows, or a "
                "frame of probabilities whose columns are the labels"
            )
        cells = Cells.of(np.resize(labels, n_rows))
        if count := cells.missing(MISSING_LABELS).sum():
            raise RledError(f"the policy gave no action for {count:,} of the {n_rows:,} rows")
        return self._from_labels(cells)

    def _from_labels(self, cells: Cells) -> Target:
        labels, codes = cells.coded
        numbers: Ints = action_numbers(labels, self._schema.actions, self._exact)
        self._check_known(labels, numbers)
        return self._offered(numbers[codes, None] == np.arange(self._schema.n_actions))

    def _target(self, labels: Any, probabilities: Floats) -> Target:
        """From the `probabilities` (N, K) of K labels."""
        numbers, is_used = action_numbers(labels, self._schema.actions, self._exact), probabilities.sum(axis=0) > 0
        self._check_known([label for label, used in zip(labels, is_used, strict=True) if used], numbers[is_used])
        return self._offered(probabilities @ (numbers[:, None] == np.arange(self._schema.n_actions)))

    def _check_known(self, labels: Any, numbers: Ints) -> None:
        if foreign := [str(label) for label, number in zip(labels, numbers, strict=True) if number < 0]:
            logged = listed(map(str, self._schema.actions))
            self._warn("unknown_action", f"the policy takes {listed(foreign)}, and the log knows only {logged}")

    def _offered(self, probabilities: Floats) -> Target:
        if self._log.allowed is None:
            return Target(probabilities)
        if count := (probabilities * ~self._log.allowed).any(axis=1).sum():
            self._warn(
                "not_on_offer", f"in {count:,} rows the policy's action is not on offer, and one that is stands in"
            )
        return Target(among(probabilities, self._log.allowed) * probabilities.sum(axis=1, keepdims=True))

    def _warn(self, code: str, message: str) -> None:
        self.findings.append(Finding(code, Severity.WARNS, "the policy", message))
