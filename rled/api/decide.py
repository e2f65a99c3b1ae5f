"""`FittedPolicy.decide`: actions with their reasons, within limits, and with exploration."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.console import show_if_slow
from rled.data.profile import Profile
from rled.decide.limits import Limits
from rled.errors import RledError
from rled.features.actions import space_of
from rled.io.costs import read_amounts
from rled.io.queries import Queries
from rled.io.roles.roles import require
from rled.io.text import listed
from rled.policies.coding import barred_favourites
from rled.streams import stream

if TYPE_CHECKING:
    from rled.api.policy import Decider

_NOTABLE_TIES = 0.1

APPROXIMATE_LIMITS = (
    "limits are met among these rows by each action's score under the unlimited policy; over several decisions that "
    "is an approximation, since later limits change what an action is worth now"
)


@dataclass(frozen=True)
class Request:
    keep: Sequence[str] = ()
    explain: bool = False
    limits: Mapping[Any, Any] | None = None
    costs: Mapping[Any, Any] | None = None
    budget: float | None = None
    explore: float = 0.0
    seed: int | None = None
    decimal: str | None = None


@dataclass(frozen=True, eq=False)
class Decided:
    """`kept` columns have a cell for each row of the table, and the new `columns` one for each valid row."""

    kept: dict[str, Any]
    columns: dict[str, Any]
    notes: list[str]
    warnings: list[str]


def check_chance(explore: Any) -> None:
    if isinstance(explore, bool) or not (isinstance(explore, numbers.Real) and 0 <= float(explore) <= 1):
        raise RledError(f"--explore must be a chance from 0 to 1, such as 0.1, and not {explore!r}")


def decide(decider: "Decider", queries: Queries, request: Request) -> Decided:
    """Actions and runners-up come as their numbers, with -1 for none."""
    check_chance(request.explore)
    about, states, table = decider.about, queries.states, queries.table
    kept = {name: table[name].values() for name in (require(table, name, "for --keep") for name in request.keep)}
    allowed = np.ones((len(states), about.schema.n_actions), dtype=bool) if queries.allowed is None else queries.allowed
    planned, notes, warnings = decider.act(states, queries.allowed), [], []
    rng = np.random.default_rng() if request.seed is None else stream(request.seed, "explore")
    explores = rng.random(len(states)) < request.explore
    drawn = (rng.random(allowed.shape) * allowed).argmax(axis=1) if request.explore else planned
    is_limited = bool(request.limits or request.costs) or request.budget is not None
    scores = np.where(allowed, decider.scores(states), -np.inf) if request.explain or is_limited else np.empty(0)
    costs = None
    if request.costs:
        rows = np.flatnonzero(queries.valid)
        costs = read_amounts("--cost", request.costs.items(), about.schema, table, request.decimal, rows, allowed)
    if limits := Limits.of(about.schema, np.ones(len(states)), request.limits, costs, request.budget):
        planned, n_arbitrary = _within(limits, scores, planned, explores, drawn)
        notes += [APPROXIMATE_LIMITS] * (not about.schema.horizon or about.schema.horizon.length > 1)
        warnings += arbitrary_choice(n_arbitrary, len(states))
    actions = np.where(explores, drawn, planned)
    if costs is not None:
        spend = np.broadcast_to(costs, allowed.shape)[np.arange(len(actions)), actions].sum()
        notes.append(f"these actions cost {spend:,.10g} in all")
    columns: dict[str, Any] = {"action": actions}
    if request.explain:
        columns |= _explanation(decider, queries, scores, actions, planned, notes)
    if (request.explain or is_limited) and not about.in_reward_units:
        notes.append(
            f"the scores of this policy, by {about.algo}, only rank its actions; they are not in the reward's units"
        )
    if request.explore:
        columns["action_probability"] = request.explore / allowed.sum(axis=1) + (1 - request.explore) * (
            actions == planned
        )
    if about.profile and not (about.schema.horizon and about.schema.horizon.stages):
        drifted = [about.schema.names[i] for i in about.profile.drifted(states) if i != about.schema.step_column]
        warnings += [f"these rows have drifted from those that trained the policy, in {listed(drifted)}"] * bool(
            drifted
        )
    if clashes := kept.keys() & {*columns, *about.schema.settings()}:
        raise RledError(f"--keep {min(clashes)}: the output has a column of that name already; rename the table's")
    return Decided(kept, columns, notes, warnings)


def arbitrary_choice(n_arbitrary: int, n_rows: int) -> list[str]:
    if n_arbitrary <= max(2, _NOTABLE_TIES * n_rows):
        return []
    return [
        f"the policy rates {n_arbitrary:,} of the {n_rows:,} rows alike, so its choice under the limit is arbitrary"
    ]


def _within(limits: Limits, scores: Floats, wanted: Ints, explores: Bools, drawn: Ints) -> tuple[Ints, int]:
    """The rows that explore have `drawn` their actions, and get what they would have had at the others' prices."""
    from rled.decide.allocation import allocate  # its solver is slow to import

    rest = np.flatnonzero(~explores)
    left = limits.left_for(rest, drawn)
    if not left.suffice(left.capacities):
        raise RledError("exploration alone exceeds a limit or the budget; lower --explore, or raise the limit")
    allocation = allocate(scores[rest], wanted[rest], left)
    planned = (scores - limits.uses @ allocation.prices).argmax(axis=1) if allocation.prices.any() else wanted.copy()
    planned[rest] = allocation.actions
    return planned, allocation.n_arbitrary


def _explanation(
    decider: "Decider", queries: Queries, scores: Floats, actions: Ints, planned: Ints, notes: list[str]
) -> dict[str, Any]:
    from rled.decide.reasons import reasons

    schema, profile, states, rows = decider.about.schema, decider.about.profile, queries.states, np.arange(len(actions))
    others = np.where(space_of(schema).are_near[actions], -np.inf, scores)
    runners_up = others.argmax(axis=1)
    has_rival = np.isfinite(others[rows, runners_up])
    advantages = np.where(has_rival, scores[rows, actions] - others[rows, runners_up], np.nan)
    usual, pairs = (
        profile or Profile.of(schema, states if len(states) else np.zeros((1, states.shape[1]))),
        np.column_stack([actions, runners_up]),
    )
    texts = np.array(reasons(decider.scores, schema, usual, states, pairs, show_if_slow), dtype=object)
    texts[advantages < 0] = "a limit: other rows gain more from the better action"
    texts[actions != planned], texts[~has_rival] = "drawn at random, to explore", "the only action on offer"
    for rows_barred, action in barred_favourites(decider.policy, states, np.isfinite(scores)):
        texts[rows_barred & (actions == planned)] = f"the log all but never takes {schema.actions[action]} in such rows"
    if profile is None:
        notes.append(
            "this policy file does not record the rows that trained it, so reasons compare a row with the others here, "
            "and only a new category counts as unfamiliar"
        )
        unfamiliar = ((states < 0) & [column.categories is not None for column in schema.columns]).any(axis=1)
    else:
        unfamiliar = profile.unfamiliar(states, np.arange(states.shape[1]) < queries.n_known[:, None])
    return {
        "runner_up": np.where(has_rival, runners_up, -1),
        "advantage": advantages,
        "reason": texts,
        "unfamiliar": unfamiliar,
    }
