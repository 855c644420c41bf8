"""Records of several lines, such as stack traces. Each starts at a line that a pattern finds.

Lines before a file's first such line are a record too. A file is divided only where one starts.
"""

from collections.abc import Callable
from typing import Any

from engine.inputs import limits, streams
from engine.inputs.errors import BadRecord
from engine.inputs.formats.arrow_lines import split_lines
from engine.inputs.formats.base import Batch, Cell, Found, Parsed, ReadContext, place
from engine.inputs.source import Fragment
from engine.storage.errors import InputError

_WINDOW = 2**15


def _starts(lines: Any, pattern: str) -> Any:
    """The numbers of the lines that the pattern finds. Bytes that are not text match nothing."""
    import pyarrow as pa
    import pyarrow.compute as pc

    found = pc.match_substring_regex(lines.view(pa.large_string()), pattern)
    return pc.indices_nonzero(found).cast(pa.int64()).to_numpy()


def next_start(read: Callable[[int, int], bytes], start: int, total: int, pattern: str) -> int:
    """Where the first record begins, from the line at `start` on; or else `total`."""
    size = _WINDOW
    while True:
        window = read(start, size)
        # The last line may not be whole yet.
        whole = window[: max(window.rfind(b"\n"), window.rfind(b"\r")) + 1]
        for number in _starts(split_lines([whole])[0], pattern)[:1]:
            return start + sum(map(len, whole.splitlines(keepends=True)[:number]))
        if start + size >= total:
            return total
        if size > 2 * limits.LINE_BYTES:
            return start + size  # the reader refuses this fragment, and can say which record it is
        size *= 2


def parse(context: ReadContext) -> Parsed:
    import pyarrow as pa

    parsed, records, firsts = Parsed(), [], []
    for fragment in context.fragments:
        text = streams.load(fragment)
        own, first = _joined(text, fragment)
        if not streams.is_utf8(text):
            own, first = _without_undecodable(own, first, fragment, context, parsed)
        records.append(own.view(pa.large_string()))
        firsts.append(first)
        parsed.lines = streams.lines_above(fragment) + streams.count_lines(text)

    def find(fragment: int, wanted: list[int]) -> list[Found]:
        own = context.fragments[fragment]
        return [Found(place(own, int(firsts[fragment][record])), "") for record in wanted]

    view = context.view(pa.table({"line": pa.chunked_array(records)}))
    counts, cells = list(map(len, records)), {"line": Cell("line")}
    parsed.batches.append(Batch(context.fragments, view, cells, counts, find, passed=firsts))
    return parsed


def _joined(text: bytes, fragment: Fragment) -> tuple[Any, Any]:
    """The records, and for each the number of lines before it."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    lines, _ = split_lines([text])
    bounds = np.union1d(_starts(lines, str(fragment.file.layout.record_start)), [0, len(lines)])
    grouped = pa.LargeListArray.from_arrays(pa.array(bounds, pa.int64()), lines)
    records = pc.binary_join(grouped, pa.scalar(b"\n", pa.large_binary()))
    for number in np.flatnonzero(pc.binary_length(records).to_numpy() > limits.LINE_BYTES)[:1]:
        where = place(fragment, int(bounds[number]))
        raise InputError(
            f"the record that starts here is longer than the limit of {limits.LINE_BYTES >> 20} MB."
            " Check that record_start finds each record's first line.",
            where.file,
            where.line,
            where.relative,
        )
    return records, bounds[:-1]


def _without_undecodable(
    records: Any, firsts: Any, fragment: Fragment, context: ReadContext, parsed: Parsed
) -> tuple[Any, Any]:
    good = [streams.is_utf8(record) for record in records.to_pylist()]
    bad = [number for number, is_good in enumerate(good) if not is_good]
    reason, remedy = streams.undecodable(fragment.file.layout.encoding)
    for number in bad[: context.max_bad - len(parsed.bad_records)]:
        text = records[number].as_py().decode(errors="backslashreplace")
        where = place(fragment, int(firsts[number]))
        parsed.bad_records.append(BadRecord(where, text, reason, None, remedy))
    parsed.bad_count += len(bad)
    return records.filter(good), firsts[good]
