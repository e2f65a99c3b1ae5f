"""`--count`: each episode as often as its row says."""

from dataclasses import replace

import numpy as np

from rled.arrays import Floats
from rled.data.findings import Finding, Severity
from rled.io.notes import Note
from rled.io.rows.reader import Rows
from rled.io.rows.weights import MAX_COUNTED_ROWS, counted_out, holds_means, with_rates_spelled_out


def count_out(parts: list[Rows], notes: list[Note]) -> list[Rows]:
    """Each episode as often as its count says."""
    largest = [(part.counts, part.decisions) for part in parts]
    total = sum(counts[records.table_rows].sum() for counts, records in largest if counts is not None)
    if not total:
        return parts
    each_for = max(1.0, total / MAX_COUNTED_ROWS)
    limit = f"; intervals are as wide as for {MAX_COUNTED_ROWS:,} rows" if each_for > 1 else ""
    notes.append(Note(f"the counts stand for {total:,.0f} decisions in all{limit}"))
    return [part if part.counts is None else _counted(part, part.counts, each_for, notes) for part in parts]


def _counted(part: Rows, counts: Floats, each_for: float, notes: list[Note]) -> Rows:
    log, findings = counted_out(part.transitions, counts, each_for), part.findings
    if holds_means(part.transitions, counts):
        if np.abs(log.rewards).max() <= 1 and np.ptp(np.sign(log.rewards)) < 2:
            log = with_rates_spelled_out(log)
            notes.append(
                Note("each state and action has one reward from 0 to 1, which is read as the share of successes")
            )
        else:
            message = "each state and action has one reward, which looks like a mean and hides how its episodes vary"
            advice = "Give a row for each outcome with its count, or for each episode"
            findings = [*findings, Finding("means", Severity.WITHHOLDS_VERDICT, "the log", message, advice)]
    if log.outcomes is not None and part.transitions.outcomes is not None:
        columns = []
        for as_given, own in zip(np.nan_to_num(part.transitions.outcomes.T), log.outcomes.T, strict=True):
            are_rates = (
                holds_means(replace(part.transitions, rewards=as_given), counts) and ((own >= 0) & (own <= 1)).all()
            )
            columns.append(with_rates_spelled_out(replace(log, rewards=own)).rewards if are_rates else own)
        log = replace(log, outcomes=np.column_stack(columns))
    demonstrations = counted_out(part.demonstrations, counts, each_for)
    return replace(part, demonstrations=demonstrations, transitions=log, findings=findings)
