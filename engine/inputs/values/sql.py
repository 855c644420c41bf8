"""SQL that reads text as a column's type, giving NULL wherever that would alter the value."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from engine.inputs.source import Column
from engine.inputs.values import spelling
from engine.sql.text import literal
from engine.sql.types import FLOATS, INTEGERS, exact_cast, is_decimal, is_numeric, scale

_MOMENTS = ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE")
_USUAL_STAMP = f"{spelling.ISO_DATE}|{spelling.PLAIN_TIMESTAMP}(?:Z|[-+][0-9]{{2}}:?[0-9]{{2}})?"
_EITHER_ORDER = ("%d/%m", "%m/%d", "%d-%m", "%m-%d")


def without(text: str, nulls: Sequence[str] | None) -> str:
    """The text, or NULL where it is one of `nulls`."""
    if not nulls:
        return text
    return f"CASE WHEN NOT list_contains({literal(nulls)}, {text}) THEN {text} END"


def nulls_of_typed(nulls: Sequence[str] | None) -> Sequence[str]:
    """What means no value in a column that is not text."""
    return ("", *(spelling.NULLS if nulls is None else nulls))


def quick(text: str, column: Column, decimal: str | None) -> str:
    """Like `typed`, but only for the usual spelling. It is much cheaper to plan and to run."""
    cast = f"TRY_CAST({text} AS {column.type})"
    if column.date_format or column.unit:
        return typed(text, column, decimal)
    if column.type in INTEGERS:
        test = f"CAST({cast} AS VARCHAR) = {text}"
    elif column.type == "DATE":
        test = f"strlen({text}) = 10 AND CAST({cast} AS VARCHAR) = {text}"
    elif column.type == "TIMESTAMP":
        test = _matches(text, spelling.PLAIN_TIMESTAMP + "Z?")
    elif column.type == "TIME":
        test = _matches(text, spelling.TIME)
    elif column.type == "DOUBLE":
        pointed = f"replace({text}, ',', '.')" if decimal == "," else text
        cast = f"TRY_CAST({pointed} AS DOUBLE)"
        usual = _matches(text, f"-?(?:0|[1-9][0-9]*)(?:[{decimal or '.'}][0-9]+)?")
        short = f"strlen({text}) <= {spelling.SAFE_DIGITS}"
        test = f"{usual} AND ({short} OR CAST({cast} AS VARCHAR) = {pointed})"
    elif is_decimal(column.type) and decimal != ",":
        return exact_cast(text, column.type)
    else:
        return typed(text, column, decimal)
    return f"CASE WHEN {test} THEN {cast} END"


def typed(text: str, column: Column, decimal: str | None) -> str:
    type_ = column.type
    if type_ in _MOMENTS:
        return _moment(text, column)
    if column.declared and is_numeric(type_):
        return _declared_number(text, type_, decimal)
    if type_ == "TIME":
        squeezed = f"upper(replace({text}, ' ', ''))"
        of_12 = f"CAST(try_strptime({squeezed}, ['%I:%M%p', '%I:%M:%S%p']) AS TIME)"
        test = "true" if column.declared else _matches(text, spelling.TIME)
        return (
            f"CASE WHEN {_matches(text, spelling.TIME_OF_12)} THEN {of_12} "
            f"WHEN {test} THEN {exact_cast(text, type_)} END"
        )
    if column.declared:
        # DuckDB reads empty text as the bit 0.
        return exact_cast(f"nullif({text}, '')" if type_ == "BIT" else text, type_)
    if column.unit and is_numeric(type_):
        return _amount(text, column, decimal)
    match type_:
        case "BIGINT":
            whole = _matches(text, spelling.number_pattern(decimal, whole=True))
            return f"CASE WHEN {whole} THEN TRY_CAST({_plain(text, decimal)} AS BIGINT) END"
        case "DOUBLE":
            return _double(text, decimal)
        case "BOOLEAN":
            return f"CASE lower({text}) WHEN 'true' THEN true WHEN 'false' THEN false END"
        case "INTERVAL":
            test = _matches(text, spelling.DURATION)
            return f"CASE WHEN {test} THEN TRY_CAST({text} AS INTERVAL) END"
    return text


def field(text: str, type_: str) -> tuple[str, str]:
    """For a field of a line: its value as a declared type, and a test that it is not missing.

    Nothing was detected about it, so it is read in every spelling that has only one meaning.
    """
    column = Column("", type_, declared=True)
    present = f"NOT list_contains({literal(nulls_of_typed(None))}, trim({text}))"

    def full(trimmed: str) -> str:
        if type_ not in _MOMENTS:
            return typed(trimmed, column, None)
        formats = [f for f in spelling.DATE_FORMATS if f[:5] not in _EITHER_ORDER] + ["%Y%m%d"]
        if type_ != "DATE":
            formats = [timed for format_ in formats for timed in spelling.with_times(format_)]
        return f"coalesce({_moment(trimmed, column)}, {_spelled(trimmed, formats, type_)})"

    rest = f"CASE WHEN {present} THEN {_let('__field', f'trim({text})', full)} END"
    cast = f"TRY_CAST({text} AS {type_})"
    if type_ in FLOATS:
        return f"CASE WHEN isfinite({cast}) THEN {cast} ELSE {rest} END", present
    if is_numeric(type_):
        return f"coalesce({exact_cast(text, type_)}, {rest})", present
    is_quick = type_ in ("DATE", "TIMESTAMP")
    return f"coalesce({quick(text, column, None)}, {rest})" if is_quick else rest, present


def iso_timestamp(text: str) -> str:
    return f"coalesce({exact_cast(text, 'TIMESTAMP')}, {_any_stamp(text, 'TIMESTAMP')})"


def _let(name: str, value: str, body: Callable[[str], str]) -> str:
    """Names a value, so that the SQL doesn't grow with each use of it."""
    return f"list_transform([{value}], lambda {name}: {body(name)})[1]"


def _divided(text: str) -> tuple[str, str]:
    """As `spelling.divided`, with empty text for no unit."""
    amount = literal(f"^(?:{spelling.AMOUNT})$")
    has_unit = f"regexp_matches({text}, {amount}) AND NOT {_matches(text, '[A-Z]{3}[0-9]+')}"
    bare = rf"regexp_replace(regexp_replace({text}, {amount}, '\1\3\4\6'), '^\((.*)\)$', '-\1')"
    return (
        f"CASE WHEN {has_unit} THEN coalesce(nullif({bare}, '-'), '0') ELSE {text} END",
        rf"CASE WHEN {has_unit} THEN regexp_replace({text}, {amount}, '\2\5') ELSE '' END",
    )


def _amount(text: str, column: Column, decimal: str | None) -> str:
    bare, unit = _divided(text)
    plain = replace(column, unit=None)
    if column.unit != "%":
        value = _let("__bare", bare, lambda number: typed(number, plain, decimal))
        return f"CASE WHEN {unit} IN ('', {literal(column.unit)}) THEN {value} END"

    def hundredths(number: str) -> str:
        moved = f"TRY_CAST({_plain(number, decimal)} || 'e-2' AS DOUBLE)"
        return f"CASE WHEN {typed(number, plain, decimal)} IS NOT NULL THEN {moved} END"

    test = f"{unit} = '%' OR {text} = '0'" if column.type == "DOUBLE" else "false"
    return f"CASE WHEN {test} THEN {_let('__bare', bare, hundredths)} END"


def _matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def _plain(text: str, decimal: str | None) -> str:
    marks = f"\u2212{decimal or '.'}{spelling.thousands(decimal)}"
    return rf"regexp_replace(translate({text}, {literal(marks)}, '-.'), '^\(?(.*)[)-]$', '-\1')"


def _declared_number(text: str, type_: str, decimal: str | None) -> str:
    bare, unit = _divided(text)

    def plain(number: str) -> str:
        marks = [decimal] if decimal else [".", ","]
        cases = " ".join(
            f"WHEN {_matches(number, spelling.number_pattern(mark, whole=False))} "
            f"THEN {_plain(number, mark)}"
            for mark in marks
        )
        if decimal is None:
            two_ways = _matches(number, spelling.TWO_WAYS)
            return f"CASE WHEN {two_ways} THEN {number} {cases} ELSE {number} END"
        # Beside decimal commas, a point is never a decimal mark.
        return (
            f"CASE {cases} WHEN {decimal == '.'} OR NOT contains({number}, '.') THEN {number} END"
        )

    def scaled(number: str) -> str:
        moved = f"CAST(TRY_CAST({number} || 'e-2' AS DOUBLE) AS VARCHAR)"
        return f"CASE WHEN {unit} = '%' THEN {moved} ELSE {number} END"

    def value(number: str) -> str:
        if type_ in FLOATS:
            return exact_cast(number, type_)
        # A formula's 3.3000000000000003 is 3.3, but for the rounding of doubles.
        double = f"TRY_CAST({number} AS DOUBLE)"
        near = f"TRY_CAST({number} AS {type_})"
        printed = f"CAST({double} AS VARCHAR) = lower({number}) AND contains({number}, '.')"
        noise = (
            f"greatest(1e-{scale(type_) + 6}, least(abs({double}) * 5e-16, 1e-{scale(type_) + 2}))"
        )
        close = f"abs({double} - CAST({near} AS DOUBLE)) < {noise}"
        rounded = f"CASE WHEN strlen({number}) > 15 AND {printed} AND {close} THEN {near} END"
        return f"coalesce({exact_cast(number, type_)}, {rounded})"

    return _let("__number", _let("__plain", _let("__bare", bare, plain), scaled), value)


def _double(text: str, decimal: str | None) -> str:
    plain = _plain(text, decimal)
    number = f"TRY_CAST({plain} AS DOUBLE)"
    digits = _digits(plain)
    printed = f"printf('%.' || least(greatest(strlen({digits}) - 1, 0), 800) || 'e', {number})"
    survives = (
        f"CASE WHEN {_matches(plain, '-?[0-9]+')} "
        f"THEN strlen(ltrim({plain}, '-')) <= {spelling.SAFE_DIGITS} "
        f"WHEN strlen({plain}) <= {spelling.SAFE_DIGITS} AND {text} NOT ILIKE '%e%' THEN true "
        f"ELSE isfinite({number}) "
        f"AND {digits} IN ({_digits(f'CAST({number} AS VARCHAR)')}, {_digits(printed)}) END"
    )
    return (
        f"CASE WHEN {_matches(text, spelling.number_pattern(decimal, whole=False))} "
        f"THEN CASE WHEN {survives} THEN {number} END "
        f"WHEN {_matches(text, spelling.NOT_FINITE)} THEN TRY_CAST({text} AS DOUBLE) END"
    )


def _digits(number: str) -> str:
    return f"trim(regexp_replace({number}, '[eE].*|[^0-9]', '', 'g'), '0')"


def _moment(text: str, column: Column) -> str:
    type_ = column.type
    if column.declared:
        # A plain cast would take the 01 of 01/02/26 for a year.
        test = f"regexp_matches({text}, '^[0-9]{{4}}|^-?infinity$')"
    else:
        test = _matches(text, spelling.ISO_DATE if type_ == "DATE" else _USUAL_STAMP)
    readings = [f"CASE WHEN {test} THEN {exact_cast(text, type_)} END"]
    if type_ != "DATE":
        readings.append(_any_stamp(text, type_))
    if column.date_format:
        only_dates = type_ == "DATE" and not column.declared
        formats = [column.date_format] if only_dates else spelling.with_times(column.date_format)
        readings.insert(0, _spelled(text, formats, type_))
    return f"coalesce({', '.join(readings)})"


def _any_stamp(text: str, type_: str) -> str:
    """Any ISO 8601 stamp, by way of the one form that DuckDB's cast always takes."""

    def joined(p: str) -> str:
        h, m, s = (f"lpad({p}.{part}, 2, '0')" for part in "hms")
        whole = f"concat_ws('-', {p}.y, {p}.o, {p}.d) || ' ' || concat_ws(':', {h}, {m}, {s})"
        zone = f"CASE WHEN {p}.z SIMILAR TO '[-+].*' THEN {p}.z ELSE '+00' END"
        return f"TRY_CAST({whole} || '.' || {p}.f || '0' || {zone} AS TIMESTAMPTZ)"

    parts = f"regexp_extract({text}, '^{spelling.ISO_PARTS}$', {literal(list('yodhmsfz'))})"
    test = f"regexp_matches({text}, '^(?:{spelling.ISO_START})')"
    return f"CASE WHEN {test} THEN CAST({_let('__parts', parts, joined)} AS {type_}) END"


def _spelled(text: str, formats: list[str], type_: str) -> str:
    def value(parsed: str) -> str:
        exact = f" AND CAST({parsed} AS DATE) = {parsed}" if type_ == "DATE" else ""
        # DuckDB takes 26 for a year of four digits, and the word epoch for a date in any format.
        real = f"year({parsed}) >= 1000 AND {text} NOT ILIKE 'epoch'"
        return f"CASE WHEN {real}{exact} THEN CAST({parsed} AS {type_}) END"

    parsed = f"try_strptime({text}, {literal(formats)})"
    return _let("__parsed", parsed, value) if len(formats) > 20 else value(parsed)
