"""Finding a table by the name that a user gave it."""

from collections.abc import Sequence
from typing import Any

#: Each table's and view's name as SQL, its schema, its own name, and whether that finds it.
TABLES = """
SELECT c.oid::regclass::text, n.nspname::text, c.relname::text, pg_table_is_visible(c.oid),
       has_any_column_privilege(c.oid, 'SELECT') AND NOT c.relispartition
           AND n.nspname NOT IN ('pg_catalog', 'information_schema')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'
ORDER BY 4 DESC, 1
"""
Tables = Sequence[tuple[Any, ...]]


def listed(tables: Tables) -> list[str]:
    return [sql for sql, *_, is_listed in tables if is_listed]


def find(wanted: str, tables: Tables) -> str | None:
    """Its name as SQL. Letter case matters only where it tells two tables apart."""
    for fold in (str, str.lower):
        for sql, schema, table, is_visible, _ in tables:
            names = [sql, f"{schema}.{table}", f'{schema}."{table}"', f'"{schema}"."{table}"']
            names += [table, f'"{table}"'] if is_visible else []
            if fold(wanted) in map(fold, names):
                return str(sql)
    return None


def text_constant(text: str) -> str:
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
