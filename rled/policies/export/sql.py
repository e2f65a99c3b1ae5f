"""One SELECT over the table `states`, in SQL that SQLite and DuckDB share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rled.arrays import Floats
from rled.data.schema import MAX_INDICATORS, UNSEEN, Schema
from rled.features.coding import Coding
from rled.features.ramps import Ramps
from rled.policies.export.shared import cannot_express, first_stage_of, missing_code, named_codes, stage_offsets
from rled.policies.guarded import Guarded
from rled.policies.kinds import TIE_TOLERANCE
from rled.policies.rules import Question, Rules
from rled.policies.scorers import (
    BoostedScores,
    ColumnScores,
    ConstantScores,
    ForestScores,
    LinearScores,
    Scorer,
    SoftmaxScores,
    SummedScores,
    TableScores,
)
from rled.trees.forest import LEAF, Forest

_MOST_CHARACTERS = 500_000
_MOST_STATES = 2000
_MOST_SOFTMAX_ACTIONS = 5  # each action's term repeats all the others'


def to_sql(schema: Schema, coding: Coding, scorer: Scorer) -> str:
    offsets = stage_offsets(schema)
    if isinstance(scorer, Rules) and not len(offsets):
        return f"SELECT *,\n{_readable(scorer, schema, '  ')} AS action\nFROM states\n"
    cells = _cells(schema, coding)
    scores = _scores(scorer, [f"x{i}" for i in range(len(cells))], schema.n_actions)
    for action, own in enumerate(offsets.T):
        scores[action] += f" + {_case(f'x{schema.step_column}', dict(enumerate(map(_number, own), 1)), '0')}"
    # The first action that is within rounding of the best.
    names = [f"s{action}" for action in range(schema.n_actions)]
    tests = [" AND ".join(f"{own} >= {other} - {TIE_TOLERANCE} * ABS({other})" for other in names) for own in names]
    choice = "".join(
        f"\n    WHEN {test} THEN {_literal(label)}" for test, label in zip(tests, schema.actions, strict=True)
    )
    columns, totals = (
        ",\n      ".join(f"{each} AS {prefix}{i}" for i, each in enumerate(part))
        for prefix, part in (("x", cells), ("s", scores))
    )
    # A limit keeps a planner from copying each column's expression into all of its uses.
    inner = f"(SELECT {totals}\n    FROM (SELECT {columns} LIMIT 1) AS coded LIMIT 1) AS scored"
    if len(inner) + len(choice) > _MOST_CHARACTERS:
        raise cannot_express("SQL", "a policy of this size")
    return f"SELECT *,\n  (SELECT CASE{choice}\n  END FROM {inner}) AS action\nFROM states\n"


def _readable(rules: Rules, schema: Schema, indent: str) -> str:
    if not (rules.question and rules.yes and rules.no):
        return indent + _literal(schema.actions[rules.scores.argmax()])
    question, column = rules.question, schema.columns[rules.question.column]
    if column.categories is None:
        test = _asked(question, _name(column.name))
    else:
        labels = [column.categories[code] for code in question.categories] + [""] * (
            missing_code(column) in question.categories
        )
        test = f"{_text(column.name)} IN ({', '.join(map(_literal, dict.fromkeys(labels)))})"
    yes, no = (_readable(branch, schema, indent + "  ") for branch in (rules.yes, rules.no))
    return f"{indent}CASE WHEN {test} THEN\n{yes}\n{indent}ELSE\n{no}\n{indent}END"


def _asked(question: Question, cell: str) -> str:
    if question.categories:
        return f"{cell} IN ({', '.join(map(str, question.categories))})"
    if question.threshold is None:
        return f"{cell} IS NULL"
    return f"{cell} <= {_number(question.threshold)}" + f" OR {cell} IS NULL" * question.if_missing


def _cells(schema: Schema, coding: Coding) -> list[str]:
    """The coded state, as `Coding` makes it."""
    cells, groups = [], dict(zip(coding.grouped, coding.groups, strict=True))
    for i, column in enumerate(schema.columns):
        place = i if coding.places is None else int(coding.places[i])
        cell, unknown = f"CAST({_name(column.name)} AS DOUBLE)", "NULL"
        if column.categories is not None:
            codes = groups.get(place, np.append(np.arange(len(column.categories)), int(UNSEEN)))
            cases = {name: codes[code] for name, code in named_codes(column).items()}
            cell, unknown = _case(_text(column.name), cases, str(codes[-1])), str(codes[-1])
        if (first := first_stage_of(schema, i)) > 1:
            cell = f"CASE WHEN {_name(schema.names[-1])} >= {first} THEN {cell} ELSE {unknown} END"
        cells.append(cell)
    cells = coding.spread(cells, "0")
    filled = [
        cell if np.isnan(fill) else f"COALESCE({cell}, {_number(fill)})"
        for cell, fill in zip(cells, coding.fills, strict=True)
    ]
    return filled + [_indicator(f"{cells[i]} IS NULL") for i in coding.flagged] or ["0"]


def _scores(scorer: Scorer | None, cells: list[str], n_actions: int) -> list[str]:
    match scorer:
        case None:
            return ["0"] * n_actions
        case ConstantScores(values):
            return list(map(_number, values))
        case Guarded():
            return _scores(scorer.summed, cells, n_actions)
        case ColumnScores(columns, inner):
            return _scores(inner, [cells[i] for i in columns], n_actions)
        case SummedScores(parts, weights):
            return [
                _weighted(each, weights)
                for each in zip(*(_scores(part, cells, n_actions) for part in parts), strict=True)
            ]
        case Rules(_, Question() as question, Rules() as yes, Rules() as no):
            pairs = zip(_scores(yes, cells, n_actions), _scores(no, cells, n_actions), strict=True)
            return [
                f"CASE WHEN {_asked(question, cells[question.column])} THEN {first} ELSE {second} END"
                for first, second in pairs
            ]
        case Rules(values):
            return list(map(_number, values))
        case LinearScores(Ramps(schema, positions, lows, highs), weights, offsets):
            inputs = _inputs(schema, cells)
            ramps = [
                f"CASE WHEN {x} <= {low} THEN 0 WHEN {x} >= {high} THEN 1 ELSE ({x} - {low}) / ({high} - {low}) END"
                for x, low, high in zip(
                    [inputs[i] for i in positions], map(_number, lows), map(_number, highs), strict=True
                )
            ]
            return [_weighted([*ramps, "1"], own) for own in np.vstack([weights, offsets]).T]
        case SoftmaxScores(inner) if n_actions <= _MOST_SOFTMAX_ACTIONS:
            odds = [f"EXP({logit})" for logit in _scores(inner, cells, n_actions)]
            return [f"{own} / {_sum(odds)}" for own in odds]
        case ForestScores(schema, forest):
            return [_forest(forest, _inputs(schema, cells), action) for action in range(n_actions)]
        case BoostedScores(schema, forest):
            return [_forest(forest, [*_inputs(schema, cells), *map(_number, code)], 0) for code in scorer.action_inputs]
        case TableScores(_, values, fallback, np.ndarray() as states) if len(states) <= _MOST_STATES:
            tests = [
                " AND ".join(f"{cell} = {_number(value)}" for cell, value in zip(cells, state, strict=True))
                for state in states
            ]
            return [
                _first_of(tests, list(map(_number, own)), other)
                for own, other in zip(values.T, _scores(fallback, cells, n_actions), strict=True)
            ]
    raise cannot_express("SQL", f"this policy's {type(scorer).__name__}")


def _inputs(schema: Schema, cells: list[str]) -> list[str]:
    inputs = []
    for column, cell in zip(schema.columns, cells, strict=True):
        if len(column.categories or ()) > MAX_INDICATORS:
            raise cannot_express("SQL", "a column of so many categories")
        inputs += (
            [cell]
            if column.categories is None
            else [_indicator(f"{cell} = {code}") for code in range(len(column.categories))]
        )
    return inputs


def _forest(forest: Forest, inputs: list[str], output: int) -> str:
    def walk(node: int) -> str:
        if forest.features[node] == LEAF:
            return _number(forest.values[forest.children[node], output])
        left, right = walk(forest.children[node]), walk(forest.children[node] + 1)
        test = f"{inputs[forest.features[node]]} <= {_number(forest.thresholds[node])}"
        return left if left == right else f"CASE WHEN {test} THEN {left} ELSE {right} END"

    if len(forest.features) > _MOST_CHARACTERS // 20:
        raise cannot_express("SQL", "a policy of this size")
    return _sum([tree for tree in map(walk, forest.roots) if tree != _number(0)])


def _weighted(terms: Sequence[str], weights: Floats) -> str:
    return _sum([f"{_number(weight)} * {term}" for term, weight in zip(terms, weights, strict=True) if weight])


def _sum(terms: Sequence[str]) -> str:
    """In halves, since databases limit how deep an expression may be."""
    if len(terms) <= 8:
        return f"({' + '.join(terms) or 0})"
    return f"({_sum(terms[: len(terms) // 2])} + {_sum(terms[len(terms) // 2 :])})"


def _case(cell: str, cases: dict[Any, Any], otherwise: str) -> str:
    return _first_of(list(map(_literal, cases)), list(cases.values()), otherwise, f"{cell} ")


def _first_of(tests: list[str], results: list[Any], otherwise: str, subject: str = "") -> str:
    branches = " ".join(f"WHEN {test} THEN {result}" for test, result in zip(tests, results, strict=True))
    return f"CASE {subject}{branches} ELSE {otherwise} END"


def _indicator(test: str) -> str:
    return f"CASE WHEN {test} THEN 1 ELSE 0 END"


def _name(name: str) -> str:
    return 'states."' + name.replace('"', '""') + '"'


def _text(name: str) -> str:
    return f"COALESCE(CAST({_name(name)} AS TEXT), '')"


def _literal(label: Any) -> str:
    if isinstance(label, str):
        return "'" + label.replace("'", "''") + "'"
    return _number(label) if isinstance(label, float) else str(label).upper()


def _number(value: Any) -> str:
    """With an exponent, or DuckDB would read a decimal and round it."""
    text = repr(float(value) + 0.0)
    text += "e0" * ("e" not in text)
    return f"({text})" if text.startswith("-") else text
