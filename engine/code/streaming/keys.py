"""The key of a line, and the parts of it that partition and sort, as Hadoop finds them."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from engine.errors import Invalid, shorten
from engine.frozen import frozen

if TYPE_CHECKING:
    import pyarrow as pa

_POSITION = r"([0-9]{1,6})(?:\.([0-9]{1,6}))?([nr]*)"
_OPTION = re.compile(rf"-k{_POSITION}(?:,{_POSITION})?")
_NUMBER = r"^(?P<sign>-?)0*(?P<whole>[0-9]*)(?:\.(?P<fraction>[0-9]*[1-9]))?"
HASH = "__hash"
_KEY = "__key"


@frozen
class KeySeparator:
    """Where a line's key ends: at the nth separator or, failing that, at the line's end."""

    separator: bytes
    fields: int

    def key(self, lines: "pa.Array") -> "pa.Array":
        return _first_fields(lines, self.separator, self.fields)

    def value(self, lines: "pa.Array") -> "pa.Array":
        return _from_field(lines, self.separator, self.fields + 1)

    def rejoined(self, lines: "pa.Array", joint: bytes, always: bool) -> "pa.Array":
        """The lines with `joint` between key and value; if `always`, also where there is none."""
        import pyarrow.compute as pc

        if joint == self.separator and not always:
            return lines
        has_value = pc.greater_equal(pc.count_substring(lines, self.separator), self.fields)
        if joint == self.separator and not has_value.false_count:
            return lines
        joined = pc.binary_join_element_wise(self.key(lines), self.value(lines), joint)
        return joined if always else pc.if_else(has_value, joined, lines)


@frozen
class KeyField:
    """A stretch of a key, as in sort's -k. Places count from 1, and 0 stands for the end."""

    first_field: int = 1
    first_byte: int = 1
    last_field: int = 0
    last_byte: int = 0
    numeric: bool = False
    reverse: bool = False

    def of(self, keys: "pa.Array", separator: bytes) -> "pa.Array":
        import pyarrow.compute as pc

        text = _from_field(keys, separator, self.first_field)
        count = self.last_field - self.first_field + 1
        if self.last_byte:
            last = pc.binary_slice(_from_field(text, separator, count), 0, self.last_byte)
            if count > 1:
                before = _first_fields(text, separator, count - 1)
                last = pc.binary_join_element_wise(before, last, separator)
            text = pc.if_else(_has_field(text, separator, count), last, text)
        elif self.last_field:
            text = _first_fields(text, separator, count)
        return pc.binary_replace_slice(text, 0, self.first_byte - 1, b"")


def parse_parts(options: str) -> tuple[KeyField, ...]:
    """Reads options such as `-k1,1 -k2,2nr`. A lone -n or -r is for parts with no letters."""
    words = re.sub(r"-k\s+", "-k", options).split()
    letters = "".join(word for word in words if re.fullmatch(r"-[nr]+", word))
    parts = [_part(word) for word in words if not re.fullmatch(r"-[nr]+", word)]
    return tuple(
        part
        if part.numeric or part.reverse
        else replace(part, numeric="n" in letters, reverse="r" in letters)
        for part in parts or [KeyField()] * bool(letters)
    )


def _part(word: str) -> KeyField:
    if found := _OPTION.fullmatch(word):
        first, first_byte, letters, last, last_byte, more = found.groups("")
        places = int(first), int(first_byte or 1), int(last or 0), int(last_byte or 0)
        if min(places[:2]) >= 1 and (not last or int(last) >= int(first)):
            return KeyField(*places, numeric="n" in letters + more, reverse="r" in letters + more)
    raise Invalid(
        f'"{shorten(word, 40)}" is not a key option. Write -kFIRST,LAST with fields counted '
        "from 1, and add n for numbers or r to reverse, as in -k1,1 -k2,2nr."
    )


@frozen
class Keys:
    """The hidden columns by which lines are partitioned and sorted: a hash, and bytes."""

    separator: bytes
    #: KeyFieldBasedPartitioner's fields, or None for HashPartitioner.
    partition: tuple[KeyField, ...] | None
    order: tuple[KeyField, ...]

    @property
    def sort_columns(self) -> dict[str, bool]:
        """Each with whether it descends. The whole key is last, to keep equal keys together."""
        columns = {}
        for number, part in enumerate(self.order):
            columns[f"__sort{number}"] = part.reverse
            if part.numeric:
                columns[f"__negative{number}"] = not part.reverse
        return columns | {_KEY: False}

    def columns(self, keys: "pa.Array") -> "dict[str, pa.Array]":
        import pyarrow.compute as pc

        sorting = []
        for part in self.order:
            text = part.of(keys, self.separator)
            if not part.numeric:
                sorting.append(text)
                continue
            # A key that ends before the field comes before every number.
            rest = replace(part, last_field=0, last_byte=0).of(keys, self.separator)
            positive, negative = _magnitudes(text)
            missing = pc.equal(rest, b"")
            sorting += [pc.if_else(missing, b"", positive), pc.if_else(missing, b"\xff", negative)]
        values = [self._hashes(keys), *sorting, keys]
        return dict(zip([HASH, *self.sort_columns], values, strict=True))

    def _hashes(self, keys: "pa.Array") -> "pa.Array":
        import pyarrow.compute as pc

        from engine.code.streaming import hashing

        if self.partition is None:
            return hashing.of_text(keys)
        if not self.partition:
            return hashing.of_string(keys)
        keys = hashing.as_java_reads(keys)
        parts = (part.of(keys, self.separator) for part in self.partition)
        return hashing.of_fields(pc.binary_join_element_wise(*parts, b""))


def _magnitudes(texts: "pa.Array") -> "list[pa.Array]":
    """Bytes that sort as each text's leading number does, however many digits it has.

    The first array has those of numbers from zero up, and the second those of negative ones.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    sign, whole, fraction = pc.extract_regex(texts, _NUMBER).flatten()
    length = pc.ascii_lpad(pc.binary_length(whole).cast(pa.string()), 10, "0").cast(pa.binary())
    digits = pc.binary_join_element_wise(whole, fraction, b"")
    magnitude = pc.binary_join_element_wise(length, digits, b"")
    negative = pc.and_(pc.equal(sign, b"-"), pc.not_equal(digits, b""))
    return [pc.if_else(negative, b"", magnitude), pc.if_else(negative, magnitude, b"")]


def _first_fields(texts: "pa.Array", separator: bytes, count: int) -> "pa.Array":
    import pyarrow.compute as pc

    fields = pc.split_pattern(texts, separator, max_splits=count)
    if count == 1:
        return fields.values.take(fields.offsets[:-1])
    return pc.binary_join(pc.list_slice(fields, 0, count), separator)


def _from_field(texts: "pa.Array", separator: bytes, number: int) -> "pa.Array":
    import pyarrow.compute as pc

    if number == 1:
        return texts
    fields = pc.split_pattern(texts, separator, max_splits=number - 1)
    return pc.binary_join(pc.list_slice(fields, number - 1, number), separator)


def _has_field(texts: "pa.Array", separator: bytes, number: int) -> "pa.Array":
    import pyarrow.compute as pc

    fields = pc.split_pattern(texts, separator, max_splits=number - 1)
    return pc.equal(pc.list_value_length(fields), number)
