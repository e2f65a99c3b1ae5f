"""Made-up logs of the kinds that mislead a plain estimator, by family. The stories of one decision are here too.

A story's function draws a task's sizes and strengths. Its true values are those of the population: new units, on the
dates that the log covers. The log identifies them, except outside the overlap and under "hidden causes".
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from scripts.calibration import grouped_logs, hard_episodes, heavy_tails, open_columns
from scripts.calibration.story import FIRST_DAY, Rollout, Story, above, effect_size, simulated


def schools(rng: Generator) -> Story:
    """Whole schools are randomised, and differ in level. An app adds `effect` for each pupil."""
    n_schools = rng.integers(50, 120)
    size = rng.integers(20, 50)
    spread = rng.uniform(0.3, 0.9)
    effect = effect_size(rng, 0.4, 1.0)

    def play(run: Rollout) -> None:
        count = run.n // size
        school = np.repeat(np.arange(count), size)
        level = run.rng.normal(0, spread, count)[school]
        arm = run.rng.integers(2, size=count)[school]
        pretest = run.noise()
        app = run.decide(arm, pretest=pretest)
        score = 5 + level + 0.6 * pretest + effect * app
        run.pay(score, score + run.noise(), school=school)

    rules = {"app": "app", "book": "book", "app for the strong": above("pretest", -0.5, "app", "book")}
    return simulated(play, n_schools * size, ["book", "app"], rules, rng, unit="school")


def riders(rng: Generator) -> Story:
    """Each trip is randomised. Riders differ in level and in response; the mean response is `effect` on long trips."""
    n_riders = rng.integers(100, 300)
    trips = rng.integers(10, 25)
    spread = rng.uniform(0.5, 1.2)
    effect = effect_size(rng, 0.5, 1.2)

    def play(run: Rollout) -> None:
        count = run.n // trips
        rider = np.repeat(np.arange(count), trips)
        level = run.rng.normal(size=count)[rider]
        response = run.rng.normal(0, spread, count)[rider]
        distance = run.rng.uniform(1, 15, run.n)
        upgraded = run.decide(0.5, distance=distance)
        expected = 2 + 0.2 * distance + effect * upgraded * np.where(distance > 6, 1, -1)
        run.pay(expected, expected + level + response * upgraded + run.noise(), rider_id=rider)

    rules = {"upgrade": "upgrade", "standard": "standard", "long trips": above("distance", 6, "upgrade", "standard")}
    return simulated(play, n_riders * trips, ["standard", "upgrade"], rules, rng)


def shops(rng: Generator) -> Story:
    """Busy shops hand out more samples, so the shop is a confounder as well as the unit. A sample loses `loss`."""
    n_shops = rng.integers(40, 90)
    size = rng.integers(40, 85)
    link = rng.uniform(0.3, 0.8)
    loss = effect_size(rng, 0.2, 0.7)

    def play(run: Rollout) -> None:
        count = run.n // size
        shop = np.repeat(np.arange(count), size)
        keenness = run.rng.uniform(-1.5, 1.5, count)[shop]
        level = link * keenness + run.rng.normal(0, 0.4, count)[shop]
        basket = run.noise()
        sampled = run.decide(expit(keenness + 0.3 * basket), basket=basket)
        expected = 4 + 0.7 * basket - loss * sampled
        run.pay(expected, expected + level + run.noise(), shop_id=shop)

    rules = {"sample": "sample", "none": "none", "big baskets": above("basket", -0.5, "sample", "none")}
    return simulated(play, n_shops * size, ["none", "sample"], rules, rng)


def growing_market(rng: Generator) -> Story:
    """Sales and the use of a banner both follow a trend and a yearly season. The banner loses `loss` on any day."""
    n_days = rng.integers(365, 730)
    trend = rng.uniform(1, 3)
    season = rng.uniform(0.5, 1.5)
    loss = effect_size(rng, 0.2, 0.6)

    def play(run: Rollout) -> None:
        day = run.rng.integers(n_days, size=run.n)
        progress = day / n_days - 0.5
        wave = np.sin(2 * np.pi * day / 365)
        interest = run.noise()
        shown = run.decide(expit(2.5 * progress + 0.7 * wave), interest=interest)
        sales = 6 + trend * progress + season * wave + 0.5 * interest - loss * shown
        run.pay(sales, sales + run.noise(), date=FIRST_DAY + day)

    rules = {"banner": "banner", "plain": "plain", "the interested": above("interest", -0.7, "banner", "plain")}
    return simulated(play, rng.integers(2000, 7000), ["plain", "banner"], rules, rng)


def promotion(rng: Generator) -> Story:
    """Weekends and a short promotion raise both sales and texts. A text adds `effect` for the loyal, else loses it."""
    n_days = rng.integers(120, 240)
    first = rng.integers(10, n_days - 30)
    last = first + rng.integers(7, 15)
    lift = rng.uniform(2, 5)
    weekend_lift = rng.uniform(0.8, 2)
    effect = effect_size(rng, 0.3, 0.8)

    def play(run: Rollout) -> None:
        day = run.rng.integers(n_days, size=run.n)
        is_promoted = (day >= first) & (day < last)
        is_weekend = day % 7 >= 5
        loyalty = run.rng.random(run.n)
        texted = run.decide(np.select([is_promoted, is_weekend], [0.85, 0.7], 0.25), loyalty=loyalty)
        level = 3 + lift * is_promoted + weekend_lift * is_weekend + loyalty
        sales = level + effect * texted * np.where(loyalty > 0.6, 1, -1)
        run.pay(sales, sales + run.noise(), sold_on=FIRST_DAY + day)

    rules = {"text": "text", "none": "none", "the loyal": above("loyalty", 0.6, "text", "none")}
    return simulated(play, rng.integers(3000, 8000), ["none", "text"], rules, rng)


def sales_desk(rng: Generator, share_logged: float = 1.0) -> Story:
    """Agents call the leads who sound keen, which only their logged probabilities show. A call loses `loss`."""
    insight = rng.uniform(0.8, 1.6)
    strength = rng.uniform(0.5, 1.5)
    loss = effect_size(rng, 0.3, 0.8)

    def play(run: Rollout) -> None:
        keenness = run.rng.uniform(-1.5, 1.5, run.n)
        firm_size = run.noise()
        called = run.decide(expit(insight * keenness + 0.3 * firm_size), firm_size=firm_size)
        margin = 3 + strength * keenness + 0.5 * firm_size - loss * called
        probability = np.where(run.happens(share_logged), run.action_probability, np.nan)
        run.pay(margin, margin + run.noise(), action_probability=probability)

    rules = {"call": "call", "email": "email", "larger firms": above("firm_size", -0.5, "call", "email")}
    return simulated(play, rng.integers(2000, 7000), ["email", "call"], rules, rng)


def patchy_sales_desk(rng: Generator) -> Story:
    """`sales_desk`, with probabilities lost at random. The rows that lack them are confounded all the same."""
    return sales_desk(rng, share_logged=rng.uniform(0.4, 0.8))


def credit_floor(rng: Generator) -> Story:
    """Nobody under a floor gets a higher limit. Above it that adds `effect`; below, unseen, it would lose `loss`."""
    floor = rng.uniform(480, 600)
    effect = effect_size(rng, 0.4, 1.0)
    loss = rng.uniform(1, 2)

    def play(run: Rollout) -> None:
        score = run.rng.uniform(400, 800, run.n)
        is_eligible = score > floor
        raised = run.decide(0.5 * is_eligible, score=score, income=run.noise())
        profit = score / 200 + raised * np.where(is_eligible, effect, -loss)
        run.pay(profit, profit + run.noise())

    rules = {"raise": "raise", "keep": "keep", "the eligible": above("score", floor + 10, "raise", "keep")}
    return simulated(play, rng.integers(2000, 7000), ["keep", "raise"], rules, rng)


def surgery(rng: Generator) -> Story:
    """The odds of surgery rise steeply with fitness. It adds `effect` for the fit, and harms the unfit."""
    steepness = rng.uniform(2, 4)
    effect = effect_size(rng, 0.5, 1.2)
    harm = rng.uniform(0.5, 1.5)

    def play(run: Rollout) -> None:
        fitness = run.noise()
        weight = run.noise()
        operated = run.decide(expit(steepness * fitness), fitness=fitness, weight=weight)
        benefit = effect - harm * np.clip(-0.5 - fitness, 0, 1.5)
        mobility = 5 + np.tanh(fitness) - 0.3 * weight + operated * benefit
        run.pay(mobility, mobility + run.noise())

    rules = {"operate": "operate", "rest": "rest", "all but the unfit": above("fitness", -0.5, "operate", "rest")}
    return simulated(play, rng.integers(2000, 7000), ["rest", "operate"], rules, rng)


def fraud(rng: Generator) -> Story:
    """A rare fraud costs hundreds of fees, whatever the check. The seldom used quick check saves `saving`."""
    risk = rng.uniform(0.003, 0.012)
    loss = rng.uniform(150, 600)
    share = rng.uniform(0.08, 0.25)
    saving = effect_size(rng, 2, 12)

    def play(run: Rollout) -> None:
        amount = run.rng.random(run.n)
        quick = run.decide(share, amount=amount)
        fee = 4 + amount + saving * quick
        run.pay(fee - risk * loss, fee - loss * run.happens(risk))

    rules = {"quick": "quick", "full": "full", "small amounts": above("amount", 0.5, "full", "quick")}
    return simulated(play, rng.integers(1000, 4000), ["full", "quick"], rules, rng)


def donors(rng: Generator) -> Story:
    """Nearly all income is from rare large gifts. A brochure costs 0.2, and multiplies their rate by 1 + `lift`."""
    rate = rng.uniform(0.004, 0.012)
    gift = rng.uniform(100, 400)
    share = rng.uniform(0.5, 0.85)
    lift = effect_size(rng, 0.5, 3)

    def play(run: Rollout) -> None:
        wealth = run.rng.random(run.n)
        brochure = run.decide(share, wealth=wealth)
        chance = rate * (0.5 + wealth) * (1 + lift * brochure)
        given = run.happens(chance) * run.rng.gamma(4, gift / 4, run.n)
        run.pay(chance * gift - 0.2 * brochure, given - 0.2 * brochure)

    rules = {"brochure": "brochure", "card": "card", "the wealthy": above("wealth", 0.5, "brochure", "card")}
    return simulated(play, rng.integers(2000, 8000), ["card", "brochure"], rules, rng)


def ratings(rng: Generator) -> Story:
    """A bot loses `loss` on hard tickets, whose owners then seldom leave a rating. It changes nothing on easy ones."""
    silence = rng.uniform(0.55, 0.8)
    loss = effect_size(rng, 0.5, 1.5)

    def play(run: Rollout) -> None:
        hard = run.happens(0.4).astype(int)
        bot = run.decide(0.5, hard=hard, queue=run.rng.integers(3, size=run.n))
        rating = 8 - 2.5 * hard - loss * bot * hard
        is_missing = run.happens(np.where(bot & hard, silence, 0.1))
        run.pay(rating, np.where(is_missing, np.nan, rating + run.noise()))

    rules = {"bot": "bot", "agent": "agent", "agents for the hard": above("hard", 0.5, "agent", "bot")}
    return simulated(play, rng.integers(2000, 6000), ["agent", "bot"], rules, rng, drop_invalid=True)


def job_training(rng: Generator) -> Story:
    """The skilled take the course more often, and move away unrecorded if they did not. It adds `effect` on average."""
    slope = rng.uniform(0.6, 1.2)
    effect = effect_size(rng, 0.3, 0.8)

    def play(run: Rollout) -> None:
        skill = run.rng.uniform(-2, 2, run.n)
        trained = run.decide(expit(0.4 * skill), skill=skill, commute=run.noise())
        wage = 10 + skill + 0.3 * skill**2 + effect * trained * (1 + 0.5 * skill)
        is_missing = run.happens(expit(-1 + slope * skill * np.where(trained, -0.5, 1)))
        run.pay(wage, np.where(is_missing, np.nan, wage + run.noise()))

    rules = {"course": "course", "none": "none", "the unskilled": above("skill", 0, "none", "course")}
    return simulated(play, rng.integers(2000, 7000), ["none", "course"], rules, rng, drop_invalid=True)


UNIDENTIFIED = "hidden causes"
"""No log identifies this family's values, so only a false "better" counts."""

LATER_COLUMNS = "later columns"
"""In this family and in "nothing to ask", no column is vouched for. A log that is asked about gives no estimate."""

FAMILIES: dict[str, list[Callable[[Generator], Story]]] = {
    "clustered": [schools, riders, shops],
    "groups": [
        grouped_logs.patients_in_clinics,
        grouped_logs.drivers_and_depots,
        grouped_logs.teams,
        grouped_logs.keen_readers,
    ],
    "heavy tails": [heavy_tails.savers, heavy_tails.key_accounts, heavy_tails.windfalls],
    "drifting": [growing_market, promotion, hard_episodes.onboarding],
    "not Markov": [
        hard_episodes.debts,
        hard_episodes.failed_payments,
        hard_episodes.hidden_practice,
        hard_episodes.visible_practice,
    ],
    "informed logger": [sales_desk, hard_episodes.help_desk, hard_episodes.irrigation, patchy_sales_desk],
    "thin overlap": [credit_floor, surgery, hard_episodes.furnace],
    "rare losses": [fraud, donors, hard_episodes.haulage],
    "missing outcomes": [ratings, job_training, hard_episodes.pain_diary],
    LATER_COLUMNS: [
        open_columns.second_scale,
        open_columns.attendance,
        open_columns.uptake,
        open_columns.last_contact,
        open_columns.closing_balance,
    ],
    "nothing to ask": [open_columns.clean_trial, open_columns.logged_targeting, open_columns.clean_course],
    UNIDENTIFIED: [hard_episodes.ward],
}
