"""What holds for every process that the engine starts: its environment, memory and end."""

import contextlib
import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING

from engine import faults

if TYPE_CHECKING:
    import psutil

#: Tasks and users' code see only these, so that the server's secrets stay out of them.
_PASSED_ON = (
    "PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TMPDIR", "PYTHONPATH", "VIRTUAL_ENV",
    "LD_LIBRARY_PATH", faults.VARIABLE,
)  # fmt: skip
_SET = {
    "TZ": "UTC",
    "PYTHONHASHSEED": "0",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Arrow and DuckDB use each other's freed memory, which the system would have to clear again.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(192 << 20),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    # DuckDB's own allocator would give back after a second what the next task needs again.
    "DUCKDB_JE_MALLOC_CONF": "dirty_decay_ms:20000",
}
#: Allowed beyond a task's memory, for Python and its libraries.
MEMORY_MARGIN = 256 << 20


def environment() -> dict[str, str]:
    return {key: os.environ[key] for key in _PASSED_ON if key in os.environ} | _SET


def over_memory(pid: int, memory: int, with_children: bool) -> str | None:
    """A message, if a process and its descendants hold more than `memory` and the margin."""
    with contextlib.suppress(OSError):  # most checks can end here, and psutil is slow to load
        pages = int(Path(f"/proc/{pid}/statm").read_bytes().split()[1])
        if not with_children and pages * os.sysconf("SC_PAGE_SIZE") <= memory:
            return None
    import psutil

    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        family = [root, *(root.children(recursive=True) if with_children else ())]
        # Forks share most of their pages. Counting each page once is slow, so that comes second.
        for measure in (lambda p: p.memory_info().rss, _own_memory):
            held = 0
            for member in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    held += measure(member)
            if held <= memory + MEMORY_MARGIN:
                return None
        return (
            f"a task went over the memory limit of {memory / 1e6:,.0f} MB. Hold fewer rows at once."
        )
    return None


def _own_memory(process: "psutil.Process") -> int:
    import psutil

    try:
        memory = process.memory_full_info()
    except psutil.AccessDenied:
        return int(process.memory_info().rss)
    return int(getattr(memory, "pss", memory.uss))


def ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by a signal ({signal.strsignal(-status)})"
