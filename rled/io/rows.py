"""One table's rows as demonstrations and transitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rled.arrays import Bools, Floats, Ints, count_distinct
from rled.data.findings import Finding, Severity
from rled.data.index import StateIndex, distinct, hash_rows
from rled.data.records import Demonstrations, Transitions
from rled.errors import RledError, count_of
from rled.io.actions import read_allowed
from rled.io.cells.labels import Vocabulary, label_key, read_flags
from rled.io.cells.missing import is_missing
from rled.io.cells.numbers import NumberReader
from rled.io.context import read_context
from rled.io.episodes import Timeline, arrange
from rled.io.faults import Faults, LeftOut
from rled.io.horizon import Clock
from rled.io.options import TableOptions
from rled.io.roles import Roles
from rled.io.states import StateColumn, add_state_faults, gives_no_state, read_states
from rled.io.stopped import find_lenders, overstates_ends
from rled.io.table import Table, factorise, quoted
from rled.io.units import read_units
from rled.io.weights import read_weights

_FLAG_COMPLAINT = "is not 1 or 0, true or false, or yes or no"


@dataclass(frozen=True, eq=False)
class Rows:
    """What one table gave. `findings` bear on estimates from it, and `counts` (N,) are in the table's order."""

    demonstrations: Demonstrations
    transitions: Transitions
    n_episodes: int | None
    left_out: LeftOut
    findings: list[Finding]
    counts: Floats | None


class RowReader:
    """Reads a table that holds demonstrations, if `is_demos`, or else a log. All arrays are in the table's order."""

    def __init__(self, table: Table, roles: Roles, options: TableOptions, is_demos: bool) -> None:
        self.table, self.roles, self.options, self.is_demos = table, roles, options, is_demos
        self.faults, self.numbers = Faults(table), NumberReader(table, options.decimal)
        self.timeline: Timeline = arrange(table, roles.single, options, self.numbers, self.faults)
        self.findings: list[Finding] = []
        self.previous = np.full(len(table), -1)
        order, adjacent = self.timeline.order, self.timeline.adjacent
        self.previous[order[adjacent]] = order[np.flatnonzero(adjacent) - 1]
        self.is_last = np.zeros(len(table), dtype=bool)
        self.is_last[order] = np.roll(self.timeline.starts, -1)
        self.knows_sequence = self.timeline.is_given or (roles.has_ends and not roles.next_state)
        self.is_log = not is_demos or "expert" in roles.single

    def read(
        self, columns: Sequence[StateColumn], vocabulary: Vocabulary, needs_rewards: bool, clock: Clock | None
    ) -> Rows:
        is_final = self._final_observations()
        decides = ~is_final
        states = read_states(self.table, self.roles.state, columns, self.numbers)
        hint = " (if the column holds names, say so with --categorical)"
        is_bad = self._add_state_faults(self.roles.state, states, np.ones(len(states), dtype=bool), hint)
        actions, allowed = self._actions(vocabulary, decides)
        is_expert = self._expert_marks(decides)
        rewards, has_outcome = self._rewards(decides, is_expert, needs_rewards)
        terminated, truncated = self._flag("terminated", is_final), self._flag("truncated", is_final)
        ended = terminated | truncated

        weights, counts = (
            read_weights(role, self.table, self.roles, self.numbers, self.faults, self.timeline, decides)
            for role in ("weight", "count")
        )
        sizes = {name: values for name, values in (("weight", weights), ("count", counts)) if values is not None}
        following = self._following(ended, is_final, is_bad)
        next_states, has_next = self._next_states(columns, states, following, has_outcome, terminated, truncated)
        if not self.knows_sequence:  # a row goes on from the one before if it starts where that one arrived
            following[~(has_next & (hash_rows(next_states) == hash_rows(states)[following]))] = -1
        for values in sizes.values() if "episode" not in self.roles.single else ():
            following[(values != values[following]) & ~is_final[following]] = -1
        probabilities = self._probabilities(has_outcome)

        left_out = LeftOut(self.table)
        usable = ~self.faults.settle(self.options.drop_invalid, left_out) & decides
        numbering = self._numbering(following, ended, is_final)
        next_allowed = self._next_allowed(vocabulary, states, allowed, next_states, following, usable)
        for name, values in sizes.items():
            left_out.add(f"its {name} is 0", self.table.places[usable & (values == 0)])
            usable &= values != 0
        if clock:
            decisions = self._decisions(clock, numbering["steps"])
            is_late = usable & (decisions >= clock.horizon.length)
            left_out.add(f"after the horizon of {clock.horizon.length}", self.table.places[is_late])
            usable &= ~is_late
            terminated = terminated | self._ends_by_horizon(clock, decisions, usable, truncated, is_final)
            names = [column.name for column in columns]
            states, next_states = (
                clock.stamped(states, names, decisions),
                clock.stamped(next_states, names, decisions + 1),
            )
        elif not terminated.any() and (usable & has_outcome).any():
            self._note_equal_lengths(numbering["episodes"], usable)
        self._lend_next_states(states, actions, next_states, has_next, usable & has_outcome, terminated)
        self._doubt_starts(following, usable & has_next & ~terminated & ~truncated)
        is_transition = usable & has_outcome & (has_next | terminated)
        self._count_unused(left_out, usable & ~is_transition & ~is_expert, truncated)
        self._note_uses(is_final, usable & is_expert & has_outcome & ~is_transition)

        recorded = self._recorded(rewards, is_transition, left_out)
        is_transition &= recorded is None or recorded[is_transition].any()

        shared = {
            "units": self._units(numbering["episodes"]),
            "states": states,
            "actions": actions,
            "allowed": allowed,
            "weights": weights,
            "table_rows": np.arange(len(self.table)),
            **numbering,
        }
        outcomes = {
            "rewards": np.nan_to_num(rewards),
            "recorded": recorded,
            "context": read_context(self.table, self._context_names(), self.options, self.numbers, following),
            "in_doubt": read_context(self.table, self.roles.in_doubt, self.options, self.numbers, following),
            "next_states": np.where(has_next[:, None], next_states, states),
            "terminated": terminated,
            "next_allowed": next_allowed,
            "action_probabilities": probabilities,
        }
        episodes = shared["episodes"]
        return Rows(
            Demonstrations(**self._taken(shared, usable & is_expert)),
            Transitions(**self._taken(shared | outcomes, is_transition)),
            None if episodes is None else count_distinct(episodes[usable]),
            left_out,
            self.findings,
            counts,
        )

    def _cells(self, role: str) -> Any:
        return self.table.labels(self.roles.single[role])

    def _blanks(self, role: str) -> Bools:
        return self.table.blanks(self.roles.single[role])

    def _taken(self, arrays: dict[str, Any], mask: Bools) -> dict[str, Any]:
        rows = self.timeline.order[mask[self.timeline.order]]
        return {name: values[rows] for name, values in arrays.items() if values is not None}

    def _add_state_faults(self, names: Sequence[str], states: Floats, matters: Bools, hint: str = "") -> Bools:
        read = [i for i, name in enumerate(self.roles.state) if name not in self.roles.unread]
        cells = states[:, read] if self.roles.unread else states
        return add_state_faults(self.faults, self.table, [names[i] for i in read], cells, matters, hint)

    def _units(self, episodes: Ints | None) -> Ints | None:
        if self.roles.unit is None or episodes is None:
            return None
        return read_units(self.table, self.roles.unit, episodes, self.options.exact_labels)

    def _context_names(self) -> list[str]:
        """A step column that holds a calendar, and does not merely count decisions, is context too."""
        names = list(self.roles.context)
        step = self.roles.single.get("step")
        if step and self.timeline.counter is None and step not in (*names, *self.roles.state):
            names.append(step)
        return names

    def _recorded(self, rewards: Floats, is_transition: Bools, left_out: LeftOut) -> Bools | None:
        """The rows that have a reward, or None if all do. The others still show who is missing."""
        is_lacking = is_transition & np.isnan(rewards)
        if not is_lacking.any():
            return None
        left_out.add(f"missing or bad {quoted(self.roles.single['reward'])}", self.table.places[is_lacking])
        self.table.notes.append("rows like those that lack a reward count for more, to make up for them")
        return ~is_lacking

    def _final_observations(self) -> Bools:
        """The rows that close an episode with a state alone."""
        is_final = self._blanks("action") & (self.previous >= 0) & self.knows_sequence
        if not is_final.any():
            return is_final
        closes = self.is_last.copy()
        for role in {"terminated", "truncated"} & self.roles.single.keys():
            is_marked = read_flags(self._cells(role)) == 1
            closes |= is_marked | is_marked[self.previous]
        if "reward" in self.roles.single:  # a reward with no action is no final observation
            is_final &= self._blanks("reward") | (self.numbers.read(self.roles.single["reward"]) == 0)
        return is_final & closes & ~is_final[self.previous]

    def _actions(self, vocabulary: Vocabulary, decides: Bools) -> tuple[Ints, Bools | None]:
        column = self.roles.single["action"]
        actions = vocabulary.encode(self._cells("action"))
        self.faults.add((actions < 0) & decides, column, "is no action")
        if "allowed_actions" not in self.roles.single or not len(vocabulary):
            return actions, None
        allowed = read_allowed(self._cells("allowed_actions"), vocabulary)[0]
        is_forbidden = ~allowed[np.arange(len(actions)), actions] & (actions >= 0)
        self.faults.add(is_forbidden, column, f"is not among the row's {self.roles.single['allowed_actions']!r}")
        return actions, allowed

    def _expert_marks(self, decides: Bools) -> Bools:
        if "expert" not in self.roles.single:
            return np.full(len(self.table), self.is_demos)
        if self.roles.expert_value is not None:
            texts, codes = factorise(self._cells("expert"))
            return np.array([label_key(text) == label_key(self.roles.expert_value) for text in texts])[codes]
        column, marks = self.roles.single["expert"], read_flags(self._cells("expert"))
        self.faults.add(
            np.isnan(marks) & decides, column, f"{_FLAG_COMPLAINT}; to pick a word, use --expert COLUMN=WORD"
        )
        return marks == 1

    def _rewards(self, decides: Bools, is_expert: Bools, needs_rewards: bool) -> tuple[Floats, Bools]:
        """The rewards, and the rows that are meant to give a transition."""
        can_link = bool(self.roles.next_state) or self.knows_sequence
        is_logged = decides & ~is_expert
        if "reward" not in self.roles.single:
            if is_logged.any() and needs_rewards:
                raise RledError(f"{self.table.source} has no column 'reward'; name the reward's column with --reward")
            return np.zeros(len(self.table)), is_logged
        expert_has_rewards = not self._blanks("reward")[is_expert].all()
        if expert_has_rewards and not can_link:
            self.table.notes.append("its rewards are not used, since it has no next states, episodes or steps")
        has_outcome = decides if expert_has_rewards and can_link else is_logged
        rewards = self.numbers.read(self.roles.single["reward"])
        if not self.options.drop_invalid:
            self.faults.add(np.isnan(rewards) & has_outcome, self.roles.single["reward"], "is not a finite number")
        return (0.0 - rewards if self.options.minimise else rewards), has_outcome

    def _flag(self, role: str, is_final: Bools) -> Bools:
        """A mark on a final observation belongs to the step that led to it."""
        if role not in self.roles.single:
            return np.zeros(len(self.table), dtype=bool)
        values = read_flags(self._cells(role))
        advice = f"{_FLAG_COMPLAINT}; if it is a code for the episode's end, write 1 in its place"
        self.faults.add(np.isnan(values) & ~is_final, self.roles.single[role], advice)
        is_marked = values == 1
        is_marked[self.previous[is_marked & is_final]] = True
        return is_marked

    def _following(self, ended: Bools, is_final: Bools, is_bad: Bools) -> Ints:
        """For each row, the row that holds its next state, or -1."""
        goes_on = (self.previous >= 0) & ~is_bad & ~is_final[self.previous]
        restarts = goes_on & ended[self.previous] & ~is_final
        if restarts.any() and "episode" in self.roles.single:
            self.table.notes.append(
                f"rows come after the end of their episode {restarts.sum():,} times, first at {self.table.unit} "
                f"{self.table.place_name(self.table.places[restarts.argmax()])}; they count as a new episode"
            )
        rows = np.flatnonzero(goes_on & ~restarts)
        following = np.full(len(self.table), -1)
        following[self.previous[rows]] = rows
        return following

    def _next_states(
        self,
        columns: Sequence[StateColumn],
        states: Floats,
        following: Ints,
        has_outcome: Bools,
        terminated: Bools,
        truncated: Bools,
    ) -> tuple[Floats, Bools]:
        """The next states, and the rows that have one."""
        names = self.roles.next_state
        if not names:
            return states[following], (following >= 0) & self.knows_sequence
        next_states = read_states(self.table, names, columns, self.numbers)
        is_absent = gives_no_state(self.table, names)
        may_lack = terminated | truncated | (self.is_last & self.timeline.is_given)
        if gives_no_state(self.table, self.roles.state).any():  # then a next state may be all gaps, too
            is_absent &= may_lack
        self.faults.add(is_absent & ~may_lack & has_outcome, names[0], "")
        self._add_state_faults(names, next_states, has_outcome & ~is_absent)
        is_on_next_row = is_absent & (following >= 0) & self.knows_sequence
        next_states[is_on_next_row] = states[following[is_on_next_row]]
        return next_states, ~is_absent | is_on_next_row

    def _decisions(self, clock: Clock, positions: Ints) -> Ints:
        if not self.knows_sequence:
            raise RledError(
                f"with --horizon {clock.horizon.length}, {self.table.source} must say which decision each row is; "
                "name its column with --step, or the episode's with --episode"
            )
        return clock.decisions(self.timeline, positions)

    def _ends_by_horizon(
        self, clock: Clock, decisions: Ints, usable: Bools, truncated: Bools, is_final: Bools
    ) -> Bools:
        """The last decision ends an episode. So does an earlier stop, unless the table has another way to say so."""
        is_last = decisions == clock.horizon.length - 1
        if "terminated" in self.roles.single or self.roles.next_state:
            return is_last
        stops = self.is_last.copy()
        stops[self.previous[is_final]] = True
        stops &= usable & ~is_last & ~truncated
        if stops.any() and self.is_log:
            self.table.notes.append(
                f"{stops.sum():,} episodes stop before the horizon, and are taken to have ended; if only their "
                "records stop, mark their last rows in a column 'truncated'"
            )
        return is_last | stops

    def _note_equal_lengths(self, episodes: Ints, usable: Bools) -> None:
        lengths = np.unique(episodes[usable], return_counts=True)[1]
        if self.timeline.is_given and len(lengths) > 1 and (lengths == lengths[0]).all():
            self.table.notes.append(
                f"every episode has {count_of(int(lengths[0]), 'decision')} and none is marked as ended, so "
                f"they are assumed to go on beyond the log; if nothing follows the last, pass --horizon {lengths[0]}"
            )

    def _lend_next_states(
        self, states: Floats, actions: Ints, next_states: Floats, has_next: Bools, counts: Bools, terminated: Bools
    ) -> None:
        """Fill in `next_states` and `has_next` for stopped rows, where leaving them out would overstate ends."""
        order = self.timeline.order
        stopped, continued = (order[(counts & ~terminated & kind)[order]] for kind in (~has_next, has_next))
        n_ended = int((counts & terminated).sum())
        if not overstates_ends(len(stopped), n_ended, len(continued)):
            return
        borrowers, lenders = find_lenders(states, actions, stopped, continued)
        next_states[borrowers], has_next[borrowers] = next_states[lenders], True
        if len(borrowers):
            self.table.notes.append(
                f"{len(borrowers):,} rows have no next state and borrow that of a row with the same state and action, "
                "since leaving them out would overstate the chance of ending"
            )
        if overstates_ends(left := len(stopped) - len(borrowers), n_ended, len(continued) + len(borrowers)):
            message = (
                f"{left:,} rows that did not end their episode are left out for lack of a next state, so ends look "
                "more likely than they are; add each episode's final state"
            )
            self.findings.append(Finding("overstated_ends", Severity.WARNS, self.table.source, message))

    def _doubt_starts(self, following: Ints, goes_on: Bools) -> None:
        if "episode" not in self.roles.single and 2 * (following[goes_on] < 0).sum() > goes_on.sum():
            message = (
                "there is no episode column and most rows do not go on from the one before, so nearly any row counts "
                "as an episode's start; name the episodes with --episode"
            )
            self.findings.append(Finding("unknown_starts", Severity.WARNS, self.table.source, message))

    def _next_allowed(
        self,
        vocabulary: Vocabulary,
        states: Floats,
        allowed: Bools | None,
        next_states: Floats,
        following: Ints,
        usable: Bools,
    ) -> Bools | None:
        """From their own column, or the next row, or else all that the table ever allows in that state."""
        if "next_allowed_actions" in self.roles.single:
            return read_allowed(self._cells("next_allowed_actions"), vocabulary)[0]
        if allowed is None:
            return None
        known, numbers = distinct(states[usable])
        ever_allowed = np.zeros((len(known) + 1, allowed.shape[1]), dtype=bool)
        np.logical_or.at(ever_allowed, numbers, allowed[usable])
        ever_allowed[-1] = True
        has_list = (following >= 0) & (usable | ~self._blanks("allowed_actions"))[following]
        return np.where(has_list[:, None], allowed[following], ever_allowed[StateIndex.of(known).find(next_states)])

    def _probabilities(self, has_outcome: Bools) -> Floats | None:
        if "action_probability" not in self.roles.single or self._blanks("action_probability").all():
            return None
        column = self.roles.single["action_probability"]
        values = self.numbers.read(column)
        is_given = has_outcome & ~is_missing(self.table.values(column))
        self.faults.add(~((values > 0) & (values <= 1)) & is_given, column, "is not above 0 and at most 1")
        return values

    def _numbering(self, following: Ints, ended: Bools, is_final: Bools) -> dict[str, Any]:
        """Episodes from 0 up, and steps that rise by one, or by two across a gap."""
        if not (self.knows_sequence or self.roles.next_state):
            return {"episodes": None, "steps": None}
        order = self.timeline.order
        before = np.roll(order, 1)
        is_linked = following[before] == order
        is_over = (ended | is_final)[before] | (not self.knows_sequence)
        starts = self.timeline.starts | (is_over & ~is_linked)
        clock = np.cumsum(np.where(is_linked, 1, 2))
        episodes, steps = np.zeros((2, len(self.table)), dtype=np.int64)
        episodes[order] = np.cumsum(starts) - 1
        steps[order] = clock - clock[starts][episodes[order]]
        return {"episodes": episodes, "steps": steps}

    def _count_unused(self, left_out: LeftOut, unused: Bools, truncated: Bools) -> None:
        places = self.table.places
        left_out.add("timed out with no next state", places[unused & truncated])
        left_out.add("last of its episode, with no next state", places[unused & ~truncated & self.is_last])
        left_out.add("the next step is missing", places[unused & ~truncated & ~self.is_last])

    def _note_uses(self, is_final: Bools, only_demonstrates: Bools) -> None:
        if is_final.any():
            self.table.notes.append(f"rows with a state but no action, read as final observations: {is_final.sum():,}")
        if only_demonstrates.any():
            self.table.notes.append(
                f"demonstrations that give no transition, for lack of a next state: {only_demonstrates.sum():,}"
            )
        if self.knows_sequence and not self.timeline.is_given:
            self.table.notes.append("there is no episode or step column, so the rows are taken in the file's order")
