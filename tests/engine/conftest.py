import pytest

from engine.runtime.executors import LocalPool
from tests.engine.running import Runner


@pytest.fixture(scope="session")
def pool():
    shared = LocalPool(2)
    yield shared
    shared.close()


@pytest.fixture
def run(tmp_path, pool):
    return Runner(tmp_path, pool)
