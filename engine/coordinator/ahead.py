"""Unpacks the next few compressed files in threads, while the one before them is divided."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from engine.inputs import InputFile
from engine.inputs.source import Fragment

#: Of a file whose turn has not come. They wait on the disk.
_FRAGMENTS = 4
_MOST_THREADS = 8


class Ahead:
    def __init__(
        self,
        files: Iterable[InputFile],
        divide: Callable[[InputFile], Iterator[Fragment]],
        slots: int,
    ) -> None:
        """`files` are those that will be asked for, in that order."""
        packed = (file for file in files if file.compression and not (file.member or file.remote))
        self._upcoming = itertools.islice(packed, 1, None)
        self._divide = divide
        self._count = min(slots, os.cpu_count() or 1, _MOST_THREADS)
        self._threads = ThreadPoolExecutor(self._count, "unpack")
        self._begun: dict[int, Future[Iterator[Fragment]]] = {}
        self._is_closed = False

    def fragments(self, file: InputFile) -> Iterator[Fragment]:
        begun = self._begun.pop(id(file), None)
        for later in itertools.islice(self._upcoming, self._count - len(self._begun)):
            self._begun[id(later)] = self._threads.submit(self._begin, later)
        return begun.result() if begun else self._divide(file)

    def close(self) -> None:
        """Waits until no thread writes to the scratch folder."""
        self._is_closed = True
        self._threads.shutdown(cancel_futures=True)

    def _begin(self, file: InputFile) -> Iterator[Fragment]:
        rest = self._divide(file)
        first = itertools.takewhile(lambda _: not self._is_closed, rest)
        return itertools.chain(list(itertools.islice(first, _FRAGMENTS)), rest)
