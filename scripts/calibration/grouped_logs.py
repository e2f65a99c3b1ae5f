"""Stories of one decision whose rows fall into groups that no name gives away.

The groups' columns are context, since a true value is that on new groups.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from scripts.calibration.story import Rollout, Story, above, effect_size, simulated


def members(run: Rollout, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, of `size` rows on average, and that group's standard normal level."""
    count = run.n // size
    group = run.rng.integers(count, size=run.n)
    return group, run.rng.normal(size=count)[group]


def patients_in_clinics(rng: Generator) -> Story:
    """The frail get the drug more often, and so do some clinics' patients. It costs `loss`."""
    visits, patients = rng.integers(3, 12), rng.integers(10, 25)
    link = rng.uniform(0.6, 1.5)
    loss = effect_size(rng, 0.2, 0.6)

    def play(run: Rollout) -> None:
        patient, level = members(run, visits)
        clinic = patient // patients
        habit = run.rng.normal(0, 0.5, clinic.max() + 1)[clinic]
        pulse = 0.5 * level + run.noise()
        treated = run.decide(expit(link * level + habit + 0.3 * pulse), pulse=pulse)
        expected = 5 + 0.4 * pulse - loss * treated
        run.pay(expected, expected + level + habit + run.noise(), who=patient, where=clinic)

    rules = {"drug": "drug", "none": "none", "fast pulses": above("pulse", 0, "drug", "none")}
    return simulated(play, rng.integers(3000, 7000), ["none", "drug"], rules, rng, adjust=["who", "where"])


def drivers_and_depots(rng: Generator) -> Story:
    """Drivers go from any depot. Both differ in how often they take the toll road, and in what they earn."""
    trips, loads = rng.integers(5, 20), rng.integers(40, 90)
    effect = effect_size(rng, 0.2, 0.6)

    def play(run: Rollout) -> None:
        (driver, skill), (depot, level) = members(run, trips), members(run, loads)
        distance = run.noise()
        toll = run.decide(expit(0.8 * skill - 0.7 * level), distance=distance)
        expected = 3 + 0.5 * distance + effect * toll * (1 + 0.5 * distance)
        run.pay(
            expected, expected + skill + level + run.noise(), badge=driver, depot=np.char.add("d", depot.astype(str))
        )

    rules = {"toll": "toll", "free": "free", "long trips": above("distance", 0, "toll", "free")}
    return simulated(play, rng.integers(3000, 6000), ["free", "toll"], rules, rng, adjust=["badge", "depot"])


def teams(rng: Generator) -> Story:
    """A test that gives each team one arm, where only a number says which rows are one team's."""
    size = rng.choice([4, 10, 30, 80])
    spread = rng.uniform(0.3, 1.5)
    effect = effect_size(rng, 0.4, 1.0)

    def play(run: Rollout) -> None:
        team, level = members(run, size)
        tenure = run.noise()
        new = run.decide(run.rng.integers(2, size=run.n)[team], tenure=tenure)
        expected = 2 + 0.5 * tenure + effect * new
        run.pay(expected, expected + spread * level + run.noise(), code=7000 + team)

    rules = {"new": "new", "old": "old", "veterans": above("tenure", 0, "new", "old")}
    return simulated(play, rng.integers(3000, 6000), ["old", "new"], rules, rng, adjust="code")


def keen_readers(rng: Generator) -> Story:
    """Keen readers get more letters, and also respond more. The mean response is `effect`."""
    size = rng.integers(8, 40)
    effect = effect_size(rng, 0.2, 0.6)

    def play(run: Rollout) -> None:
        reader, keenness = members(run, size)
        age = run.noise()
        letter = run.decide(expit(0.8 * keenness - 0.5), age=age)
        expected = 2 + 0.3 * age + letter * (effect + 0.3 * keenness)
        run.pay(expected, expected + keenness + run.noise(), reader=np.char.add("r", reader.astype(str)))

    rules = {"letter": "letter", "none": "none", "the old": above("age", 0, "letter", "none")}
    return simulated(play, rng.integers(3000, 6000), ["none", "letter"], rules, rng, adjust="reader")
