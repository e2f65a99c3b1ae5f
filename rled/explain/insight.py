"""What a policy does, in the user's words: agreement, departures from the log, and the columns that matter."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.index import distinct
from rled.data.records import Decisions
from rled.data.schema import Schema
from rled.explain.surrogate import Surrogate, describe_state
from rled.policies.kinds import Act

_MOST_ROWS = 20_000
_MOST_SHUFFLED_CELLS = 400_000
_SHOWN_DEPARTURES = 12
_SEGMENT_DEPTH = 5
_SMALLEST_REGION = 5


@dataclass(frozen=True)
class Usage:
    """How often one action is taken by each party, as a share of the log's rows or, for the expert, of its own."""

    action: str
    policy: float
    log: float | None
    expert: float | None


@dataclass(frozen=True)
class Departure:
    """States in which the log mostly does otherwise. `support` counts its rows there that do as the policy would."""

    where: str
    rows: int
    usual: str
    usual_share: float
    chosen: str
    support: int


@dataclass(frozen=True)
class Insight:
    """`importance` gives, for each column, the share of decisions that change when it is shuffled."""

    n_demonstrations: int
    expert_agreement: float | None
    log_agreement: float | None
    usage: list[Usage]
    departures: list[Departure]
    importance: list[tuple[str, float]]
    surrogate: Surrogate

    @classmethod
    def of(
        cls, act: Act, schema: Schema, demonstrations: Decisions, log: Decisions, rng: np.random.Generator
    ) -> "Insight":
        rows = log or demonstrations
        chosen = act(rows.states, rows.allowed)
        sample = rng.permutation(len(rows))[:_MOST_ROWS]
        shares = [_shares(actions, schema) for actions in (chosen, log.actions, demonstrations.actions)]
        agrees = act(demonstrations.states, demonstrations.allowed) == demonstrations.actions
        return cls(
            len(demonstrations),
            float(agrees.mean()) if demonstrations else None,
            float((chosen == log.actions).mean()) if log else None,
            [Usage(str(label), *each) for label, *each in zip(schema.actions, *shares, strict=True)],
            _departures(schema, log, chosen, sample) if log else [],
            _importance(act, schema, rows.take(sample), chosen[sample], rng),
            Surrogate.of(schema, rows.states[sample], chosen[sample]),
        )


def _shares(actions: Ints, schema: Schema) -> list:
    if not len(actions):
        return [None] * schema.n_actions
    return (np.bincount(actions, minlength=schema.n_actions) / len(actions)).tolist()


def _departures(schema: Schema, log: Decisions, chosen: Ints, sample: Ints) -> list[Departure]:
    """Among single states where they recur, else among the regions of a tree. The most frequent come first."""
    if schema.finite:
        states, segments = distinct(log.states)
    else:
        tree = Surrogate.of(schema, log.states[sample], chosen[sample], _SEGMENT_DEPTH)
        segments = tree.leaves(log.states)
    width = schema.n_actions
    cells, cell_of_row = np.unique(segments * width + chosen, return_inverse=True)
    taken = np.bincount(cell_of_row * width + log.actions, minlength=len(cells) * width).reshape(-1, width)
    support, sizes = taken[np.arange(len(cells)), cells % width], taken.sum(axis=1)
    departing = np.flatnonzero((taken.max(axis=1) > support) & (schema.finite | (sizes >= _SMALLEST_REGION)))
    departures = []
    for cell in departing[np.argsort(-sizes[departing], kind="stable")][:_SHOWN_DEPARTURES]:
        segment, action = divmod(int(cells[cell]), width)
        where = describe_state(schema, states[segment]) if schema.finite else tree.rule(segment)
        usual, share = str(schema.actions[taken[cell].argmax()]), taken[cell].max() / sizes[cell]
        departures.append(Departure(where, sizes[cell], usual, share, str(schema.actions[action]), support[cell]))
    return departures


def _importance(
    act: Act, schema: Schema, rows: Decisions, chosen: Ints, rng: np.random.Generator
) -> list[tuple[str, float]]:
    count = max(_MOST_SHUFFLED_CELLS // (len(schema.columns) or 1) ** 2, 100)
    allowed: Bools | None = None if rows.allowed is None else rows.allowed[:count]
    shares = []
    for position, name in enumerate(schema.names):
        shuffled: Floats = rows.states[:count].copy()
        shuffled[:, position] = rng.permutation(shuffled[:, position])
        shares.append((name, float((act(shuffled, allowed) != chosen[:count]).mean())))
    return sorted(shares, key=lambda pair: -pair[1])
