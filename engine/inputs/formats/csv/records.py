"""The grammar of separated text.

A record is *clean* when every CSV parser agrees on what it means. Clean records go to Arrow as
they are. The rest are taken apart here, then rewritten or rejected, so that a record
means the same whichever split and parser it meets.
"""

import functools
import re
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

from engine.inputs import limits
from engine.inputs.source import Dialect

UNCLOSED = "a quote opens a field and never closes. Close it, or set quote: none"
OVERRUN = "a quoted field has text after its closing quote. Mend it, or set quote: none"
TOO_WIDE = f"it has over {limits.FIELDS:,} fields"

_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n|\Z)")


class Record(NamedTuple):
    start: int
    end: int
    #: An empty field is None unless it is quoted.
    fields: list[bytes | None]
    error: str | None = None


def pattern(characters: bytes) -> str:
    """Characters as both Python's patterns and RE2's take them literally."""
    return "".join(f"\\x{byte:02x}" for byte in characters)


def records(data: bytes, dialect: Dialect, position: int = 0) -> Iterator[Record]:
    while position < len(data):
        record = record_at(data, position, dialect)
        yield record
        position = record.end


def record_at(data: bytes, start: int, dialect: Dialect) -> Record:
    """The record at a position. A malformed one stops at the end of the bad field's line."""
    line, blanks = _line_at(data, start), dialect.blanks
    # Splitting is quicker than matching, and does as well up to the first quote.
    plain = line[1].partition(dialect.quote)[0] if dialect.quote else line[1]
    texts = plain.split(dialect.separator, limits.FIELDS)
    if len(texts) > limits.FIELDS:
        return Record(start, line.end(), [], TOO_WIDE)
    fields = [text.strip(blanks) or None for text in texts]
    if start + len(plain) == line.end(1):
        return Record(start, line.end(), fields)
    del fields[-1]
    position = start + len(plain) - len(texts[-1])
    field, quoted, escaped = _grammar(dialect)
    while (match := field.match(data, position)) and match.end() - start <= limits.LINE_BYTES:
        if len(fields) == limits.FIELDS:
            return Record(start, _line_at(data, position).end(), [], TOO_WIDE)
        inside, bare, after = match.groups()
        if inside is None:
            fields.append(bare.rstrip(blanks) if bare else None)
        else:
            fields.append(escaped.sub(rb"\1", inside) if escaped.search(inside) else inside)
        position = match.end()
        if after != dialect.separator:
            return Record(start, position, fields)
    closed = quoted.match(data, position, start + limits.LINE_BYTES)
    return Record(start, _line_at(data, position).end(), fields, OVERRUN if closed else UNCLOSED)


def _line_at(data: bytes, position: int) -> re.Match[bytes]:
    line = _LINE.match(data, position)
    assert line
    return line


@functools.cache
def _grammar(dialect: Dialect) -> tuple[re.Pattern[bytes], ...]:
    s, q, e = pattern(dialect.separator), pattern(dialect.quote), pattern(dialect.escape)
    blanks = f"[{pattern(dialect.blanks)}]*+"
    pair = f"{e}(?s:.)|{q}{q}" if e else q + q
    quoted = f"{q}([^{q}{e}]*+(?:(?:{pair})[^{q}{e}]*+)*){q}(?!{q})"
    field = rf"{blanks}(?:{quoted}{blanks}|([^{s}{q}\r\n][^{s}\r\n]*+)?)({s}|\r\n?|\n|\Z)"
    escaped = f"(?:{e}|{q}(?={q}))([{q}{e}])" if e else f"{q}({q})"
    return tuple(re.compile(text.encode()) for text in (field, blanks + quoted, escaped))


@functools.lru_cache(maxsize=64)
def clean_records(
    dialect: Dialect, width: int, ending: bytes, most: int, ascii_only: bool = False
) -> re.Pattern[bytes]:
    """Matches from 1 to `most` clean records that are not blank."""
    s, q, b = pattern(dialect.separator), pattern(dialect.quote), pattern(dialect.blanks)
    barred = pattern(dialect.escape) + (r"\x80-\xff" if ascii_only else "")
    field = rf"[^{s}{q}{b}{barred}\r\n\x1a][^{s}{barred}\r\n]*+(?<![{b}])|"
    if q:
        field = f"{q}[^{q}{barred}]*+(?:{q}{q}[^{q}{barred}]*+)*{q}|{field}"
    record = rf"(?![{s}{q}]*+[\r\n])(?:{field})(?:{s}(?:{field})){{{width - 1}}}{pattern(ending)}"
    # A lone carriage return may be the first half of a line end.
    record += r"(?!\n)" if ending.endswith(b"\r") else ""
    return re.compile(f"(?:{record}){{1,{most}}}".encode())


@functools.lru_cache(maxsize=64)
def loose_records(dialect: Dialect, width: int, padding: int, most: int) -> re.Pattern[bytes]:
    """Matches from 1 to `most` records that are clean but for blanks and the kind of line end."""
    s, q, b = pattern(dialect.separator), pattern(dialect.quote), pattern(dialect.blanks)
    e = pattern(dialect.escape)
    field = rf"[^{s}{q}\r\n\x1a]*+"
    if q:
        field = f"[{b}]*+(?:{q}[^{q}{e}]*+(?:{q}{q}[^{q}{e}]*+)*{q}[{b}]*+|{field})"
    fields = f"{field}(?:{s}{field}){{{width - 1}}}(?:{s}[{b}]*+){{{padding}}}"
    record = rf"(?![{s}{q}{b}]*+[\r\n]){fields}(?:\r\n|\n|\r(?!\n))"
    return re.compile(f"(?:{record}){{1,{most}}}".encode())


def tidied(loose: bytes, dialect: Dialect) -> bytes:
    """Loose records as clean ones, without a step for each field."""
    quote = dialect.quote or b"\x1a"
    parts = loose.split(quote)
    # Every quote in a loose record opens or closes, so the even parts lie outside quotes.
    outside = quote.join(parts[::2]).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    for mark, written in ((dialect.separator, dialect.separator), (b"\n", b"\r\n")):
        outside = written.join(map(bytes.strip, outside.split(mark), repeat(dialect.blanks)))
    parts[::2] = outside.split(quote)
    return quote.join(parts)


def likely_start(window: bytes, dialect: Dialect, width: int) -> int:
    """Where a record probably starts, in text that starts with a line and may be inside quotes."""
    if not dialect.quote or dialect.quote not in window:
        return 0
    candidate, proven = 0, 0
    while candidate + proven < len(window):
        record = record_at(window, candidate + proven, dialect)
        if record.error == UNCLOSED and proven:
            break
        if _is_plausible(window, record, dialect, width):
            proven = record.end - candidate
            if proven > 4096 and dialect.quote in window[candidate : record.end]:
                break
        elif record.end == len(window) and proven:
            break
        else:
            candidate, proven = _line_at(window, record.start).end(), 0
    return candidate if proven else 0


def _is_plausible(window: bytes, record: Record, dialect: Dialect, width: int) -> bool:
    # From inside quotes, the closing quote looks like a stray one.
    stray = window.count(dialect.quote, record.start, record.end) % 2 and not dialect.escape
    return not record.error and not stray and len(record.fields) >= width
