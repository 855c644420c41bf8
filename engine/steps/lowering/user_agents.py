"""The browser, system and device that a User-Agent header tells of, by the rules of ua-parser."""

import functools
import importlib.metadata
from collections.abc import Iterator, Mapping
from dataclasses import field
from typing import TYPE_CHECKING

from engine.frozen import frozen
from engine.ops import RECORD, Code, CodeContext, Columns, only
from engine.sql.types import Schema

if TYPE_CHECKING:
    import pyarrow as pa

PARTS = ("browser", "browser_version", "os", "os_version", "device")
#: Real headers are far shorter, and some rules take quadratic time.
_LONGEST = 1_000


@frozen
class UserAgents:
    column: str
    #: The columns that it makes, each with its name among PARTS.
    parts: Mapping[str, str]
    columns: Schema
    #: Other rules may give other rows, so their version is a part of the digest.
    rules: str = field(default_factory=lambda: importlib.metadata.version("ua-parser-builtins"))

    def pruned(self, needed: Columns) -> list[Code]:
        made = {column: "VARCHAR" for column in self.parts if column in needed}
        if not made:
            return []
        carried = only(self.columns | {RECORD: "BIGINT"}, needed - set(made) | {self.column})
        return [Code(self, carried, carried | made, pure=True, is_users=False)]

    def __call__(
        self, batches: "Iterator[pa.RecordBatch]", context: CodeContext
    ) -> "Iterator[pa.RecordBatch]":
        import pyarrow as pa

        for batch in batches:
            # Headers repeat, so only the distinct ones pass through Python.
            headers = batch[self.column].dictionary_encode()
            parsed = [_parsed(header[:_LONGEST]) for header in headers.dictionary.to_pylist()]
            columns = dict(zip(batch.column_names, batch.columns, strict=True))
            for column, part in self.parts.items():
                values = pa.array([each[part] for each in parsed], pa.string())
                columns[column] = values.take(headers.indices)
            carried = {f.name: f for f in batch.schema if f.name not in self.parts}
            fields = [carried.get(c) or pa.field(c, pa.string()) for c in columns]
            yield pa.record_batch(list(columns.values()), pa.schema(fields))


@functools.lru_cache(maxsize=50_000)
def _parsed(header: str) -> dict[str, str | None]:
    import ua_parser

    found = ua_parser.parse(header)
    values: list[str | None] = []
    for software in (found.user_agent, found.os):
        version = ".".join(filter(None, (software.major, software.minor))) if software else ""
        values += [software.family if software else None, version or None]
    return dict(zip(PARTS, [*values, found.device.family if found.device else None], strict=True))
