"""How long people wait in the web app: for a tiny run, and for a table of 10 million rows.

    python -m benchmarks.results [--rows N] [--repeats N]

It starts a real `mrweb serve`, drives Chromium, and prints the median and range of each wait.
"""

# The server helpers belong to the tests, which have no annotations.
# mypy: allow-untyped-calls

import argparse
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import duckdb
from playwright.sync_api import Page, sync_playwright

from tests.mrweb.servers import Server, wait_for

TINY = """
name: Tiny
inputs: {sales: {dataset: tiny}}
jobs:
  by_shop:
    from: sales
    steps: [{aggregate: {by: [shop], values: {total: sum(amount)}}}, {output: shops}]
  by_day:
    from: sales
    steps: [{aggregate: {by: [day], values: {total: sum(amount)}}}, {output: days}]
"""
LARGE = """
name: Large
inputs: {sales: {dataset: large}}
jobs:
  all:
    from: sales
    steps: [{output: {name: rows, format: FORMAT}}]
"""
# Playwright's own waits back off to half a second, which would blur these figures.
SHOWN = """(text) => {
  const cell = document.querySelector('.output [aria-busy=false] td');
  return cell && cell.textContent !== text;
}"""


def write_sales(path: Path, rows: int) -> Path:
    duckdb.execute(
        "COPY (SELECT n AS id, DATE '2026-01-01' + (hash(n, 1) % 365)::INT AS day, "
        "'shop ' || hash(n, 2) % 1000 AS shop, (hash(n, 3) % 100000)::INT AS amount "
        f"FROM range({rows}) t(n)) TO '{path}'"
    )
    return path


@contextmanager
def signed_in(server: Server) -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(base_url=server.url).new_page()
        page.set_default_timeout(300_000)
        key = server.keys("admin")[1]
        page.context.add_cookies([{"name": "mrweb_session", "value": key, "url": server.url}])
        yield page


def until_rows(page: Page, action: Callable[[], object], replacing: str | None = None) -> float:
    """Seconds from the action until a table shows rows, whose first cell isn't `replacing`."""
    started = time.perf_counter()
    action()
    page.wait_for_function(SHOWN, arg=replacing, polling=10)
    return time.perf_counter() - started


def save(server: Server, text: str) -> dict[str, str]:
    return dict(server.api().post("/api/v1/workflows", json={"text": text}).json())


def finished_run(server: Server, workflow: str) -> dict[str, str]:
    api = server.api()
    run = dict(api.post("/api/v1/runs", json={"workflow": workflow}).json())
    wait_for(lambda: api.get(f"/api/v1/runs/{run['id']}").json()["ended_at"], 900)
    return run


def tiny_run(server: Server, page: Page, repeats: int) -> dict[str, list[float]]:
    url = save(server, TINY)["url"]
    waits = []
    for _ in range(repeats):
        page.goto(url, wait_until="networkidle")
        run = page.get_by_role("button", name="Run", exact=True)
        run.hover()
        waits.append(until_rows(page, run.click))
    return {"Tiny workflow: from pressing Run to seeing rows": waits}


def large_table(server: Server, page: Page, format: str, repeats: int) -> dict[str, list[float]]:
    api, workflow = server.api(), save(server, LARGE.replace("FORMAT", format))["id"]
    waits: dict[str, list[float]] = {}

    def measure(name: str, button: str) -> None:
        before = page.locator(".output td").first.text_content()
        click = page.get_by_role("button", name=button).click
        waits.setdefault(f"{format}: {name}", []).append(until_rows(page, click, before))

    for _ in range(repeats):  # a new run each time, so that nothing is cached but the files
        run = finished_run(server, workflow)
        opening = until_rows(page, partial(page.goto, run["url"], wait_until="commit"))
        waits.setdefault(f"{format}: open the run's page", []).append(opening)
        measure("go to the last page", "Last page")
        measure("sort by a column", "amount")
        measure("the next sorted page", "Next page")
        api.delete(f"/api/v1/runs/{run['id']}")
    return waits


def report(waits: dict[str, list[float]]) -> None:
    for name, seconds in waits.items():
        spread = f"{min(seconds):.2f} to {max(seconds):.2f}, n={len(seconds)}"
        print(f"{name:<50} {statistics.median(seconds):5.2f} s  ({spread})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="0 skips the large table")
    parser.add_argument("--repeats", type=int, default=3, help="the tiny run gets three times this")
    arguments = parser.parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} before starting")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Server(folder / "data") as server, signed_in(server) as page:
            server.upload("tiny", {"sales.csv": write_sales(folder / "tiny.csv", 1_000)})
            report(tiny_run(server, page, 3 * arguments.repeats))
            if arguments.rows:
                sales = write_sales(folder / "large.parquet", arguments.rows)
                server.upload("large", {sales.name: sales})
                for format in ("csv", "parquet"):
                    report(large_table(server, page, format, arguments.repeats))


if __name__ == "__main__":
    main()
