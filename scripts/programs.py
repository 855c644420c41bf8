"""Makes programs available to the project, without root.

A program that is already on the PATH is left alone. Otherwise Debian's or Ubuntu's packages are
unpacked under .tools/, with no system service and no change outside the checkout, and a launcher
goes into VENV/bin. Without apt or a package there, it uses micromamba or Homebrew.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[1] / ".tools"


class Unavailable(Exception):
    pass


@dataclass(frozen=True)
class Program:
    commands: tuple[str, ...]
    debian: tuple[str, ...]
    conda: str | None = None
    brew: str | None = None
    debian_is_old: bool = False


PROGRAMS = {
    "redis": Program(("redis-server", "redis-cli"), ("redis-server",), "redis-server", "redis"),
    "postgres": Program(
        ("initdb", "postgres", "pg_dump", "pg_restore", "pg_isready", "psql"),
        ("postgresql",),
        "postgresql",
        "postgresql",
    ),
    "chromium": Program(("chromium",), ("chromium", "fonts-dejavu-core")),
    "firefox": Program(("firefox-esr",), ("firefox-esr", "fonts-dejavu-core")),
    "curl": Program(("curl",), ("curl",), "curl", "curl"),
    "jq": Program(("jq",), ("jq",), "jq", "jq"),
    "seaweedfs": Program(("weed",), (), "seaweedfs", "seaweedfs"),
    "compose": Program(
        ("docker-compose",), ("docker-compose",), "docker-compose", "docker-compose", True
    ),
}
# Where Debian keeps the real programs, as opposed to wrappers that expect to be installed.
DEBIAN_FOLDERS = ("usr/lib/postgresql/*/bin", "usr/lib/chromium", "usr/lib/firefox-esr", "usr/bin")


def install(name: str, launchers: Path) -> None:
    program = PROGRAMS[name]
    path = os.pathsep.join([str(launchers), os.environ.get("PATH", "")])
    if all(shutil.which(command, path=path) for command in program.commands):
        return
    root = Path("/")
    if not all(find(root, command) for command in program.commands):
        print(f"Installing {name}…", flush=True)
        root = fetch(program, TOOLS / name)
    for command in program.commands:
        write_launcher(launchers / command, root)


def fetch(program: Program, root: Path) -> Path:
    """Returns the folder under which the program now is."""
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir(parents=True)
    conda = program.conda and shutil.which("micromamba")
    if program.debian and shutil.which("apt-get") and not (conda and program.debian_is_old):
        unpack_debian(program.debian, root)
    elif program.conda and conda:
        run("micromamba", "create", "-y", "-c", "conda-forge", "-p", root / "usr", program.conda)
    elif program.brew and shutil.which("brew"):
        run("brew", "install", program.brew)
        (root / "usr").symlink_to(run("brew", "--prefix", program.brew).strip())
    return root


def unpack_debian(packages: tuple[str, ...], root: Path) -> None:
    lists = TOOLS / "apt-lists"
    (lists / "partial").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=TOOLS) as downloads:
        options = [f"Dir::State::lists={lists}", f"Dir::Cache={downloads}", "Debug::NoLocking=1"]
        apt = ["apt-get", "-qq", *(f"-o{option}" for option in options)]
        run(*apt, "update")
        plan = run(*apt, "install", "--simulate", "--no-install-recommends", *packages)
        missing = re.findall(r"^Inst (\S+)", plan, re.MULTILINE)
        run(*apt, "download", *{*packages, *missing}, cwd=downloads)
        for package in Path(downloads).glob("*.deb"):
            run("dpkg", "-x", package, root)


def find(root: Path, command: str) -> Path | None:
    found = (sorted(root.glob(f"{folder}/{command}"), reverse=True) for folder in DEBIAN_FOLDERS)
    return next((paths[0] for paths in found if paths), None)


def write_launcher(launcher: Path, root: Path) -> None:
    target = find(root, launcher.name)
    if target is None:
        raise Unavailable(f"Found no way to install {launcher.name}. Use your package manager.")
    lines = ["#!/bin/sh"]
    if root != Path("/"):
        patterns = ("lib/*-linux-*", "usr/lib/*-linux-*", "usr/lib/*-linux-*/pulseaudio")
        if libraries := [str(folder) for pattern in patterns for folder in root.glob(pattern)]:
            lines.append(f"export LD_LIBRARY_PATH={shlex.quote(':'.join(libraries))}")
        if (modules := root / "usr/lib/python3/dist-packages").is_dir():
            lines.append(f"export PYTHONPATH={shlex.quote(str(modules))}")
        if (fonts := root / "usr/share/fonts").is_dir():
            (root / "fonts.conf").write_text(f"<fontconfig><dir>{fonts}</dir></fontconfig>")
            lines.append(f"export FONTCONFIG_FILE={shlex.quote(str(root / 'fonts.conf'))}")
    launcher.write_text("\n".join([*lines, f'exec {shlex.quote(str(target))} "$@"\n']))
    launcher.chmod(0o755)


def run(*command: str | Path, cwd: str | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(f"{done.stderr}{command[0]} failed.")
    return done.stdout
