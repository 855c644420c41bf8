"""Writes the first rows of some Parquet row groups as an Arrow stream, up to a size."""

import json
import os
import sys

import pyarrow as pa
import pyarrow.parquet as pq

_BATCH_ROWS = 8


def main(
    source: int, target: int, groups: list[int], columns: list[str] | None, rows: int, size: int
) -> None:
    parquet = pq.ParquetFile(
        os.fdopen(source, "rb"),
        pre_buffer=False,
        buffer_size=2**16,
        coerce_int96_timestamp_unit="us",
    )
    batches = []
    for batch in parquet.iter_batches(_BATCH_ROWS, groups, columns, use_threads=False):
        batches.append(batch)
        rows, size = rows - len(batch), size - batch.get_total_buffer_size()
        if rows <= 0 or size <= 0:
            break
    table = pa.Table.from_batches(batches, None if batches else parquet.schema_arrow)
    with os.fdopen(target, "wb") as file, pa.ipc.new_stream(file, table.schema) as stream:
        stream.write_table(table.combine_chunks())
    print(json.dumps(len(table)))


if __name__ == "__main__":
    main(**json.load(sys.stdin))
