"""Tables of an input's rows, kept between previews."""

import functools
import itertools
import tempfile
from collections import OrderedDict
from collections.abc import Callable, Generator, Hashable
from pathlib import Path

from engine import inputs
from engine.sql.connection import Connection, connect

SAMPLE_ROWS = 2_000
_CHUNK_BYTES = 4 << 20
_KEPT = 32
_MEMORY = 1 << 30


class Samples:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="mrweb-preview-")
        self.scratch = Path(self._folder.name).resolve()
        self.database = connect([self.scratch], _MEMORY, self.scratch / "spill")
        self._tables: OrderedDict[Hashable, str] = OrderedDict()
        self._numbers = itertools.count()

    def kept(self, connection: Connection, key: Hashable, rows: Callable[[], str]) -> str:
        """A table of these rows, which are only asked for if it isn't there yet."""
        if key not in self._tables:
            table = f"sample_{next(self._numbers)}"
            connection.execute(f"CREATE TABLE {table} AS FROM {rows()}")
            self._tables[key] = table
        self._tables.move_to_end(key)
        return self._tables[key]

    def trim(self) -> None:
        while len(self._tables) > _KEPT:
            self.database.execute(f"DROP TABLE {self._tables.popitem(last=False)[1]}")

    def first_rows(self, connection: Connection, source: inputs.Source) -> str:
        def rows() -> str:
            return inputs.sample(connection, source, SAMPLE_ROWS, self.scratch).rows()

        return self.kept(connection, (source.recipe, source.files), rows)

    def chunks(self, connection: Connection, source: inputs.Source) -> Generator[str, None, None]:
        """The whole input, a little at a time. What can't be read is passed over."""
        for split in inputs.plan_splits(source, _CHUNK_BYTES, self.scratch):
            try:
                reading = inputs.read_split(
                    connection, split, list(source.columns), numbered=False, max_bad=SAMPLE_ROWS
                )
            except (inputs.CutInsideRecord, inputs.Widen):
                continue
            finally:
                split.release()
            try:
                yield reading.rows()
            finally:
                reading.close()


@functools.cache
def samples() -> Samples:
    return Samples()
