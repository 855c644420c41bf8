"""The server's peak memory while it takes one large upload: python -m benchmarks.upload [GB]

Starts `mrweb serve` on a new data folder, uploads a small file to warm it, then sends the large
one with curl. The peak is the kernel's own record (VmHWM), so no moment is missed. Linux only.
"""

import filecmp
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MAKE_TOKEN = """
from mrweb.accounts.models import Token, User
print(Token.issue(User.objects.get(), "upload"))
"""


def write_csv(path: Path, size: int) -> None:
    chance = random.Random(1)
    block = "".join(f"{n},{chance.random()},{chance.randrange(1000)}\n" for n in range(30_000))
    with path.open("w") as file:
        for _ in range(-(-size // len(block))):
            file.write(block)


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def upload(url: str, token: str, path: Path) -> int:
    curl = ["curl", "-sS", "--fail-with-body", "-H", f"Authorization: Bearer {token}"]
    answer = subprocess.check_output([*curl, "-F", f"files=@{path}", f"{url}/api/v1/datasets"])
    return int(json.loads(answer)["bytes"])


def measure(folder: Path, size: int) -> None:
    small, large = folder / "small.csv", folder / "large.csv"
    write_csv(small, 1)
    write_csv(large, size)
    environment = {"PATH": os.environ["PATH"], "MRWEB_DATA": str(folder / "data")}
    serve = [sys.executable, "-m", "mrweb", "serve", "--port", "0", "--no-worker"]
    with subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = re.findall(r"running at (\S+),", server.stdout.readline())[0]
            shell = [sys.executable, str(ROOT / "manage.py"), "shell", "--no-imports", "-c"]
            token = subprocess.check_output(
                [*shell, MAKE_TOKEN], env=environment, text=True
            ).strip()
            upload(url, token, small)
            before, started = peak_megabytes(server.pid), time.perf_counter()
            stored = upload(url, token, large)
            seconds, after = time.perf_counter() - started, peak_megabytes(server.pid)
        finally:
            server.terminate()
    assert filecmp.cmp(large, next(folder.glob("data/datasets/*/large.csv")), shallow=False)
    print(f"Stored {stored / 1e9:.2f} GB, unchanged, in {seconds:.1f} s.")
    print(f"The server's peak memory: {before:.0f} MB before, {after:.0f} MB after.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), int(float(sys.argv[1] if sys.argv[1:] else 2) * 1e9))
