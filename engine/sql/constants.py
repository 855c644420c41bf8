"""Refuses constants such as `repeat('x', 2000000000)`, before DuckDB is asked for their type.

DuckDB computes a call's constant arguments while it binds the call, and outside its memory limit.
So a constant that might be large is first computed in a process that has limits of its own.
"""

import functools
import re
import subprocess
import sys

from engine import limits
from engine.errors import Invalid, shorten
from engine.sql import syntax
from engine.sql.expressions import effects_of
from engine.sql.functions import GROWING
from engine.sql.syntax import Node

_LARGE_NUMBER = re.compile(r"\d{5}|\d[e_]|0x", re.IGNORECASE)
#: The trial's exit status for what can't stand alone, such as a window function.
_UNBOUND = 3
_TRIAL = f"""
import resource, sys, duckdb, psutil
connection = duckdb.connect(config={{"threads": 1, "enable_external_access": False}})
memory = psutil.Process().memory_info().vms + {limits.CONSTANT_BYTES} * 8
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_CPU, (3, 3))
try:
    query = "SELECT strlen(CAST(" + sys.stdin.buffer.read().decode() + " AS VARCHAR))"
    sys.exit((connection.execute(query).fetchall()[0][0] or 0) > {limits.CONSTANT_BYTES})
except (duckdb.BinderException, duckdb.CatalogException):
    sys.exit({_UNBOUND})
except duckdb.Error as error:
    sys.exit("Out of Memory" in str(error) or "alloc" in str(error))
"""


def refuse_huge_constants(node: Node) -> None:
    parts = list(syntax.walk(node))
    if not any(p["class"] == "LAMBDA" or syntax.function_name(p) in GROWING for p in parts):
        return
    if node["class"] != "LAMBDA" and not syntax.free_names(node) and not effects_of(node):
        sql = syntax.render(node)
        one_call = sum(part["class"] == "FUNCTION" for part in parts) == 1
        if one_call and len(sql) < 200 and not _LARGE_NUMBER.search(sql):
            return
        if (status := _trial(sql)) == 0:
            return
        if status != _UNBOUND:
            raise Invalid(
                f"{shorten(sql, 80)} needs a constant of more than {limits.CONSTANT_BYTES >> 20} "
                "MiB, or takes too long to compute. Make it smaller."
            )
    for child in syntax.children(node):
        refuse_huge_constants(child)


@functools.lru_cache(maxsize=1024)
def _trial(sql: str) -> int:
    command = [sys.executable, "-P", "-c", _TRIAL]
    return subprocess.run(command, input=sql.encode(), capture_output=True).returncode
