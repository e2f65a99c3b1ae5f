"""A table's `Timing`, from its own columns and from a table of events."""

from dataclasses import dataclass, replace

import numpy as np

from rled.arrays import Bools, Floats, Ints, total_by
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
from rled.io.times.matching import check_coverage, check_delays, on_repeats
from rled.io.times.moments import Moments, checked, elapsed, end_of_records
from rled.io.times.timing import Timing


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
        return checked(times, self.table, self.spec, self.faults)

    def _end(self, times: Moments, *later: Moments) -> float:
        end = end_of_records(self.spec, [times, *later])
        if self.spec.as_of is None and np.isfinite(end):
            self._note(f"the records are taken to stop at {times.shown(end)}; if that is not so, give --as-of")
        return end

    def _note(self, message: str) -> None:
        self.table.notes.append(Note(message))

    def _from_lifetimes(self) -> Timing:
        table, spec, column = self.table, self.spec, require(self.table, str(self.spec.event), "for --event")
        flags, is_filled = read_flags(table[column]), ~table[column].missing()
        events = Moments.read(table, column, spec)
        are_flags = 2 * np.isnan(flags[is_filled]).sum() < is_filled.sum()
        if spec.duration:
            unit, durations = self._durations()
            happened = ~np.isnan(events.values)
            if are_flags or not (events.are_dates and happened.any()):
                advice = f"is not 1 or 0, true or false, or yes or no; to pick a word, use --event {column}=WORD"
                self.faults.add(np.isnan(flags), column, advice)
                happened = flags == 1
        elif are_flags:
            raise RledError(
                f"{quoted(column)} says whether the event happened, and not when; add --duration with how long each "
                "row was watched, or name the event's date in --event"
            )
        else:
            unit, durations, happened = self._until(events)
        assert spec.window is not None
        window = unit.length_of(spec.window, "--within")
        lifetimes = Lifetimes.of(np.nan_to_num(durations).clip(0), happened, window, spec.measure == "chance")
        return self._with_follow_up(Timing(are_dates=unit.are_dates), lifetimes)

    def _durations(self) -> tuple[Moments, Floats]:
        """The column that sets their unit, and the durations. A column of dates holds their ends."""
        column = require(self.table, str(self.spec.duration), "for --duration")
        given = Moments.read(self.table, column, self.spec)
        if not given.are_dates:
            self.faults.add(np.isnan(given.values), column, "is not a finite number")
            self.faults.add(given.values < 0, column, "is a negative duration")
            return given, given.values
        return self._until(given)[:2]

    def _until(self, ends: Moments) -> tuple[Moments, Floats, Bools]:
        """The decisions' times, how long it is to their `ends` or else to the records' end, and which have come."""
        starts, ends = self._times().comparable_with(
            checked(ends, self.table, self.spec, self.faults, may_be_to_come=True)
        )
        has_come = ~np.isnan(ends.values)
        durations = elapsed(starts.values, np.where(has_come, ends.values, self._end(starts, ends)))
        self.faults.add(durations < 0, ends.column, f"is before the decision's {quoted(starts.column)}")
        return starts, durations, has_come

    def _from_events(self, exact: Moments) -> Timing:
        table, spec = self.table, self.spec
        times, events = self._comparable(exact, self._events(exact.column))
        timing = Timing(times, self._end(times, events.times))
        window = times.length_of(spec.window, "--within") if spec.window else np.inf
        rows, next_times = events.followed(table, times.values, spec.exact_labels)
        delays = elapsed(times.values[rows], events.times.values)
        follows = (rows >= 0) & self.decide[rows]
        counts = follows & (delays < window)
        self._note(events.account(follows, counts))
        check_delays(events, delays[follows])
        if not spec.complete:
            check_coverage(events, times.values, delays[counts], timing.end)
        timing = replace(timing, findings=on_repeats(events, rows))

        rows, delays, values = rows[counts], delays[counts], events.values[counts]
        if spec.period:
            values = values * (self.gamma ** (delays / times.length_of(spec.period, "--per")))[:, None]
        rewards, *further = (total_by(rows, each, len(table)) for each in values.T)
        timing = replace(timing, rewards=rewards, outcomes=dict(zip(events.outcomes, further, strict=True)))
        if not self.are_single:
            return timing

        cuts = elapsed(times.values, next_times)
        timing = replace(timing, times=None, are_dates=times.are_dates, overlaps=np.where(cuts < window, cuts, np.inf))
        watched = np.nan_to_num(np.minimum(elapsed(times.values, timing.end), cuts))
        if spec.measure:
            return self._with_follow_up(timing, self._until_first(watched, window, rows, delays))
        places = tuple(map(spec.outcome.index, events.outcomes))
        return self._with_follow_up(
            timing, replace(Accruals.of(watched, window, rows, delays, values), outcomes=places)
        )

    def _events(self, time: str) -> Events:
        table, spec = self.table, self.spec
        keys = list(filter(None, [self.roles.single.get("episode"), table.find(spec.unit or "")]))
        if not keys:
            raise RledError(
                "--events needs the column that both tables share; name it in --unit or, for sequences, --episode"
            )
        outcomes = [name for name in spec.outcome if not table.find(name)]
        if outcomes and spec.measure:
            raise RledError(f"--outcome {outcomes[0]}: beside --measure, a further outcome must be in the log")
        return Events.read(spec, keys, time, outcomes)

    def _comparable(self, exact: Moments, events: Events) -> tuple[Moments, Events]:
        times, event_times = exact.comparable_with(events.times)
        if times is not exact and not exact.are_whole_days:
            self._note("the events have no time of day, so those of a decision's own day are taken to follow it")
        return times, replace(events, times=event_times)

    def _until_first(self, watched: Floats, window: float, rows: Ints, delays: Floats) -> Lifetimes:
        firsts = np.full(len(watched), np.inf)
        np.minimum.at(firsts, rows, delays)
        return Lifetimes.of(np.minimum(firsts, watched), np.isfinite(firsts), window, self.spec.measure == "chance")

    def _with_follow_up(self, timing: Timing, follow_up: FollowUp) -> Timing:
        if count := int(follow_up.is_censored.sum()):
            self._note(
                f"{count:,} rows ({count / len(self.table):.0%}) are unfinished, and count for the part that was seen"
            )
        return replace(timing, rewards=follow_up.seen[:, 0], follow_up=replace(follow_up, is_cost=self.spec.minimise))
