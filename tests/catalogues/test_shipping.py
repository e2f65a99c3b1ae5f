"""A ranker at work: its decisions, limits and monitor."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

import rled
from rled.cli import main
from rled.decide.stock import UNSERVED, within_stock
from tests.catalogues import shop
from tests.catalogues.shop import BOOKS, SIZE
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:these rows have drifted")

ROWS = shop.candidates(200, 15, BOOKS).sample(frac=1, random_state=0)


def test_decide_marks_each_requests_highest_score_whatever_the_order(ranker, tmp_path, capsys):
    decided = ranker.decide(ROWS)
    assert decided.index.equals(ROWS.index)
    np.testing.assert_allclose(decided.score, ranker.scores(ROWS))
    assert decided.chosen.equals(decided.score == decided.groupby("visit").score.transform("max"))
    assert list(ranker.predict(ROWS) == ROWS.book) == list(decided.chosen)
    ranker.save(tmp_path / "p.rled")
    ROWS.to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    assert main(["predict", str(tmp_path / "p.rled"), str(tmp_path / "rows.csv")]) == 0
    assert list(pd.read_csv(io.StringIO(capsys.readouterr().out)).chosen) == list(decided.chosen)


def test_requests_whose_ids_differ_only_in_case_each_get_an_item(ranker):
    rows = shop.candidates(2, 15, BOOKS).assign(visit=np.repeat(["aB3x", "Ab3X"], SIZE))
    assert ranker.decide(rows).chosen.sum() == 2


def test_a_row_for_each_request_gets_the_same_items(ranker):
    rows = ROWS.sort_index()
    found = ranker.decide(shop.by_decisions(rows), request="none", items=BOOKS)
    assert list(found.action) == list(rows.book[ranker.decide(rows).chosen])
    whole = ranker.scores(rows[:1][["likes", "budget"]], request="none", items=BOOKS)
    np.testing.assert_allclose(whole[0], ranker.scores(BOOKS.assign(likes=rows.likes[0], budget=rows.budget[0])))


def test_a_new_item_is_unfamiliar_only_if_its_columns_are(ranker):
    rows = shop.candidates(1, 0).assign(likes="crime", budget=10.0, price=[10, 10, 10, 500], stars=3.0)
    rows = rows.assign(book=["B001", "new", "newer", "newest"], genre=["poetry", "poetry", "crime", "poetry"])
    decided = ranker.decide(rows, explain=True, quiet=True)
    assert list(decided.unfamiliar) == [False, False, False, True]
    (chosen,) = decided[decided.chosen].itertuples()
    assert (chosen.book, chosen.reason) == ("newer", "genre = crime")
    assert chosen.advantage == pytest.approx(1.5, abs=0.4)


def test_exploration_takes_each_candidate_as_often_as_it_says(ranker):
    rows = shop.candidates(4000, 16)
    decided = ranker.decide(rows, explore=0.4, seed=1)
    assert (decided.groupby("visit").chosen.sum() == 1).all()
    shares = decided.groupby(decided.action_probability.round(9)).chosen.mean()
    assert list(shares.index) == [0.1, 0.7]
    np.testing.assert_allclose(shares, shares.index, atol=0.02)


@pytest.mark.parametrize("seed", range(8))
def test_stock_is_shared_out_as_by_the_hungarian_method(seed):
    rng = np.random.default_rng(seed)
    items, scores, stocks = (
        rng.random((30, 9)).argsort(axis=1)[:, :5],
        rng.normal(size=(30, 5)),
        rng.integers(7, size=9),
    )
    slots, _ = within_stock(scores, items, 1.0 * stocks)
    served = np.flatnonzero(slots != UNSERVED)
    assert (np.bincount(items[served, slots[served]], minlength=9) <= stocks).all()
    worth = np.zeros((30, 9))
    np.put_along_axis(
        worth, items, 1e4 + scores - scores.max(axis=1, keepdims=True, where=stocks[items] > 0, initial=-9), axis=1
    )
    copies = worth.repeat(stocks, axis=1)
    best = copies[linear_sum_assignment(copies, maximize=True)].sum()
    assert worth[served, items[served, slots[served]]].sum() == pytest.approx(best, abs=1e-5)


def test_a_column_of_stock_and_a_single_items_limit_hold(ranker):
    rows = ROWS.assign(stock=ROWS.book.str[-1].astype(int) // 3)
    with pytest.warns(UserWarning, match="without an item"):
        decided = ranker.decide(rows, limits={"book": "stock", "B009": 1})
    taken = rows[decided.chosen].groupby("book").agg(n=("stock", "size"), stock=("stock", "first"))
    assert (taken.n <= taken.stock).all()
    assert taken.n.get("B009", 0) <= 1


@pytest.mark.parametrize(("effect", "verdict"), [(1, "as promised"), (0, "worse")])
def test_the_monitor_sees_whether_the_gain_is_still_there(ranker, effect, verdict):
    rows = shop.candidates(1500, 17)
    log = shop.logged(rows, ranker.decide(rows, explore=0.3).action_probability.to_numpy().reshape(-1, SIZE), 17)
    log["reward"] += 5 - (1 - effect) * shop.means(rows)
    result = rled.monitor(ranker, log, quiet=True)
    assert (result.verdict, result.probabilities, result.drifted) == (verdict, "fit", [])


def test_commands_for_fixed_actions_say_so(ranker):
    for command in (rled.simplify, rled.ask):
        with pytest.raises(rled.RledError, match="fixed set of actions"):
            command(ranker, shop.log(50, 0))


def test_a_ranker_of_format_4_decides_as_it_did():
    folder = ROOT / "tests/catalogues/format4"
    expected = pd.read_csv(folder / "decided.csv")
    found = rled.load(folder / "ranker.rled").decide(expected)
    pd.testing.assert_frame_equal(found, expected[list(found)], check_dtype=False)
