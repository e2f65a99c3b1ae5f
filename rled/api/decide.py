"""`FittedPolicy.decide`: actions with their reasons, within limits, and with exploration."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.console import show_if_slow
from rled.data.profile import Profile
from rled.errors import RledError
from rled.io.queries import Queries
from rled.io.roles.roles import require
from rled.io.text import listed
from rled.policies.coding import barred_favourites
from rled.streams import stream

if TYPE_CHECKING:
    from rled.api.policy import Decider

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
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Decided:
    """`kept` columns have a cell for each row of the table, and the new `columns` one for each valid row."""

    kept: dict[str, Any]
    columns: dict[str, Any]
    notes: list[str]
    warnings: list[str]


def decide(decider: "Decider", queries: Queries, request: Request) -> Decided:
    """Actions and runners-up come as their numbers, with -1 for none."""
    if isinstance(request.explore, bool) or not (
        isinstance(request.explore, numbers.Real) and 0 <= request.explore <= 1
    ):
        raise RledError(f"--explore must be a chance from 0 to 1, such as 0.1, and not {request.explore!r}")
    about, states, table = decider.about, queries.states, queries.table
    kept = {name: table[name].values() for name in (require(table, name, "for --keep") for name in request.keep)}
    allowed = np.ones((len(states), about.schema.n_actions), dtype=bool) if queries.allowed is None else queries.allowed
    planned, notes, warnings = decider.act(states, queries.allowed), [], []
    rng = stream(request.seed, "explore")
    explores = rng.random(len(states)) < request.explore
    drawn = (rng.random(allowed.shape) * allowed).argmax(axis=1) if request.explore else planned
    is_limited = bool(request.limits or request.costs) or request.budget is not None
    scores = np.where(allowed, decider.scores(states), -np.inf) if request.explain or is_limited else np.empty(0)
    if is_limited:
        planned = within_limits(about.schema.actions, scores, planned, request, explores, drawn)
        notes += [APPROXIMATE_LIMITS] * (not about.schema.horizon or about.schema.horizon.length > 1)
    actions = np.where(explores, drawn, planned)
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
    if clashes := kept.keys() & columns.keys():
        raise RledError(f"--keep {min(clashes)}: the output has a column of that name already; rename the table's")
    return Decided(kept, columns, notes, warnings)


def within_limits(
    labels: Sequence[Any],
    scores: Floats,
    wanted: Ints,
    request: Request,
    explores: Bools | None = None,
    drawn: Ints | None = None,
) -> Ints:
    """The rows that explore have `drawn` their actions, and get what they would have had at the others' prices."""
    from rled.decide.allocation import Limits, allocate  # its solver is slow to import

    limits = Limits.of(labels, len(scores), request.limits, request.costs, request.budget)
    if limits is None:
        return wanted
    if explores is None or drawn is None or not explores.any():
        return allocate(scores, wanted, limits)[0]
    if not (left := limits.after(drawn[explores])).are_kept():
        raise RledError("exploration alone exceeds a limit or the budget; lower --explore, or raise the limit")
    actions, prices = allocate(scores[~explores], wanted[~explores], left)
    planned = (scores - prices).argmax(axis=1) if prices.any() else wanted.copy()
    planned[~explores] = actions
    return planned


def _explanation(
    decider: "Decider", queries: Queries, scores: Floats, actions: Ints, planned: Ints, notes: list[str]
) -> dict[str, Any]:
    from rled.decide.reasons import reasons

    schema, profile, states, rows = decider.about.schema, decider.about.profile, queries.states, np.arange(len(actions))
    others = np.where(np.arange(schema.n_actions) == actions[:, None], -np.inf, scores)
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
