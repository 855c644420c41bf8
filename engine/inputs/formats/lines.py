"""`lines` and `bytes`: a row a line."""

import bisect

from engine.inputs import scanner, streams
from engine.inputs.errors import BadRecord
from engine.inputs.formats.base import Batch, Cell, Found, Parsed, ReadContext, place
from engine.inputs.scanner import BYTES, LINE, Records, Wanted
from engine.inputs.source import Fragment


def parse(context: ReadContext) -> Parsed:
    parsed = Parsed()
    texts = [streams.load(fragment) for fragment in context.fragments]
    bad: list[list[int]] = [[] for _ in texts]
    is_text = context.recipe.format == "lines"
    whole = [Records(0, {"line": Wanted(LINE if is_text else BYTES)})]
    if not (scanned := scanner.scan(texts, None, whole)):
        for index, fragment in enumerate(context.fragments):
            texts[index], bad[index] = _decodable(context, fragment, texts[index], parsed)
        scanned = scanner.scan(texts, None, whole)
    assert scanned

    def find(fragment: int, records: list[int]) -> list[Found]:
        # For each bad line, how many good ones come before it.
        before = [line - n for n, line in enumerate(bad[fragment])]
        lines = (record + bisect.bisect_right(before, record) for record in records)
        return [Found(place(context.fragments[fragment], line), "") for line in lines]

    parsed.texts, counts = texts if is_text else None, scanned.counts
    view, cells = context.view(scanned.tables[0]), {"line": Cell("line")}
    passed = None if any(bad) else list(map(range, counts))
    parsed.batches.append(Batch(context.fragments, view, cells, counts, find, passed=passed))
    parsed.lines = streams.lines_above(context.fragments[-1]) + scanned.line_ends + len(bad[-1])
    return parsed


def _decodable(
    context: ReadContext, fragment: Fragment, text: bytes, parsed: Parsed
) -> tuple[bytes, list[int]]:
    """The lines that are UTF-8, and the numbers of the others, which go to `parsed`."""
    lines = text.splitlines(keepends=True)
    bad = [n for n, line in enumerate(lines) if not streams.is_utf8(line)]
    reason, remedy = streams.undecodable(fragment.file.layout.encoding)
    for n in bad[: context.max_bad - len(parsed.bad_records)]:
        shown = lines[n].rstrip(b"\r\n").decode(errors="backslashreplace")
        parsed.bad_records.append(
            BadRecord(place(fragment, n), shown, reason, None, f"{remedy}, or format: bytes")
        )
    parsed.bad_count += len(bad)
    return b"".join(line.rstrip(b"\r\n") + b"\n" for line in filter(streams.is_utf8, lines)), bad
