"""From what was read to the log that learners and estimators get."""

from dataclasses import replace

from threadpoolctl import threadpool_limits

from rled.io.experience import Experience
from rled.nuisance.censoring import with_borrowed_next_states
from rled.nuisance.clusters import with_assigned_units
from rled.nuisance.logged_probabilities import checked_probabilities
from rled.nuisance.missingness import with_pseudo_rewards


def prepared(experience: Experience, seed: int) -> Experience:
    """With its units settled, logged probabilities checked, and missing rewards and next states made up for."""
    log, on_ends = with_borrowed_next_states(experience.log)
    demonstrated, on_demonstrated_ends = with_borrowed_next_states(experience.demonstrated)
    findings = experience.findings + on_ends + on_demonstrated_ends
    experience = replace(experience, log=log, demonstrated=demonstrated, findings=findings)
    if not (experience.log and experience.has_rewards):
        return experience
    schema = experience.schema
    with threadpool_limits(1, "blas"):
        log, on_units = with_assigned_units(experience.log)
        log, on_probabilities = checked_probabilities(schema, with_pseudo_rewards(schema, log, seed), seed)
        demonstrated = with_pseudo_rewards(schema, experience.demonstrated, seed)
    findings = experience.findings + on_units + on_probabilities
    return replace(experience, log=log, demonstrated=demonstrated, findings=findings)
