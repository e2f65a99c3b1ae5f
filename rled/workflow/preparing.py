"""The one way from what was read to a Study."""

from dataclasses import replace

from rled.data.records import Transitions
from rled.errors import RledError
from rled.io.experience import Experience
from rled.io.notes import Note
from rled.nuisance.user_models import Models
from rled.study.censoring import with_borrowed_next_states
from rled.study.logged_probabilities import checked_probabilities
from rled.study.missingness import with_pseudo_rewards
from rled.study.study import Study


def studied(experience: Experience, gamma: float, seed: int, models: Models) -> tuple[Experience, Study | None]:
    """With logged probabilities checked, what is missing made up for, and charges taken off; and the log's Study.

    There is none without a log that has rewards. It adjusts for no column that is suspected of leaking.
    """
    log, on_ends = with_borrowed_next_states(experience.log)
    demonstrated, on_demonstrated_ends = with_borrowed_next_states(experience.demonstrated)
    findings = experience.findings + on_ends + on_demonstrated_ends
    experience = replace(experience, log=log, demonstrated=demonstrated, findings=findings)
    if not (experience.log and experience.has_rewards):
        return experience, None
    if models.outcome and not models.outcome.can_regress(experience.log.rewards):
        raise RledError(
            f"models['outcome'] is a classifier, {models.outcome.name}, and the rewards have many values; "
            "pass a regressor"
        )
    adjusted = experience.with_leaks_in_doubt()
    study = Study.of(adjusted.schema, adjusted.log, gamma, seed, models)
    # The checks need the units, and the groups have to be found again in what they leave.
    log = replace(experience.log, units=study.log.units)
    checked, on_probabilities = checked_probabilities(
        experience.schema, with_pseudo_rewards(experience.schema, log, seed), seed
    )
    demonstrated = with_pseudo_rewards(experience.schema, experience.demonstrated, seed)
    experience = replace(experience, log=_net(checked), demonstrated=_net(demonstrated))
    if experience.log is not log:
        study = study.of_changed(experience.with_leaks_in_doubt().log)
    notes = [Note(message, column) for column, message in study.groups.notes()]
    return replace(
        experience,
        log=replace(experience.log, units=study.log.units),
        account=replace(experience.account, notes=experience.account.notes + notes),
        findings=experience.findings + on_probabilities,
    ), study


def _net(log: Transitions) -> Transitions:
    return log if log.charges is None else replace(log, rewards=log.rewards - log.charges)
