"""A policy that speaks in the user's own columns and labels."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from rled.api.decide import Request, check_chance, decide
from rled.api.history import add_history, check_whole_episodes
from rled.arrays import Bools, Floats, Ints
from rled.console import say
from rled.data.records import Decisions
from rled.data.schema import Label
from rled.errors import RledError
from rled.io.allowed import read_allowed
from rled.io.cells.labels import Vocabulary
from rled.io.options import TableOptions, names_in
from rled.io.queries import Queries, QueryReader
from rled.io.roles.roles import require
from rled.io.sources.frames import from_arrays
from rled.io.sources.header import Wanted
from rled.io.sources.opening import Source, open_table
from rled.policies.coding import takes_missing
from rled.policies.file import About, read_policy, write_policy
from rled.policies.kinds import Policy, in_batches
from rled.policies.rules import Rules


class FittedPolicy:
    """What `rled.fit` and `rled.load` return."""

    def __init__(self, policy: Policy, about: About) -> None:
        self._policy, self._about = policy, about
        self.columns: list[str] = about.schema.names
        settings = list(about.schema.settings().values())
        self.actions: list[Any] = list(zip(*settings, strict=True)) if settings[1:] else settings[0]
        self.gamma, self.algo, self.settings = about.gamma, about.algo, about.settings
        self.diagnostics, self.warnings = about.diagnostics, about.leaks + about.warnings

    def __repr__(self) -> str:
        return f"<rled policy by {self.algo}: {self.columns} → {self.actions}, gamma={self.gamma}>"

    def __str__(self) -> str:
        """Rules print as if and else."""
        rules = getattr(getattr(self._policy, "policy", None), "scorer", None)
        if not isinstance(rules, Rules):
            return repr(self)
        return "\n".join([*rules.lines(self._about.schema), *filter(None, [self.diagnostics.get("summary")])])

    def predict(self, states: Source, *, stage: int | None = None, **columns: Any) -> NDArray[Any]:
        """The action for each row of a table, a frame or an array. Under `drop_invalid`, a bad row gets None.

        For a policy of several stages, `stage` counts from 1, and only the columns known by then are needed.
        """
        queries = self._ask(states, columns, stage)
        return _labelled(self.actions, spread(Decider.of(self).act(queries.states, queries.allowed), queries.valid, -1))

    def decide(
        self,
        states: Source,
        *,
        keep: str | Sequence[str] = (),
        explain: bool = False,
        limits: Mapping[Label, int | str] | None = None,
        costs: Mapping[Label, float | str] | None = None,
        budget: float | None = None,
        explore: float = 0.0,
        seed: int | None = None,
        stage: int | None = None,
        quiet: bool = False,
        **columns: Any,
    ) -> Any:
        """A frame with a row for each of `states`: the columns to `keep`, `action`, and more; see docs/shipping.md."""
        import pandas as pd  # slow to import

        queries = self._ask(states, columns, stage)
        decided = decide(
            Decider.of(self),
            queries,
            Request(names_in(keep), explain, limits, costs, budget, explore, seed, columns.get("decimal")),
        )
        for warning in decided.warnings:
            warnings.warn(warning, stacklevel=2)
        for note in decided.notes if not quiet else ():
            say(f"note: {note}")
        is_frame = isinstance(states, pd.DataFrame)
        frame = {
            name: states[name].array if is_frame and name in states else cells for name, cells in decided.kept.items()
        }
        for name, values in decided.columns.items():
            if name == "action":
                actions = spread(values, queries.valid, -1)
                frame |= {column: _labelled(own, actions) for column, own in self._about.schema.settings().items()}
            elif name == "runner_up":
                frame[name] = _labelled(self.actions, spread(values, queries.valid, -1))
            else:
                frame[name] = values if queries.valid.all() else spread(values.astype(object), queries.valid, None)
        return pd.DataFrame(frame, index=states.index if is_frame else None)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        dialect: str | None = None,
        table: str = "states",
        scores: bool = False,
        explore: float | None = None,
        keep: str | Sequence[str] = (),
    ) -> None:
        """Write the policy as ONNX or as SQL, by the ending of the name. docs/shipping.md gives the options."""
        from rled.policies.export import Query, export

        check_chance(explore or 0)
        export(os.fspath(path), self._policy, self._about, Query(dialect, table, scores, explore, names_in(keep)))

    def scores(self, states: Source, *, stage: int | None = None, **columns: Any) -> Floats:
        """How much the policy favours each of `actions` in each row. Only the order within a row has a meaning."""
        queries = self._ask(states, columns, stage)
        return spread(Decider.of(self).scores(queries.states), queries.valid, np.nan)

    def act(self, observation: Any, allowed: Iterable[Label] | None = None, *, stage: int | None = None) -> Any:
        """The action for one state: a mapping by column, a frame of one row, or values in the order of `columns`.

        `allowed` lists labels, joins them by | in one string, or is a mask with a flag for each action.
        """
        queries = self._ask(_as_table(observation, self.columns), {}, stage)
        if len(queries.valid) > 1:
            raise RledError("act takes one state, and this is a table; use predict, or pass one of its rows")
        mask = queries.allowed
        if allowed is not None:
            arrays = {"allowed": allowed[None] if isinstance(allowed, np.ndarray) else [_joined(allowed)]}
            cells = from_arrays("allowed", arrays, Wanted(TableOptions()))["allowed"]
            vocabulary = Vocabulary(self._about.schema.actions, "exact_labels" in self._about.columns)
            mask = read_allowed(cells, vocabulary, "allowed_flags" in self._about.columns)[0] & ~cells.blanks[:, None]
            if not mask.any():
                raise RledError(f"none of the allowed actions is among the policy's, {self.actions}")
        return self.actions[self._policy.act(queries.states, mask)[0]]

    def save(self, path: str | os.PathLike[str]) -> None:
        write_policy(os.fspath(path), self._policy, self._about)

    def _ask(self, states: Source, columns: dict[str, Any], stage: int | None) -> Queries:
        queries = read_queries(self, states, columns, stage)
        for warning in queries.left_out + queries.warnings:
            warnings.warn(warning, stacklevel=3)
        return queries


def _labelled(labels: Sequence[Any], actions: Ints) -> NDArray[Any]:
    """None for -1."""
    plain = np.array(labels)
    if plain.dtype.kind != "U" and plain.ndim == 1 and (actions >= 0).all():
        return plain[actions]
    return np.fromiter([*labels, None], dtype=object)[actions]


def _as_table(observation: Any, columns: list[str]) -> Source:
    if len(getattr(observation, "shape", ())) == 2 and hasattr(observation, "columns"):
        return observation
    if hasattr(observation, "keys"):
        return [_by_column(observation, columns)]
    return np.array(observation, dtype=object).reshape(1, -1)


def _by_column(observation: Any, columns: list[str]) -> dict[str, Any]:
    """A policy from a Minari data set has its columns below `observation`, and an environment's own keys are not."""
    is_nested = bool(columns) and all(name.startswith("observation_") for name in columns)
    parts = dict(observation)
    return (
        {"observation": parts} if is_nested and not any(str(key).startswith("observation") for key in parts) else parts
    )


def _joined(labels: Iterable[Label]) -> str:
    return labels if isinstance(labels, str) else "|".join(map(str, labels))


def revised(policy: FittedPolicy, **changes: Any) -> FittedPolicy:
    """The same policy, with other entries in its file's `About`."""
    return FittedPolicy(policy._policy, msgspec.structs.replace(policy._about, **changes))


def load(path: str | os.PathLike[str]) -> FittedPolicy:
    """Read a policy file. No code in it can run."""
    return FittedPolicy(*read_policy(os.fspath(path)))


@dataclass(frozen=True, eq=False)
class Decider:
    """A fitted policy on coded states, which it takes in batches."""

    policy: Policy
    about: About

    @classmethod
    def of(cls, fitted: FittedPolicy) -> "Decider":
        return cls(fitted._policy, fitted._about)

    def among_its_columns(self, records: Decisions) -> Decisions:
        """The decisions of the tables that it was just fitted on."""
        decisions = records.as_demonstrations()
        return replace(decisions, states=decisions.states[:, list(self.about.placed.positions)])

    def act(self, states: Floats, allowed: Bools | None = None) -> Ints:
        if not len(states):
            return np.empty(0, dtype=np.int64)
        return in_batches(self.policy.act, self.about.schema, states, allowed)

    def scores(self, states: Floats) -> Floats:
        if not len(states):
            return np.empty((0, self.about.schema.n_actions))
        return in_batches(self.policy.scores, self.about.schema, states).astype(float, copy=False)


def read_queries(
    fitted: FittedPolicy, states: Source, columns: dict[str, Any], stage: int | None = None, keep: Sequence[str] = ()
) -> Queries:
    decider = Decider.of(fitted)
    about = decider.about
    remembered = {
        name: about.columns.get(name)
        for name in ("allowed_actions", "allowed_flags", "exact_labels", "episode", "step", "action")
    }
    options = TableOptions.of(remembered | {name: value for name, value in columns.items() if value is not None})
    reader = QueryReader(about.schema, options.exact_labels, takes_missing(decider.policy))
    names = reader.names_by(stage)
    places = about.places and replace(about.places, positions=about.places.positions[: len(names)])
    if places and len(options.state) == places.width:
        options = replace(options, state=tuple(places.pick(options.state)))
    names = list(options.state) or names
    labels = (*keep, *(column.name for column in about.schema.columns if column.categories))
    table = open_table(states, "the states", Wanted(replace(options, categorical=labels), names, places))
    if about.history:
        check_whole_episodes(table, about.history, options, about.schema)
        add_history(table, about.history, options, names)
    if columns.get("allowed_actions") is not None:
        require(table, str(options.allowed_actions), "for --allowed-actions")
    return reader.read(table, options, stage)


def spread(values: NDArray[Any], valid: Bools, filler: float | None) -> NDArray[Any]:
    """The `values` of the valid rows in their places among all rows."""
    result = np.full((len(valid), *values.shape[1:]), filler, dtype=values.dtype)
    result[valid] = values
    return result
