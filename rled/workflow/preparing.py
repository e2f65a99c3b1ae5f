"""The one way from what was read to a Study."""

from dataclasses import replace

from rled.data.records import Transitions
from rled.io.experience import Experience
from rled.study.censoring import with_borrowed_next_states
from rled.study.clusters import with_assigned_units
from rled.study.logged_probabilities import checked_probabilities
from rled.study.missingness import with_pseudo_rewards
from rled.study.study import Study


def studied(experience: Experience, gamma: float, seed: int) -> tuple[Experience, Study | None]:
    """With logged probabilities checked, what is missing made up for, and charges taken off; and the log's Study.

    There is none without a log that has rewards. It adjusts for no column that is suspected of leaking.
    """
    log, on_ends = with_borrowed_next_states(experience.log)
    demonstrated, on_demonstrated_ends = with_borrowed_next_states(experience.demonstrated)
    findings = experience.findings + on_ends + on_demonstrated_ends
    experience = replace(experience, log=log, demonstrated=demonstrated, findings=findings)
    if not (experience.log and experience.has_rewards):
        return experience, None
    schema = experience.schema
    log, on_units = with_assigned_units(experience.log)
    log, on_probabilities = checked_probabilities(schema, with_pseudo_rewards(schema, log, seed), seed)
    demonstrated = with_pseudo_rewards(schema, experience.demonstrated, seed)
    findings = experience.findings + on_units + on_probabilities
    experience = replace(experience, log=_net(log), demonstrated=_net(demonstrated), findings=findings)
    adjusted = experience.with_leaks_in_doubt()
    return experience, Study.of(adjusted.schema, adjusted.log, gamma, seed)


def _net(log: Transitions) -> Transitions:
    return log if log.charges is None else replace(log, rewards=log.rewards - log.charges)
