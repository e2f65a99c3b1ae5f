"""A quick learner that fails on order. An order is a file in $ORDERS, named after the first draw of a fit's stream."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from rled.plugin import Algorithm, Fit, GreedyPolicy, Need, TableScores
from rled.streams import draw_seed


@dataclass(frozen=True)
class Saboteur(Algorithm):
    needs = Need.STATES

    def fit(self, problem, rng):
        order = Path(os.environ["ORDERS"]) / str(draw_seed(rng))
        if order.exists():
            obey(order)
        scores = rng.random((len(problem.states), problem.schema.n_actions))
        return Fit(GreedyPolicy(TableScores.of(problem.states, scores)))


def obey(order):
    text = order.read_text()
    with order.with_name("obeyed").open("a") as log:
        log.write(f"{os.getpid()}\n")
    if text == "raise":
        raise ZeroDivisionError("as ordered")
    if text == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    while order.exists():
        time.sleep(0.02)
