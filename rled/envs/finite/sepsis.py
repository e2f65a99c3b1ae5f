"""ICU-Sepsis, from the data in the package `icu-sepsis`. It is a benchmark, not medical advice."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import sparse

from rled.data.schema import Schema
from rled.envs.base import Environment, file_digest
from rled.errors import missing_extra
from rled.mdp.model import Dynamics, FiniteMDP

ENDINGS = DEATH, SURVIVAL, SINK = 713, 714, 715


@dataclass(frozen=True)
class Sepsis(Environment):
    """Survival pays 1 and γ = 1, so a value is a chance of survival. The own behaviour is the clinicians'.

    A state is the 47 features of its cluster of patients. The three endings have none, so the column `ending`
    tells them apart: 0 in care, 1 death, 2 survival, 3 the sink.
    """

    n_datasets = 20

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        with np.load(_data_file(), allow_pickle=False) as data:
            features, start, clinicians = data["state_cluster_centers"], data["d_0"], data["expert_policy"]
            n_states, n_actions = clinicians.shape
            transitions = sparse.csr_array(data["tx_mat"].reshape(-1, n_states))
            outcome_rewards = data["r_mat"].reshape(-1, n_states)[transitions.nonzero()]
        ending = np.zeros(n_states)
        ending[list(ENDINGS)] = 1, 2, 3
        clinicians[ending > 0] = 1 / n_actions
        columns = [f"feature_{i + 1}" for i in range(features.shape[1])]
        schema = Schema.numeric([*columns, "ending"], range(n_actions))
        dynamics = Dynamics(schema, np.column_stack([features, ending]), transitions, start, terminal=ending > 0)
        rewards = np.add.reduceat(transitions.data * outcome_rewards, transitions.indptr[:-1])
        return FiniteMDP(dynamics, rewards.reshape(n_states, n_actions), 1.0, outcome_rewards, behaviour=clinicians)

    def fingerprint(self) -> str:
        return file_digest(_data_file())


def _data_file() -> Path:
    """Found without importing the package, which would load the old `gym`."""
    spec = find_spec("icu_sepsis")
    if spec is None or spec.origin is None:
        raise missing_extra("env=sepsis", "sepsis")
    return Path(spec.origin).parent / "envs" / "assets" / "dynamics.npz"
