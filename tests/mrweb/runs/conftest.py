import shutil

import pytest

from mrweb.runs.models import runs_folder
from tests.mrweb.runs.helpers import SALES, TOTALS, save


@pytest.fixture(autouse=True)
def _no_runs_left():
    """The next test's runs may get the same ids."""
    yield
    shutil.rmtree(runs_folder(), ignore_errors=True)


@pytest.fixture
def sales(make_dataset):
    return make_dataset("sales", {"sales.csv": SALES})


@pytest.fixture
def workflow(coder, sales):
    return save(coder, TOTALS)
