import numpy as np
import pytest

from rled.data.records import joined
from rled.data.sketch import Sketch
from rled.envs.finite.garnet import Garnet
from rled.envs.finite.highway import Highway
from rled.experiment.tasks import make_task


@pytest.mark.parametrize("environment", [Garnet(), Highway()], ids=["garnet", "highway"])
def test_training_rows_are_recognised_and_fresh_ones_are_not(environment):
    task = make_task(environment, 0, 0)
    trained, fresh = (task.follow(1.0, 2000, 5, np.random.default_rng(seed)) for seed in (1, 2))
    sketch = Sketch.of(trained)
    assert sketch.share_in(trained) == 1
    assert sketch.share_in(trained.take(trained.episodes % 2 == 0)) > 0.5
    assert sketch.share_in(joined(trained, fresh)) == pytest.approx(0.5, abs=0.1)
    assert sketch.share_in(fresh) < 0.15
