"""From a keystroke to the new preview, in a real browser: python -m benchmarks.preview [GB]

Starts `mrweb serve` over a generated CSV file, opens the designer in Chromium, and changes a
number in one step again and again. The page's own clock runs from the input event to the frame
after the table shows that number, so the pause for typing, the server and drawing all count.
"""

import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

EDITS = 20
DEVICES = 50_000
WORKFLOW = """
format: 1
inputs:
  lines: {dataset: events, format: lines}
  events: {dataset: events}
jobs:
  mapped:
    from: lines
    steps:
      - split: {columns: {device: 2, errors: 4}}
      - filter: device <> 'device'
      - select: {mark: 0, device: device}
  grouped:
    from: events
    steps:
      - aggregate: {by: [device], values: {errors: sum(errors)}}
      - select: {mark: 0, device: device, errors: errors}
  joined:
    from: grouped
    steps:
      - join: {with: events, by: [device], prefix: event_}
      - select: {mark: 0, port: event_port}
"""
MORE_JOBS = "".join(
    f"  j{n}: {{from: events, steps: [filter: port = {n}, output: o{n}]}}\n" for n in range(47)
)
CASES = {
    "a split and a filter": (WORKFLOW, "mapped", 3),
    "an aggregate": (WORKFLOW, "grouped", 2),
    "an upstream job and a join with the same file": (WORKFLOW, "joined", 2),
    "an aggregate, among 50 jobs": (WORKFLOW + MORE_JOBS, "grouped", 2),
}
START_CLOCK = """(mark) => {
    window.took = new Promise((resolve) => {
        let started;
        addEventListener("beforeinput", () => (started = performance.now()), {once: true});
        new MutationObserver((_, observer) => {
            if (document.querySelector("[aria-label='Rows out'] td")?.textContent !== mark) return;
            observer.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - started)));
        }).observe(document.body, {subtree: true, childList: true, characterData: true});
    });
}"""


def write_events(path: Path, size: int) -> None:
    pick = random.Random(1).randrange
    block = "".join(f"{n},d{pick(DEVICES)},{pick(48)},{pick(1000)}\n" for n in range(500_000))
    with path.open("w") as file:
        file.write("id,device,port,errors\n")
        for _ in range(-(-size // len(block))):
            file.write(block)


def csrf_header(page: Page) -> dict[str, str]:
    return {"X-CSRFToken": page.locator("meta[name=csrf-token]").get_attribute("content") or ""}


def time_edit(page: Page, mark: str) -> float:
    page.get_by_label("Columns 1: expression").select_text()
    page.evaluate(START_CLOCK, mark)
    page.keyboard.insert_text(mark)
    return float(page.evaluate("window.took"))


def report(page: Page, data: Path) -> None:
    dataset: dict[str, str | float | bool] = {"name": "events", "path": str(data)}
    assert page.request.post("/api/v1/datasets", form=dataset, headers=csrf_header(page)).ok
    print(f"{data.stat().st_size / 1e9:.2f} GB, {EDITS} edits each, load {os.getloadavg()[0]:.1f}")
    for case, (text, job, step) in CASES.items():
        made = page.request.post(
            "/api/v1/workflows", data={"text": text}, headers=csrf_header(page)
        )
        url = made.json()["url"]
        started = time.perf_counter()
        page.goto(f"{url}?job={job}&step={step}")
        page.locator("[aria-label='Rows out'] td").first.wait_for()
        first = time.perf_counter() - started
        times = [time_edit(page, str(n + 1)) for n in range(EDITS)]
        print(
            f"After {case}: median {statistics.median(times):.0f} ms, "
            f"slowest {max(times):.0f} ms; page and first preview {first:.1f} s"
        )


def measure(folder: Path, size: int) -> None:
    data = folder / "files" / "events.csv"
    data.parent.mkdir()
    write_events(data, size)
    environment = {"PATH": os.environ["PATH"], "MRWEB_FOLDERS": str(data.parent)}
    serve = [sys.executable, "-m", "mrweb", "serve", "--port", "0", "--data", str(folder / "data")]
    with subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            link = next(line for line in server.stdout if "/link/" in line).strip()
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(base_url=re.sub(r"/accounts/.*", "", link))
                page.goto(link)
                with page.expect_navigation():
                    page.get_by_role("button", name="Sign in as").click()
                report(page, data)
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), int(float(sys.argv[1] if len(sys.argv) > 1 else 1) * 1e9))
