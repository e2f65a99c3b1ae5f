import pytest

from rled import run
from tests.faults.lab import HERE, Lab


@pytest.fixture(scope="package")
def orders(tmp_path_factory):
    """Where the saboteur, in any process started from here, looks for its orders."""
    folder = tmp_path_factory.mktemp("orders")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORDERS", str(folder))
        patch.setenv("PYTHONPATH", str(HERE))
        patch.syspath_prepend(HERE)
        yield folder


@pytest.fixture(scope="package")
def undisturbed(orders, tmp_path_factory):
    """The summary of a run that meets no fault."""
    lab = Lab(tmp_path_factory.mktemp("undisturbed"), orders, b"")
    assert run.main(lab.arguments()) == 0
    return lab.summary()


@pytest.fixture
def lab(orders, undisturbed, tmp_path):
    lab = Lab(tmp_path / "out", orders, undisturbed)
    yield lab
    lab.withdraw_orders()
    for process in lab.processes:
        process.kill()
        process.wait()
