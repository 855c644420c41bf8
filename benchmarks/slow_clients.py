"""Waits for pages among slow transfers: python -m benchmarks.slow_clients [COUNT]

COUNT downloads (half of them converted) and COUNT uploads each move 10 KB a second.
"""

# The server helpers belong to the tests, which have no annotations.
# mypy: allow-untyped-calls

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.results import report
from benchmarks.upload import peak_megabytes
from tests.mrweb import crowd
from tests.mrweb.servers import Server

SECONDS = 30
STEP = 10_000


def measure(server: Server, count: int) -> None:
    url, api = crowd.large_output(server), server.api()
    api.cookies["mrweb_session"] = server.keys("admin")[1]
    waits: dict[str, list[float]] = {"/health": [], "/workflows/": [], "/runs/": []}
    before = peak_megabytes(server.process.pid)
    with ExitStack() as stack:
        stored, converted, uploads = crowd.slow_transfers(stack, server, url, count)
        for sent in range(crowd.SENT, SECONDS * STEP, STEP):
            began = time.perf_counter()
            for download in stored + converted:
                download.read(STEP)
            for upload in uploads:
                upload.sendall(crowd.UPLOAD[sent : sent + STEP])
            for path, seconds in waits.items():
                started = time.perf_counter()
                api.get(path).raise_for_status()
                seconds.append(time.perf_counter() - started)
            time.sleep(max(0, began + 1 - time.perf_counter()))
    report(waits)
    print(
        f"Peak memory: {before:.0f} MB before, {peak_megabytes(server.process.pid):.0f} MB after."
    )


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} before starting")
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "data")) as running:
        measure(running, int(sys.argv[1]) if sys.argv[1:] else 200)
