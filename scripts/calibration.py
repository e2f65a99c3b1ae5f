"""How often `rled evaluate`'s 90% intervals hold the true value. Writes outputs/calibration."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from rled.algos.base import fit_declared
from rled.api.choices import Learner, from_yaml
from rled.data.sketch import Sketch
from rled.envs.base import Environment
from rled.evaluation.estimates import Judge
from rled.experiment.exact import exact_value
from rled.experiment.rollouts import roll_out_policy
from rled.experiment.tasks import Dataset, make_task
from rled.files import write_text
from rled.streams import stream

TASKS = {
    "Garnet, 125 states": ("garnet", {}),
    "Garnet, 64 states, 3 actions": ("garnet", {"side": 4, "actions": 3}),
    "Garnet, 144 states, 10 successors": ("garnet", {"dimensions": 2, "side": 12, "branching": 10}),
    "Highway": ("highway", {}),
    "Subscriptions": ("subscriptions", {}),
    "CartPole": ("cartpole", {}),
    "Acrobot": ("acrobot", {}),
}
SIMULATED = ("CartPole", "Acrobot")
LEARNERS = ("residual2", "clone", "lspi")


@dataclass(frozen=True)
class Log:
    """`noise` is the chance of a random action in place of the expert's."""

    name: str
    episodes: int
    horizon: int
    noise: float = 1.0
    trains: bool = False


FINITE_LOGS = (
    Log("2,000 random", 400, 5),
    Log("5,000 that trained it", 1000, 5, trains=True),
    Log("10,000 near the expert", 200, 50, noise=0.3),
    Log("40,000 random", 8000, 5),
)
CONTINUOUS_LOGS = (Log("random episodes", 200, 100), Log("episodes near the expert", 100, 200, noise=0.3))


def trials(name: str, index: int, seed: int) -> list[dict[str, object]]:
    env, settings = TASKS[name]
    task = make_task(from_yaml("env", env, settings, Environment), seed, index)
    is_finite = name not in SIMULATED
    dataset = Dataset(expert_horizon=20, random_trajectories=1000 if is_finite else 100, random_horizon=5)
    problem, learner = task.problem(dataset, 0), Learner.of(LEARNERS[index % len(LEARNERS)])
    rows = []
    with threadpool_limits(1):
        policy = fit_declared(learner.algorithm, problem, stream(seed, "fit", index)).policy
        if is_finite:
            truth = exact_value(task.mdp, policy)
        else:
            truth = roll_out_policy(task.simulator.play, policy, problem.gamma, 100, seed).discounted.mean()
        for log in FINITE_LOGS if is_finite else CONTINUOUS_LOGS:
            fresh = task.follow(log.noise, log.episodes, log.horizon, stream(seed, log.name, index))
            judged = problem.transitions if log.trains else fresh
            overlap = Sketch.of(problem.transitions).share_in(judged)
            result = Judge(judged, problem.schema, problem.gamma, seed).evaluate(policy.act, overlap)
            robust = result.doubly_robust
            rows.append(
                {"task": name, "log": log.name, "index": index, "algo": learner.name, "truth": truth}
                | {"estimate": result.estimate, "ci_low": result.ci_low, "ci_high": result.ci_high}
                | {"robust_covers": robust.ci_low <= truth <= robust.ci_high, "warned": bool(result.warnings)}
            )
    return rows


def summarise(fits: pd.DataFrame) -> pd.DataFrame:
    slack = 1e-9 * fits.truth.abs()
    fits = fits.assign(
        covers=(fits.ci_low - slack <= fits.truth) & (fits.truth <= fits.ci_high + slack),
        width=(fits.ci_high - fits.ci_low) / fits.truth.abs(),
        error=np.abs(fits.estimate / fits.truth - 1),
    )
    return fits.groupby(["task", "log"], sort=False).agg(
        fits=("covers", "size"),
        coverage=("covers", "mean"),
        median_width=("width", "median"),
        median_error=("error", "median"),
        warned=("warned", "mean"),
        robust_coverage=("robust_covers", "mean"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=48, help="for each finite task; others get a quarter")
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=list(TASKS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=Path("outputs/calibration"))
    options = parser.parse_args()
    counts = {name: options.fits // 4 if name in SIMULATED else options.fits for name in options.tasks}
    jobs = [delayed(trials)(name, index, options.seed) for name, count in counts.items() for index in range(count)]
    fits = pd.DataFrame([row for rows in Parallel(options.jobs)(jobs) for row in rows])
    summary = summarise(fits).round(3)
    write_text(options.out / "fits.csv", fits.to_csv(index=False, float_format="%.6g"))
    write_text(options.out / "summary.csv", summary.to_csv())
    print(summary.to_string())


if __name__ == "__main__":
    main()
