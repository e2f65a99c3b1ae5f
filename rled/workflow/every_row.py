"""With one decision, the estimate from a sample of a long log is carried on through all of its other shards."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rled.io.reading import SAMPLED
from rled.io.table import Table
from rled.ope.estimate import Estimate
from rled.ope.pooling import condensed, pooled
from rled.ope.results import Evaluation, Interval, Verdict
from rled.ope.targets import Target
from rled.workflow.judged_log import JudgedLog

_SAME_UNITS = 0.95


@dataclass(frozen=True)
class _Shard:
    estimates: dict[str, Estimate]
    n_episodes: int
    n_units: int
    effective_rows: float
    bounds: tuple[float, float]


def on_every_row(
    result: Evaluation,
    judged: JudgedLog,
    policies: Sequence[Any],
    read: Callable[[Table], JudgedLog],
    target_in: Callable[[JudgedLog], Target],
) -> Evaluation:
    """The `result` from the sample, with its value and its gain from every shard that trained no policy.

    More rows cannot settle what withheld the sample's verdict, nor a column in doubt.
    """
    sampling, log = judged.experience.last_reader.table.sampling, judged.evaluator.log
    if not (sampling and sampling.others and result.is_one_decision):
        return result
    n_whole = result.n_episodes
    if sampling.unit:
        n_whole = judged.experience.last_reader.table[sampling.unit][np.asarray(log.table_rows)].n_distinct
    if (result.n_units or 0) < _SAME_UNITS * n_whole:  # wider units, such as days, reach across the shards
        return result
    if result.verdict.reason or log.in_doubt is not None or judged.options.count:
        return result

    def summary_of(each: JudgedLog) -> _Shard | None:
        return None if any(map(each.has_trained, policies)) else _summary(each, target_in(each), policies[1:])

    found = [summary_of(judged)]
    judged.release()
    others: Iterator[Table] = sampling.others()
    found += [summary_of(read(table)) for table in others]
    shards = [each for each in found if each]
    sizes = np.array([each.n_episodes for each in shards])
    low, high = min(each.bounds[0] for each in shards), max(each.bounds[1] for each in shards)

    def interval(name: str) -> Interval:
        estimate = pooled([each.estimates[name] for each in shards], sizes)
        return estimate.interval(result.level, (low - high, high - low) if name == "gain" else (low, high))

    value, gain = interval("value"), interval("gain")
    rows = "every row" if len(shards) == len(found) else "every row but those that trained a policy"
    note = f"the value and the gain use {rows}; all else is from a sample of {sampling.n_kept:,}"
    return replace(
        result,
        **vars(value),
        doubly_robust=value,
        gain=gain,
        gain_where_supported=result.gain_where_supported if result.unsupported else gain,
        behaviour=interval("behaviour"),
        against=interval("against") if policies[1:] else None,
        verdict=Verdict.of(gain, "the other policy" if policies[1:] else "the logged behaviour"),
        n_episodes=int(sizes.sum()),
        n_units=sum(each.n_units for each in shards),
        effective_sample_size=sum(each.effective_rows for each in shards),
        warnings=[note if SAMPLED in text else text for text in result.warnings],
    )


def _summary(judged: JudgedLog, target: Target, rivals: Sequence[Any]) -> _Shard:
    evaluator = judged.evaluator
    own, *others = evaluator.assess([target, *map(judged.targets.of, rivals)])
    rival = others[0] if others else None
    estimates = {"value": own.value, "behaviour": evaluator.behaviour, "gain": own.gain_over(rival)}
    estimates |= {"against": rival.value} if rival else {}
    logged = evaluator.logged
    return _Shard(
        {name: condensed(estimate) for name, estimate in estimates.items()},
        len(logged.starts),
        int(logged.units.max()) + 1,
        own.effective_rows,
        logged.bounds,
    )
