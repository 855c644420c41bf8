"""Reuses the slow parts of opening an input: reading workbooks, and searching tables for totals."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from engine.coordinator.reuse.memory import Memory
from engine.frozen import frozen
from engine.inputs import InputFile

T = TypeVar("T")


@frozen
class Recalling:
    """A `Recall` that looks in the cache."""

    memory: Memory
    tag: str | None

    def __call__(self, find: Callable[[], T], facts: object, files: Sequence[InputFile] = ()) -> T:
        memory, tags = self.memory, [self.tag] if self.tag else []
        key = memory.key(facts, [(file.name, memory.contents.of(file)) for file in files], tags)
        numbers = {file.path: number for number, file in enumerate(files)}

        def numbered(value: Any) -> Any:
            number: Any = type(value) is InputFile and numbers[value.path]
            return replace(value, path=number, remote=None) if type(value) is InputFile else value

        def placed(value: Any) -> Any:
            if type(value) is not InputFile:
                return value
            file = files[int(str(value.path))]
            return replace(value, path=file.path, stamp=file.stamp, remote=file.remote)

        found: T | None = memory.get(key, placed)
        if found is None:
            found = find()
            for file in files:
                memory.contents.verify(file)
            memory.postponed.append((key, found, tags, numbered))
        return found
