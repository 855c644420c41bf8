"""Passes a task's lines through a script, a block at a time."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engine.code.streaming.keys import Keys, KeySeparator
from engine.code.streaming.process import Script
from engine.errors import shorten
from engine.ops import CodeContext, CodeError
from engine.sql.arrow import joined_bytes

if TYPE_CHECKING:
    import pyarrow as pa

LINE = "line"
#: A script's output is gathered up to this size, however it trickles in.
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Piping:
    """Takes a column of lines, and gives the script's lines with any columns that `keys` adds."""

    #: Without one, the lines pass as they are.
    script: Script | None
    cut: KeySeparator
    #: What the next reader expects between key and value.
    joint: bytes
    keys: Keys | None = None

    def __call__(
        self, batches: "Iterator[pa.RecordBatch]", context: CodeContext
    ) -> "Iterator[pa.RecordBatch]":
        import pyarrow as pa

        incoming = (batch[0].cast(pa.binary()).fill_null(b"") for batch in batches if len(batch))
        for lines in self._through_script(incoming, context):
            columns = self.keys.columns(self.cut.key(lines)) if self.keys else {}
            columns[LINE] = self.cut.rejoined(lines, self.joint)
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
        # Given nothing, many a combiner would still print its last group.
        if first or self.script.role != "combiner":
            blocks = (
                joined_bytes(pc.binary_join_element_wise(lines, b"", b"\n"))
                for lines in itertools.chain(first, incoming)
            )
            with contextlib.closing(self.script.run(blocks, context)) as chunks:
                yield from map(_lines, _whole_lines(chunks))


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
