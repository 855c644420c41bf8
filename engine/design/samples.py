"""Tables of an input's rows, kept between previews."""

import contextlib
import functools
import itertools
import tempfile
from collections import OrderedDict
from collections.abc import Callable, Generator, Hashable
from pathlib import Path

from engine import inputs
from engine.design.places import PLACES, places
from engine.sql.connection import Connection, connect, one_row

SAMPLE_ROWS = 2_000
#: The most that are read from each place, of which the sample takes some.
_PLACE_ROWS = 200_000 // PLACES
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
        #: The samples that hold every row of their input.
        self.whole: set[str] = set()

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

    def of(self, connection: Connection, source: inputs.Source) -> str:
        """A table of rows from all over the input, in its order. Bad records are left out."""
        is_whole = False

        def rows() -> str:
            nonlocal is_whole
            first = inputs.sample(connection, source, SAMPLE_ROWS + 1, self.scratch)
            connection.execute(f"CREATE OR REPLACE TEMP TABLE drawn AS FROM {first.rows()}")
            first.close()
            (count,) = one_row(connection, "SELECT count(*) FROM drawn")
            is_small = source.estimated_size <= _CHUNK_BYTES
            if is_small and count == first.records <= SAMPLE_ROWS:
                is_whole = True
            elif self._draw(connection, source):
                # By a hash, since every nth row could be of one kind.
                chosen = f"SELECT rowid FROM spread ORDER BY hash(rowid) LIMIT {SAMPLE_ROWS}"
                return f"(FROM spread WHERE rowid IN ({chosen}) ORDER BY rowid)"
            return f"(FROM drawn LIMIT {SAMPLE_ROWS})"

        table = self.kept(connection, (source.recipe, source.files), rows)
        if is_whole:
            self.whole.add(table)
        return table

    def _draw(self, connection: Connection, source: inputs.Source) -> bool:
        """Fills `spread` from each place that can be read, and says whether it has rows."""
        connection.execute("CREATE OR REPLACE TEMP TABLE spread AS FROM drawn LIMIT 0")
        for fragment in places(source, self.scratch):
            split = inputs.Split(source.recipe, (fragment,))
            with contextlib.ExitStack() as cleanup:
                cleanup.callback(split.release)
                if source.format != "parquet" and fragment.end - fragment.start > _CHUNK_BYTES:
                    continue  # a huge record, of which a few would fill the memory
                cleanup.enter_context(contextlib.suppress(inputs.CutInsideRecord, inputs.Widen))
                reading = inputs.read_split(
                    connection, split, list(source.columns), numbered=False, max_bad=_PLACE_ROWS
                )
                cleanup.callback(reading.close)
                connection.execute(f"INSERT INTO spread FROM {reading.rows()} LIMIT {_PLACE_ROWS}")
        return bool(one_row(connection, "SELECT count(*) FROM spread")[0])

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
