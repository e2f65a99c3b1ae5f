"""Whether episodes end at their last rows, or only their records do, in a table that has no column to say so."""

from collections.abc import Sequence

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.questions import Question
from rled.errors import count_of
from rled.io.notes import Note
from rled.io.proposals.draft import Draft
from rled.io.rows.reader import RowReader
from rled.io.spec import to_paste

_STANDARD_ERRORS = 5.0
_MOST_ROWS = 200_000
_FEWEST_ROWS = 10
_FEWEST_PRIZES = 3
_NEARLY_ALL = 0.9


def propose_endings(draft: Draft, readers: Sequence[RowReader]) -> None:
    """The log speaks for the demonstrations too, unless only theirs differ in length."""
    if draft.spec.last_row:
        return
    unmarked = [reader for reader in reversed(readers) if _has_unmarked_stops(reader)]
    for reader in unmarked:
        lengths, horizon = _unmarked_lengths(reader), reader.spec.horizon
        lengths = lengths.clip(max=horizon) if horizon else lengths
        if np.ptp(lengths):
            draft.ask(_question(reader, lengths), last_row="terminated")
            return
    if unmarked and not unmarked[0].spec.horizon:
        _propose_for_one_length(draft, unmarked[0])


def _has_unmarked_stops(reader: RowReader) -> bool:
    """An episode's one outcome shows that it has ended."""
    if "terminated" in reader.roles.single or not (reader.timeline.is_given and reader.has_outcome.any()):
        return False
    return not reader.rewards.are_outcomes and bool(reader.rewards.links.last_decisions.any())


def _unmarked_lengths(reader: RowReader) -> Ints:
    """The lengths of the episodes. One that is marked as a time-out may have any, unless it outlasts the others."""
    links = reader.rewards.links
    rows, starts = links.decisions
    lengths = np.diff(np.flatnonzero(starts), append=len(starts))
    return np.append(lengths[links.last_decisions[rows[np.roll(starts, -1)]]], lengths.max())


def _question(reader: RowReader, lengths: Ints) -> Question:
    single, links = reader.roles.single, reader.rewards.links
    evidence = f"Episodes have from {lengths.min():,} to {lengths.max():,} decisions, and no column marks an end."
    answers = [
        ("Yes, always", to_paste("last_row", "terminated")),
        ("No, only its record stops", to_paste("last_row", "truncated")),
        ("A column says which have", "--terminated COLUMN"),
    ]
    n_late = int((links.last_decisions & ~links.is_early).sum())
    if n_late > 1 and not reader.spec.horizon:
        evidence += f" {n_late:,} of the {links.last_decisions.sum():,} run to the table's last step."
        answers.insert(0, ("Only if it stops before that, as when a customer leaves", to_paste("last_row", "early")))
    column = single.get("episode") or single["step"]
    return Question("last_row", (column,), "Has an episode ended where its rows stop?", evidence, tuple(answers))


def _propose_for_one_length(draft: Draft, reader: RowReader) -> None:
    """If a record merely stops, its last row is like the others."""
    links = reader.rewards.links
    rows, starts = links.decisions
    length = int(_unmarked_lengths(reader).max())
    n_rows = length * max(_MOST_ROWS // length, _FEWEST_ROWS)  # the first episodes are evidence enough
    rows, starts = rows[:n_rows], starts[:n_rows]
    actions = reader.table[reader.roles.single["action"]][rows]
    kinds = np.zeros(len(rows), dtype=int) if draft.spec.lists("numeric", reader.roles.actions[0]) else actions.coded[1]
    excesses = _beyond_usual(np.nan_to_num(reader.rewards.values[rows]), kinds)
    if _pay_differently(excesses, starts, links.last_decisions[rows]):
        reason = (
            "last rows pay unlike the others, so episodes are taken to end there; if not, give --last-row truncated"
        )
        draft.set("last_row", "terminated", reason, True)
        return
    reason = (
        f"every episode has {count_of(length, 'decision')} and none is marked as ended, so they are assumed to go on "
        f"beyond the log; if nothing follows the last, pass --horizon {length}"
    )
    if starts.sum() > 1:  # a note alone, so that a later log whose episodes differ in length is asked about
        reader.table.notes.append(Note(reason))


def _beyond_usual(rewards: Floats, actions: Ints) -> Floats:
    """Each reward less its action's lower median."""
    excesses = rewards.copy()
    for action in np.unique(actions):
        excesses[actions == action] -= np.quantile(rewards[actions == action], 0.5, method="lower")
    return excesses


def _pay_differently(rewards: Floats, starts: Bools, is_last: Bools) -> bool:
    """Whether last rows hold prizes that no others come near, or jump further than the rows before them do."""
    others, lasts = rewards[~is_last], np.flatnonzero(is_last & ~starts)
    if len(lasts) < _FEWEST_ROWS:
        return False
    reach = 2 * np.ptp(others)
    if ((rewards[lasts] > others.max() + reach) | (rewards[lasts] < others.min() - reach)).sum() >= _FEWEST_PRIZES:
        return True
    jumps = np.abs(np.diff(rewards, prepend=0))
    before = lasts[~starts[lasts - 1]] - 1
    if len(before) >= _FEWEST_ROWS:
        own, usual = jumps[lasts], jumps[before]
    else:
        own, usual = (np.abs(rewards[rows] - np.median(others)) for rows in (lasts, lasts - 1))
    threshold = np.quantile(usual, _NEARLY_ALL) + 1e-6 * np.abs(rewards).max()
    share, usual_share = (own > threshold).mean(), (usual > threshold).mean()
    error = np.sqrt((share + usual_share) / 2 * (1 / len(own) + 1 / len(usual)))
    return bool(share > 3 * usual_share and share - usual_share > _STANDARD_ERRORS * error)
