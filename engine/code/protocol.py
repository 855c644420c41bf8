"""What passes between a task and the process that hosts a step's code.

The task sends a pickled `Call`, and then a batch whenever the host asks for one. The host is not
trusted, so it sends only Arrow and JSON, each after a message of one byte that announces it.
"""

from pathlib import Path

import pyarrow as pa

from engine.code.policy import CodePolicy
from engine.frozen import frozen
from engine.ops import CodeContext, Runner

#: From the host: give me a batch; here is one; I have finished; the code failed.
WANT, BATCH, DONE, FAILED = b"w", b"b", b"d", b"f"
#: Starts a message that goes on with JSON: the rows that it has taken, and its counters so far.
PACE = b"p"


@frozen
class Setup:
    """The first thing that a host is told."""

    policy: CodePolicy
    folder: Path
    files: tuple[Path, ...]


@frozen
class Call:
    run: Runner
    context: CodeContext


def encode(batch: pa.RecordBatch) -> memoryview:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return memoryview(sink.getvalue()).cast("B")


def decode(data: bytes) -> pa.RecordBatch:
    return pa.ipc.open_stream(data).read_next_batch()
