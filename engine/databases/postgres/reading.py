"""Streams a query's rows by binary COPY, with the types that `columns.py` gives them."""

import contextlib
import datetime
import re
from collections.abc import Iterator
from typing import Any

from engine.databases.base import Snapshot, Stream, Wanted
from engine.databases.postgres import catalog
from engine.databases.postgres.columns import transfer
from engine.errors import choices
from engine.storage.connections import Database
from engine.storage.errors import InputError, driver

adbc = driver("adbc_driver_postgresql.dbapi", "Reading PostgreSQL", "adbc-driver-postgresql")

_BATCH_BYTES = 2**22
#: A preview that is given up on must not leave its query running.
_SAMPLE_SECONDS = 30


def connect(database: Database) -> Snapshot:
    with _worded(database):
        taken = _Postgres(database, adbc.connect(database.url, autocommit=True))
        taken.rows("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        # A scan that joins another's would give the rows in a new order, which can't be reused.
        taken.rows("SET LOCAL synchronize_seqscans = off")
        taken.rows("SET LOCAL DateStyle = ISO")
        taken.rows("SELECT 1")  # the moment is that of the first query
        taken.rows("SAVEPOINT clean")
    return taken


class _Postgres(Snapshot):
    _prepared = 0

    def tables(self) -> list[str]:
        with _worded(self.database):
            return catalog.listed(self.rows(catalog.TABLES))

    @contextlib.contextmanager
    def read(self, wanted: Wanted, limit: int | None) -> Iterator[Stream]:
        try:
            with _worded(self.database):
                yield self._stream(wanted, limit)
        except InputError:
            with contextlib.suppress(adbc.Error):  # so that the next query may still be read
                self.rows("ROLLBACK TO clean")
            raise

    def _stream(self, wanted: Wanted, limit: int | None) -> Stream:
        if limit is not None:
            self.rows(f"SET LOCAL statement_timeout = '{_SAMPLE_SECONDS}s'")
        query = self._of_table(wanted.table) if wanted.table else self._bound(wanted)
        fields = list(self.cursor.adbc_execute_schema(query))
        if not fields:
            raise InputError("it has no columns.")
        columns = [transfer(f"c{n}", field) for n, field in enumerate(fields)]
        aliases = ", ".join(f"c{n}" for n in range(len(columns)))
        self.cursor.adbc_statement.set_options(
            **{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)}
        )
        self.cursor.execute(
            f"SELECT {', '.join(column.sql for column in columns)} FROM (\n{query}\n) "
            f"AS q({aliases}) LIMIT {'ALL' if limit is None else limit}"
        )
        reader = self.cursor.fetch_record_batch()

        def batches() -> Iterator[Any]:
            import pyarrow as pa

            def converted(batch: Any) -> Any:
                arrays = [c.convert(array) for c, array in zip(columns, batch.columns, strict=True)]
                return pa.record_batch(arrays, names=stream.names)

            yield converted(pa.RecordBatch.from_pylist([], reader.schema))
            yield from map(converted, _fetched(reader, self.database))
            stream.types |= {n: type_ for n, c in enumerate(columns) if (type_ := c.declared())}
            stream.notes += (note for column in columns for note in column.notes())

        stream = Stream([field.name for field in fields], batches())
        return stream

    def _of_table(self, table: str) -> str:
        tables = self.rows(catalog.TABLES)
        if (found := catalog.find(table, tables)) is None:
            hint = choices(table, catalog.listed(tables), "tables")
            raise InputError(f"there is no table {table}.{hint}")
        return f"SELECT * FROM {found}"

    def _bound(self, wanted: Wanted) -> str:
        """COPY takes no parameters, so each is bound to a setting that the query then reads.

        Preparing the query gives their types. It also shows that the text is one whole statement,
        which therefore can't reach out of the brackets that it is put in.
        """
        self._prepared += 1
        name, values = f"mrweb_{self._prepared}", [value for _, value in wanted.params]
        declared = f"({', '.join(map(_type_of, values))})" if values else ""
        self.rows(f"PREPARE {name}{declared} AS {wanted.with_placeholders('${}'.format)}")
        types = self.rows(
            "SELECT format_type(t, -1) FROM pg_prepared_statements, "
            f"unnest(parameter_types) WITH ORDINALITY AS p(t, n) WHERE name = '{name}' ORDER BY n"
        )
        for number, value in enumerate(values, 1):
            text = f"{value}+00" if isinstance(value, datetime.datetime) else str(value)
            self.rows(f"SELECT set_config('mrweb.p{number}', $1, true)", text)

        def setting(number: int) -> str:
            (type_,) = types[number - 1]
            return f"CAST((SELECT current_setting('mrweb.p{number}')::{type_}) AS {type_})"

        return wanted.with_placeholders(setting)


def _type_of(value: object) -> str:
    """That of a constant. Text and times take the type of their place, as a quoted one does."""
    if type(value) is int:
        return "integer" if abs(value) < 2**31 else "bigint"
    return {bool: "boolean", float: "numeric", datetime.date: "date"}.get(type(value), "unknown")


def _fetched(reader: Any, database: Database) -> Iterator[Any]:
    import pyarrow as pa

    with _worded(database, OSError, pa.ArrowException):
        yield from reader


@contextlib.contextmanager
def _worded(database: Database, *others: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (adbc.Error, *others) as error:
        text = database.scrubbed(str(error)).partition("Query was:")[0]
        said = re.findall(r"(?:ERROR|FATAL|HINT):  (.*)", text)
        lines = said or [re.sub(r"^\w+: (\[libpq\] )?", "", text).partition("\n")[0]]
        message = " ".join(f"{line.strip().rstrip('.')}." for line in dict.fromkeys(lines))
        raise InputError(f"connection {database.name}: {message}") from None
