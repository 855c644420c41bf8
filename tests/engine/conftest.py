import pytest

from engine.executors.local import LocalPool
from engine.faults import VARIABLE
from tests.engine.faulting import Faults
from tests.engine.running import Runner


@pytest.fixture(scope="session")
def pool():
    shared = LocalPool(2)
    yield shared
    shared.close()


@pytest.fixture
def run(tmp_path, pool):
    return Runner(tmp_path, pool)


@pytest.fixture(scope="module")
def fault_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(VARIABLE, str(folder))
        yield folder


@pytest.fixture
def faults(fault_folder):
    points = Faults(fault_folder)
    yield points
    points.clear()


@pytest.fixture(scope="module")
def faulty_pool(fault_folder):
    pool = LocalPool(2)
    yield pool
    pool.close()


@pytest.fixture
def faulty_run(tmp_path, faulty_pool):
    """Like `run`, on workers that obey `faults`."""
    return Runner(tmp_path, faulty_pool)
