"""From what was read to the log that learners and estimators get."""

from dataclasses import replace

from rled.data.records import Transitions
from rled.io.experience import Experience
from rled.nuisance.censoring import with_borrowed_next_states
from rled.nuisance.clusters import with_assigned_units
from rled.nuisance.logged_probabilities import checked_probabilities
from rled.nuisance.missingness import with_pseudo_rewards
from rled.parallel import on_cores


def prepared(experience: Experience, seed: int) -> Experience:
    """With its units settled, logged probabilities checked, what is missing made up for, and charges taken off."""
    log, on_ends = with_borrowed_next_states(experience.log)
    demonstrated, on_demonstrated_ends = with_borrowed_next_states(experience.demonstrated)
    findings = experience.findings + on_ends + on_demonstrated_ends
    experience = replace(experience, log=log, demonstrated=demonstrated, findings=findings)
    if not (experience.log and experience.has_rewards):
        return experience
    schema = experience.schema
    with on_cores():
        log, on_units = with_assigned_units(experience.log)
        log, on_probabilities = checked_probabilities(schema, with_pseudo_rewards(schema, log, seed), seed)
        demonstrated = with_pseudo_rewards(schema, experience.demonstrated, seed)
    findings = experience.findings + on_units + on_probabilities
    return replace(experience, log=_net(log), demonstrated=_net(demonstrated), findings=findings)


def _net(log: Transitions) -> Transitions:
    return log if log.charges is None else replace(log, rewards=log.rewards - log.charges)
