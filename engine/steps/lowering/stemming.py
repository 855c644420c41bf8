"""Snowball stemming, which DuckDB has only as an extension."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import Stemmer

from engine.frozen import frozen
from engine.ops import RECORD, Code, CodeContext, Columns, only
from engine.sql.types import Schema

if TYPE_CHECKING:
    import pyarrow as pa


@frozen
class Stemming:
    column: str
    language: str
    columns: Schema

    def pruned(self, needed: Columns) -> list[Code]:
        if self.column not in needed:
            return []
        carried = only(self.columns | {RECORD: "BIGINT"}, needed)
        return [Code(self, carried, carried, pure=True, is_users=False)]

    def __call__(
        self, batches: "Iterator[pa.RecordBatch]", context: CodeContext
    ) -> "Iterator[pa.RecordBatch]":
        import pyarrow as pa

        stemmer = Stemmer.Stemmer(self.language)
        for batch in batches:
            # Words repeat, so only the distinct ones pass through Python.
            words = batch[self.column].dictionary_encode()
            stems = pa.array(stemmer.stemWords(words.dictionary.to_pylist()), pa.string())
            index = batch.schema.get_field_index(self.column)
            yield batch.set_column(index, self.column, stems.take(words.indices))
