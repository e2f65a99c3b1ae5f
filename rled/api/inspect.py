"""`rled.inspect`."""

from typing import Any

from rled.data.questions import AmbiguousTable
from rled.io.reading import Needs, open_tables
from rled.io.sources.opening import Source
from rled.io.spec import Spec
from rled.nuisance.user_models import Models
from rled.parallel import on_cores
from rled.settings import check_whole
from rled.workflow.choices import discount
from rled.workflow.preparing import Prepared
from rled.workflow.training import speaker


def inspect(
    demos: Source = None,
    log: Source = None,
    *,
    gamma: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    quiet: bool = False,
    **columns: Any,
) -> Spec:
    """How `fit` would read these tables, and the `questions` that it would ask. No policy is fitted.

    The arguments are those of `fit`. Unless `quiet`, what was read goes to standard error.
    """
    given, seed = Spec.of(columns), check_whole("seed", seed, 0)
    with on_cores(jobs):
        tables, needs = open_tables(demos, log, given, seed), Needs(rewards=False, is_for_learning=True)
        try:
            prepared = Prepared.of(tables, given, needs, discount(gamma, given), seed, Models(), asks=True)
        except AmbiguousTable as unanswered:
            return unanswered.spec
    speaker(quiet)(prepared.experience.account.text())
    return prepared.experience.draft.published()
