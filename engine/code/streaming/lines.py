"""Passes a task's lines through a script, a block at a time."""

import codecs
import contextlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from engine.code.streaming.aggregate import Aggregate
from engine.code.streaming.keys import Keys, KeySeparator
from engine.code.streaming.process import Script
from engine.errors import shorten
from engine.frozen import frozen
from engine.ops import CodeContext, CodeError
from engine.sql.arrow import defer_pandas, joined_bytes

if TYPE_CHECKING:
    import pyarrow as pa

LINE = "line"
#: A script's output is gathered up to this size, however it trickles in.
_BLOCK_BYTES = 1 << 20


@frozen
class Rejoining:
    """Where a line's key ends, and what the next reader expects between key and value."""

    cut: KeySeparator
    #: None leaves the key out.
    joint: bytes | None
    #: A line without a value gets the joint too.
    always: bool = True

    def __call__(self, lines: "pa.Array") -> "pa.Array":
        if self.joint is None:
            return self.cut.value(lines)
        return self.cut.rejoined(lines, self.joint, self.always)


@frozen
class Piping:
    """Takes a column of lines, and gives the script's lines with any columns that `keys` adds."""

    role: str
    #: Without one, the lines pass as they are.
    script: Script | Aggregate | None
    after: Rejoining | None
    keys: Keys | None = None
    before: Rejoining | None = None

    def __call__(
        self, batches: "Iterator[pa.RecordBatch]", context: CodeContext
    ) -> "Iterator[pa.RecordBatch]":
        import pyarrow as pa

        defer_pandas(runs_users_python=False)
        incoming: Iterator[pa.Array]
        incoming = (batch[0].cast(pa.binary()).fill_null(b"") for batch in batches if len(batch))
        if self.role == "mapper" and not (context.span and context.span[0]):
            incoming = _without_mark(incoming)
        if self.before:
            incoming = map(self.before, incoming)
        for lines in self._through_script(incoming, context):
            columns = (
                self.keys.columns(self.after.cut.key(lines)) if self.keys and self.after else {}
            )
            columns[LINE] = self.after(lines) if self.after else lines
            if context.template[LINE].type == pa.string():
                columns[LINE] = _as_text(columns[LINE])
            yield pa.record_batch(columns)

    def _through_script(
        self, incoming: "Iterator[pa.Array]", context: CodeContext
    ) -> "Iterator[pa.Array]":
        import pyarrow.compute as pc

        if self.script is None:
            yield from incoming
            return
        first = list(itertools.islice(incoming, 1))
        blocks = (
            joined_bytes(pc.binary_join_element_wise(lines, b"", b"\n"))
            for lines in itertools.chain(first, incoming)
        )
        if first or self.role == "mapper":
            with contextlib.closing(self.script.run(blocks, context)) as chunks:
                yield from map(_lines, _whole_lines(chunks))
        elif self.role == "reducer":
            # Hadoop starts it all the same, but drops its lines and counters. No combiner starts.
            for _ in self.script.run(blocks, replace(context, counters={})):
                pass


def _without_mark(arrays: "Iterator[pa.Array]") -> "Iterator[pa.Array]":
    """The lines, without a byte order mark at the start of the first."""
    import pyarrow as pa

    for lines in itertools.islice(arrays, 1):
        if (first := lines[0].as_py()).startswith(codecs.BOM_UTF8):
            bare = pa.array([first.removeprefix(codecs.BOM_UTF8)], pa.binary())
            lines = pa.concat_arrays([bare, lines[1:]])
        yield lines
    yield from arrays


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    held = bytearray()
    for chunk in chunks:
        held += chunk
        if len(held) >= _BLOCK_BYTES and b"\n" in chunk:
            end = held.rfind(b"\n") + 1
            yield bytes(held[:end])
            del held[:end]
    if held:
        yield bytes(held)


def _lines(block: bytes) -> "pa.Array":
    import pyarrow as pa
    import pyarrow.compute as pc

    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = pc.split_pattern(pa.array([block], pa.binary()), b"\n").values
    return lines[:-1] if block.endswith(b"\n") else lines


def _as_text(lines: "pa.Array") -> "pa.Array":
    import pyarrow as pa

    try:
        return lines.cast(pa.string())
    except pa.ArrowInvalid:
        bad = next(
            line for line in lines.to_pylist() if line.decode(errors="ignore").encode() != line
        )
        raise CodeError(
            f"a script wrote a line that is not UTF-8: {shorten(repr(bad)[1:])}. "
            "To pass any bytes through, give the input format: bytes."
        ) from None
