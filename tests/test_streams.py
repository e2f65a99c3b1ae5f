from rled.streams import stream


def test_a_stream_depends_on_its_seed_name_and_indices_alone():
    names = [(0, "expert", 1, 2), (1, "expert", 1, 2), (0, "random", 1, 2), (0, "expert", 2, 1), (0, "expert", 1, 2, 0)]
    draws = [stream(*name).random() for name in names]
    assert len(set(draws)) == len(names)
    assert [stream(*name).random() for name in reversed(names)] == draws[::-1]
