"""The rows that were added to an output, removed from it and changed, between two runs."""

from pathlib import Path
from tempfile import TemporaryDirectory

from engine.errors import OutputError
from engine.frozen import frozen
from engine.results.parts import MEMORY, NUMBER, Parts, select
from engine.sql.connection import Connection, connect, one_row

MAX_ROWS = 5_000_000
SHOWN = 50

Row = tuple[str | None, ...]


@frozen
class Some:
    count: int
    #: The first few, as text. A changed row has its old values, and then its new ones.
    rows: list[Row]


@frozen
class Differences:
    #: Those that both have. Only they are compared.
    columns: list[str]
    #: What matches a row with its earlier self. Without keys, no row counts as changed.
    keys: list[str]
    added: Some
    removed: Some
    changed: Some
    same: int


def differences(after: Parts, before: Parts) -> Differences:
    if max(before.rows, after.rows) > MAX_ROWS:
        raise OutputError(f"Outputs of up to {MAX_ROWS:,} rows are compared. Join these in a job.")
    old, new = dict(before.columns), dict(after.columns)
    columns = [column for column in new if column in old]
    if not columns:
        raise OutputError("The two outputs have no column in common.")

    def typed(column: str) -> str:
        if old[column] == new[column]:
            return new[column]
        are_numbers = NUMBER.fullmatch(old[column]) and NUMBER.fullmatch(new[column])
        if are_numbers and old[column].endswith("INT") and new[column].endswith("INT"):
            return "HUGEINT"
        return "DOUBLE" if are_numbers else "VARCHAR"

    with TemporaryDirectory(prefix="reading-", dir=after.scratch) as folder:
        folders = [before.folder, after.folder, Path(folder)]
        with connect(folders, MEMORY, Path(folder, "spill")) as connection:
            for table, output, own in (("earlier", before, old), ("later", after, new)):
                values = (
                    f"c{list(own).index(c)}::{typed(c)} AS v{n}" for n, c in enumerate(columns)
                )
                rows = f"SELECT {', '.join(values)} FROM ({select(connection, output)})"
                connection.execute(f"CREATE TABLE {table} AS {rows}")
            keys = [column for column in columns if column in after.keys]
            return _compared(connection, columns, keys, after.rows)


def _compared(
    connection: Connection, columns: list[str], keys: list[str], total: int
) -> Differences:
    def some(query: str) -> Some:
        (count,) = one_row(connection, f"SELECT count(*) FROM ({query})")
        first = f"FROM ({query}) ORDER BY ALL LIMIT {SHOWN}"
        rows = connection.execute(f"SELECT left(COLUMNS(*)::VARCHAR, 500) FROM ({first})")
        return Some(count, rows.fetchall())

    aliases = [f"v{columns.index(key)}" for key in keys]
    repeated = f"SELECT 1 FROM {{}} GROUP BY {', '.join(aliases)} HAVING count(*) > 1 LIMIT 1"
    if keys and any(
        connection.execute(repeated.format(t)).fetchall() for t in ("earlier", "later")
    ):
        keys = []
    connection.execute("CREATE TABLE gone AS FROM earlier EXCEPT ALL FROM later")
    connection.execute("CREATE TABLE come AS FROM later EXCEPT ALL FROM earlier")
    alike = " AND ".join(f"gone.{alias} IS NOT DISTINCT FROM come.{alias}" for alias in aliases)
    on = alike if keys else "false"
    added = some(f"SELECT come.* FROM come ANTI JOIN gone ON {on}")
    removed = some(f"SELECT gone.* FROM gone ANTI JOIN come ON {on}")
    changed = some(f"SELECT gone.*, come.* FROM gone JOIN come ON {on}")
    return Differences(columns, keys, added, removed, changed, total - added.count - changed.count)
