"""What follows if a log lacks columns that a policy's own log had."""

from rled.data.findings import Finding, Severity
from rled.errors import RledError, count_of
from rled.io.cells.labels import masked
from rled.io.experience import Experience
from rled.io.spec import NO_COLUMN
from rled.io.table import Table
from rled.io.text import listed, loose, quoted
from rled.policies.file import About


def on_absent_columns(about: About, experience: Experience) -> list[Finding]:
    """Those that the policy's own log needed for a fair estimate."""
    if experience.log.has_probability.all():
        return []
    table = experience.source.table
    filled = {masked(loose(name)) for sources in experience.sources.values() for name in sources}
    ignored = {masked(loose(name)) for name in (*experience.spec.ignore, *experience.spec.outcome)}
    if count := len(set(about.confounders) - filled - ignored):
        message = f"this log lacks {count_of(count, 'column')} that went with the actions in the policy's own log"
        advice = (
            "Give it all of that log's columns, or each action's probability; name any that were renamed in --adjust"
        )
        return [Finding("absent_columns", Severity.WITHHOLDS_VERDICT, "the log", message, advice)]
    if (column := about.columns.get("action_probability", NO_COLUMN)) != NO_COLUMN and not table.find(column):
        message = f"the policy's own log had its probabilities in {quoted(column)}, and this one has none"
        advice = "They are estimated from the columns; if another column holds them, name it in --action-probability"
        return [Finding("absent_columns", Severity.WARNS, column, message, advice)]
    return []


def refuse_single_decisions(about: About, table: Table) -> None:
    """A policy that learned from episodes would be judged by its first rewards alone."""
    links = [about.columns.get(role, NO_COLUMN) for role in ("episode", "step")]
    if about.training and not about.schema.horizon and (names := [name for name in links if name != NO_COLUMN]):
        raise RledError(
            f"{table.source} lacks {listed(names)}, by which the policy's own log made episodes; name its columns for "
            "that with --episode and --step or, if each row is one decision with nothing after it, give --horizon 1"
        )
