"""Whether episodes end at their last rows, or only their records do, in a table that has no column to say so."""

import numpy as np

from rled.arrays import Bools, Floats, Ints, total_by
from rled.errors import RledError, count_of
from rled.io.notes import Note
from rled.io.rows.links import Links
from rled.io.table import Table

_STANDARD_ERRORS = 5.0
_MOST_ROWS = 200_000
_FEWEST_ROWS = 10
_FEWEST_PRIZES = 3
_NEARLY_ALL = 0.9
_SMALLEST_SHARE = 0.01


def last_decisions(links: Links) -> Bools:
    """Those that are not marked as time-outs."""
    rows, starts = links.decisions
    is_last = np.zeros(len(links.is_final), dtype=bool)
    is_last[rows[np.roll(starts, -1)]] = True
    return is_last & ~links.truncated


def episodes_end(table: Table, links: Links, rewards: Floats, actions: Ints) -> bool:
    """If a record merely stops, its last row is like the others."""
    rows, starts = links.decisions
    if len(later := np.flatnonzero(starts[_MOST_ROWS:])):  # the first episodes are evidence enough
        rows, starts = rows[: _MOST_ROWS + later[0]], starts[: _MOST_ROWS + later[0]]
    is_last = last_decisions(links)[rows]
    if _pay_differently(_beyond_usual(np.nan_to_num(rewards[rows]), actions[rows]), starts, is_last):
        table.notes.append(
            Note(
                "last rows pay unlike the others, so episodes are taken to end there; if not, give --last-row truncated"
            )
        )
        return True
    if _follow_actions(actions[rows], starts, is_last):
        raise RledError(
            f"{table.source}: whether an episode has another row depends on the action, and no column marks ends. If "
            "episodes end at their last rows, as when a customer leaves, give --last-row terminated; if only their "
            "records stop, give --last-row truncated"
        )
    lengths = np.bincount(np.cumsum(starts))[1:]
    if len(lengths) > 1 and (lengths == lengths.max(initial=0)).mean() >= _NEARLY_ALL:
        every = "every" if not np.ptp(lengths) else "nearly every"
        message = (
            f"{every} episode has {count_of(int(lengths.max()), 'decision')} and none is marked as ended, so they are "
            f"assumed to go on beyond the log; if nothing follows the last, pass --horizon {lengths.max()}"
        )
        table.notes.append(Note(message))
    return False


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


def _follow_actions(actions: Ints, starts: Bools, is_last: Bools) -> bool:
    """Whether some action is followed by a stop more or less often than others at the same step (a log-rank test)."""
    steps = np.arange(len(starts)) - np.flatnonzero(starts)[np.cumsum(starts) - 1]
    sizes = np.bincount(steps)
    hazards = total_by(steps, is_last) / sizes
    for action in np.unique(actions):
        shares = total_by(steps, actions == action) / sizes
        excess = (is_last - hazards[steps])[actions == action].sum()
        variance = sizes @ (hazards * (1 - hazards) * shares * (1 - shares))
        if abs(excess) > max(_STANDARD_ERRORS * np.sqrt(variance), _FEWEST_ROWS):
            return True
    return False


def overstates_ends(n_stopped: int, n_ended: int, n_continued: int) -> bool:
    """Whether it matters to leave out the rows at which a record stops with no next state.

    A last row that terminates is always a transition. Leaving out those that do not overstates the chance of
    ending: twofold where records stop after two steps.
    """
    return min(n_stopped, n_ended) >= _FEWEST_ROWS and n_stopped > _SMALLEST_SHARE * n_continued
