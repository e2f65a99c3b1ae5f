"""Signs that a table of events does not go with the decisions, so that their rewards would be wrong."""

from typing import Literal

import numpy as np

from rled.arrays import Floats, Ints, count_distinct
from rled.data.findings import Finding, Severity
from rled.data.index import hash_rows
from rled.errors import RledError
from rled.io.text import listed, quoted
from rled.io.times.events import Events

_NEARLY_ALL = 0.95
_NOTABLE_SHARE, _FEWEST_MISSED = 0.05, 20
_MANY_REPEATS = 0.4
_MOST_DELAYS = 100_000


def check_delays(events: Events, delays: Floats) -> None:
    """`delays` are those of the events that follow a decision."""
    if not len(delays):
        raise RledError(
            f"no event in {events.source} follows a decision with its {quoted(events.key)}; check that both tables "
            "spell that alike, and cover the same time"
        )
    if events.other_times and np.mean(delays == 0) >= _NEARLY_ALL:
        raise RledError(
            f"{events.source}: {quoted(events.times.column)} repeats the decisions' times; name the events' own in "
            f"--event, such as {listed(events.other_times)}"
        )


def check_coverage(events: Events, times: Floats, delays: Floats, end: float) -> None:
    """Refuse it if the decisions at these `times` should have had many events before its first, or after its last.

    The events that count have the `delays`, and any decision is taken to have its share of such.
    """
    if not len(delays):
        return
    times, sample = times[~np.isnan(times)], np.sort(delays[:: 1 + len(delays) // _MOST_DELAYS])
    first, last = events.times.values.min(), events.times.values.max()

    def share_before(moment: float, side: Literal["left", "right"]) -> float:
        return float(np.searchsorted(sample, moment - times, side).mean() / len(sample))

    missed = share_before(first, "left") + share_before(end, "right") - share_before(last, "right")
    if missed > max(_NOTABLE_SHARE, _FEWEST_MISSED / len(delays)):
        shown = events.times.shown
        raise RledError(
            f"{events.source} runs from {shown(first)} to {shown(last)}, but the decisions from "
            f"{shown(times.min())} to {shown(end)}, so about {missed:.0%} of their events seem to be missing. Export "
            "both for the same time; or, if there were none then, give --complete"
        )


def on_repeats(events: Events, rows: Ints) -> list[Finding]:
    """`rows` (E,) are the decisions that the events follow, or -1."""
    cells = np.column_stack([rows, events.times.values, events.values[:, 0]])[rows >= 0]
    share = 1 - count_distinct(hash_rows(cells)) / len(cells)
    if share < _MANY_REPEATS:
        return []
    message = (
        f"{share:.0%} of the events repeat another's {quoted(events.key)}, time and amount, and each of them counts"
    )
    return [Finding("repeated_events", Severity.WARNS, events.source, message, "If they are copies, remove them")]
