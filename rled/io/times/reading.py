"""A table's `Timing`, from its own columns and from a table of events."""

from dataclasses import dataclass, replace

import numpy as np

from rled.arrays import Bools, Floats, Ints, total_by
from rled.data.findings import Finding, Severity
from rled.data.follow_up import Accruals, FollowUp, Lifetimes
from rled.errors import RledError
from rled.io.cells.labels import read_flags
from rled.io.faults import Faults
from rled.io.notes import Note
from rled.io.roles.roles import Roles, require
from rled.io.spec import Spec
from rled.io.table import Table
from rled.io.text import quoted
from rled.io.times.events import Events
from rled.io.times.moments import Moments, add_time_faults, elapsed, end_of_records
from rled.io.times.timing import Timing

_NOTABLE_SHARE = 0.1
_MANY_EVENTS = 200


@dataclass(frozen=True, eq=False)
class TimingReader:
    """Only the rows that `decide` (N,) earn anything. If they `are_single`, no decision follows another."""

    table: Table
    roles: Roles
    spec: Spec
    faults: Faults
    decide: Bools
    are_single: bool
    gamma: float

    def read(self) -> Timing:
        spec = self.spec
        if not self.are_single and (spec.measure or (spec.event and not spec.events)):
            raise RledError(
                "the time to an event is for single decisions, and these rows make episodes. If each row has a "
                "lifetime of its own, name the column that rows share in --unit; if they are steps, mark "
                "ends with --terminated"
            )
        if self.are_single and spec.has_events and not spec.window:
            raise RledError("say with --within how long after a decision its outcome counts, as in --within 24 or 60d")
        if spec.events:
            return self._from_events(self._times())
        if spec.event:
            return self._from_lifetimes()
        if not (spec.window or (spec.period and not self.are_single)):
            return Timing()
        times = self._times()
        return Timing(times, self._end(times))

    def _times(self) -> Moments:
        name = self.spec.time or self.roles.single.get("step")
        if name is None:
            other = (
                ", or how long each row was watched with --duration" if self.spec.event and not self.spec.events else ""
            )
            raise RledError(f"say when each decision was made with --time{other}")
        times = Moments.read(self.table, require(self.table, name, "for --time"), self.spec)
        return replace(times, values=add_time_faults(self.faults, self.table, times, self.spec))

    def _end(self, times: Moments, *later: Floats) -> float:
        end = end_of_records(self.spec, times, [times.values, *later])
        if self.spec.as_of is None and np.isfinite(end):
            self._note(f"the records are taken to stop at {times.shown(end)}; if they go on for longer, give --as-of")
        return end

    def _note(self, message: str) -> None:
        self.table.notes.append(Note(message))

    def _from_lifetimes(self) -> Timing:
        table, spec, column = self.table, self.spec, require(self.table, str(self.spec.event), "for --event")
        flags, events = read_flags(table[column]), Moments.read(table, column, spec)
        are_flags = 2 * np.isnan(flags[~table[column].missing()]).sum() < (~table[column].missing()).sum()
        if spec.duration:
            unit, durations = self._durations()
            happened = ~np.isnan(events.values)
            if are_flags or not (events.are_dates and happened.any()):
                self.faults.add(np.isnan(flags), column, "is not 1 or 0, true or false, or yes or no")
                happened = flags == 1
        elif are_flags:
            raise RledError(
                f"{quoted(column)} says whether the event happened, and not when; add --duration with how long each "
                "row was watched, or name the event's date in --event"
            )
        else:
            unit = self._times().comparable_with(events)
            ends = add_time_faults(self.faults, table, events, spec, may_be_blank=True)
            happened = ~np.isnan(ends)
            durations = elapsed(unit.values, np.where(happened, ends, self._end(unit, ends)))
            self.faults.add(durations < 0, column, f"is before the decision's {quoted(unit.column)}")
        assert spec.window is not None
        window = spec.window.in_unit_of(unit.column, unit.are_dates, "--within")
        lifetimes = Lifetimes.of(np.nan_to_num(durations).clip(0), happened, window, spec.measure == "chance")
        return self._with_follow_up(Timing(unit), lifetimes)

    def _durations(self) -> tuple[Moments, Floats]:
        """The column that sets their unit, and the durations. A column of dates holds their ends."""
        column = require(self.table, str(self.spec.duration), "for --duration")
        given = Moments.read(self.table, column, self.spec)
        if not given.are_dates:
            self.faults.add(np.isnan(given.values), column, "is not a finite number")
            self.faults.add(given.values < 0, column, "is a negative duration")
            return given, given.values
        starts = self._times().comparable_with(given)
        durations = elapsed(starts.values, add_time_faults(self.faults, self.table, given, self.spec))
        self.faults.add(durations < 0, column, f"is before the decision's {quoted(starts.column)}")
        return starts, durations

    def _from_events(self, exact: Moments) -> Timing:
        table, spec = self.table, self.spec
        keys = list(filter(None, [self.roles.single.get("episode"), table.find(spec.unit or "")]))
        if not keys:
            raise RledError(
                "--events needs the column that both tables share; name it in --unit or, for sequences, --episode"
            )
        events = Events.read(spec, keys, exact.column, [name for name in spec.outcome if not table.find(name)])
        times = exact.comparable_with(events.times)
        if not np.array_equal(times.values, exact.values, equal_nan=True):
            self._note("the events have no time of day, so those of a decision's own day are taken to follow it")
        timing = Timing(exact, self._end(exact, events.times.values))
        window = timing.length_of(spec.window, "--within") if spec.window else np.inf
        rows, next_times = events.followed(table, times.values, spec.exact_labels)
        delays = elapsed(times.values[rows], events.times.values)
        follows = (rows >= 0) & self.decide[rows]
        counts = follows & (delays < window)
        kinds = {"count": counts, "come after their window": follows & ~counts, "follow no decision": ~follows}
        self._note(events.account(kinds))
        if not follows.any():
            raise RledError(
                f"no event in {events.source} follows a decision with its {quoted(events.key)}; check that both tables "
                "spell that alike, and cover the same time"
            )
        timing = replace(
            timing, findings=_on_coverage(events, times.values, np.minimum(times.values + window, next_times))
        )
        rows, delays, values = rows[counts], delays[counts], events.values[counts]
        if spec.period:
            values = values * (self.gamma ** (delays / timing.length_of(spec.period, "--per")))[:, None]
        if not self.are_single:
            totals = [total_by(rows, each, len(table)) for each in values.T]
            return replace(timing, rewards=totals[0], outcomes=dict(zip(events.outcomes, totals[1:], strict=True)))

        cuts = elapsed(times.values, next_times)
        timing = replace(timing, overlaps=np.where(cuts < window, cuts, np.inf))
        watched = np.nan_to_num(np.minimum(elapsed(times.values, timing.end), cuts))
        if spec.measure:
            return self._until_first(timing, events, watched, window, rows, delays)
        accruals = Accruals.of(watched, window, rows, delays, values)
        places = tuple(map(spec.outcome.index, events.outcomes))
        timing = replace(timing, outcomes=dict(zip(events.outcomes, accruals.totals.T[1:], strict=True)))
        return self._with_follow_up(timing, replace(accruals, outcomes=places))

    def _until_first(
        self, timing: Timing, events: Events, watched: Floats, window: float, rows: Ints, delays: Floats
    ) -> Timing:
        if events.outcomes:
            raise RledError(f"--outcome {events.outcomes[0]}: beside --measure, a further outcome must be in the log")
        firsts = np.full(len(watched), np.inf)
        np.minimum.at(firsts, rows, delays)
        lifetimes = Lifetimes.of(
            np.minimum(firsts, watched), np.isfinite(firsts), window, self.spec.measure == "chance"
        )
        return self._with_follow_up(timing, lifetimes)

    def _with_follow_up(self, timing: Timing, follow_up: FollowUp) -> Timing:
        if count := int(follow_up.is_censored.sum()):
            self._note(
                f"{count:,} rows ({count / len(self.table):.0%}) are unfinished, and count for the part that was seen"
            )
        return replace(timing, rewards=follow_up.seen[:, 0], follow_up=replace(follow_up, is_cost=self.spec.minimise))


def _on_coverage(events: Events, starts: Floats, ends: Floats) -> list[Finding]:
    """Decisions whose whole window, from its `starts` to its `ends` (N,), lies outside the events' would earn 0."""
    first, last = events.times.values.min(), events.times.values.max()
    share = ((ends < first) | (starts > last)).mean()
    if share <= _NOTABLE_SHARE or len(events.values) < _MANY_EVENTS:
        return []
    message = (
        f"the events run from {events.times.shown(first)} to {events.times.shown(last)}, and {share:.0%} of the "
        "decisions lie outside that time and so seem to earn nothing"
    )
    return [
        Finding("uncovered", Severity.WITHHOLDS_VERDICT, "the events", message, "Export both tables for the same time")
    ]
