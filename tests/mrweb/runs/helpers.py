"""Workflows for the tests of runs, and a way to run one without a worker."""

import threading

from django.test import RequestFactory

from engine.workflow.text import parse
from mrweb.runs.execution import horse, states
from mrweb.runs.models import Run
from mrweb.runs.results import downloads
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


def rows(run, name):
    return sorted(run.outputs.get(name=name).open().page(0, 1000))


def download(result, format):
    response = downloads.respond(RequestFactory().get("/"), result, format)
    content = b"".join(response)
    assert int(response.get("Content-Length", len(content))) == len(content)
    return content
