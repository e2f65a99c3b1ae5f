import csv

import pytest
from omegaconf import OmegaConf

from rled.settings import build_plugin
from tests.support import ROOT

with (ROOT / "tests/released_targets.csv").open() as file:
    RELEASED = list(csv.reader(file))


@pytest.mark.parametrize(("group", "name", "target"), RELEASED)
def test_a_yaml_file_that_copied_a_released_target_builds_the_same_plugin(group, name, target):
    config = OmegaConf.to_container(OmegaConf.load(ROOT / "conf" / group / f"{name}.yaml"))
    config |= {"path": "any.npz"} if name == "npz" else {}
    assert build_plugin(config | {"_target_": target}, group, object) == build_plugin(config, group, object)
