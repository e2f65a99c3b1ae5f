"""Both layouts, their faults, and the questions that they raise."""

import zipfile

import numpy as np
import pandas as pd
import pytest

import rled
from rled.cli import main
from tests.catalogues import shop
from tests.catalogues.shop import BOOKS, FLAGS, SIZE, VOUCHED

LOG, FRESH = shop.log(300, 2), shop.candidates(50, 3)
BY_ITEMS = {"action": "book", "items": BOOKS, "other_columns": "before", "quiet": True}


def cheapest(rows):
    return -rows.price


def test_every_layout_and_order_of_candidates_gives_the_same_estimate():
    expected = rled.evaluate(cheapest, LOG, **VOUCHED)
    shuffled = LOG.sample(frac=1, random_state=0).sort_values("visit", kind="stable")
    bare = LOG.drop(columns=BOOKS.columns[1:])
    others = [
        rled.evaluate(cheapest, shuffled, **VOUCHED),
        rled.evaluate(cheapest, bare, items=BOOKS, **VOUCHED),
        rled.evaluate(cheapest, LOG, items=BOOKS, **VOUCHED),
        rled.evaluate(cheapest, shop.by_decisions(LOG), **BY_ITEMS),
    ]
    for other in others:
        assert (other.estimate, other.ci_low) == pytest.approx((expected.estimate, expected.ci_low))


def test_the_chosen_row_coming_first_does_not_break_ties():
    log = LOG.sort_values(["visit", "shown"], ascending=[True, False])
    result = rled.evaluate(lambda rows: np.zeros(len(rows)), log, **VOUCHED)
    assert result.estimate == pytest.approx(result.constants["a random candidate"].estimate)


def changed(row, **cells):
    log = LOG.copy()
    for name, value in cells.items():
        log[name] = log[name].astype(object)
        log.loc[row, name] = value
    return log


FIRST_SHOWN = int(LOG.shown.idxmax())
OTHER = (FIRST_SHOWN + 1) % shop.SIZE


@pytest.mark.parametrize(
    ("log", "flags", "message"),
    [
        (changed(FIRST_SHOWN, shown=0), [], "line 2, column 'visit': '2000' has no chosen row"),
        (changed(OTHER, shown=1), [], "several chosen rows, and whole slates are not supported"),
        (changed(5, book=LOG.book[4]), [], "line 7, column 'book'.* comes twice"),
        (changed(9, visit=None), [], "line 11, column 'visit': the value is missing"),
        (changed(OTHER, action_probability=0.99), [], "line 2, column 'action_probability'.* sum to .* over 1"),
        (changed(OTHER, price="dear"), [], f"line {OTHER + 2}, column 'price': 'dear' is not a finite number"),
        (changed(6, book="B999"), ["--items", "books.csv"], "line 8, column 'book': 'B999' is not among books.csv"),
        (LOG.assign(episode=LOG.visit // 3), [], "sequences of requests are not supported"),
        (LOG.assign(allowed_actions="B1"), [], "every row is a candidate, so 'allowed_actions' cannot narrow"),
        (LOG, ["--history"], "sequences of requests are not supported"),
        (LOG, ["--algo", "lspi"], "lspi does not choose from a catalogue"),
        (LOG.drop(columns="shown"), [], "no column 'shown' that marks the chosen candidate"),
    ],
)
def test_a_fault_is_named_with_its_line(log, flags, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    log.to_csv("log.csv", index=False)
    BOOKS.to_csv("books.csv", index=False)
    command = "fit --log log.csv --request visit --chosen shown --action book --other-columns before -o p.rled"
    assert main([*command.split(), *flags]) != 0
    assert pd.Series([capsys.readouterr().err]).str.contains(message).all()


def test_too_many_pairs_are_refused_at_once():
    books = {"book": np.arange(60_000), "price": np.arange(60_000) % 7}
    with pytest.raises(rled.RledError, match="limit of 50,000,000 pairs"):
        rled.fit(log={"book": np.arange(1000), "reward": np.arange(1000) % 2}, action="book", items=books)


def asked_of(log):
    return [name for question in rled.inspect(log=log, **FLAGS).questions for name in question.columns]


def test_a_position_that_was_given_after_the_choice_is_asked_about():
    log = shop.log(1000, 4)
    later = log.sort_values("shown", ascending=False, kind="stable").groupby("visit").cumcount() + 1
    earlier = log.groupby("visit").stars.rank(method="first")
    assert asked_of(log.assign(position=earlier)) == []
    assert asked_of(log.assign(position=later)) == ["position"]
    assert asked_of(log.assign(position=np.where(log.shown, 1 + log.visit % 3, np.nan))) == ["position"]


def test_a_requests_column_that_follows_from_the_choice_is_asked_about():
    log = shop.log(1000, 4)
    minutes = (log.shown * (log.genre == log.likes)).groupby(log.visit).transform("sum")
    assert asked_of(log.assign(minutes=minutes + log.visit % 7 / 5)) == ["minutes"]


def test_without_probabilities_the_column_that_guided_the_log_is_asked_about():
    assert asked_of(shop.log(1000, 4).drop(columns="action_probability")) == ["stars"]


def test_a_saved_spec_reads_the_tables_as_the_flags_did(tmp_path):
    BOOKS.to_csv(tmp_path / "books.csv", index=False)
    log = shop.by_decisions(LOG)
    rled.inspect(log=log, **BY_ITEMS | {"items": tmp_path / "books.csv"}).save(tmp_path / "spec.yaml")
    by_spec = rled.evaluate(cheapest, log, spec=tmp_path / "spec.yaml", quiet=True)
    assert by_spec.estimate == pytest.approx(rled.evaluate(cheapest, log, **BY_ITEMS).estimate)


def test_an_items_column_with_the_name_of_a_requests_is_kept_apart():
    log, books = shop.by_decisions(shop.log(600, 5)).rename(columns={"likes": "genre"}), BOOKS
    policy = rled.fit(log=log, **BY_ITEMS)
    assert {"genre", "book_genre"} <= set(policy.columns)
    later = shop.by_decisions(FRESH).rename(columns={"likes": "genre"})
    assert list(policy.predict(later)) == list(policy.predict(later, items=books))


def test_peoples_addresses_stay_out_of_the_file_and_the_report_unless_named(tmp_path):
    log = shop.log(800, 6)
    log["book"] = log.book + "@example.org"
    paths = {"output": tmp_path / "p.rled", "report": tmp_path / "p.html"}
    policy = rled.fit(log=log, **VOUCHED, **paths)
    assert "book" not in policy.columns
    assert "@example" not in paths["report"].read_text() + str(policy._about)
    assert "book" in rled.fit(log=log, categorical="book", **VOUCHED).columns


FULL_NAMES = [f"{first} {last}" for first in ("Ada", "Ines", "Omar", "Yuki") for last in ("Quill", "Marsh", "Okoro")]


@pytest.mark.parametrize(
    ("column", "spelled", "beside"),
    [
        ("choice", lambda name: name, None),
        ("assigned_to", lambda name: name.lower().replace(" ", "."), None),
        ("therapist", lambda name: ", ".join(name.upper().split()), None),
        ("fitter", lambda name: f"{name} ({1000 + FULL_NAMES.index(name)})", None),
        ("fitter", lambda name: name.replace(" ", ""), None),
        ("choice", lambda name: f"{name} <{name[0]}{name[-1]}1@example.org>", None),
        ("fitter_id", lambda name: f"F{FULL_NAMES.index(name)}", "known_as"),
        ("stylist", lambda name: name.replace(" ", "_"), None),
        ("slot", lambda name: f"S{FULL_NAMES.index(name)}", "therapist_name"),
    ],
)
def test_peoples_names_stay_out_of_the_file_however_they_are_spelled(column, spelled, beside, tmp_path):
    rows = shop.candidates(300, 7, shop.BOOKS[:12])
    log = shop.logged(rows, shop.todays_chances(rows), 7)
    names = log.pop("book").map(dict(zip(shop.BOOKS.book, FULL_NAMES, strict=False)))
    log = log.assign(**{column: names.map(spelled)}, **({beside: names} if beside else {}))
    rled.fit(log=log, **VOUCHED | {"action": column}, output=tmp_path / "p.rled")
    with zipfile.ZipFile(tmp_path / "p.rled") as archive:
        assert b"quill" not in b"".join(map(archive.read, archive.namelist())).lower()


def test_so_do_the_names_of_people_who_stand_behind_several_items():
    log = shop.logged(shop.candidates(300, 7, shop.BOOKS[:24]), np.full((300, SIZE), 1 / SIZE), 7)
    log = log.assign(therapist_name=log.book.map(dict(zip(shop.BOOKS.book, 2 * FULL_NAMES, strict=False))))
    state = rled.inspect(log=log, **VOUCHED).state
    assert "price" in state and "therapist_name" not in state


def test_a_column_that_repeats_peoples_names_stays_out_of_the_state_too():
    log = shop.logged(shop.candidates(300, 7, shop.BOOKS[:12]), np.full((300, SIZE), 1 / SIZE), 7)
    names = log.book.map(dict(zip(shop.BOOKS.book, FULL_NAMES, strict=False)))
    log = log.assign(book=names, usual=np.array(FULL_NAMES)[log.visit % 12])
    assert "usual" not in rled.inspect(log=log, **VOUCHED).state
    assert "usual" in rled.inspect(log=log, categorical=["book"], **VOUCHED).state


@pytest.mark.parametrize("summary", ["mean", "sum"])
def test_a_column_that_counts_the_logs_own_rewards_is_asked_about(summary):
    log, earlier = (shop.logged(shop.candidates(1200, s), np.full((1200, SIZE), 1 / SIZE), s) for s in (8, 9))

    def asked(source):
        spec = rled.inspect(log=log.assign(sold=log.book.map(source.groupby("book").reward.agg(summary))), **FLAGS)
        return [question.columns for question in spec.questions]

    assert asked(log) == [("sold",)]
    assert asked(earlier) == []


def test_so_are_labels_and_means_of_other_groups_that_were_made_from_them():
    rng = np.random.default_rng(0)
    log = shop.logged(shop.candidates(2000, 8), np.full((2000, SIZE), 1 / SIZE), 8)
    log = log.assign(reward=np.where(log.shown, rng.normal(size=len(log)), np.nan))
    tiers = pd.qcut(log.groupby("book").reward.transform("mean"), 3, ["low", "mid", "high"]).astype(str)
    affinity = log.groupby([log.visit % 100, "genre"]).reward.transform("mean").fillna(0)
    assert asked_of(log.assign(tier=tiers)) == ["tier"]
    assert asked_of(log.assign(affinity=affinity)) == ["affinity"]


@pytest.mark.parametrize("made", shop.MADE_FROM_RATES.values(), ids=shop.MADE_FROM_RATES)
def test_so_is_a_rate_that_was_worked_into_another_number(made):
    log, earlier = shop.coin_flips(1), shop.coin_flips(2)
    assert "score" in asked_of(log.assign(score=made(log, log.groupby("book").reward)))
    assert not asked_of(log.assign(score=made(log, earlier.groupby("book").reward)))


@pytest.mark.parametrize(("n_folds", "prior"), [(5, 10), (3000, 10), (3000, 0)])
def test_so_is_a_rate_that_leaves_out_only_its_own_fold(n_folds, prior):
    log = shop.coin_flips(3)
    whole, own = log.groupby("book").reward, log.groupby(["book", log.visit % n_folds]).reward
    clicks, counts = (whole.transform(each) - own.transform(each) for each in ("sum", "count"))
    assert asked_of(log.assign(rate=(clicks + 0.3 * prior) / (counts + prior))) == ["rate"]


def test_rewards_of_rows_that_were_not_chosen_are_remarked_on(capsys):
    log = shop.log(100, 10)
    for filling, is_remarked in ((0, False), (log.groupby("visit").reward.transform("max"), False), (log.stars, True)):
        rled.evaluate(shop.means, log.assign(reward=log.reward.fillna(filling)), **VOUCHED | {"quiet": False})
        assert ("slate" in "".join(capsys.readouterr())) == is_remarked


def test_a_requests_column_stays_one_when_its_rows_spell_it_differently():
    retyped = LOG.assign(likes=LOG.likes.where(LOG.index % 7 > 0, LOG.likes.str.upper()))
    clean, messy = (rled.evaluate(rled.from_column("stars"), log, **VOUCHED) for log in (LOG, retyped))
    assert messy.gain == clean.gain


@pytest.mark.parametrize(
    "exported",
    [
        lambda log: log,
        lambda log: log.assign(reward=log.reward.fillna(0).map("${:.2f}".format)),
        lambda log: log.assign(reward=log.groupby("visit").reward.transform("max")),
        lambda log: log.assign(shown=np.where(log.shown, "shown", "not shown")),
        lambda log: log.sort_values("shown"),
        lambda log: log.drop(index=FIRST_SHOWN),
        lambda log: log[(log.visit % 5 > 0) | (log.shown == 0)],
        lambda log: log.assign(shown=np.where(log.shown, "shown", np.where(log.index % 2, "capped", "outranked"))),
    ],
)
def test_candidates_are_not_taken_for_decisions_when_their_request_is_not_named(exported):
    log = exported(LOG.drop(columns="action_probability"))
    with pytest.raises(rled.AmbiguousTable, match="--request visit --chosen shown"):
        rled.fit(log=log, action="book", other_columns="before", quiet=True)


def test_rows_that_look_like_candidates_may_be_called_decisions():
    log = LOG.drop(columns="action_probability").fillna({"reward": 0})
    flags = {"action": "genre", "other_columns": "before", "quiet": True}
    assert not rled.inspect(log=log, request="none", **flags).questions
    assert not rled.inspect(log=log.assign(visit=log.visit.to_numpy()[::-1] // 2), **flags).questions
