"""Copies of tables' and queries' rows as Parquet: the first few to check or preview, or all."""

import contextlib
import functools
import math
import tempfile
import threading
import time
import uuid
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from engine.databases.base import Snapshot, Stream, Wanted, module
from engine.errors import stop_if
from engine.frozen import frozen
from engine.sql.arrow import buffered
from engine.storage.connections import Database
from engine.storage.errors import InputError

_ROW_GROUP_BYTES = 2**22
#: More than a preview shows, so that it is known to be a sample.
_SAMPLE_ROWS = 5_000
_SAMPLE_SECONDS = 60


@frozen
class Extract:
    path: Path
    names: tuple[str, ...]
    #: As in `Stream`.
    types: dict[int, str]
    notes: tuple[str, ...]


class Extracts:
    """Gives the first `rows` rows, which it remembers for `seconds`, until `take` has them all."""

    def __init__(self, rows: int = 0, seconds: float = math.inf) -> None:
        self._rows, self._seconds = rows, seconds
        self._kept: dict[Wanted, tuple[Extract, float]] = {}
        self._snapshot: Snapshot | None = None
        self._cancel = threading.Event()

    @functools.cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="mrweb-rows-")

    def of(self, wanted: Wanted) -> Extract:
        for each, (extract, until) in list(self._kept.items()):
            if until < time.monotonic():
                del self._kept[each]
                extract.path.unlink()
        if wanted not in self._kept:
            with snapshot(wanted.database) as taken, taken.read(wanted, self._rows) as stream:
                extract = self._written(stream, Path(self._folder.name))
            self._kept[wanted] = extract, time.monotonic() + self._seconds
        return self._kept[wanted][0]

    def take(self, every: Collection[Wanted], folder: Path) -> dict[Wanted, InputError]:
        """Copies all the rows, in one snapshot of each database, and says what couldn't be read."""
        failed = {}
        for database in dict.fromkeys(wanted.database for wanted in every):
            own = [wanted for wanted in dict.fromkeys(every) if wanted.database == database]
            try:
                with snapshot(database) as self._snapshot:
                    for wanted in own:
                        if error := self._take_one(self._snapshot, wanted, folder):
                            failed[wanted] = error
            except InputError as error:
                failed |= dict.fromkeys(own, error)
        return failed

    def interrupt(self) -> None:
        """Ends `take`, from another thread."""
        self._cancel.set()
        if self._snapshot:
            self._snapshot.interrupt()

    def _take_one(self, taken: Snapshot, wanted: Wanted, folder: Path) -> InputError | None:
        try:
            stop_if(self._cancel)
            with taken.read(wanted, None) as stream:
                self._kept[wanted] = self._written(stream, folder), math.inf
        except InputError as error:
            return error
        return None

    def _written(self, stream: Stream, folder: Path) -> Extract:
        """One row group is written while the next is read, so that the database needn't wait."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        path = folder / f"{uuid.uuid4().hex}.parquet"
        writer: Any = None
        writing: Future[None] | None = None
        with contextlib.ExitStack() as cleanup, ThreadPoolExecutor(1, "extract") as thread:
            for batches in buffered(stream.batches, _ROW_GROUP_BYTES):
                stop_if(self._cancel)
                table = pa.Table.from_batches(batches).rename_columns(stream.names)
                writer = writer or cleanup.enter_context(_writer(pq, path, table.schema))
                if writing:
                    writing.result()
                writing = thread.submit(writer.write_table, table)
            if writing:
                writing.result()
        return Extract(path, tuple(stream.names), stream.types, tuple(stream.notes))


def _writer(parquet: Any, path: Path, schema: Any) -> Any:
    """The file is read once and then deleted, so nothing is spent on making it small."""
    return parquet.ParquetWriter(
        path,
        schema,
        compression="none",
        use_dictionary=False,
        write_statistics=False,
        store_decimal_as_integer=True,
    )


@contextlib.contextmanager
def snapshot(database: Database) -> Iterator[Snapshot]:
    with contextlib.closing(module(database, "reading").connect(database)) as taken:
        yield taken


def tables(database: Database) -> list[str]:
    with snapshot(database) as taken:
        return taken.tables()


#: For checking a draft, and for previewing it.
COLUMNS, SAMPLES = Extracts(0, _SAMPLE_SECONDS), Extracts(_SAMPLE_ROWS, _SAMPLE_SECONDS)
