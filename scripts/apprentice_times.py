"""The processor time of MWAL's 500 rounds, with and without the warm start, beside that of LPAL."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from rled.algos.apprenticeship.game import known_game
from rled.algos.apprenticeship.lpal import LPAL
from rled.algos.apprenticeship.mwal import KnownMWAL, mwal_rounds
from rled.algos.apprenticeship.responses import BestResponder
from rled.algos.base import no_progress
from rled.envs.base import Environment
from rled.envs.finite.driving import Driving
from rled.envs.finite.garnet import Garnet
from rled.envs.finite.highway import Highway
from rled.experiment.tasks import Dataset, make_task
from rled.reporting.tables import markdown

TASKS = {"Highway": Highway(), "driving": Driving(), "Garnet": Garnet(), "Garnet, side 10": Garnet(side=10)}
REPEATS = 3


def median_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(REPEATS):
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    return float(np.median(seconds))


def measure(environment: Environment) -> dict[str, object]:
    game = known_game(make_task(environment, 0, 0).problem(Dataset(), 0), complete_tails=True)
    model, expert, mwal = game.model, game.expert.expectations, KnownMWAL()
    all_weights = [weights for weights, _ in mwal_rounds(model, expert, mwal.rounds)]
    warm = median_seconds(lambda: mwal.play(model, expert, no_progress))
    cold = median_seconds(lambda: [BestResponder(model).respond(weights) for weights in all_weights])
    lpal = median_seconds(lambda: LPAL().play(model, expert, no_progress))
    seconds = {"MWAL": warm, "MWAL, cold starts": cold, "LPAL": lpal}
    sizes = {"States": f"{model.n_states:,}", "k": f"{len(expert):,}"}
    return sizes | {name: f"{value:.2f} s" for name, value in seconds.items()} | {"MWAL / LPAL": f"{warm / lpal:.2g}"}


if __name__ == "__main__":
    with threadpool_limits(1):
        print(markdown(pd.DataFrame({"Task": name} | measure(task) for name, task in TASKS.items())), end="")
