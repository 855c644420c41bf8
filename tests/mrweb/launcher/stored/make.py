"""Stores a small server of this commit: python -m tests.mrweb.launcher.stored.make NAME

Run it before a release. Never remake an earlier one: that is what later commits must open.
"""

import json
import lzma
import sys
import tempfile
from pathlib import Path

from tests.mrweb.launcher.commands import mrweb
from tests.mrweb.servers import PASSWORD, Server

WORKFLOW = """
format: 1
name: Café takings
params: {least: 1, since: "2026-01-01"}
inputs:
  sales: {dataset: sales, files: "*.csv"}
jobs:
  totals:
    from: sales
    bad_records: 1
    steps:
      - filter: amount >= $least AND day >= $since
      - counter: kept
      - aggregate: {by: [city], values: {total: sum(amount), "2": count(*)}}
      - sort: [city]
      - output: {name: by_city, format: parquet}
  doubled:
    from: totals
    loop:
      max_rounds: 2
      next: twice
      jobs:
        twice: {from: previous, steps: [{derive: {total: total * 2}}]}
    steps:
      - python: {code: "def mapper(row, ctx):\\n    print(row['city'])\\n    yield row\\n"}
      - output: {name: large, partition_by: [city]}
"""
SALES = (
    "city;day;amount\nZürich;2026-01-02;9007199254740993\nOslo;2026-01-03;2\nOslo;2026-01-04;x\n"
)
# Nothing that signs anyone in is stored; the test makes its own keys.
FORGET_KEYS = f"""
from django.contrib.sessions.models import Session
from mrweb.accounts.models import *
from mrweb.datasets.models import Dataset
from mrweb.runs.models import Run
from mrweb.workflows.models import Workflow
for model in (Session, SignInLink, Token):
    model.objects.all().delete()
Workflow.objects.get(pk=1).delete()
Dataset.objects.exclude(name="sales").delete()
Run.objects.update(worker="a worker")
User.objects.create_user("ada", password="{PASSWORD}", role=Role.EDITOR)
"""


def fill(server):
    """Returns what the API says of everything that it made."""
    api = server.api()
    dataset = f"datasets/{server.upload('sales', {'sales.csv': SALES})['id']}"
    api.patch(f"/api/v1/{dataset}", json={"options": {"types": {"amount": "bigint"}}})
    pk = api.post("/api/v1/workflows", json={"text": WORKFLOW}).json()["id"]
    schedule = {"workflow": pk, "cron": "0 6 * * 1", "time_zone": "Europe/Oslo", "enabled": False}
    api.post("/api/v1/schedules", json=schedule | {"params": {"since": "{yesterday}"}})
    run, workflow = f"runs/{api.run(pk)['id']}", f"workflows/{pk}"
    paths = [
        *(dataset, f"{dataset}/files", workflow, f"{workflow}/revisions/1", "schedules/1", run),
        *(f"{run}/{part}" for part in ("counters", "document")),
        *(f"{run}/outputs/{name}" for name in ("by_city", "large", "totals_rejects")),
    ]
    answers = {path: api.get(f"/api/v1/{path}") for path in paths}
    assert all(answer.ok for answer in answers.values())
    return {path: answer.json() for path, answer in answers.items()}


if __name__ == "__main__":
    target = Path(__file__).parent / sys.argv[1]
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        with Server(Path(scratch, "data"), {"MRWEB_SECRET_KEY": "x" * 50}) as server:
            answers = json.dumps(fill(server), indent=1, ensure_ascii=False)
        server.shell(FORGET_KEYS)
        mrweb("backup", backup := Path(scratch, "backup.tar"), env=server.env).check_returncode()
        (target / "backup.tar.xz").write_bytes(lzma.compress(backup.read_bytes()))
        (target / "answers.json").write_text(answers + "\n")
