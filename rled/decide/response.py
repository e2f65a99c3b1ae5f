"""How the outcome responds to an amount, in all cases and in those that the policy gives less or more."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Ints
from rled.features.actions import space_of
from rled.ope.evaluator import Evaluator
from rled.ope.results import Interval
from rled.ope.targets import Target

_N_POINTS = 9
_MOST_UNTRIED = 0.25
_FEWEST_EPISODES = 200


@dataclass(frozen=True)
class Response:
    """The `values` of giving all the cases of a `group` each of some `amounts`. Other levers follow the policy."""

    lever: str
    group: str
    amounts: list[float]
    values: list[Interval]


def responses_of(evaluator: Evaluator, target: Target, level: float) -> list[Response]:
    """Only at amounts that were tried in most of a group's rows."""
    schema, responses, logged = evaluator.schema, [], evaluator.logged
    chosen = target.probabilities.argmax(axis=1)
    for position, lever in enumerate(schema.levers):
        if not lever.is_amount:
            continue
        firsts = space_of(schema).levels[position][chosen][logged.starts[logged.episodes]]
        cut = int(np.quantile(firsts, 0.5, method="lower"))
        start = "given" if logged.is_one_decision else "started on"
        groups = {f"those {start} up to {lever.labels[cut]}": firsts <= cut, f"those {start} more": firsts > cut}
        responses.append(_response(evaluator, position, chosen, "all cases", level))
        if min(rows[logged.starts].sum() for rows in groups.values()) >= _FEWEST_EPISODES:
            responses += [
                _response(evaluator.on_rows(rows), position, chosen[rows], name, level) for name, rows in groups.items()
            ]
    return [each for each in responses if len(each.amounts) > 1]


def _response(evaluator: Evaluator, position: int, chosen: Ints, group: str, level: float) -> Response:
    schema, lever = evaluator.schema, evaluator.schema.levers[position]
    settings, sizes, targets = list(schema.levels_of(chosen)), [len(each.levels) for each in schema.levers], []
    points = np.unique(np.linspace(0, len(lever.levels) - 1, _N_POINTS).round().astype(int))
    for point in points:
        settings[position] = np.full(len(chosen), point)
        targets.append(Target(np.ravel_multi_index(tuple(settings), sizes)[:, None] == np.arange(schema.n_actions)))
    found = {
        float(lever.levels[point]): evaluator.value_interval(each.estimators[each.method], level)
        for point, each in zip(points, evaluator.assess(targets), strict=True)
        if each.unsupported <= _MOST_UNTRIED
    }
    name = f"{lever.name}, as a multiple of {lever.reference.name}" if lever.reference else lever.name
    return Response(name, group, list(found), list(found.values()))
