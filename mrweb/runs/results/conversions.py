"""Bounds the memory of converted downloads, each of which holds a DuckDB until it ends.

A few keep pace with their clients, and need no disk. Any more are spooled: converted at full speed
into a temporary file, which all who want the same download follow as it grows.
"""

import os
import tempfile
import threading
from collections.abc import Callable, Generator, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from django.conf import settings

Chunks = Generator[bytes, None, None]

CHUNK = 2**18
_paced = threading.Semaphore(4)
_writers = ThreadPoolExecutor(2, "spool")
_spools: dict[Hashable, "Spool"] = {}
_lock = threading.Lock()


class Spool:
    """The file has no name, and goes when its writer and its last reader let go of it."""

    def __init__(self, convert: Callable[[], Chunks]) -> None:
        self.readers = 1
        self._file = tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR)  # noqa: SIM115
        self._grown = threading.Event()
        self._writing = _writers.submit(self._write, convert)
        self._writing.add_done_callback(lambda _: self._grown.set())

    def _write(self, convert: Callable[[], Chunks]) -> None:
        with closing(convert()) as chunks:
            while self.readers and (chunk := next(chunks, None)) is not None:
                self._file.write(chunk)
                self._file.flush()
                grown, self._grown = self._grown, threading.Event()
                grown.set()

    def read(self) -> Chunks:
        """While it waits it gives empty chunks, so that the server can see that a client left."""
        at = 0
        while True:
            grown, ended = self._grown, self._writing.done()
            chunk = os.pread(self._file.fileno(), CHUNK, at)
            at += len(chunk)
            if not chunk:
                if ended:
                    return self._writing.result()
                grown.wait(1)
            yield chunk

    def close(self) -> None:
        self._writing.cancel()
        self._writing.add_done_callback(lambda _: self._file.close())


def bounded(key: Hashable, convert: Callable[[], Chunks]) -> Chunks:
    """The chunks of `convert`. Equal keys stand for equal bytes."""
    if _paced.acquire(blocking=False):
        try:
            return (yield from convert())
        finally:
            _paced.release()
    with _lock:
        if spool := _spools.get(key):
            spool.readers += 1
        else:
            spool = _spools[key] = Spool(convert)
    try:
        yield from spool.read()
    finally:
        with _lock:
            spool.readers -= 1
            if not spool.readers:
                _spools.pop(key).close()
