"""A log that is read in order to judge some policies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rled.arrays import Floats
from rled.data.findings import Finding, Severity
from rled.data.records import Transitions
from rled.data.schema import Schema
from rled.errors import RledError
from rled.io.cells.labels import label_key
from rled.io.costs import read_amounts
from rled.io.experience import Experience
from rled.io.keeping import applied_to, for_opening, with_outcome_of
from rled.io.reading import Needs, on_sampling, open_tables
from rled.io.sources.opening import Source
from rled.io.spec import Amounts, Spec
from rled.io.table import Table
from rled.io.text import listed, loose
from rled.io.translating import table_columns
from rled.nuisance.user_models import Models
from rled.policies.file import About
from rled.serving.decider import Decider
from rled.serving.history import add_history
from rled.serving.percentages import check_percentages
from rled.study.study import Study
from rled.workflow.absent_columns import on_absent_columns, refuse_single_decisions
from rled.workflow.choices import discount
from rled.workflow.preparing import Prepared
from rled.workflow.rankers import Rankers
from rled.workflow.targets import FromColumn, Targets

_NOTABLE_OVERLAP = 0.2

FLATTERED = "this log trained the policy and flatters it, so the gain is overstated; a held-out log gives a fair one"


@dataclass(frozen=True, eq=False)
class JudgedLog:
    """The log `as_read`, and as the `experience` that policies are judged on. Its state holds all that they read.

    `renamed` gives the log's name for a fitted policy's column, where the two differ.
    """

    as_read: Experience
    experience: Experience
    study: Study
    spec: Spec
    gamma: float
    renamed: dict[str, str]
    seed: int

    @classmethod
    def read(
        cls,
        log: Source,
        policies: Sequence[Any],
        gamma: float | None,
        seed: int,
        columns: dict[str, Any],
        models: Models | None = None,
        asks: bool = False,
        may_be_young: bool = False,
    ) -> "JudgedLog":
        abouts = [policy.about for policy in policies if isinstance(policy, Decider)]
        given = Spec.of(columns)
        remembered = with_outcome_of(given, abouts[0].columns if abouts else {})
        needed = [name for about in abouts for name in _needed_by(about)]
        catalogue = abouts[0].catalogue if abouts else None
        of_labels = [column.name for about in abouts for column in about.schema.columns if column.categories]
        expected = replace(for_opening(remembered), state=tuple(needed)).overridden({"categorical": tuple(of_labels)})
        # Of a very long log, `fit` takes the first shard.
        tables = open_tables(None, log, expected.overridden(given.as_keywords()), seed, -1, catalogue)
        table = tables["log"]
        if any(bool(about.catalogue) != bool(table.choices) for about in abouts):
            raise RledError("a policy that was fitted without --request or --items cannot rank candidates")
        spec = applied_to(table, remembered).overridden(given.as_keywords())
        spec = _with_terms_of(abouts, spec, table, dict(given.charges))
        renamed = _renamed(abouts[0], spec.state) if abouts and columns.get("state") else {}
        for about in abouts:
            check_percentages(about, table, spec.decimal, renamed)
        summaries = [name for about in abouts if about.history for name in add_history(table, about.history, spec)]
        names = list({loose(name): name for name in (renamed.get(name, name) for name in needed + summaries)}.values())
        labelled = [renamed.get(name, name) for name in of_labels]
        proposed = [name for each in policies if isinstance(each, FromColumn) for name in each.columns(table)]
        spec = spec.overridden({"categorical": tuple(filter(table.find, labelled))} | _placed(proposed, table, spec))
        gamma = discount(abouts[0].gamma if abouts and gamma is None else gamma, spec)
        # Whatever the policies' form, the state is all that the log holds, so that they get the same estimate.
        needs = Needs(
            names,
            schemas=[about.schema for about in abouts],
            only_those=len(abouts) == len(policies),
            may_be_young=may_be_young,
        )
        prepared = Prepared.of(tables, spec, needs, gamma, seed, models or Models(), asks).answered()
        experience = prepared.experience
        if prepared.study is None:
            raise RledError(f"{table.source} gives no transition with a reward")
        if abouts and not spec.horizon and not experience.source.roles.links_rows:
            refuse_single_decisions(abouts[0], table)
        if gamma == 1 and not experience.log.terminated.any():
            raise RledError(
                f"gamma=1 needs episodes that end, and none in {table.source} is marked as terminated; if they have a "
                "fixed length, give it with --horizon"
            )
        if abouts and not (columns.get("state") or columns.get("adjust")):  # those may give the columns' new names
            experience = replace(experience, findings=experience.findings + on_absent_columns(abouts[0], experience))
        return cls(prepared.as_read, experience, prepared.study, experience.spec, gamma, renamed, seed)

    @property
    def weights(self) -> Floats:
        """How many rows of the whole log each of its own stands for."""
        log, sampling = self.experience.log, self.experience.source.table.sampling
        weights = log.weights_or_ones()
        return weights * sampling.n_rows / sampling.n_kept if sampling else weights

    def amounts(self, flag: str, amounts: Amounts, schema: Schema, states: Floats) -> Floats:
        """What each of a `schema`'s actions costs in each row of the log, whose `states` are in its codes."""
        table, rows = self.experience.source.table, np.asarray(self.experience.log.table_rows)
        return read_amounts(flag, amounts, schema, table, self.spec.decimal, rows, states)

    @cached_property
    def targets(self) -> Targets:
        return self.targets_on(self.experience.log)

    def targets_on(self, rows: Transitions) -> Targets:
        kind = Rankers if self.experience.schema.is_catalogue else Targets
        return kind(replace(self.experience, log=rows), self.spec.exact_labels, self.renamed)

    def findings(self, policies: Sequence[Any]) -> list[Finding]:
        """What is known before any estimate, about the log and about the policy and its rival."""
        findings = self.experience.findings + on_sampling([self.experience.source.table])
        roles = (("the policy", Severity.WITHHOLDS_BETTER), ("the other policy", Severity.WARNS))
        for (whose, severity), policy in zip(roles, policies, strict=False):
            if self.has_trained(policy):
                message = f"many of these rows trained {whose}, which flatters it"
                findings.append(
                    Finding("trained", severity, whose, message, "Evaluate on episodes that it has not seen")
                )
        return findings

    def has_trained(self, policy: Any) -> bool:
        if not isinstance(policy, Decider):
            return False
        about, targets = policy.about, self.targets_on(self.as_read.log)
        sketch, rows = about.training, targets.as_seen_by(policy)
        if about.wider_training and (wider_rows := targets.in_codes_of(about.wider_training.schema)):
            sketch, rows = about.wider_training.sketch, wider_rows
        return sketch is not None and sketch.share_in(rows) > _NOTABLE_OVERLAP


def _needed_by(about: About) -> list[str]:
    """The columns of a log's state that a policy reads."""
    return [name for name in table_columns(about.schema) if not (about.catalogue and name == about.catalogue.item)]


def _placed(proposed: Sequence[str], table: Table, spec: Spec) -> dict[str, tuple[str, ...]]:
    """A column of proposed actions is left out. Candidates' scores may have guided the log, and are adjusted for."""
    names = [name for name in filter(table.find, proposed) if not spec.lists("state", name)]
    if not table.choices:
        return {"ignore": tuple(names)}
    free = [name for name in names if not spec.lists("ignore", name)]
    return {"adjust": tuple(name for name in free if table.find(name) in table.choices.columns)}


def _with_terms_of(abouts: Sequence[About], spec: Spec, table: Table, given: dict[Any, Any]) -> Spec:
    """All the policies' charges and guarded outcomes hold, beside those that are given."""
    charges = {label_key(str(label)): (label, amount) for label, amount in given.items()}
    overridden = set(charges)
    for label, amount in (pair for about in abouts for pair in about.columns.get("charges", ())):
        key = label_key(str(label))
        if key not in overridden and label_key(str(charges.setdefault(key, (label, amount))[1])) != label_key(
            str(amount)
        ):
            raise RledError(
                f"the policies were fitted with different charges for {label}; give the right one with --charge"
            )
    guarded = [rail.outcome for about in abouts[:1] for rail in about.guardrails if table.find(rail.outcome)]
    outcomes = {loose(name): name for name in (*spec.outcome, *guarded)}
    return spec.overridden({"charges": tuple(charges.values()), "outcome": tuple(outcomes.values())})


def _renamed(about: About, state: Sequence[str]) -> dict[str, str]:
    """Where --state does not hold a policy's own names, it gives the log's for them, in their order."""
    own, places = _needed_by(about), None if about.catalogue else about.places
    if set(map(loose, own)) <= set(map(loose, state)):
        return {}
    if places and len(own) < len(state) and places.width - len(state) in (0, 1):  # the step may come last
        state = [state[i] for name, i in zip(about.schema.names, places.positions, strict=True) if name in own]
    if len(state) != len(own):
        raise RledError(f"--state must name one column for each of the policy's: {listed(own, 20)}")
    return dict(zip(own, state, strict=True))
