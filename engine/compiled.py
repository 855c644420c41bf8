"""The engine's C, as one library. A wheel's build calls this too, so it needs only Python's own."""

import ctypes
import functools
import os
import shutil
import subprocess
import sys
import zlib
from pathlib import Path
from typing import Any

_ENGINE = Path(__file__).parent
SOURCES = (
    _ENGINE / "inputs/scanner/scanner.c",
    _ENGINE / "output_formats/delimited.c",
    _ENGINE / "task/combiner/combiner.c",
    _ENGINE / "task/matcher/matcher.c",
)
#: A fused multiplication and addition would round otherwise than SQL's.
_FLAGS = ("-O3", "-shared", "-fPIC", "-ffp-contract=off")


def compiler() -> list[str] | None:
    """The system's own, if it has one. Otherwise the package ziglang stands in."""
    found = shutil.which(os.environ.get("CC") or "cc")
    return [found] if found else None


def compile_to(target: Path, *flags: str) -> None:
    # Without the last flag, zig would use every instruction that the building machine has.
    command = compiler() or [sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline", "-s"]
    draft = target.with_name(f"{os.getpid()}-{target.name}")
    subprocess.run([*command, *_FLAGS, *flags, *SOURCES, "-o", draft], check=True)
    draft.replace(target)


def built() -> Path:
    """It is named for its source, so a checkout in which that has changed builds it anew."""
    texts = (source.read_bytes() for source in (*SOURCES, _ENGINE / "views.h"))
    path = _ENGINE / f"compiled-{zlib.crc32(b''.join(texts)):08x}.so"
    if not path.exists():
        compile_to(path)
    return path


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(str(built()))


def call(function: str, struct: ctypes.Structure, *numbers: int) -> int:
    """For a function that takes a struct and then numbers or addresses, all of 64 bits."""
    called = getattr(library(), f"mrweb_{function}")
    called.restype = ctypes.c_int64
    return int(called(ctypes.byref(struct), *map(ctypes.c_int64, numbers)))


def numbers(names: str) -> list[tuple[str, Any]]:
    """Fields of a struct, each a number or an address."""
    return [(name, ctypes.c_int64) for name in names.split()]
