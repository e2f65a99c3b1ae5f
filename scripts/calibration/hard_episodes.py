"""The stories of several decisions in `hard_logs.FAMILIES`."""

from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from scripts.calibration.story import FIRST_DAY, Rollout, Story, above, draw_indices, effect_size, simulated


def onboarding(rng: Generator) -> Story:
    """Weekly tips spread while spending grows over the year. A tip only lowers next week's usage, by `loss`."""
    horizon = int(rng.integers(3, 7))
    trend = rng.uniform(1, 3)
    loss = effect_size(rng, 0.3, 0.7)

    def play(run: Rollout) -> None:
        joined = run.rng.integers(330, size=run.n)
        usage = run.noise()
        for week in range(horizon):
            day = joined + 7 * week
            progress = day / 365 - 0.5
            tipped = run.decide(expit(3 * progress), usage=usage)
            spend = 2 + trend * progress + 0.6 * usage
            run.pay(spend, spend + run.noise(), date=FIRST_DAY + day)
            usage = 0.6 * usage - loss * tipped + run.noise(0.6)

    rules = {"tip": "tip", "none": "none", "light users": above("usage", 0.5, "none", "tip")}
    return simulated(play, rng.integers(700, 1300), ["none", "tip"], rules, rng, horizon=horizon, gamma=1)


def debts(rng: Generator) -> Story:
    """Each debtor answers to one channel, unseen, and the logger is random. Repeating one channel loses."""
    horizon = int(rng.integers(4, 7))
    channels = ["letter", "call", "visit"]
    shares = rng.dirichlet([20, 12, 12])
    success = rng.uniform(0.45, 0.7)

    def play(run: Rollout) -> None:
        answers_to = run.rng.choice(3, run.n, p=shares)
        balance = run.rng.uniform(1, 3, run.n)
        for month in range(horizon):
            channel = run.decide(np.full((run.n, 3), 1 / 3), balance=balance, months_late=np.full(run.n, month + 1))
            chance = np.where(channel == answers_to, success, 0.03)
            paid = run.happens(chance)
            run.pay(chance * balance, paid * balance, terminated=paid)

    def in_turn(states: pd.DataFrame) -> np.ndarray:
        return np.array(channels)[(states.months_late.to_numpy(int) - 1) % 3]

    rules = {"letter": "letter", "large balances": above("balance", 2, "call", "letter"), "in turn": in_turn}
    return simulated(play, rng.integers(1000, 1600), channels, rules, rng, horizon=horizon, gamma=1)


def failed_payments(rng: Generator) -> Story:
    """A card works on one gateway, unseen. The logger mostly switches after a failure; always switching is best."""
    horizon = int(rng.integers(3, 6))
    share = rng.uniform(0.3, 0.45)
    success = rng.uniform(0.4, 0.65)
    switching = rng.uniform(0.55, 0.7)

    def play(run: Rollout) -> None:
        needs_backup = run.happens(share)
        amount = run.rng.integers(1, 4, run.n)
        propensity = np.full(run.n, 0.5)
        for attempt in range(horizon):
            backup = run.decide(propensity, amount=amount, attempt=np.full(run.n, attempt + 1))
            chance = np.where(backup == needs_backup, success, 0.04)
            paid = run.happens(chance)
            run.pay(chance * amount, paid * amount, terminated=paid)
            propensity = np.where(backup, 1 - switching, switching)

    def alternate(states: pd.DataFrame) -> np.ndarray:
        return np.where(states.attempt % 2, "main", "backup")

    rules = {"main": "main", "backup": "backup", "alternate": alternate}
    return simulated(play, rng.integers(1200, 2200), ["main", "backup"], rules, rng, horizon=horizon, gamma=1)


def hidden_practice(rng: Generator, shows_skill: bool = False) -> Story:
    """Only the final exam pays. A drill adds `effect` to an unseen skill if the pupil is alert, else takes it off."""
    horizon = int(rng.integers(4, 8))
    effect = effect_size(rng, 0.3, 0.7)

    def play(run: Rollout) -> None:
        skill = run.noise(0.7)
        alertness = run.noise()
        for lesson in range(horizon):
            states = {"alertness": alertness, "skill": skill} if shows_skill else {"alertness": alertness}
            drilled = run.decide(expit(0.4 * alertness), **states)
            skill = skill + effect * drilled * np.where(alertness > 0, 1, -1) + run.noise(0.2)
            alertness = 0.4 * alertness + run.noise(0.9)
            is_last = lesson == horizon - 1
            run.pay(is_last * (10 + skill), is_last * (10 + skill + run.noise(0.7)))

    rules = {"drill": "drill", "video": "video", "when alert": above("alertness", 0, "drill", "video")}
    return simulated(play, rng.integers(700, 1100), ["video", "drill"], rules, rng, horizon=horizon, gamma=1)


def visible_practice(rng: Generator) -> Story:
    """`hidden_practice` with the skill in the log. These rows are Markov, so the interval should be narrow."""
    return hidden_practice(rng, shows_skill=True)


def help_desk(rng: Generator) -> Story:
    """Finite states. Staff escalate on rough shifts, as only their probabilities show. Escalating cuts the backlog."""
    horizon = int(rng.integers(6, 13))
    insight = rng.uniform(0.2, 0.35)
    strength = rng.uniform(1, 2)
    effect = effect_size(rng, 0.15, 0.3)

    def play(run: Rollout) -> None:
        backlog = run.rng.integers(4, size=run.n)
        for _ in range(horizon):
            is_rough = run.happens(0.5)
            escalated = run.decide(np.where(is_rough, 0.5 + insight, 0.5 - insight), backlog=backlog)
            service = 4 - 0.5 * backlog - strength * is_rough
            run.pay(service, service + run.noise(), action_probability=run.action_probability)
            grows = run.happens(0.35 + 0.3 * is_rough - effect * escalated)
            backlog = np.clip(backlog + np.where(grows, 1, -1), 0, 3)

    rules = {"escalate": "escalate", "hold": "hold", "long backlogs": above("backlog", 1.5, "escalate", "hold")}
    return simulated(play, rng.integers(400, 650), ["hold", "escalate"], rules, rng, horizon=horizon, gamma=1)


def irrigation(rng: Generator) -> Story:
    """Continuous states. Growers water in a heat that only their probabilities show. That adds `effect` moisture."""
    horizon = int(rng.integers(4, 9))
    insight = rng.uniform(0.7, 1.2)
    strength = rng.uniform(0.6, 1.2)
    effect = effect_size(rng, 0.3, 0.7)

    def play(run: Rollout) -> None:
        moisture = run.noise()
        for _ in range(horizon):
            heat = run.rng.uniform(-1.5, 1.5, run.n)
            watered = run.decide(expit(insight * heat - 0.2 * moisture), moisture=moisture)
            growth = 3 + np.tanh(moisture) - strength * heat
            run.pay(growth, growth + run.noise(0.7), action_probability=run.action_probability)
            moisture = 0.6 * moisture + effect * (watered - 0.5) - 0.3 * heat + run.noise(0.5)

    rules = {"water": "water", "skip": "skip", "when dry": above("moisture", 0.5, "skip", "water")}
    return simulated(play, rng.integers(600, 1000), ["skip", "water"], rules, rng, horizon=horizon, gamma=0.95)


def furnace(rng: Generator) -> Story:
    """A hot furnace is never boosted. A boost adds `effect` and heat; on a hot one, unseen, it would lose `loss`."""
    horizon = int(rng.integers(3, 7))
    limit = rng.uniform(0.4, 1.0)
    effect = effect_size(rng, 0.4, 0.9)
    loss = rng.uniform(1, 2)

    def play(run: Rollout) -> None:
        heat = run.noise(0.8)
        for _ in range(horizon):
            is_safe = heat < limit
            boosted = run.decide(0.5 * is_safe, heat=heat)
            output = 3 + boosted * np.where(is_safe, effect, -loss)
            run.pay(output, output + run.noise())
            heat = 0.6 * heat + 0.5 * boosted - 0.2 + run.noise(0.6)

    rules = {"boost": "boost", "steady": "steady", "when cool": above("heat", limit - 0.1, "steady", "boost")}
    return simulated(play, rng.integers(700, 1300), ["steady", "boost"], rules, rng, horizon=horizon, gamma=1)


def haulage(rng: Generator) -> Story:
    """A rare crash costs `loss` and ends the tour. The less used shortcut earns 1 more, and may multiply the risk."""
    horizon = int(rng.integers(3, 6))
    risk = rng.uniform(0.003, 0.008)
    loss = rng.uniform(150, 300)
    share = rng.uniform(0.25, 0.4)
    extra_risk = effect_size(rng, 2, 4)

    def play(run: Rollout) -> None:
        for _ in range(horizon):
            load = run.rng.random(run.n)
            shortcut = run.decide(share, load=load)
            chance = risk * (1 + 2 * extra_risk * load * shortcut)
            crashed = run.happens(chance)
            fare = 5 + load + shortcut
            run.pay(fare - loss * chance, fare - loss * crashed, terminated=crashed)

    rules = {"shortcut": "shortcut", "motorway": "motorway", "light loads": above("load", 0.5, "motorway", "shortcut")}
    return simulated(play, rng.integers(600, 1500), ["motorway", "shortcut"], rules, rng, horizon=horizon, gamma=1)


def pain_diary(rng: Generator) -> Story:
    """Patients in pain skip the diary after exercise. It changes only tomorrow's pain, which it eases by `effect`."""
    horizon = int(rng.integers(3, 7))
    silence = rng.uniform(0.4, 0.7)
    effect = effect_size(rng, 0.3, 0.6)

    def play(run: Rollout) -> None:
        pain = run.noise()
        for _ in range(horizon):
            exercised = run.decide(0.5, pain=pain)
            comfort = 5 - pain
            is_missing = run.happens(0.05 + silence * exercised * expit(3 * pain))
            run.pay(comfort, np.where(is_missing, np.nan, comfort + run.noise()))
            pain = 0.6 * pain - effect * (exercised - 0.5) + run.noise(0.7)

    rules = {"exercise": "exercise", "rest": "rest", "rest in pain": above("pain", 0, "rest", "exercise")}
    keywords = {"horizon": horizon, "gamma": 1, "drop_invalid": True}
    return simulated(play, rng.integers(700, 1300), ["rest", "exercise"], rules, rng, **keywords)


# The ward. A vital is 0 if normal. The log shows the first three columns of a state, and lacks the last two.
WARD_LEVELS = {"fever": 2, "pressure": 3, "breathing": 2, "kidneys": 2, "frail": 2}
WARD_STATES = pd.DataFrame(product(*map(range, WARD_LEVELS.values())), columns=list(WARD_LEVELS))
CHART = ["fever", "pressure", "breathing"]
TREATMENTS = list(product((0, 1), repeat=3))  # antibiotic, fluids, oxygen
WARD_ACTIONS = np.array(["none", "O", "F", "FO", "A", "AO", "AF", "AFO"])
WARD_HORIZON = 20


def chart_index(states: pd.DataFrame) -> np.ndarray:
    return np.ravel_multi_index(states[CHART].to_numpy(int).T, [WARD_LEVELS[name] for name in CHART])


@dataclass(frozen=True)
class FiniteModel:
    moves: np.ndarray  # (S, A, S): the probability of going on to each state; the remainder ends the episode
    rewards: np.ndarray  # (S, A)

    def best_actions(self, allowed: np.ndarray | bool = True) -> np.ndarray:
        """By value iteration. A slight discount breaks ties in favour of an early end."""
        values = np.zeros(len(self.rewards))
        for _ in range(200):
            q = np.where(allowed, self.rewards + 0.99 * self.moves @ values, -2)
            values = q.max(axis=1)
        return q.argmax(axis=1)

    def values(self, policy: np.ndarray) -> np.ndarray:
        values = np.zeros(len(self.rewards))
        for _ in range(WARD_HORIZON):
            values = (policy * (self.rewards + self.moves @ values)).sum(axis=1)
        return values


def ward_moves(treatment: tuple[int, ...], cure: float, relapse: float, harm: float) -> np.ndarray:
    """(S, S). Given frailty the vitals move independently. Pressure is normal, low or high."""
    antibiotic, fluids, oxygen = treatment

    def two_levels(worsens: float, heals: float) -> np.ndarray:
        return np.array([[1 - worsens, worsens], [heals, 1 - heals]])

    moves = np.zeros((len(WARD_STATES), len(WARD_STATES)))
    for frail in (0, 1):
        fever = two_levels(0.03, cure) if antibiotic else two_levels(relapse, 0.05)
        breathing = two_levels(0.03, cure) if oxygen else two_levels(relapse, 0.05)
        falls = 0.02 if fluids else relapse * (1 + oxygen)
        rises = harm * (1 + frail) if fluids else 0.02
        from_low = cure if fluids else 0.05
        from_high = 0.02 if fluids else 0.3
        pressure = [[1 - falls - rises, falls, rises], [from_low, 1 - from_low, 0], [from_high, 0, 1 - from_high]]
        kidneys = two_levels(0.02 + harm * antibiotic * (1 + frail), cure if fluids and not antibiotic else 0.02)
        stays = np.diag([1 - frail, frail])
        moves += reduce(np.kron, [fever, np.array(pressure), breathing, kidneys, stays])
    return moves


def count_model_actions(log: pd.DataFrame) -> np.ndarray:
    """For each chart, the action that looks best under the log's counts, among those taken at least three times."""
    n_charts = chart_index(WARD_STATES).max() + 1
    chart = chart_index(log)
    action = pd.Index(WARD_ACTIONS).get_indexer(log.action)
    goes_on = (log.episode == log.episode.shift(-1)).to_numpy()
    counts = np.zeros((n_charts, len(WARD_ACTIONS)))
    rewards = np.zeros_like(counts)
    moves = np.zeros((*counts.shape, n_charts))
    np.add.at(counts, (chart, action), 1)
    np.add.at(rewards, (chart, action), log.reward)
    np.add.at(moves, (chart, action, np.roll(chart, -1)), goes_on)
    divisor = np.maximum(counts, 1)
    return FiniteModel(moves / divisor[..., None], rewards / divisor).best_actions(allowed=counts >= 3)


def ward(rng: Generator) -> Story:
    """Doctors also see the kidneys and frailty, which the log lacks. After Oberst and Sontag's sepsis simulator (2019).

    Three abnormal vitals are death (-1), and none, with nothing given, is discharge (+1). The doctors are optimal but
    for 5% of random actions. The policy is the best under an earlier log's counts, and loses. The values are exact.
    """
    n_patients = rng.integers(400, 700)
    cure = rng.uniform(0.45, 0.65)
    relapse = rng.uniform(0.08, 0.14)
    harm = rng.uniform(0.08, 0.15)
    moves = np.stack([ward_moves(treatment, cure, relapse, harm) for treatment in TREATMENTS], axis=1)
    abnormal = (WARD_STATES.drop(columns="frail") > 0).sum(axis=1).to_numpy()
    is_discharge = np.outer(WARD_ACTIONS == "none", abnormal == 0)
    outcome = is_discharge.astype(int) - (abnormal >= 3)  # (A, S'): the reward, which ends the stay unless it is 0
    model = FiniteModel(moves * (outcome == 0), (moves * outcome).sum(axis=2))
    is_admitted = np.isin(abnormal, (1, 2))
    start = is_admitted / is_admitted.sum()
    one_hot = np.eye(len(WARD_ACTIONS))
    doctors = 0.95 * one_hot[model.best_actions()] + 0.05 / len(WARD_ACTIONS)

    def draw(rng: Generator) -> pd.DataFrame:
        run = Rollout(rng, n_patients, list(WARD_ACTIONS))
        state = rng.choice(len(start), n_patients, p=start)
        for _ in range(WARD_HORIZON):
            action = run.decide(doctors[state], **{name: WARD_STATES[name].to_numpy()[state] for name in CHART})
            state = draw_indices(moves[state, action], rng.random(n_patients))
            reward = outcome[action, state]
            run.pay(reward, reward, terminated=reward != 0)
        return run.log()

    planned = count_model_actions(draw(rng))

    def policy(states: pd.DataFrame) -> np.ndarray:
        return WARD_ACTIONS[planned[chart_index(states)]]

    value = float(start @ model.values(one_hot[planned[chart_index(WARD_STATES)]]))
    behaviour = float(start @ model.values(doctors))
    return Story(draw, {"best by the counts": (policy, value)}, behaviour, {"horizon": WARD_HORIZON, "gamma": 1})
