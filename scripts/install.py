"""Fills .venv with what the project needs: `install.py` to run it, `install.py dev` to test it.

It only adds, and does nothing when the pins and the C source haven't changed. It needs only
Python's own library.
"""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import programs

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
#: Installing the project compiles these.
SOURCES = sorted((ROOT / "engine").rglob("*.[ch]"))


def install_packages(group: str) -> None:
    pins = ROOT / "requirements" / f"{group}.txt"
    stamp = VENV / f".installed-{group}"
    sources = b"".join(path.read_bytes() for path in (pins, *SOURCES))
    wanted = hashlib.sha256(sources + bytes(ROOT)).hexdigest()
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    print("Installing Python packages into .venv…", flush=True)
    if not PYTHON.exists():
        venv.create(VENV, symlinks=True)
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if not (VENV / "bin" / "pip").exists():
        install_pip(pip)
    subprocess.run([*pip, "--no-deps", "--requirement", pins, "--editable", ROOT], check=True)
    stamp.write_text(wanted)


def install_pip(pip: list[str]) -> None:
    if importlib.util.find_spec("ensurepip"):
        subprocess.run(
            [PYTHON, "-m", "ensurepip", "--default-pip"], check=True, stdout=subprocess.DEVNULL
        )
        return
    if not shutil.which("apt-get"):
        sys.exit("This Python can't give a venv its pip. Install its venv package.")
    # Debian and Ubuntu ship Python without it.
    folder = programs.fetch(programs.Program((), ("python3-pip-whl",)), programs.TOOLS / "pip")
    wheel = next(folder.glob("usr/share/python-wheels/pip-*.whl"))
    environment = {**os.environ, "PYTHONPATH": str(wheel)}
    subprocess.run([*pip, "--ignore-installed", wheel], check=True, env=environment)


def install_program(name: str) -> bool:
    try:
        programs.install(name, VENV / "bin")
    except programs.Unavailable as error:
        print(error, file=sys.stderr)
        return False
    return True


def main() -> None:
    if sys.argv[1:] != ["dev"]:
        install_packages("base")
        if not os.environ.get("REDIS_URL"):
            install_program("redis")  # the server also works without
        return
    install_packages("dev")
    if not all(install_program(name) for name in ("redis", "postgres", "compose", "curl", "jq")):
        sys.exit(1)
    if not install_program("chromium"):
        subprocess.run([PYTHON, "-m", "playwright", "install", "chromium"], check=True)
    if not shutil.which("firefox"):
        install_program("firefox")  # its test is skipped without
    install_program("seaweedfs")  # likewise those of S3


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError:
        sys.exit("The installation failed; the reason is above.")
