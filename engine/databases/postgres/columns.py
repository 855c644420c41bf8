"""How a column of each PostgreSQL type comes over without a change of value.

ADBC gives some types as their raw bytes, money in cents, infinite dates as ordinary ones and arrays
flattened. So only what it is known to read rightly is taken as it comes, and the rest as text.
"""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from engine.databases.postgres.catalog import text_constant
from engine.storage.errors import InputError

_NUMBERS = ("bool", "int2", "int4", "int8", "float4", "float8")
_AS_THEY_COME = (*_NUMBERS, "text", "varchar", "bytea", "uuid", "json", "jsonb", "time")
_DIGITS = 38
#: For a numeric that has shown no value, as when a workflow is checked or tested.
_UNSEEN_SCALE = 6
_ARRAYS = {"_date": "date[]", "_timestamp": "timestamp[]", "_uuid": "uuid[]"}
#: PostgreSQL counts from the year 2000, in days or in microseconds.
_EPOCH_DAYS = 10_957
#: In microseconds, a moment before the first that PostgreSQL has.
_TOO_EARLY = -(2**58)
_INTERVAL = (
    "(extract(year FROM {0}) * 12 + extract(month FROM {0}))::int8 || ' months ' "
    "|| extract(day FROM {0})::int8 || ' days ' "
    "|| (extract(hour FROM {0}) * 3600000000 + extract(minute FROM {0}) * 60000000 "
    "+ extract(microseconds FROM {0}))::int8 || ' microseconds'"
)


@dataclass
class Transfer:
    #: What is selected for it.
    sql: str
    name: str = ""
    #: The type that its text is read as.
    type: str | None = None

    def convert(self, array: Any) -> Any:
        return array

    def declared(self) -> str | None:
        return self.type

    def notes(self) -> list[str]:
        return []


def transfer(column: str, field: Any) -> Transfer:
    kind = field.metadata[b"POSTGRESQL:type"].decode()
    if kind in _AS_THEY_COME:
        return Transfer(column)
    if kind in ("date", "timestamp", "timestamptz"):
        return _Moment(column, field.name)
    if kind in ("numeric", "money"):
        modifier = int(field.metadata.get(b"POSTGRESQL:typmod", -1)) - 4
        precision, scale = modifier >> 16, modifier & 0xFFFF
        fixed = pa.decimal128(precision, scale) if scale <= precision <= _DIGITS else None
        # The server writes the digits three times as fast as ADBC does.
        return _Numeric(f"{column}::numeric::text", field.name, fixed=fixed)
    if kind == "interval":
        return Transfer(_INTERVAL.format(column), type="interval")
    if kind == "oid":
        return Transfer(f"{column}::int8")
    if kind == "inet":  # its cast would add /32 to a lone address
        return Transfer(f"abbrev({column})")
    if kind.startswith("_"):
        type_ = kind if kind[1:] in _NUMBERS else "_text"
        # SQL can raise an error only by failing a cast.
        complaint = text_constant(f"{field.name} has several dimensions. Cast it to text: ")
        refusal = f"({complaint} || array_dims({column}))::{type_}"
        return Transfer(
            f"CASE WHEN array_ndims({column}) > 1 THEN {refusal} ELSE {column}::{type_} END",
            type=_ARRAYS.get(kind),
        )
    return Transfer(f"{column}::text", type="timetz" if kind == "timetz" else None)


class _Moment(Transfer):
    def convert(self, array: Any) -> Any:
        """Infinity is the greatest number to both databases, and ADBC shifts it like any other."""
        bits, shift = (32, 1) if array.type == pa.date32() else (64, 86_400 * 10**6)
        most, shift = 2 ** (bits - 1) - 1, shift * _EPOCH_DAYS
        numbers = array.view(integer := pa.type_for_alias(f"int{bits}"))
        least = max(-most + shift, _TOO_EARLY)
        if (pc.min(numbers).as_py() or 0) >= least:
            return array
        for theirs, ours in ((-most - 2 + shift, most), (-most - 1 + shift, -most)):
            numbers = pc.if_else(pc.equal(numbers, theirs), pa.scalar(ours, integer), numbers)
        if pc.any(pc.and_(pc.less(numbers, least), pc.not_equal(numbers, -most))).as_py():
            raise InputError(f"{self.name} has a time after the year 294246. Cast it to text.")
        return numbers.view(array.type)


@dataclass
class _Numeric(Transfer):
    """One with no stated precision stays text until all values have shown their digits."""

    fixed: Any = None
    _whole: int = 0
    _scale: int = 0
    _has_values: bool = False
    _has_nan: bool = False

    def convert(self, array: Any) -> Any:
        texts = array
        if pc.any(is_nan := pc.equal(texts, "NaN")).as_py():
            self._has_nan, texts = True, pc.if_else(is_nan, None, texts)
        if self.fixed:
            return texts.cast(self.fixed)
        self._has_values |= texts.null_count < len(texts)
        digits = pc.ascii_ltrim(texts, "-0")
        point, length = pc.find_substring(digits, "."), pc.binary_length(digits)
        whole = pc.if_else(pc.less(point, 0), length, point)
        self._whole = max(self._whole, pc.max(whole).as_py() or 0)
        self._scale = max(self._scale, (pc.max(pc.subtract(length, whole)).as_py() or 0) - 1)
        return texts

    def declared(self) -> str | None:
        is_decimal = not self.fixed and self._whole + self._scale <= _DIGITS
        scale = self._scale if self._has_values else _UNSEEN_SCALE
        return f"decimal({_DIGITS},{scale})" if is_decimal else None

    def notes(self) -> list[str]:
        nan = f"{self.name} holds NaN, which is read as null. To keep it, cast it to float8."
        notes = [nan] * self._has_nan
        if self._whole + self._scale > _DIGITS:
            notes.append(
                f"{self.name} needs more than a decimal's {_DIGITS} digits, and is read as text. "
                "Round it in the query, or declare it double in types."
            )
        return notes
