"""The default learner on a wide, noisy table, and what is done with its policy."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

import rled
from rled.algos.base import Algorithm, Problem, fit_declared
from rled.algos.guided import Guided
from rled.envs.simulated.tables import TableTask
from rled.experiment.tasks import make_task
from scripts.bench.measuring import Row, in_turn, ratio, seconds_of
from scripts.plain import PlainBoostedQ

_DECISIONS = 8
_TRAITS = {"decisions": _DECISIONS, "actions": 4, "reward": "normal", "effect": 0.3, "churn": False, "log_noise": 0.4}


def wide(quick: bool, folder: Path) -> Iterator[Row]:
    def problem(n_rows: int, n_columns: int) -> Problem:
        task, rng = make_task(TableTask(columns=n_columns, **_TRAITS), 0, 0), np.random.default_rng(0)
        shown = task.follow(0.0, 5, _DECISIONS, rng).as_demonstrations()
        return task.describe(shown, task.follow(None, n_rows // (10 if quick else 1) // _DECISIONS, _DECISIONS, rng))

    def timer(learner: Algorithm, *size: int) -> partial[float]:
        return partial(seconds_of, partial(fit_declared, learner, problem(*size), np.random.default_rng(0)))

    timer(Guided(), 2000, 5)()
    sizes = [(20_000, 25), (2000, 25), (2000, 20), (2000, 200)]
    plain, long, short, narrow, broad = in_turn(
        [timer(PlainBoostedQ(), *sizes[0]), *(timer(Guided(), *size) for size in sizes)], 1
    )
    yield ratio("Time of `guided`, 20,000 rows × 25 columns", "plain boosted fitted Q", long, plain, at_most=4)
    yield ratio("The same", "2,000 rows", long, short, at_most=13)
    yield ratio("Time of `guided`, 2,000 rows × 200 columns", "20 columns", broad, narrow, at_most=13)


def shipping(quick: bool, folder: Path) -> Iterator[Row]:
    tables = rled.sample("retention", log_episodes=200 if quick else 2000)
    fit = partial(rled.fit, tables["demos"], tables["log"], horizon=12, gamma=1, quiet=True)
    policies, state = [], tables["states"].dropna().iloc[0].to_dict()
    fitting = seconds_of(lambda: policies.append(fit()))
    judging = seconds_of(partial(rled.evaluate, policies[0], tables["held_out"], quiet=True))
    yield ratio(
        "Time of `evaluate` on the retention sample", "`fit` on a log of that size", [judging], [fitting], at_most=1
    )

    policies[0].export(folder / "policy.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "policy.onnx", options)
    feed = {
        each.name: np.array([[state[each.name]]], dtype=object if "string" in each.type else float)
        for each in session.get_inputs()
    }
    exported, own = in_turn(
        [partial(seconds_of, work) for work in (partial(session.run, None, feed), partial(policies[0].act, state))], 50
    )
    yield ratio("One decision of that policy in onnxruntime", "`policy.act`", exported, own)
