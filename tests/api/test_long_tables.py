"""Tables that come in parts, and work on several cores. The sizes are lowered, so that small tables count as long."""

import builtins
import gc
import threading

import numpy as np
import pandas as pd
import pytest

import rled
from rled.cli import main
from rled.io import reading, shards
from rled.io.sources import blocks, scanning
from rled.io.spec import Spec
from rled.io.table import Size, Table
from rled.parallel import in_parallel, on_cores
from rled.trees.boosting import dataset


def trial(seed, n):
    """Calling earns x, so the best policy gains E[max(x, 0)] = 0.399 over a coin."""
    rng = np.random.default_rng(seed)
    x, action = rng.normal(size=n).round(4), rng.choice(["call", "wait"], n)
    reward = rng.normal((action == "call") * x).round(4)
    return pd.DataFrame({"x": x, "region": rng.choice(["north", "south"], n), "action": action, "reward": reward})


def calls_the_keen(rows):
    return np.where(rows.x > 0, "call", "wait")


def save(frame, path):
    frame.to_csv(path, index=False) if ".csv" in path.name else frame.to_parquet(path, row_group_size=700)
    return str(path)


@pytest.fixture(scope="module")
def policy():
    return rled.fit(log=trial(0, 3000), algo="effects", quiet=True)


@pytest.fixture
def small_sizes(monkeypatch):
    monkeypatch.setattr("rled.serving.queries.WHOLE", Size(1000, 10**6))
    monkeypatch.setattr(reading, "WHOLE", Size(3000, 10**6))
    monkeypatch.setattr(scanning, "PART", Size(1000, 10**6))
    monkeypatch.setattr(shards, "SHARD", Size(3000, 10**6))
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**13)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_a_table_in_parts_gets_the_whole_tables_actions(policy, small_sizes, tmp_path, capsys, name):
    rows = trial(1, 6000).assign(id=np.arange(6000)).astype({"x": str})
    rows.loc[[10, 5000], "x"] = "oops"
    policy.save(tmp_path / "p.rled")
    arguments = [
        "predict",
        str(tmp_path / "p.rled"),
        save(rows, tmp_path / name),
        "--keep",
        "id",
        "-o",
        str(tmp_path / "a.csv"),
    ]
    assert main(arguments) == 2 and not (tmp_path / "a.csv").exists()
    assert main([*arguments, "--drop-invalid"]) == 0
    assert "2 rows not used" in capsys.readouterr().err
    written = pd.read_csv(tmp_path / "a.csv").dropna()
    assert written.id.tolist() == rows.index.drop([10, 5000]).tolist()
    assert written.action.tolist() == policy.predict(rows.drop([10, 5000])).tolist()


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("terms", [{"limits": {"call": 20}}, {"costs": {"call": "price"}, "budget": 2000}])
def test_limits_in_two_passes_are_kept_and_lose_next_to_nothing(policy, small_sizes, tmp_path, terms, is_sorted):
    rows = trial(1, 8000).assign(price=np.random.default_rng(0).integers(1, 5, 8000))
    rows = rows.sort_values("x", ignore_index=True) if is_sorted else rows
    whole, in_parts = (
        policy.decide(source, quiet=True, **terms).action == "call"
        for source in (rows, save(rows, tmp_path / "t.parquet"))
    )
    assert in_parts.sum() <= 20 if "limits" in terms else rows.price @ in_parts <= 2000
    leads = policy.scores(rows) @ [1, -1]
    assert leads @ in_parts > 0.995 * leads @ whole > 0


def test_each_part_explores_by_draws_of_its_own(policy, small_sizes, tmp_path):
    path = save(pd.DataFrame({"x": np.ones(7000), "region": "north"}), tmp_path / "t.parquet")
    with pytest.warns(UserWarning, match="drifted"):
        decided = policy.decide(path, explore=0.2, seed=0, limits={"call": "50%"}, quiet=True)
    explored = (decided.action_probability < 0.5).to_numpy()
    assert (decided.action == "call").sum() <= 3500 and (explored[:700] != explored[700:1400]).any()


def test_with_one_decision_the_estimate_uses_every_row(small_sizes, tmp_path):
    rows = trial(2, 12_000).sort_values("action")
    whole = rled.evaluate(calls_the_keen, rows, quiet=True)
    in_shards = rled.evaluate(calls_the_keen, save(rows, tmp_path / "t.csv"), quiet=True)
    assert in_shards.n_episodes == 12_000 and "every row" in in_shards.warnings[0] and in_shards.verdict == "better"
    assert in_shards.gain.estimate == pytest.approx(whole.gain.estimate, abs=0.005)
    widths = [each.gain.ci_high - each.gain.ci_low for each in (in_shards, whole)]
    assert widths[0] == pytest.approx(widths[1], rel=0.1)


def test_no_part_of_a_table_waits_for_the_garbage_collector(policy, small_sizes, tmp_path):
    path = save(trial(2, 7000), tmp_path / "t.parquet")
    gc.collect()
    gc.disable()
    try:
        rled.evaluate(policy, path, quiet=True)
        policy.decide(path, quiet=True)
        kept = [len(each) for each in gc.get_objects() if type(each) is Table and each.source == path]
    finally:
        gc.enable()
    assert len(kept) <= 1  # the sample, which an evaluation's charts may hold


def test_a_policy_learns_from_a_sample_and_is_judged_on_the_rest(small_sizes, tmp_path):
    path = save(trial(2, 9000), tmp_path / "t.parquet")
    policy = rled.fit(log=path, algo="effects", quiet=True)
    assert "9,000 rows, so a seeded sample" in policy.warnings[0]
    result = rled.evaluate(policy, path, quiet=True)
    assert result.verdict == "better" and result.n_episodes == pytest.approx(6000, abs=200)


@pytest.mark.parametrize("key", ["customer_id", "episode", "terminated"])
def test_a_sample_keeps_units_and_episodes_whole(small_sizes, tmp_path, key):
    rows = trial(3, 12_000).assign(who=np.arange(12_000) // 4)
    rows[key] = np.arange(12_000) % 4 == 3 if key == "terminated" else rows.who
    rows = rows if key == "terminated" else rows.sample(frac=1, random_state=0)
    sample = reading.open_tables(None, save(rows, tmp_path / "t.parquet"), Spec())["log"]
    assert set(sample["who"].counts().values()) == {4} and len(sample) == pytest.approx(3000, rel=0.15)


def test_customers_who_come_back_later_in_the_file_stay_whole(small_sizes, tmp_path):
    rows = trial(3, 12_000).assign(customer_id=np.arange(12_000) % 1500)
    rows["reward"] += np.random.default_rng(0).normal(0, 2, 1500)[rows.customer_id]
    rows.loc[[5, 9000], "action"] = "gift"
    result = rled.evaluate(calls_the_keen, save(rows, tmp_path / "t.csv"), charges={"gift": 5}, quiet=True)
    assert result.n_units == 1500 and result.n_episodes == 12_000


def test_limits_may_cover_the_rows_exactly(policy, small_sizes, tmp_path):
    path = save(trial(1, 8000), tmp_path / "t.csv")
    assert (policy.decide(path, limits={"call": 2667, "wait": 5333}, quiet=True).action == "call").sum() == 2667


def test_a_few_large_units_are_all_sampled(small_sizes, tmp_path):
    rows = trial(3, 12_000).assign(shop_id=np.arange(12_000) % 24)
    rows["reward"] += np.random.default_rng(0).normal(0, 2, 24)[rows.shop_id]
    result = rled.evaluate(calls_the_keen, save(rows, tmp_path / "t.parquet"), quiet=True)
    assert result.n_units == 24 and "a seeded sample" in result.warnings[0]


def test_the_number_of_cores_changes_no_byte(tmp_path):
    tables = rled.sample("retention", log_episodes=150)
    for jobs in (1, 3):
        rled.fit(tables["demos"], tables["log"], horizon=12, gamma=1, jobs=jobs, quiet=True).save(tmp_path / str(jobs))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()
    with pytest.raises(rled.RledError, match="--jobs 0"):
        rled.fit(log=tables["log"], jobs=0)


def test_pieces_run_side_by_side_and_may_nest():
    meeting = threading.Barrier(2, timeout=30)

    def meet(number):
        meeting.wait()
        return in_parallel(lambda each: number * each, range(3))

    with on_cores(2):
        assert in_parallel(meet, [1, 2]) == [[0, 1, 2], [0, 2, 4]]


def test_a_policy_decides_in_dasks_partitions(policy):
    dd, distributed = pytest.importorskip("dask.dataframe"), pytest.importorskip("distributed")
    rows = trial(4, 4000)[["x", "region"]]
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**cluster) as local, distributed.Client(local):
        meta = {"action": object, "action_probability": float}
        decided = dd.from_pandas(rows, 4).map_partitions(policy.decide, explore=0.2, jobs=1, meta=meta).compute()
    is_planned = decided.action.to_numpy() == policy.predict(rows)
    np.testing.assert_allclose(decided.action_probability, np.where(is_planned, 0.9, 0.1))
    assert 0.07 < 1 - is_planned.mean() < 0.13 and (is_planned[:1000] != is_planned[1000:2000]).any()


def test_without_openmp_the_remedy_is_named(monkeypatch):
    plain_import = builtins.__import__

    def failing_import(name, *arguments, **keywords):
        if name == "lightgbm":
            raise OSError("dlopen: Library not loaded: libomp.dylib")
        return plain_import(name, *arguments, **keywords)

    monkeypatch.setattr(builtins, "__import__", failing_import)
    monkeypatch.setattr("sys.platform", "darwin")
    with pytest.raises(rled.RledError, match="brew install libomp"):
        dataset(np.zeros((1, 1)), np.zeros(1))
