"""Named random streams: a draw depends on the root seed and a name, never on the order of jobs."""

import hashlib

import numpy as np


def stream(seed: int, name: str, *indices: int) -> np.random.Generator:
    """The generator for, say, `stream(seed, "expert", p, q)`."""
    name_key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:4], "little")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(name_key, *indices)))


def draw_seed(rng: np.random.Generator) -> int:
    """An integer seed for code that cannot take a generator."""
    return int(rng.integers(2**31))
