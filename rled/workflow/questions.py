"""The questions that need a log's Study: on probabilities, on timing, and on unread columns that set the actions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rled.arrays import Floats
from rled.data.findings import Finding, Severity
from rled.data.questions import Question
from rled.display.tables import number
from rled.features.actions import space_of
from rled.io.cells.numbers import parse_numbers
from rled.io.experience import Experience
from rled.io.spec import NO_COLUMN, to_paste
from rled.io.text import listed, quoted
from rled.study.hindsight import made_from_rewards
from rled.study.logged_probabilities import could_be_probabilities
from rled.study.study import Study
from rled.study.timing import Difference, differences_in
from rled.study.untried_within import untried_within

_MOST_NAMED = 5
_HEAD_ROWS = 100
_FEWEST_ROWS = 10
_CLEAR = 3.0  # standard errors
_MOST_UNTRIED = 0.25


def questions_on(experience: Experience, study: Study) -> list[Question]:
    questions, tested = [], experience.open_columns
    if found := _probabilities_among(experience, study):
        column, values = found
        questions.append(_on_probabilities(column))
        study = replace(study, log=replace(study.log, action_probabilities=values))
        tested = [name for name in tested if name != column]
    choices = experience.source.table.choices
    if late := [name for name in (choices.of_chosen if choices else ()) if name in tested]:
        questions.append(_on_chosen_alone(late))
        tested = [name for name in tested if name not in late]
    if choices and (fitted := made_from_rewards(study.log, tested)):
        questions.append(_on_hindsight(fitted))
        tested = [name for name in tested if name not in fitted]
    if tested and (differences := differences_in(study, tested)):
        questions.append(_on_timing(experience, study, differences))
    return questions


def _probabilities_among(experience: Experience, study: Study) -> tuple[str, Floats] | None:
    """A word on all the other columns at once does not settle this, as it is a matter of neither before nor after."""
    reader, spec = experience.source, experience.spec
    if spec.action_probability or study.schema.has_amounts or spec.stages:
        return None
    rows = np.asarray(study.log.table_rows)
    for column in filter(None, map(reader.table.find, spec.open_state + spec.open_context)):
        head = reader.table[column][rows[:_HEAD_ROWS]].texts()
        if not any(_are_shares(parse_numbers(head, mark)) for mark in ".,"):
            continue
        values = reader.numbers.read(column)[rows]
        if _are_shares(values) and could_be_probabilities(study.log, values):
            return column, values
    return None


def _are_shares(values: Floats) -> bool:
    return bool(((values > 0) & (values <= 1)).all())


def _on_probabilities(column: str) -> Question:
    return Question(
        "action_probability",
        (column,),
        f"Is {quoted(column)} the probability that the logged action had?",
        "It passes the check of logged probabilities: each action was taken as often as it says.",
        (
            ("Yes", to_paste("action_probability", column)),
            ("No", to_paste("action_probability", NO_COLUMN)),
        ),
    )


def _on_chosen_alone(names: Sequence[str]) -> Question:
    answers = (
        ("No, afterwards", to_paste("ignore", *names)),
        ("Yes", to_paste("adjust", *names)),
        ("It is the chance that the chosen candidate had", to_paste("action_probability", names[0])),
    )
    text = f"{'Were' if names[1:] else 'Was'} {listed(names, _MOST_NAMED)} known before the choice?"
    return Question("timing", tuple(names), text, "Only the chosen candidates have a value there.", answers)


def _on_hindsight(names: Sequence[str]) -> Question:
    evidence = (
        "It fits the mean rewards in this log better than chance allows, as a rate does that was worked out "
        "from these very rows. Unless it counts only earlier ones, it flatters any ranker that reads it."
    )
    answers = [("No, it also counts later rows", to_paste("ignore", *names)), ("Yes", "--other-columns before")]
    if names[1:]:
        answers.append(("Only some count later rows", "--ignore THOSE,COLUMNS --other-columns before"))
    text = f"{'Were' if names[1:] else 'Was'} {listed(names, _MOST_NAMED)} known before each choice?"
    return Question("timing", tuple(names), text, evidence, tuple(answers))


def _on_timing(experience: Experience, study: Study, differences: Sequence[Difference]) -> Question:
    still_open = experience.source.roles.open
    names = [name for each in differences for name in experience.sources[each.column] if name in still_open]
    names = list(dict.fromkeys(names))
    first = differences[0]
    if study.schema.is_catalogue:
        evidence = f"{quoted(first.column)} goes with which candidate was chosen"
    elif first.is_alone:
        evidence = f"{quoted(first.column)} differs between the actions{_contrast(experience, study, first.column)}"
    else:
        evidence = "A forecast from the open columns, of which these are the likeliest, goes with the action"
    evidence += f", by {first.standard_errors:.0f} standard errors."
    evidence += " What came before a decision has to be adjusted for, and what came after it must not be."
    others = [name for name in still_open if name not in names[:_MOST_NAMED]]
    if others:
        evidence += f" Also open: {listed(others, 12)}."
    is_one = len(names) == 1
    answers = [
        (f"Yes{', and so were all the open columns' * bool(others)}", "--other-columns before"),
        (f"No, {'it' if is_one else 'all of these'} came afterwards", to_paste("ignore", *names)),
    ]
    if not is_one or others:
        answers.append(("Only some came afterwards", "--ignore THOSE,COLUMNS --other-columns before"))
    text = f"{'Was' if is_one else 'Were'} {listed(names, _MOST_NAMED)} known before the decision?"
    return Question("timing", tuple(names), text, evidence, tuple(answers))


def _contrast(experience: Experience, study: Study, name: str) -> str:
    """Under which actions a column of numbers has its lowest and its highest mean, if that shows the difference."""
    reader, outline = experience.source, space_of(study.schema).outline
    if not experience.spec.lists("numeric", name):
        return ""
    values = pd.Series(reader.numbers.read(name)[study.log.table_rows]).groupby(outline.classes[study.log.actions])
    means, errors = values.mean()[values.count() >= _FEWEST_ROWS], values.sem()
    if len(means) < 2:
        return ""
    low, high = means.idxmin(), means.idxmax()
    if means[high] - means[low] <= _CLEAR * np.hypot(errors[low], errors[high]):
        return ""
    sides = [f"{number(means[each])} under {quoted(outline.names[each])}" for each in (low, high)]
    return f" (its mean is {' and '.join(sides)})"


def on_unread_columns(experience: Experience, study: Study) -> tuple[list[Question], list[Finding]]:
    """On a column of the context that sets which actions are tried: a question, or a warning if it was put there.

    A policy cannot read a date, and a unit that was given one action at random sets nothing.
    """
    spec, unit, context = experience.spec, study.groups.unit, study.log.context
    names = [
        name
        for name in (context.names if context else ())
        if spec.lists("numeric", name) or spec.lists("categorical", name)
    ]
    shares = untried_within(study, [name for name in names if not (unit and unit.is_assigned and unit.column == name)])
    column = max(shares, key=shares.__getitem__, default=None)
    if column is None or shares[column] <= _MOST_UNTRIED:
        return [], []
    evidence = (
        f"sets which actions are tried: {shares[column]:.0%} of those that a policy without it would choose among were "
        "never tried where it has the same value"
    )
    flags = to_paste("categorical", column)
    if experience.draft.given.state or experience.draft.given.lists("adjust", column):
        flags = f"{to_paste('state', *experience.source.roles.state, column)} {flags}"
    if not spec.lists("open_context", column):
        advice = f"The policy may do far worse than the log. To let it read the column, give {flags}"
        return [], [Finding("sets_actions", Severity.WARNS, column, f"{quoted(column)} {evidence}", advice)]
    answers = (("Yes, and its values may be stored", flags), ("No", to_paste("adjust", column)))
    return [Question("unread", (column,), f"May the policy read {quoted(column)}?", f"It {evidence}.", answers)], []
