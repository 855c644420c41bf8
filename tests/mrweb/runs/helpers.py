"""Workflows for the tests of runs, and a way to run one without a worker."""

import threading

from django.test import RequestFactory
from django.utils import timezone

from engine.workflow.text import parse
from mrweb.alerts import raising
from mrweb.runs import endings, submission
from mrweb.runs.backfills import running
from mrweb.runs.execution import horse, states
from mrweb.runs.models import Run
from mrweb.runs.results import downloads
from mrweb.runs.schedules import firing
from mrweb.workflows.saving import save_document

SALES = "day,shop,amount\n2026-01-01,north,5\n2026-01-01,south,7\n2026-01-02,north,30\n"
TOTALS = """
name: Sales
params: {floor: 0}
inputs: {sales: {dataset: sales}}
jobs:
  by_shop:
    from: sales
    steps:
      - filter: amount >= $floor
      - counter: {name: sold, add: amount}
      - aggregate: {by: [shop], values: {total: sum(amount)}}
      - output: shops
  by_day:
    from: sales
    steps:
      - aggregate: {by: [day], values: {total: sum(amount)}}
      - output: days
"""
DAILY = """
name: Daily
params: {day: "2026-01-01"}
inputs: {events: {dataset: events, files: "${day}.csv"}}
jobs: {all: {from: events, keep: true}}
"""
SHOPS = [("north", "35"), ("south", "7")]
DAYS = [("2026-01-01", "12"), ("2026-01-02", "30")]

# `held` says so in the log, then waits until FOLDER/released exists, which confined code can tell.
HELD = """
  held:
    from: by_shop
    steps:
      - python:
          columns: {shop: varchar}
          config: {folder: FOLDER}
          code: |
            import pathlib, time

            def mapper(row, ctx):
                folder = pathlib.Path(ctx.config["folder"])
                print("waiting to be released", flush=True)
                while not (folder / "released").exists():
                    time.sleep(0.02)
                yield {"shop": row["shop"]}
      - output: names
"""


def held_workflow(folder):
    return TOTALS + HELD.replace("FOLDER", str(folder))


def save(user, text, workflow=None):
    return save_document(user, parse(text), workflow)


def finish(run):
    """Does what a work horse does, in this process and transaction."""
    assert states.claim(run.pk, "tests")
    run = Run.objects.get(pk=run.pk)
    states.publish(run, horse.run_engine(run, threading.Event()))
    return Run.objects.get(pk=run.pk)


def queued(workflow, **fields):
    """A run as a person would queue it, but unchecked."""
    fields = {"name": str(workflow), "created_at": timezone.now()} | fields
    return submission.create(workflow.document(), {}, workflow=workflow, **fields)


def end(run, status="succeeded"):
    """Ends a run without the engine, where only its ending matters."""
    states.claim(run.pk, "tests")
    assert states.abandon(states.running(run.pk), "", status)
    return Run.objects.get(pk=run.pk)


def chores():
    """One turn of those of the keeper's chores that need no thread."""
    endings.settle_runs()
    firing.fire_due()
    running.advance_backfills()
    raising.watch_the_time()
    raising.watch_the_schedules()


def rows(run, name):
    return sorted(run.outputs.get(name=name).open().page(0, 1000))


def download(result, format):
    response = downloads.respond(RequestFactory().get("/"), result, format)
    content = b"".join(response)
    assert int(response.get("Content-Length", len(content))) == len(content)
    return content
