"""Reuses the text of files that must be decoded from their start: compressed ones, workbooks, …

Two kinds of entry serve. A file's *division* lists its fragments, so that their results can be
looked up with no decoding at all. A fragment's *text* is for the jobs whose results are not found.
JSON is slow even as text, so for those jobs there are also the *columns* that were last parsed.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from engine.coordinator.reuse.memory import Memory, settings_of
from engine.inputs import Changed, InputFile, Source, Split
from engine.inputs.source import Fragment
from engine.ops import Columns
from engine.task.messages import ParsedRows

#: Text is kept only for an input that would take less than this share of the cache.
_TEXT_SHARE = 1 / 2


@dataclass
class Unpacking:
    memory: Memory
    source: Source
    tags: list[str]
    #: What else the division depends on.
    size: int
    divide: Callable[[InputFile], Iterator[Fragment]]
    _keys: list[str] = field(default_factory=list)
    #: The last fragment that was decoded for want of its text, and those that follow it.
    _open: tuple[Fragment, Iterator[Fragment]] | None = None

    def fragments(self, file: InputFile) -> Iterator[Fragment]:
        """As `divide`, but a fragment whose division is known has no text until it is `filled`."""
        if not (self.memory.cache.limit and self.source.is_streamed(file)):
            yield from self.divide(file)
        elif division := self.memory.get(self._key(file)):
            for fragment in (Fragment(file, *fields) for fields in division):
                self.memory.cache.touch([self._key(file, fragment.start)])
                yield fragment
        else:
            division = []
            for f in self._decoded(file):
                division.append(
                    (f.start, f.end, f.stored_bytes, f.first, f.last, True, (), f.lines_before)
                )
                yield f
            self.memory.cache.put(self._key(file), division, self.tags)

    def filled(self, split: Split) -> tuple[Split, int]:
        """The split with all its text, and the stored bytes for which that came from the cache."""
        fragments, reused = list(split.fragments), 0
        for number, fragment in enumerate(fragments):
            if fragment.is_streamed and not fragment.chunks:
                chunks = self.memory.get(self._key(fragment.file, fragment.start))
                reused += fragment.stored_bytes if chunks else 0
                fragments[number] = (
                    replace(fragment, chunks=chunks) if chunks else self._to(fragment)
                )
        return replace(split, fragments=tuple(fragments)), reused

    def parsed(self, split: Split, wanted: Columns) -> ParsedRows | bool:
        """For `Task.parsed`."""
        if self.source.format not in ("json", "jsonl") or not self._keeps_text:
            return False
        found: ParsedRows | None = self.memory.get(self._columns_key(split))
        return found if found and wanted <= found.columns.keys() else True

    def keep(self, split: Split, parsed: ParsedRows) -> None:
        for fragment in split.fragments:
            self.memory.contents.verify(fragment.file, *fragment.stored_range)
        self.memory.cache.put(self._columns_key(split), parsed, self.tags)

    def take_keys(self) -> list[str]:
        """Those used since the last call. Other threads may be adding more."""
        taken = self._keys[:]
        del self._keys[: len(taken)]
        return taken

    @functools.cached_property
    def _keeps_text(self) -> bool:
        return self.source.estimated_size <= self.memory.cache.limit * _TEXT_SHARE

    def _columns_key(self, split: Split) -> str:
        fragments = [(self.memory.bytes_of(f), settings_of(f.file)) for f in split.fragments]
        self._keys.append(key := self.memory.key(split.recipe, fragments, self.tags))
        return key

    def _to(self, wanted: Fragment) -> Fragment:
        if (
            not self._open
            or self._open[0].file != wanted.file
            or self._open[0].start >= wanted.start
        ):
            self._open = wanted, self._decoded(wanted.file)
        self._open = wanted, self._open[1]
        for fragment in self._open[1]:
            if fragment.start == wanted.start:
                return fragment
            fragment.release()
        raise Changed(wanted.file)

    def _decoded(self, file: InputFile) -> Iterator[Fragment]:
        self._key(file)  # the bytes are hashed before they are read, and compared after
        for fragment in self.divide(file):
            self.memory.contents.verify(file)
            if self._keeps_text:
                self.memory.cache.put(self._key(file, fragment.start), fragment.chunks, self.tags)
            yield fragment

    def _key(self, file: InputFile, start: int | None = None) -> str:
        settings = replace(settings_of(file), constants=())
        contents = self.memory.contents.of(file)
        key = self.memory.key(self.source.format, settings, contents, self.size, self.tags, start)
        self._keys.append(key)
        return key
