"""Estimates of rankers against the truth."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LinearRegression

import rled
from tests.catalogues import shop
from tests.catalogues.shop import SIZE, VOUCHED

LOG = shop.log(1500, 12)
LOG["rank_score"] = shop.means(LOG) - 2 * (LOG.visit % 2) * LOG.stars
TRUTH = shop.value(LOG, LOG.rank_score)


@pytest.mark.parametrize("dropped", [[], ["action_probability"]])
def test_a_column_of_scores_is_judged_beside_todays_and_a_random_candidate(dropped):
    result = rled.evaluate(rled.from_column("rank_score"), LOG.drop(columns=dropped), **VOUCHED)
    assert result.ci_low < TRUTH < result.ci_high < TRUTH + 0.3
    assert result.constants["a random candidate"].estimate == pytest.approx(shop.means(LOG).mean(), abs=0.1)
    assert result.behaviour.estimate == pytest.approx(LOG.reward.mean())
    assert (result.robustness is None) == (not dropped)
    assert "Gain over a random candidate" in str(result)


def test_importance_sampling_is_the_textbooks_for_scores_and_for_probabilities():
    log = LOG[:1200].assign(chance=np.tile([0.1, 0.2, 0.3, 0.4], 300))
    is_best = log.rank_score == log.groupby("visit").rank_score.transform("max")
    for column, chances in (("rank_score", is_best), ("chance", log.chance)):
        weights = (chances / log.action_probability).dropna()
        result = rled.evaluate(rled.from_column(column), log, **VOUCHED)
        assert result.estimators["importance sampling"].estimate == pytest.approx(
            np.average(log.reward.dropna(), weights=weights)
        )
        assert any("chances of a random choice" in each for each in result.warnings) == (column == "chance")


def test_a_model_and_a_function_are_rankers_too():
    log = LOG[:1200].drop(columns="rank_score")
    model = LinearRegression().fit(log[["stars", "price"]], log.stars)
    by_model, by_function = (rled.evaluate(each, log, **VOUCHED) for each in (model, lambda rows: rows.stars.round(3)))
    assert by_model.estimate == pytest.approx(by_function.estimate, abs=0.1)
    with pytest.raises(rled.RledError, match="a number for each"):
        rled.evaluate(lambda rows: rows.book, log, **VOUCHED)


def test_a_log_that_never_varies_supports_no_other_ranker():
    rows = shop.candidates(800, 13)
    log = shop.logged(rows, np.eye(SIZE)[rows.price.to_numpy().reshape(-1, SIZE).argmax(axis=1)], 13)
    for table in (log, log.drop(columns="action_probability")):
        result = rled.evaluate(shop.means, table, **VOUCHED)
        assert result.verdict == "cannot tell"
        assert result.unsupported > 0.4


def test_probabilities_that_the_choices_contradict_are_not_used():
    result = rled.evaluate(shop.means, LOG.assign(action_probability=LOG.action_probability * 0 + 0.25), **VOUCHED)
    assert any("so they are not used" in each for each in result.warnings)


def test_a_fitted_ranker_is_judged_on_fresh_requests_and_doubted_on_its_own(ranker, tmp_path):
    result = rled.evaluate(ranker, LOG.drop(columns="rank_score"), by="likes", report=tmp_path / "r.html", quiet=True)
    assert result.verdict == "better"
    assert result.estimate == pytest.approx(shop.value(LOG, ranker.scores(LOG)), abs=0.12)
    assert len(result.by_group) == 3
    assert "What the policy chooses" in (tmp_path / "r.html").read_text()
    assert any("trained the policy" in each for each in rled.evaluate(ranker, shop.log(2000, 1), quiet=True).warnings)


def test_limits_lower_the_estimate_as_they_lower_the_truth(ranker):
    log = LOG.drop(columns="rank_score")
    truth = shop.means(log)[ranker.decide(log, limits={"book": 27}).chosen].mean()
    result = rled.evaluate(ranker, log, limits={"book": 27}, quiet=True)
    assert result.estimate == pytest.approx(truth, abs=0.12)
    assert truth < shop.value(log, ranker.scores(log)) - 0.1


def test_further_outcomes_missing_rewards_and_units():
    log = LOG[:2400].assign(paid=LOG.price.where(LOG.shown == 1), customer=LOG.visit // 3).drop(columns="rank_score")
    log.loc[log.visit % 25 == 0, "reward"] = np.nan
    result = rled.evaluate(lambda rows: -rows.price, log, outcome="paid", unit="customer", drop_invalid=True, **VOUCHED)
    assert result.outcomes["paid"].value.estimate == pytest.approx(log.groupby("visit").price.min().mean(), abs=0.1)
    assert result.estimate == pytest.approx(shop.value(log, -log.price), abs=0.25)
    assert result.n_units == log.customer.nunique()


def test_compare_sets_the_ranker_against_a_clone_of_the_log():
    comparison = rled.compare(log=shop.log(300, 14), **VOUCHED)
    assert [entry.algo for entry in comparison.entries] == ["guided", "clone"]


def in_shops(n_shops, seed):
    """Shops that favour dear books earn more, whatever they show. Also gives the gain of always the dearest."""
    rng, rows = np.random.default_rng([seed, 1]), shop.candidates(2000, seed)
    shops = rng.integers(n_shops, size=2000)
    wealth = rng.normal(size=n_shops)[shops]
    chances = softmax(wealth[:, None] * rows.price.to_numpy().reshape(-1, SIZE) / 2, axis=1)
    log = shop.logged(rows, chances, seed).drop(columns="action_probability")
    log = log.assign(reward=log.reward + 2 * wealth.repeat(SIZE), shop_id=[f"S{each}" for each in shops.repeat(SIZE)])
    return log, shop.value(rows, rows.price) - SIZE * (chances.ravel() * shop.means(rows)).mean()


@pytest.mark.parametrize("n_shops", [40, 400])
def test_requests_are_compared_within_shops_that_drive_both_choices_and_rewards(n_shops):
    log, truth = in_shops(n_shops, 15)
    gain = rled.evaluate(lambda rows: rows.price, log, **VOUCHED).gain
    assert gain.estimate == pytest.approx(truth, abs=0.3)
    assert gain.ci_low < 0


def test_so_they_are_within_the_few_that_recur():
    log, _ = in_shops(40, 15)
    plain = shop.log(3000, 19).drop(columns="action_probability")
    log = pd.concat([log, plain.assign(visit=plain.visit + 10**6)])
    truth = shop.value(log, log.price) - shop.means(log)[log.shown == 1].mean()
    gain = rled.evaluate(lambda rows: rows.price, log, **VOUCHED).gain
    assert gain.estimate == pytest.approx(truth, abs=0.3)


def test_so_they_are_within_the_days_of_a_shop():
    log, truth = in_shops(200, 15)
    cells = log.pop("shop_id").str[1:].astype(int)
    log = log.assign(branch=np.array(list("abcde"))[cells % 5], day=[f"D{each}" for each in cells // 5])
    assert rled.evaluate(lambda rows: rows.price, log, **VOUCHED).gain.estimate == pytest.approx(truth, abs=0.3)


def test_scores_that_were_made_from_the_logs_own_rewards_are_not_called_better():
    log, earlier = (shop.logged(shop.candidates(1200, s), np.full((1200, SIZE), 1 / SIZE), s) for s in (8, 9))

    def verdicts(source):
        means = source.groupby("book").reward.mean().fillna(0)
        by_function = rled.evaluate(lambda rows: rows.book.map(means).fillna(0), log, **VOUCHED)
        by_column = rled.evaluate(rled.from_column("rate"), log.assign(rate=log.book.map(means).fillna(0)), **VOUCHED)
        return {by_function.verdict, by_column.verdict}

    assert verdicts(log) == {"cannot tell"}
    assert verdicts(earlier) == {"better"}


@pytest.mark.parametrize("made", shop.MADE_FROM_RATES.values(), ids=shop.MADE_FROM_RATES)
def test_nor_are_those_that_work_such_a_rate_into_another_number(made):
    log, earlier = shop.coin_flips(1), shop.coin_flips(2)

    def is_withheld(source):
        result = rled.evaluate(lambda rows: made(rows, source.groupby("book").reward), log, **VOUCHED)
        return any("better than chance" in each for each in result.warnings)

    assert is_withheld(log) and not is_withheld(earlier)


def test_a_running_rate_of_earlier_clicks_is_a_fair_score():
    log = shop.logged(shop.candidates(2000, 8), np.full((2000, SIZE), 1 / SIZE), 8)
    own = pd.DataFrame({"total": log.reward.fillna(0), "count": log.shown})
    before = own.groupby(log.book).cumsum() - own
    log = log.assign(rate=before.total / (before["count"] + 2))
    assert rled.evaluate(rled.from_column("rate"), log, **VOUCHED).verdict == "better"


def test_a_ranker_does_not_credit_its_candidates_with_their_shops_level():
    policy, fresh = rled.fit(log=in_shops(400, 16)[0], **VOUCHED), shop.candidates(1000, 17)
    assert shop.loss(fresh, policy.scores(fresh)) < 0.08


def test_probabilities_show_that_not_the_whole_catalogue_was_on_offer():
    rows = shop.candidates(1500, 18)
    log = shop.by_decisions(shop.logged(rows, np.full((1500, SIZE), 1 / SIZE), 18))
    flags = {"action": "book", "items": shop.BOOKS[:60], "other_columns": "before", "quiet": True}
    assert rled.evaluate(shop.means, log, **flags).verdict == "better"
    result = rled.evaluate(shop.means, log.drop(columns="allowed_actions"), **flags)
    assert result.verdict == "cannot tell"
    assert any("not on offer" in each for each in result.warnings)


def sorted_in_place(rows):
    rows.sort_values("stars", inplace=True)
    return rows.stars


def by_groups(rows):
    return rows.groupby("genre").stars.apply(lambda stars: stars.sort_values())


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_a_function_or_a_model_may_give_its_rows_in_another_order():
    plain = rled.evaluate(lambda rows: rows.stars, LOG[:1200], **VOUCHED)
    for ranker in (
        by_groups,
        SimpleNamespace(predict=by_groups),
        sorted_in_place,
        lambda rows: rows.groupby(["book", "visit"]).stars.mean(),
        lambda rows: shop.BOOKS.set_index("book").stars.loc[rows.book],
        lambda rows: shop.BOOKS.set_index("book").stars.loc[rows.book].rename_axis(None),
    ):
        assert rled.evaluate(ranker, LOG[:1200], **VOUCHED).estimate == plain.estimate
    for ranker in (
        lambda rows: rows.set_index("genre").stars.sort_index(),
        lambda rows: rows.groupby("genre").stars.apply(lambda stars: stars.reset_index(drop=True)),
        lambda rows: pd.concat(stars.reset_index(drop=True) for _, stars in rows.groupby("genre").stars),
        lambda rows: rows.groupby([rows.book.rename("item"), rows.visit.rename("user")]).stars.mean(),
    ):
        with pytest.raises(rled.RledError, match="does not say which row"):
            rled.evaluate(ranker, LOG[:1200], **VOUCHED)
    with pytest.raises(rled.RledError, match="gave NaN"):
        rled.evaluate(lambda rows: rows.stars.where(rows.stars > 2), LOG[:1200], **VOUCHED)
