"""Whether one row's reward decides a policy. Rewards are never altered, so the user has to check such a row."""

import numpy as np

from rled.data.findings import Finding, Severity
from rled.io.experience import Experience

_FEWEST_ROWS = 30


def deciding_row(experience: Experience) -> list[Finding]:
    """A row with over half of the rewards' squared spread, which moves its action's mean by more than its lead."""
    log = experience.log
    if len(log) < _FEWEST_ROWS or log.table_rows is None or not experience.has_rewards:
        return []
    deviations = log.rewards - np.median(log.rewards)
    row = int(np.abs(deviations).argmax())
    is_alike = log.actions == log.actions[row]
    if 2 * deviations[row] ** 2 <= deviations @ deviations or is_alike.all():
        return []
    rest = np.delete(deviations, row)[np.delete(is_alike, row)]
    lead = rest.sum() / max(len(rest), 1) - deviations[~is_alike].mean()
    if abs(deviations[row]) / is_alike.sum() < abs(lead):
        return []
    reader = experience.last_reader
    place = reader.table.where(int(log.table_rows[row]))
    size = abs(log.rewards[row])
    message = f"one reward, of the size {size:,.6g} in {place}, outweighs all the others and may decide the policy"
    return [Finding("deciding_row", Severity.WARNS, "the log", message, "If it is a mistake, correct it and fit again")]
