"""Scripts that decode a file in a process of their own, whose memory the system caps.

A small workbook or Parquet file can stand for gigabytes, and the libraries that read them have no
limit of their own. The scripts import nothing of the engine, so that they start quickly.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import IO, Any

from engine.inputs import limits
from engine.inputs.source import InputFile
from engine.storage.errors import InputError

#: Runs the script that follows a number of bytes. A lower limit that is already set stays.
_CAPPED = """
import contextlib, resource, runpy, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
with contextlib.suppress(ValueError):
    resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
runpy.run_path(sys.argv[2], run_name="__main__")
"""
# Threads and Arrow's own allocator reserve memory that they don't use, which counts.
_FRUGAL = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
_OUT_OF_MEMORY = (b"memory allocation", b"MemoryError", b"bad_alloc", b"malloc of size")


def run_capped(
    script: str, file: InputFile, stored: IO[bytes], to: IO[bytes], **options: Any
) -> Any:
    """Runs a script, which reads `stored` and writes `to`, and gives the JSON that it prints.

    Raises MemoryError where the file needs more than its size allows.
    """
    path = Path(__file__).with_name(f"{script}.py")
    memory = limits.capped_memory(file.size)
    given = json.dumps({"source": stored.fileno(), "target": to.fileno(), **options})
    ended = subprocess.run(
        [sys.executable, "-P", "-c", _CAPPED, str(memory), path],
        input=given.encode(),
        capture_output=True,
        pass_fds=(stored.fileno(), to.fileno()),
        env=os.environ | _FRUGAL,
    )
    if not ended.returncode:
        return json.loads(ended.stdout)
    if ended.returncode < 0 or any(sign in ended.stderr for sign in _OUT_OF_MEMORY):
        raise MemoryError(f"{memory // 2**20:,} MB of memory")
    reason = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise InputError(f"it is damaged ({reason}). Get a whole copy, or save it again.", file.name)
