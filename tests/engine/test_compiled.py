"""The engine's C is safe with memory, and is not only for this processor."""

import os
import subprocess
import sys

import pytest

from engine import compiled

ZIG = [sys.executable, "-m", "ziglang", "cc"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "part", ["inputs.scanner", "task.combiner", "task.matcher", "results.writer"]
)
def test_it_equals_the_careful_paths_under_sanitizers(tmp_path, part):
    """`scripts/search` goes on with other seeds."""
    asked = [*(compiled.compiler() or ["false"]), "-print-file-name=libasan.so"]
    runtime = subprocess.run(asked, capture_output=True, text=True).stdout.strip()
    if not os.path.isabs(runtime):  # noqa: PTH117
        (pytest.fail if os.environ.get("CI") else pytest.skip)("GCC's AddressSanitizer is missing")
    library = tmp_path / "compiled.so"
    flags = "-g -Wall -Wextra -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
    compiled.compile_to(library, *flags.split())
    first = 200 * int(os.environ.get("RANDOM_SEED", 0))
    checked = {
        "LD_PRELOAD": f"{runtime} libstdc++.so.6",
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=8",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
    }
    command = [sys.executable, "-m", "tests.engine.fuzzing", library, part, str(first), "200"]
    done = subprocess.run(command, env=os.environ | checked, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("source", compiled.SOURCES, ids=lambda source: source.name)
def test_it_compiles_for_arm(tmp_path, source):
    flags = ["-target", "aarch64-linux-gnu", "-O2", "-Wall", "-Werror", "-c"]
    subprocess.run([*ZIG, *flags, source, "-o", tmp_path / "arm.o"], check=True)
    assert (tmp_path / "arm.o").read_bytes()[18] == 183  # ELF's number for AArch64
