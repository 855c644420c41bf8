"""SQL that reads text as a column's type, giving NULL wherever that would alter the value."""

from collections.abc import Sequence

from engine.inputs.source import Column
from engine.inputs.values import spelling
from engine.sql.text import literal
from engine.sql.types import INTEGERS, exact_cast, is_numeric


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
    if column.date_format:
        return typed(text, column, decimal)
    if column.type in INTEGERS:
        test = f"CAST({cast} AS VARCHAR) = {text}"
    elif column.type == "DATE":
        test = f"strlen({text}) = 10 AND CAST({cast} AS VARCHAR) = {text}"
    elif column.type == "TIMESTAMP":
        test = _matches(text, spelling.PLAIN_TIMESTAMP + "Z?")
    elif column.type == "DOUBLE":
        pointed = f"replace({text}, ',', '.')" if decimal == "," else text
        cast = f"TRY_CAST({pointed} AS DOUBLE)"
        usual = _matches(text, f"-?(?:0|[1-9][0-9]*)(?:[{decimal or '.'}][0-9]+)?")
        short = f"strlen({text}) <= {spelling.SAFE_DIGITS}"
        test = f"{usual} AND ({short} OR CAST({cast} AS VARCHAR) = {pointed})"
    elif is_numeric(column.type) and decimal != ",":
        return exact_cast(text, column.type)
    else:
        return typed(text, column, decimal)
    return f"CASE WHEN {test} THEN {cast} END"


def typed(text: str, column: Column, decimal: str | None) -> str:
    if column.type in ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"):
        return _moment(text, column)
    if column.declared:
        return _declared(text, column.type, decimal)
    match column.type:
        case "BIGINT":
            whole = _matches(text, spelling.number_pattern(decimal, whole=True))
            return f"CASE WHEN {whole} THEN TRY_CAST({_plain(text, decimal)} AS BIGINT) END"
        case "DOUBLE":
            return _double(text, decimal)
        case "BOOLEAN":
            return f"CASE lower({text}) WHEN 'true' THEN true WHEN 'false' THEN false END"
    return text


def _matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def _plain(text: str, decimal: str | None) -> str:
    marks = f"\u2212{decimal or '.'}{spelling.thousands(decimal)}"
    return rf"regexp_replace(translate({text}, {literal(marks)}, '-.'), '^\(?(.*)[)-]$', '-\1')"


def _declared(text: str, type_: str, decimal: str | None) -> str:
    if type_ == "BIT":  # DuckDB reads empty text as the bit 0
        text = f"nullif({text}, '')"
    if not is_numeric(type_):
        return exact_cast(text, type_)
    spelled = _matches(text, spelling.number_pattern(decimal, whole=False))
    respelled = f"CASE WHEN {spelled} THEN {exact_cast(_plain(text, decimal), type_)} END"
    # Beside decimal commas, a point is never a decimal mark.
    direct = f"CASE WHEN NOT contains({text}, '.') THEN {text} END" if decimal == "," else text
    return f"coalesce({exact_cast(direct, type_)}, {respelled})"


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
        test = _matches(text, spelling.ISO_DATE if type_ == "DATE" else spelling.ISO_TIMESTAMP)
    iso = f"CASE WHEN {test} THEN {exact_cast(text, type_)} END"
    if not column.date_format:
        return iso
    only_dates = type_ == "DATE" and not column.declared
    formats = [column.date_format] if only_dates else spelling.with_times(column.date_format)
    parsed = f"try_strptime({text}, {literal(formats)})"
    exact = f" AND CAST({parsed} AS DATE) = {parsed}" if type_ == "DATE" else ""
    # DuckDB takes 26 for a year of four digits, and the word epoch for a date in any format.
    real = f"year({parsed}) >= 1000 AND {text} NOT ILIKE 'epoch'"
    spelled = f"CASE WHEN {real}{exact} THEN CAST({parsed} AS {type_}) END"
    return f"coalesce({spelled}, {iso})"
