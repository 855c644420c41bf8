import pytest

from tests.mrweb import postgres
from tests.mrweb.servers import Server


@pytest.fixture(scope="session")
def spare_server(tmp_path_factory):
    """A server for tests that change or delete whatever they find."""
    with Server(tmp_path_factory.mktemp("spare") / "data", postgres.environment()) as server:
        yield server
