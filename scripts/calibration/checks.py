"""Two more checks of the estimates: ranking ten policies, and scikit-learn's digits as a bandit log."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import rled
from rled.envs.simulated.process import sloppy
from rled.envs.simulated.tables import REPORTING_SEEDS, TableTask
from rled.experiment.tasks import make_task
from rled.files import write_text
from rled.mdp.sampling import draw
from rled.ope.estimators import assess
from rled.plugin import StochasticPolicy
from rled.streams import stream
from rled.study.study import Study
from rled.study.target import Target


def rank_correlation(seed: int, index: int) -> float:
    """The planner, the logging rule and two constants, and blends of these, on a log of about 6,000 rows."""
    decisions = (1, 1, 3, 8, 0)[index % 5]
    task = make_task(TableTask(decisions=decisions, effect=(0.15, 0.3, 0.6, 1.0)[index % 4], episodes=500), seed, index)
    process, steps = task.simulator, decisions or 30
    log, one_hot = task.follow(None, 6000 // steps, steps, stream(seed, "log", index)), np.eye(process.schema.n_actions)

    def blend(shares: np.ndarray) -> StochasticPolicy:
        def chances(states: np.ndarray) -> np.ndarray:
            rules = process.best(states), process.behaviour(states).argmax(axis=1), [0] * len(states), [1] * len(states)
            return sum(share * one_hot[actions] for share, actions in zip(shares, rules, strict=True))

        return StochasticPolicy(chances)

    policies = [blend(shares) for shares in (*np.eye(4), *stream(seed, "blends", index).dirichlet([0.5] * 4, 6))]
    found = assess(
        Study.of(process.schema, log, process.gamma, 0), [Target(policy.scores(log.states)) for policy in policies]
    )
    return spearmanr([each.value.value for each in found], [task.mean_return(policy) for policy in policies]).statistic


def digits_error(seed: int, index: int) -> float:
    """30% of the rows train a logistic logger, followed 40% of the time, and a forest, which is followed 90%."""
    rng, (images, classes) = stream(seed, "digits", index), load_digits(return_X_y=True)
    trains, logs = np.split(rng.permutation(len(classes)), [round(0.3 * len(classes))])
    models = LogisticRegression(max_iter=2000), RandomForestClassifier(random_state=0)
    guesses = [model.fit(images[trains], classes[trains]).predict(images[logs]) for model in models]
    logger, judged, rows = sloppy(guesses[0], 10, 0.6), sloppy(guesses[1], 10, 0.1), np.arange(len(logs))
    actions = draw(logger, rng.random(len(logs)))
    log = pd.DataFrame(images[logs]).assign(
        action=actions, reward=1 * (actions == classes[logs]), action_probability=logger[rows, actions]
    )
    estimate = rled.evaluate(lambda states: pd.DataFrame(judged), log, other_columns="before", quiet=True).estimate
    return abs(estimate / judged[rows, classes[logs]].mean() - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--seed", type=int, default=REPORTING_SEEDS[0])
    parser.add_argument("--out", type=Path, default=Path("outputs/calibration"))
    options = parser.parse_args()
    with threadpool_limits(1):
        checks = {
            check.__name__: [check(options.seed, i) for i in range(options.repeats)]
            for check in (digits_error, rank_correlation)
        }
    write_text(options.out / "checks.csv", pd.DataFrame(checks).round(4).to_csv(index=False))
    print(pd.DataFrame(checks).agg(["mean", "median"]).round(4))


if __name__ == "__main__":
    main()
