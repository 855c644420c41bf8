"""Compiles the scanner. A wheel's build calls this too, so it needs only Python's own library."""

import os
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

SOURCE = Path(__file__).with_name("scanner.c")


def compiler() -> list[str] | None:
    """The system's own, if it has one. Otherwise the package ziglang stands in."""
    found = shutil.which(os.environ.get("CC") or "cc")
    return [found] if found else None


def compile_to(target: Path, *flags: str) -> None:
    # Without the last flag, zig would use every instruction that the building machine has.
    command = compiler() or [sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline", "-s"]
    draft = target.with_name(f"{os.getpid()}-{target.name}")
    subprocess.run([*command, "-O2", "-shared", "-fPIC", *flags, SOURCE, "-o", draft], check=True)
    draft.replace(target)


def library() -> Path:
    """It is named for its source, so a checkout in which that has changed builds it anew."""
    path = SOURCE.with_name(f"scanner-{zlib.crc32(SOURCE.read_bytes()):08x}.so")
    if not path.exists():
        compile_to(path)
    return path
