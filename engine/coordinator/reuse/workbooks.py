"""Reuses what was detected in workbooks. Of all formats, only they are read whole to be opened."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from engine.coordinator.reuse.memory import Memory
from engine.inputs import InputFile, Source


def opened(
    memory: Memory,
    open_: Callable[[str, tuple[InputFile, ...]], Source],
    settings: str,
    files: tuple[InputFile, ...],
    tag: str | None,
) -> Source:
    key = memory.key(settings, [(f.name, memory.contents.of(f)) for f in files], tag)
    numbers = {file.path: number for number, file in enumerate(files)}

    def numbered(value: Any) -> Any:
        number: Any = type(value) is InputFile and numbers[value.path]
        return replace(value, path=number, remote=None) if type(value) is InputFile else value

    def placed(value: Any) -> Any:
        if type(value) is not InputFile:
            return value
        file = files[int(str(value.path))]
        return replace(value, path=file.path, stamp=file.stamp, remote=file.remote)

    source: Source | None = memory.get(key, placed)
    if source is None:
        source = open_(settings, files)
        for file in files:
            memory.contents.verify(file)
        memory.postponed.append((key, source, [tag] if tag else [], numbered))
    return source
