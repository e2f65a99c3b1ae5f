"""A policy as one query. It scores each distinct state of a table, and joins the actions back to the table's rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlglot import exp

from rled.data.schema import UNSEEN, Label, Reference
from rled.errors import RledError
from rled.features.coding import Coding
from rled.policies.export.shared import first_stage_of, named_codes, stage_offsets
from rled.policies.export.sql.cells import CellReader
from rled.policies.export.sql.history import history_cells
from rled.policies.export.sql.program import Program, case, indicator, joined, layer_name, number, total
from rled.policies.export.sql.scores import ScoreWriter, by_rules, greatest
from rled.policies.file import About
from rled.policies.kinds import TIE_TOLERANCE
from rled.policies.rules import Rules
from rled.policies.scorers import Scorer

_DRAW = "rled_draw"
_MATERIALISING = (None, "sqlite", "duckdb", "postgres")  # or they would copy each expression into all of its uses


@dataclass(frozen=True)
class Query:
    """What to ask of which `table`. With no columns to `keep`, all of its own follow the new ones."""

    dialect: str | None = None
    table: str = "states"
    scores: bool = False
    explore: float | None = None
    keep: Sequence[str] = ()


def to_sql(about: About, coding: Coding, scorer: Scorer, query: Query) -> str:
    program, labels = Program(query.dialect), about.schema.actions
    reader = CellReader(program, "exact_labels" in about.columns, about.decimal)
    cells = _state(program, reader, about)
    coded = _coded(program, cells, coding)
    offers = _offers(program, reader, about, cells)
    scores = ScoreWriter(program).scores(scorer, coded)
    names = list(map(program.label, labels))
    if isinstance(scorer, Rules) and not offers:
        planned = program.let(by_rules(scorer, coded, lambda own: names[own.argmax()]), "action")
    else:
        planned = program.let(_best(program, scores, offers, names), "action")
    outputs, needed = {"action": planned}, [planned]
    if query.explore:
        outputs = _exploring(planned, offers or ["1"] * len(names), names, query.explore)
        needed += offers
    if about.schema.levers[1:] or about.schema.references:
        action = outputs.pop("action")
        settings = {column: _setting(program, action, names, own) for column, own in about.schema.settings().items()}
        for column, reference in about.schema.references.items():
            scale = _scale(program, reference, cells[about.schema.names.index(reference.column)])
            settings[column] = _rounded(reference, f"{settings[column]} * {scale}")
            needed.append(scale)
        outputs = settings | outputs
    if query.scores:
        outputs |= {f"score_{label}": score for label, score in zip(labels, scores, strict=True)}
        needed += scores
    if clashes := {name.lower() for name in outputs} & {name.lower() for name in query.keep}:
        raise RledError(f"--keep {min(clashes)}: the output has a column of that name already")
    return _statement(program, reader, outputs, needed, query)


def _setting(program: Program, action: str, names: list[str], levels: Sequence[Label]) -> str:
    """One of several action columns."""
    whens = " ".join(f"WHEN {name} THEN {program.label(level)}" for name, level in zip(names, levels, strict=True))
    return f"CASE ({action}) {whens} END"


def _scale(program: Program, reference: Reference, cell: str) -> str:
    """NULL where there is none."""
    if reference.usual is None:
        return program.let(case([(f"{cell} > 0", cell)], "NULL"))
    usual = case([(f"{cell} = {code}", number(each)) for code, each in enumerate(reference.usual)], "NULL")
    return program.let(program.write("CAST(:a AS DOUBLE)", usual))  # PostgreSQL would keep decimals


def _rounded(reference: Reference, amount: str) -> str:
    above, below = map(number, reference.step_as_fraction)
    rounded = f"FLOOR({amount} * {below} / {above} + 0.5) * {above} / {below}"
    if reference.bounds is None:
        return rounded
    low, high = map(number, reference.bounds)
    return case([(f"{rounded} < {low}", low), (f"{rounded} > {high}", high)], rounded)


def _state(program: Program, reader: CellReader, about: About) -> list[str]:
    schema = about.schema
    derived = history_cells(program, reader, about.history, schema.names) if about.history else {}
    cells = []
    for column in schema.columns:
        if column.categories is not None:
            cells.append(reader.code(column.name, named_codes(column), int(UNSEEN)))
        else:
            cells.append(derived.get(column.name) or reader.number(column.name))
    for i, column in enumerate(schema.columns):
        if (first := first_stage_of(schema, i)) > 1:
            unknown = "NULL" if column.categories is None else str(int(UNSEEN))
            cells[i] = program.let(case([(f"{cells[-1]} >= {first}", cells[i])], unknown), column.name)
    return cells


def _coded(program: Program, cells: list[str], coding: Coding) -> list[str]:
    """As `Coding` makes them."""
    cells = coding.spread(cells, number(0))
    coded = [
        cell if np.isnan(fill) else program.let(f"COALESCE({cell}, {number(fill)})")
        for cell, fill in zip(cells, coding.fills, strict=True)
    ]
    for i, groups in zip(coding.grouped, coding.groups, strict=True):
        members = {group: np.flatnonzero(groups == group) for group in np.setdiff1d(groups, groups[-1])}
        branches = [(f"{coded[i]} IN ({', '.join(map(str, own))})", str(group)) for group, own in members.items()]
        coded[i] = program.let(case(branches, str(groups[-1])))
    return coded + [program.let(indicator(f"{cells[i]} IS NULL")) for i in coding.flagged] or [number(0)]


def _offers(program: Program, reader: CellReader, about: About, cells: list[str]) -> list[str]:
    """For each action, 1 where it is on offer. None at all if every action always is."""
    factors = []
    if about.offers:
        factors.append(reader.offers(about.offers.column, about.schema.actions, about.offers.are_flags))
    if len(offsets := stage_offsets(about.schema)):
        stages = [", ".join(map(str, [0, *1 + np.flatnonzero(own == 0)])) for own in offsets.T]
        factors.append([indicator(f"{cells[-1]} IN ({own})") for own in stages])
    return [program.let(" * ".join(own)) for own in zip(*factors, strict=True)]


def _best(program: Program, scores: list[str], offers: list[str], labels: list[str]) -> str:
    """The first action on offer that is within rounding of the best."""
    if offers:
        pairs = zip(scores, offers, strict=True)
        scores = [program.let(case([(f"{offer} = 1", score)], number(-1e300))) for score, offer in pairs]
    best = greatest(program, scores)
    tests = [f"{score} >= {best} - {TIE_TOLERANCE} * ABS({best})" for score in scores]
    none = [(f"{total(offers)} = 0", "NULL")] if offers else []
    return case([*none, *zip(tests, labels, strict=True)], "NULL")


def _exploring(planned: str, offers: list[str], labels: list[str], chance: float) -> dict[str, str]:
    """A uniform draw below the `chance` picks an action on offer by its size."""
    share = f"{number(chance)} / NULLIF({total(offers)}, 0)"
    tests = [f"{_DRAW} < {share} * {total(offers[: i + 1])}" for i in range(len(labels))]
    action = case(zip(tests, labels, strict=True), planned)
    return {
        "action": action,
        "action_probability": f"{share} + {number(1 - chance)} * {indicator(f'{action} = {planned}')}",
    }


def _statement(program: Program, reader: CellReader, outputs: dict[str, str], needed: list[str], query: Query) -> str:
    table = ".".join(map(program.identifier, query.table.split(".")))
    if not reader.keys:
        reader.key("0")
    layers = program.layers(f"{table} AS states", list(reader.keys), needed)
    named = {layer_name(level): layer for level, layer in enumerate(layers)}
    if query.explore:
        draw = program.write("RAND()")
        if program.may_be_sqlite:  # its draws are integers of 64 bits
            draw = case([("TYPEOF(RANDOM()) = 'integer'", f"RANDOM() / {number(2.0**64)} + 0.5")], "RANDOM()")
        named["rled_rows"] = exp.select("*", exp.Var(this=f"{draw} AS {_DRAW}")).from_(exp.Var(this=table))
        table = "rled_rows"
    columns = [f"{value} AS {program.identifier(name)}" for name, value in outputs.items()]
    columns += map(reader.cell, query.keep) if query.keep else ["states.*"]
    last = layer_name(len(layers) - 1)
    match = joined("AND", [f"{last}.{name} = {expression}" for name, expression in reader.keys.items()])
    statement = exp.select(*(exp.Var(this=column) for column in columns)).from_(exp.Var(this=f"{table} AS states"))
    statement.join(exp.to_table(last), on=exp.Var(this=match), join_type="left", copy=False)
    for name, layer in named.items():
        statement.with_(name, layer, materialized=query.dialect in _MATERIALISING or None, copy=False)
    return statement.sql(query.dialect, pretty=True, copy=False, pad=0, indent=0) + "\n"
