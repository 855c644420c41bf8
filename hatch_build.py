"""Puts the engine's compiled library in the wheel."""

import runpy
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parent
BUILDING = runpy.run_path(str(ROOT / "engine/compiled.py"))


class Compiled(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return [] if BUILDING["compiler"]() else ["ziglang"]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        library = BUILDING["built"]()
        if version != "editable":
            build_data["force_include"][str(library)] = str(library.relative_to(ROOT))
            # It is loaded by ctypes, so it serves every version of Python.
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data.update(pure_python=False, tag=f"py3-none-{platform}")
