"""The names that `engine` lends to the command line and the web app."""

import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import engine


def test_every_name_loads_and_only_five_are_public():
    names = re.findall(r"(?m)^    from \S+ import (\w+)", Path(engine.__file__).read_text())
    assert "run" in names
    assert all(getattr(engine, name) is not None for name in names)
    assert {module.name for module in pkgutil.iter_modules(engine.__path__)}.isdisjoint(names)
    assert not hasattr(engine, "Coordinator")
    assert engine.__all__ == ["OutputError", "WorkflowError", "deliver", "read", "run"]


def test_a_command_can_start_its_task_process_before_it_loads_the_libraries():
    program = "import sys, engine, mrweb.cli; engine.head_start; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"duckdb", "pyarrow", "pydantic", "django"}.isdisjoint(loaded)
