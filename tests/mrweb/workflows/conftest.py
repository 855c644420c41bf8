import pytest

from tests.mrweb.workflows import firefox_driver
from tests.mrweb.workflows.driving import Designer

SALES = "shop,item,amount\nOslo,tea,5\nOslo,jam,7\nBern,tea,11\nRiga,jam,2\n"


@pytest.fixture
def designer_as(page_as, server):
    def open_as(role, **options):
        return Designer(page_as(role, reduced_motion="reduce", **options), server.api())

    return open_as


@pytest.fixture
def designer(designer_as):
    return designer_as("admin")


@pytest.fixture
def firefox(tmp_path, server):
    """A tab of Firefox, signed in as the admin."""
    with firefox_driver.running(tmp_path) as tab:
        tab.open(f"{server.url}/accounts/sign-in/")
        tab.evaluate(f"document.cookie = 'mrweb_session={server.keys('admin')[1]}; path=/'")
        yield tab


@pytest.fixture(scope="session")
def sales(server):
    """A dataset named sales on the shared server."""
    server.upload("sales", {"sales.csv": SALES})
