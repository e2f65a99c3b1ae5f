"""A score function as SQL expressions, one for each action, in the names of a coded state's cells."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from rled.arrays import Floats
from rled.data.schema import DIGIT_BASE, MAX_INDICATORS, UNSEEN, Schema
from rled.features.hinges import Hinges
from rled.features.maps import Standardised
from rled.features.ramps import Ramps
from rled.policies.export.shared import cannot_express
from rled.policies.export.sql.program import Program, case, indicator, joined, number, total
from rled.policies.guarded import Guarded
from rled.policies.network import NetworkScores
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
from rled.policies.votes import VoteScores
from rled.trees.forest import LEAF, Forest

_HEAT = 12
_LEAST_LOGIT = -50  # PostgreSQL takes an underflow for an error


class ScoreWriter:
    def __init__(self, program: Program) -> None:
        self._program, self._let = program, program.let

    def scores(self, scorer: Scorer, cells: list[str]) -> list[str]:
        return list(map(self._let, self._expressions(scorer, cells)))

    def _expressions(self, scorer: Scorer, cells: list[str]) -> list[str]:
        match scorer:
            case ConstantScores(values):
                return list(map(number, values))
            case Rules():
                return [by_rules(scorer, cells, partial(_score_of, action)) for action in range(len(scorer.scores))]
            case Guarded():
                return self._expressions(scorer.summed, cells)
            case ColumnScores(columns, inner):
                return self._expressions(inner, [cells[i] for i in columns])
            case SummedScores(parts, weights):
                terms = [self._expressions(part, cells) for part in parts]
                return [_weighted(own, weights) for own in zip(*terms, strict=True)]
            case LinearScores(features, weights, offsets):
                return _affine(self._features(features, cells), weights, offsets)
            case NetworkScores(features, layers, shifts):
                units = _affine(self._features(features, cells), layers[0], shifts[0])
                for weights, offsets in zip(layers[1:], shifts[1:], strict=True):
                    units = _affine(list(map(self._hinge, units)), weights, offsets)
                return units
            case SoftmaxScores(inner):
                return self._softmax(self._expressions(inner, cells))
            case VoteScores(features, weights, offsets):
                inputs = self._features(features, cells)
                votes = [self._softmax(_affine(inputs, *rule)) for rule in zip(weights, offsets, strict=True)]
                return [f"{total(own)} / {number(len(votes))}" for own in zip(*votes, strict=True)]
            case ForestScores(schema, forest):
                return [
                    self._forest(forest, self._inputs(schema, cells), action)
                    for action in range(forest.values.shape[1])
                ]
            case BoostedScores(schema, forest):
                return [self._forest(forest, [*self._inputs(schema, cells), *code], 0) for code in scorer.action_inputs]
            case TableScores(_, values, fallback, np.ndarray() as states):
                return self._table(
                    states, values, self._expressions(fallback or ConstantScores(0 * values[0]), cells), cells
                )
        raise cannot_express("SQL", f"this policy's {type(scorer).__name__}")

    def _features(self, features: Any, cells: list[str]) -> list[str]:
        match features:
            case Ramps(schema, positions, lows, highs):
                inputs = self._inputs(schema, cells)
                return [self._ramp(inputs[i], *ends) for i, *ends in zip(positions, lows, highs, strict=True)]
            case Standardised(schema, means, scales):
                values = []
                for x, mean, scale, i in zip(
                    self._inputs(schema, cells), means, scales, schema.input_columns(), strict=True
                ):
                    unseen = [(f"{cells[i]} = {number(UNSEEN)}", number(0))] if schema.columns[i].categories else []
                    values.append(self._let(case(unseen, f"({x} - {number(mean)}) / {number(scale)}")))
                return values
            case Hinges(standardised, directions, knots):
                inputs = self._features(standardised, cells)
                return inputs + list(map(self._hinge, _affine(inputs, directions, -knots)))
        return self.scores(features, cells)

    def _inputs(self, schema: Schema, cells: list[str]) -> list[str]:
        """As `Schema.inputs` makes them."""
        inputs, owners = [], schema.input_columns()
        for i, (column, cell) in enumerate(zip(schema.columns, cells, strict=True)):
            if column.categories is None:
                inputs.append(cell)
            elif len(column.categories) <= MAX_INDICATORS:
                inputs += [self._let(indicator(f"{cell} = {code}")) for code in range(len(column.categories))]
            else:
                for power in range(owners.count(i))[::-1]:
                    own, higher = (f"FLOOR({cell} / {number(DIGIT_BASE**each)})" for each in (power, power + 1))
                    inputs.append(self._let(case([(f"{cell} < 0", cell)], f"{own} - {DIGIT_BASE} * {higher}")))
        return inputs

    def _ramp(self, x: str, low: float, high: float) -> str:
        ends = [(f"{x} <= {number(low)}", number(0)), (f"{x} >= {number(high)}", number(1))]
        return self._let(case(ends, f"({x} - {number(low)}) / {number(high - low)}"))

    def _hinge(self, expression: str) -> str:
        x = self._let(expression)
        return self._let(case([(f"{x} > 0", x)], number(0)))

    def _softmax(self, logits: Sequence[str]) -> list[str]:
        logits = list(map(self._let, logits))
        best = greatest(self._program, logits)
        gaps = [case([(f"{own} - {best} > {_LEAST_LOGIT}", f"{own} - {best}")], number(_LEAST_LOGIT)) for own in logits]
        odds = [self._let(f"EXP({gap})") for gap in gaps]
        norm = self._let(total(odds))
        return [f"({own} / {norm})" for own in odds]

    def _forest(self, forest: Forest, inputs: Sequence[str | float], output: int) -> str:
        """An input that is a number is known already. Longer branches continue a CASE, so that few are nested."""

        def walk(node: int) -> str:
            child = forest.children[node]
            if forest.features[node] == LEAF:
                return number(forest.values[child, output])
            x, threshold = inputs[forest.features[node]], forest.thresholds[node]
            if not isinstance(x, str):
                return walk(child + (x > threshold))
            short, long, sign = walk(child), walk(child + 1), "<="
            if len(short) > len(long):
                short, long, sign = long, short, ">"
            rest = long.removeprefix("CASE ") if long.startswith("CASE ") else f"ELSE {long} END"
            return short if short == long else f"CASE WHEN {x} {sign} {number(threshold)} THEN {short} {rest}"

        self._program.check_size(10 * len(forest.features))
        return self._let(total([tree for tree in map(walk, forest.roots) if tree != number(0)]))

    def _table(self, states: Floats, values: Floats, otherwise: list[str], cells: list[str]) -> list[str]:
        self._program.check_size(20 * (states.size + values.size))
        tests = [
            joined("AND", [f"{x} = {number(value)}" for x, value in zip(cells, state, strict=True)]) for state in states
        ]
        row = self._let(case([(test, str(i)) for i, test in enumerate(tests)], "-1"))
        return [
            case([(f"{row} = {i}", number(value)) for i, value in enumerate(own)], other)
            for own, other in zip(values.T, otherwise, strict=True)
        ]


def by_rules(rules: Rules, cells: list[str], at_leaf: Callable[[Floats], str], indent: str = "\n") -> str:
    if not (rules.question and rules.yes and rules.no):
        return at_leaf(rules.scores)
    yes, no = (by_rules(branch, cells, at_leaf, indent + "  ") for branch in (rules.yes, rules.no))
    return f"CASE WHEN {_asked(rules.question, cells)}{indent}  THEN {yes}{indent}  ELSE {no} END"


def greatest(program: Program, names: Sequence[str]) -> str:
    """The first value that no later one beats. Many go in heats, since each is compared with all the others."""
    if len(names) > _HEAT:
        return greatest(program, [greatest(program, names[i : i + _HEAT]) for i in range(0, len(names), _HEAT)])
    tests = [joined("AND", [f"{own} >= {other}" for other in names[i + 1 :]]) for i, own in enumerate(names[:-1])]
    return program.let(case(zip(tests, names, strict=False), names[-1]))


def _asked(question: Question, cells: list[str]) -> str:
    cell = cells[question.column]
    if question.categories:
        return f"{cell} IN ({', '.join(map(str, question.categories))})"
    if question.threshold is None:
        return f"{cell} IS NULL"
    test = f"{cell} <= {number(question.threshold)}"
    return f"{test} OR {cell} IS NULL" if question.if_missing else test


def _affine(inputs: Sequence[str], weights: Floats, offsets: Floats) -> list[str]:
    return [f"({_weighted(inputs, own)} + {number(offset)})" for own, offset in zip(weights.T, offsets, strict=True)]


def _weighted(terms: Sequence[str], weights: Floats) -> str:
    return total([f"{number(weights[i])} * ({terms[i]})" for i in np.flatnonzero(weights).tolist()])


def _score_of(action: int, scores: Floats) -> str:
    return number(scores[action])
