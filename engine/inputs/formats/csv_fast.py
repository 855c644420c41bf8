"""The fast path for separated text: one pattern proves a split clean, and Arrow parses it.

The pattern also covers the values of the wanted columns, where they are spelled plainly, so that
Arrow's own conversion is known to be exact and no row needs checking afterwards.
"""

import codecs
from typing import Any, NamedTuple

from engine.inputs import spelling, streams
from engine.inputs.formats.lines import one_value
from engine.inputs.formats.shared import Request
from engine.inputs.records import pattern
from engine.inputs.source import Layout

#: RE2 is slow once a pattern's automaton outgrows its memory.
_MOST_FIELDS = 300
_BLOCK = 2**20
#: Arrow counts a block's bytes in 32 bits.
_MOST_BYTES = 2**30
_PLAIN = {
    "BIGINT": "0|-?[1-9][0-9]{0,17}",
    # At most 15 digits, shared in the usual ways between the two sides of the mark.
    "DOUBLE": "-?(?:(?:0|[1-9][0-9]{0,12})(?:@[0-9]{1,2})?|(?:0|[1-9][0-9]{0,8})@[0-9]{1,6}"
    "|(?:0|[1-9][0-9]{0,2})@[0-9]{1,12})",
    "BOOLEAN": "true|false|True|False|TRUE|FALSE",
    "DATE": spelling.PLAIN_DATE,
    "TIMESTAMP": spelling.PLAIN_TIMESTAMP,
}


class Result(NamedTuple):
    #: An Arrow table, in which field n is named fn.
    table: Any
    counts: list[int]
    #: The fields that have their columns' types; the others are text.
    typed: set[int]
    #: The line ends in the last text.
    lines: int


class _Claim(NamedTuple):
    """What a pattern proves of a text, beyond that it is clean."""

    #: The fields whose values are all spelled plainly.
    types: dict[int, str]
    #: No blank lines and no line breaks inside quotes, which saves two passes over the text.
    line_a_record: bool


def read(request: Request, layout: Layout, texts: list[bytes]) -> Result | None:
    """None where some record is not clean."""
    import pyarrow as pa

    if len(layout.names) > _MOST_FIELDS or not all(map(streams.is_utf8, texts)):
        return None
    if any(text.startswith(codecs.BOM_UTF8) or len(text) > _MOST_BYTES for text in texts):
        return None
    wanted = {layout.names.index(c.name): c for c in request.columns if c.name in layout.names}
    plain = {
        n: column.type
        for n, column in wanted.items()
        if column.type in _PLAIN and not column.date_format and not request.recipe.nulls
    }
    for claim in _claims(layout, plain, texts[0]):
        if _is_clean(texts, _pattern(layout, claim)):
            try:
                tables = [_parsed(text, layout, list(wanted), claim) for text in texts]
            except pa.ArrowInvalid:
                continue  # such as the 30th of February, or a record longer than a block
            counts = [len(table) for table in tables]
            counted = claim.line_a_record and texts[-1].endswith(layout.newline)
            lines = counts[-1] if counted else streams.count_lines(texts[-1])
            return Result(pa.concat_tables(tables), counts, set(claim.types), lines)
    return None


def _claims(layout: Layout, plain: dict[int, str], text: bytes) -> list[_Claim]:
    """Ever weaker claims to try, from the strongest that holds for the top of the text."""
    top = text[: text.rfind(layout.newline, 0, 2**15) + len(layout.newline)]

    def holds(types: dict[int, str], line_a_record: bool = False) -> bool:
        return _is_clean([top], _pattern(layout, _Claim(types, line_a_record)))

    if holds(plain, line_a_record=True):
        return [_Claim(plain, True), _Claim(plain, False), _Claim({}, False)][: 2 + bool(plain)]
    if len(plain) <= 20 and holds({}):
        plain = {n: type_ for n, type_ in plain.items() if holds({n: type_})}
    return [_Claim(plain, False), _Claim({}, False)][: 1 + bool(plain)]


def _is_clean(texts: list[bytes], clean: str) -> bool:
    import pyarrow as pa
    import pyarrow.compute as pc

    values = one_value(texts[0]) if len(texts) == 1 else pa.array(texts, pa.large_binary())
    return bool(pc.all(pc.match_substring_regex(values, clean)).as_py())


def _pattern(layout: Layout, claim: _Claim) -> str:
    dialect, types = layout.dialect, claim.types
    s, q, b = pattern(dialect.separator), pattern(dialect.quote), pattern(dialect.blanks)
    barred = pattern(dialect.escape + (b"\r\n" if claim.line_a_record else b""))
    text = rf"[^{s}{q}{b}\r\n\x1a](?:[^{s}\r\n]*[^{s}{b}\r\n])?"
    text += f"|{q}(?:[^{q}{barred}]|{q}{q})+{q}" if q else ""
    fields = []
    for n in range(len(layout.names)):
        filled, empty = text, f"|{q}{q}|"
        if n in types:
            value = _PLAIN[types[n]].replace("@", pattern((layout.decimal or ".").encode()))
            bare = f"{value}|" if not _holds_separator(types[n], layout) else ""
            filled = f"{bare}{q}(?:{value}){q}" if q else bare.rstrip("|") or "[^\\x00-\\xff]"
            empty = empty if layout.quoted_nulls else "|"
        fields.append(f"(?:{filled}{'' if n == layout.anchor else empty})")
    record = s.join(fields) + s * layout.padding
    line = record + pattern(layout.newline) if claim.line_a_record else rf"(?:{record})?[\r\n]"
    return rf"\A(?:{line})*(?:{record})?\z"


def _holds_separator(type_: str, layout: Layout) -> bool:
    marks = {"DOUBLE": "-" + (layout.decimal or "."), "TIMESTAMP": "-:. "}.get(type_, "-")
    return layout.dialect.separator.decode() in marks


def _parsed(text: bytes, layout: Layout, wanted: list[int], claim: _Claim) -> Any:
    import pyarrow as pa
    from pyarrow import csv

    arrow_types = {
        "BIGINT": pa.int64(),
        "DOUBLE": pa.float64(),
        "BOOLEAN": pa.bool_(),
        "DATE": pa.date32(),
        "TIMESTAMP": pa.timestamp("us"),
    }
    fields = {f"f{n}": arrow_types.get(claim.types.get(n, ""), pa.string()) for n in wanted or [0]}
    return csv.read_csv(
        pa.BufferReader(text or b"\n"),
        csv.ReadOptions(
            use_threads=False,
            # Arrow drops a line feed that starts a block after a carriage return, even in quotes.
            block_size=_BLOCK if claim.line_a_record else len(text) + 1,
            column_names=[f"f{n}" for n in range(len(layout.names) + layout.padding)],
        ),
        csv.ParseOptions(
            delimiter=layout.dialect.separator.decode(),
            quote_char=layout.dialect.quote.decode() or False,
            newlines_in_values=not claim.line_a_record,
        ),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=fields,
            include_columns=list(fields),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=layout.quoted_nulls,
            decimal_point=layout.decimal or ".",
        ),
    )
