"""A sketch knows copies of its log, however they were saved, and takes no fresh log for one."""

import json
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np
import pytest

from rled.data.records import Transitions, joined
from rled.data.sketch import Fingerprint, Sketch
from rled.envs.finite.garnet import Garnet
from rled.envs.finite.highway import Highway
from rled.experiment.tasks import make_task

N_ROWS = 2000


def decisions(states, rng, habit=0.5, success=0.4):
    """One-decision rows. Each state takes its usual action with the chance `habit`, and wins with that of `success`."""
    actions = (states[:, 0] > 0) ^ (rng.random(len(states)) > habit)
    rewards = rng.random(len(states)) < success
    terminated = np.ones(len(states), dtype=bool)
    return Transitions(states=states, actions=actions, rewards=rewards, next_states=states, terminated=terminated)


def customers(rng, n_columns=30):
    """Columns of all sizes, with gaps."""
    states = rng.normal(size=(N_ROWS, n_columns)) * 10.0 ** (np.arange(n_columns) % 7 - 1)
    states[rng.random(states.shape) < 0.05] = np.nan
    return replace(decisions(states, rng), rewards=rng.normal(50, 40, N_ROWS))


def scores(rng):
    return decisions(rng.normal(size=(N_ROWS, 1)), rng)


def segments(rng, n_segments=4):
    return decisions(rng.integers(n_segments, size=(N_ROWS, 1)), rng)


def ring(rng, length=10):
    """Episodes of a deterministic process with 20 states."""
    actions = rng.integers(3, size=(N_ROWS // length, length))
    next_states = (rng.integers(20, size=(len(actions), 1)) + actions.cumsum(axis=1)) % 20
    episodes, steps = np.divmod(np.arange(N_ROWS), length)
    return Transitions(
        states=((next_states - actions) % 20).reshape(-1, 1),
        actions=actions.ravel(),
        rewards=next_states.ravel() == 0,
        next_states=next_states.reshape(-1, 1),
        terminated=np.zeros(N_ROWS, dtype=bool),
        episodes=episodes,
        steps=steps,
    )


def shuffled(log, rng):
    """The episodes in another order, under other labels."""
    labels = rng.permutation(log.groups().max() + 1)[log.groups()]
    return replace(log, episodes=labels).take(np.argsort(labels, kind="stable"))


def rounded(log, rounding):
    return replace(log, **{name: rounding(getattr(log, name)) for name in ("states", "next_states", "rewards")})


def significant(values, digits):
    return np.char.mod(f"%.{digits}g", values).astype(float)


def first_half(log):
    return log.take(np.arange(len(log) // 2))


PROCESSES = [customers, scores, segments, ring]
ROUNDINGS = {
    "float32": np.float32,
    **{f"{decimals} decimals": partial(np.round, decimals=decimals) for decimals in (1, 2, 3)},
    **{f"{digits} digits": partial(significant, digits=digits) for digits in (3, 6)},
}


@pytest.mark.parametrize("process", PROCESSES)
@pytest.mark.parametrize("rounding", ROUNDINGS.values(), ids=ROUNDINGS)
def test_the_whole_log_is_known_rounded_and_in_any_order(process, rounding):
    rng = np.random.default_rng(0)
    log = process(rng)
    assert Sketch.of(log).share_in(shuffled(rounded(log, rounding), rng)) == 1


@pytest.mark.parametrize("process", PROCESSES)
def test_the_share_of_rounded_rows_among_fresh_ones(process):
    rng = np.random.default_rng(1)
    log = process(rng)
    sketch = Sketch.of(log)
    copy = rounded(log, ROUNDINGS["1 decimals"])
    assert sketch.share_in(first_half(copy)) > 0.8
    assert sketch.share_in(joined(copy, process(rng))) == pytest.approx(0.5, abs=0.1)
    assert sketch.share_in(joined(first_half(copy), first_half(process(rng)))) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("process", [customers, scores, ring])
def test_a_part_is_known_in_any_order(process):
    rng = np.random.default_rng(2)
    log = process(rng)
    assert Sketch.of(log).share_in(first_half(shuffled(log, rng))) > 0.8


def test_each_column_may_be_rounded_in_its_own_way():
    log = customers(np.random.default_rng(3), n_columns=len(ROUNDINGS))
    states = np.column_stack([each(column) for each, column in zip(ROUNDINGS.values(), log.states.T, strict=True)])
    assert Sketch.of(log).share_in(replace(log, states=states)) == 1


@pytest.mark.parametrize("process", PROCESSES)
def test_fresh_logs_are_not_known(process):
    rng = np.random.default_rng(4)
    sketch = Sketch.of(process(rng))
    assert [sketch.share_in(process(rng)) for _ in range(20)] == [0] * 20


@pytest.mark.parametrize("n_segments", [4, 20, 100, 500])
def test_sorting_does_not_make_fresh_logs_alike(n_segments):
    rng = np.random.default_rng(5)
    logs = [segments(rng, n_segments) for _ in range(10)]
    trained, *fresh = (log.take(np.lexsort([log.rewards, log.actions, log.states[:, 0]])) for log in logs)
    assert max(map(Sketch.of(trained).share_in, fresh)) < 0.1


@pytest.mark.parametrize("process", [customers, scores, segments])
def test_the_same_states_with_new_draws_are_fresh_though_most_rows_agree(process):
    rng = np.random.default_rng(6)
    states = process(rng).states
    trained, again = (decisions(states, rng, habit=0.97, success=0.03) for _ in range(2))
    sketch = Sketch.of(trained)
    assert sketch.share_in(again) == sketch.share_in(first_half(again)) == 0
    assert sketch.share_in(joined(trained, again)) > 0.4


@pytest.mark.parametrize("environment", [Garnet(), Highway()], ids=["garnet", "highway"])
def test_training_rows_are_recognised_and_fresh_ones_are_not(environment):
    task = make_task(environment, 0, 0)
    trained, fresh = (task.follow(1.0, 2000, 5, np.random.default_rng(seed)) for seed in (1, 2))
    sketch = Sketch.of(trained)
    assert sketch.share_in(trained) == 1
    assert sketch.share_in(trained.take(trained.episodes % 2 == 0)) > 0.5
    assert sketch.share_in(joined(trained, fresh)) == pytest.approx(0.5, abs=0.1)
    assert sketch.share_in(fresh) < 0.15


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0.0, np.nan, 1e308, -1e-320])
def test_one_row_of_extreme_values(value):
    log = decisions(np.full((1, 2), value), np.random.default_rng(7))
    sketch = Sketch.of(log)
    assert sketch.share_in(log) == 1
    assert sketch.share_in(replace(log, actions=1 - log.actions)) == 0
    assert sketch.share_in(first_half(log)) == 0


@pytest.mark.parametrize("process", PROCESSES)
def test_the_stored_form_is_small_and_always_the_same(process):
    log = process(np.random.default_rng(8))
    stored = msgspec.json.encode(Sketch.of(log))
    assert len(stored) < 45_000
    assert stored == msgspec.json.encode(Sketch.of(log))
    assert msgspec.json.decode(stored, type=Sketch) == Sketch.of(log)


@pytest.mark.parametrize(
    "damage", [{"width": 2**62}, {"records": "AAAA"}, {"records": ""}, {"repeats": -1}, {"grid": {"digits": 999}}]
)
def test_damaged_landmarks_are_refused(damage):
    stored = json.loads(msgspec.json.encode(Sketch.of(scores(np.random.default_rng(9)))))
    stored["fingerprint"]["landmarks"][0] |= damage
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(json.dumps(stored), type=Sketch)


def test_a_log_without_the_sketched_columns_is_not_known():
    rng = np.random.default_rng(10)
    assert Sketch.of(customers(rng)).share_in(scores(rng)) == 0


def thirds(n_rows):
    """The log of the stored sketches below, which files depend on: they must never be written anew."""
    rows = np.arange(n_rows)
    states = rows[:, None] / 3
    return Transitions(states=states, actions=rows % 2, rewards=rows / 7, next_states=states + 1, terminated=rows < 0)


def test_a_stored_sketch_of_exact_rows():
    sketch = Sketch(width=2, hashes=[1925688888921653, 5991019636542723, 7428699131918724], total=494287806543970)
    log = thirds(4)
    assert sketch.share_in(log.take(np.arange(4)[::-1])) == 1
    assert sketch.share_in(thirds(3)) == 1
    assert sketch.share_in(thirds(7)) == 0.5
    assert sketch.share_in(replace(log, rewards=log.rewards + 1)) == 0


def test_a_stored_fingerprint():
    landmarks = {
        "grid": {"decimals": 1, "digits": 3},
        "width": 1,
        "spans_episodes": False,
        "repeats": 0.15,
        "records": (
            "0iZJVpUWVFYAAAAAXkb51Xy2CX4AAAAAMaabSz3c+LoAAAAA3q1SqMUOhG8AAAAAEYqlYhVXt00AAAAAq0QiVh5RgE8AAAAAashX"
            "TACdjzUAAAAAfFRE1c6qclMAAAAAJD7AAIKtgQEAAAAACNOfoEo57wsAAAAA+pRbky+iJJMAAAAAG0iWyG9+GU0AAAAAx2t2BmJ3"
            "l50AAAAAhYxqUJ2XEVMAAAAAIkenDKirCrQAAAAADWscmmMqyU4AAAAAil4QPc6rZccAAAAAYQzn6uGJRPUAAAAAXO2d25RNAUwA"
            "AAAAgI/6THymgBcAAAAA"
        ),
    }
    stored = {"n_rows": 20, "columns": [0], "checksums": [2862582256719982], "landmarks": [landmarks]}
    assert msgspec.convert(stored, Fingerprint).share_in(thirds(40)) == 0.5
    assert msgspec.convert(stored | {"landmarks": []}, Fingerprint).share_in(thirds(20)) == 1
