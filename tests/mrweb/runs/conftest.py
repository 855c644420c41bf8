import shutil
from datetime import datetime

import pytest
from django.utils import timezone

from mrweb.runs.models import runs_folder
from tests.mrweb.runs.helpers import DAILY, SALES, TOTALS, save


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


@pytest.fixture
def daily(editor, make_dataset):
    files = {f"2026-03-0{n}.csv": f"event\nof day {n}\n" for n in (1, 2, 3)}
    make_dataset("events", files | {"2026-01-01.csv": "event\nold\n"})
    return save(editor, DAILY)


@pytest.fixture
def at(monkeypatch):
    def set_clock(text):
        monkeypatch.setattr(timezone, "now", lambda: datetime.fromisoformat(f"{text}Z"))

    return set_clock
