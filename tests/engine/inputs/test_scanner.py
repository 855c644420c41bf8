"""The scanner takes all that is plain, and nothing that the careful rules read otherwise."""

import os
import subprocess
import sys

import pytest

from engine.inputs.formats.csv import careful
from engine.inputs.scanner import building
from tests.engine.inputs.scanning import open_at, scan_source

ZIG = [sys.executable, "-m", "ziglang", "cc"]


@pytest.mark.slow
def test_it_equals_the_careful_path_under_sanitizers(tmp_path):
    """`scripts/search` goes on with other seeds."""
    asked = [*(building.compiler() or ["false"]), "-print-file-name=libasan.so"]
    runtime = subprocess.run(asked, capture_output=True, text=True).stdout.strip()
    if not os.path.isabs(runtime):  # noqa: PTH117
        (pytest.fail if os.environ.get("CI") else pytest.skip)("GCC's AddressSanitizer is missing")
    library = tmp_path / "scanner.so"
    flags = "-g -Wall -Wextra -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
    building.compile_to(library, *flags.split())
    first = 200 * int(os.environ.get("RANDOM_SEED", 0))
    checked = {
        "LD_PRELOAD": f"{runtime} libstdc++.so.6",
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=8",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
    }
    command = [sys.executable, "-m", "tests.engine.inputs.fuzzing", library, str(first), "200"]
    done = subprocess.run(command, env=os.environ | checked, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_it_compiles_for_arm(tmp_path):
    flags = ["-target", "aarch64-linux-gnu", "-O2", "-Wall", "-Werror", "-c"]
    subprocess.run([*ZIG, *flags, building.SOURCE, "-o", tmp_path / "arm.o"], check=True)
    assert (tmp_path / "arm.o").read_bytes()[18] == 183  # ELF's number for AArch64


def test_a_point_is_not_plain_beside_decimal_commas(scan):
    assert scan("k;v\na;1,5\nb;\nc;-2\nd;1.500\n", decimal=",").column("v") == [1.5, None, -2, 1500]


def test_a_wide_table_with_a_late_odd_value_stays_on_the_fast_path(save, scratch, monkeypatch):
    header, row = ",".join(f"c{n}" for n in range(400)), ",".join(["7"] * 399)
    source = open_at(save(f"{header}\n" + f"1,{row}\n" * 1500 + f"NA,{row}\n"))
    monkeypatch.delattr(careful, "_careful")
    result = scan_source(source, scratch)
    assert result.column("c0") == [1] * 1500 + [None]
    assert result.column("c399") == [7] * 1501
