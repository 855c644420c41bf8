"""How numbers and dates are spelled, and the narrowest type that holds some texts unaltered.

`values` applies the same rules in SQL to every row, so a wrong guess here only costs a widening.
"""

import datetime
import functools
import math
import re
from collections.abc import Collection, Iterable

#: These mean no value, except in a column of text, where NA may be Namibia.
NULLS = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "Null", "None", "\\N", "<NA>")
WIDER = {
    "BIGINT": ("DOUBLE", "VARCHAR"),
    "DOUBLE": ("VARCHAR",),
    "BOOLEAN": ("VARCHAR",),
    "DATE": ("TIMESTAMP", "VARCHAR"),
    "TIMESTAMP": ("VARCHAR",),
}
#: Digits that always survive in a double.
SAFE_DIGITS = 15
NOT_FINITE = "(?i:nan|[-+]?inf(?:inity)?)"
ISO_DATE = "[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
_SECONDS = r":[0-9]{2}(?:\.[0-9]{1,6}0*)?(?:Z| UTC| ?[-+][0-9]{2}(?::?[0-9]{2})?)?"
ISO_TIMESTAMP = f"{ISO_DATE}(?:[T ][0-9]{{1,2}}:[0-9]{{2}}(?:{_SECONDS})?)?"
PLAIN_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
PLAIN_TIMESTAMP = PLAIN_DATE + r"[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,6})?"
DATE_FORMATS = (
    "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d",
    "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%d/%b/%Y", "%b %d, %Y", "%B %d, %Y",
    "%b %d %Y", "%B %d %Y", "%d/%b/%y",
)  # fmt: skip
#: Without their zeros, these are more likely versions, such as 1.2.10.
PADDED_DATE_FORMATS = ("%d.%m.%y", "%Y.%m.%d")
_VALUE = re.compile(
    r"[-+(]?\d[\d\W]*(?:T[\d\W]+Z?)?|\d\d?[ /-][A-Za-z]{3,9}[ /-]\d[\d\W]+|(?i:true|false)"
)
_CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S.%f")
_TIMES = ("", *(gap + clock for gap in (" ", ", ") for clock in _CLOCKS))


def thousands(decimal: str | None) -> str:
    """The marks that may group thousands."""
    return {".": ", ", ",": ". ", None: " "}[decimal] + "\u00a0\u202f'\u2019"


@functools.cache
def number_pattern(decimal: str | None, *, whole: bool) -> str:
    """Codes are not numbers: those with leading zeros, and the likes of +4930 and 12E3."""
    groups = [f"[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})+" for mark in thousands(decimal)]
    lakhs = ["[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"] if decimal == "." else []
    digits = f"(?:0|[1-9][0-9]*|{'|'.join(groups + lakhs)})"
    if whole:
        return f"[-\u2212]?{digits}"
    fraction = f"[{decimal or '.'}][0-9]+"
    usual = (
        f"[-\u2212]?{digits}(?:[eE][-+][0-9]{{1,3}})?"
        f"|(?:[-\u2212]?[0-9]|[-+\u2212]?{digits}?{fraction})(?:[eE][-+]?[0-9]{{1,3}})?"
    )
    # Accountants' negatives. Without a fraction, (5) is as likely a footnote.
    return rf"{usual}|\({digits}{fraction}\)|{digits}{fraction}-"


def with_times(date_format: str) -> list[str]:
    return [date_format] if has_time(date_format) else [date_format + time for time in _TIMES]


def has_time(date_format: str) -> bool:
    return bool(re.search("%-?[HIMSTXc]", date_format))


def narrowest(
    texts: Collection[str],
    decimal: str | None = None,
    date_format: str | None = None,
    among: Iterable[str] = tuple(WIDER),
) -> str:
    """The first type that holds all the texts. No texts say nothing, which also gives VARCHAR."""
    holding = (t for t in among if all(fits(text, t, decimal, date_format) for text in texts))
    return next(holding, "VARCHAR") if texts else "VARCHAR"


def fits(text: str, type_: str, decimal: str | None = None, date_format: str | None = None) -> bool:
    match type_:
        case "BIGINT":
            whole = _compiled(decimal, True).fullmatch(text) and len(text) < 30
            return bool(whole) and -(2**63) <= int(_plain(text, decimal)) < 2**63
        case "DOUBLE":
            if _compiled(decimal, False).fullmatch(text):
                return _survives(_plain(text, decimal))
            return bool(re.fullmatch(NOT_FINITE, text))
        case "BOOLEAN":
            return text.lower() in ("true", "false")
        case "DATE":
            dated = [date_format] if date_format and not has_time(date_format) else []
            return _is_iso(text, ISO_DATE) or _is_spelled(text, dated)
        case "TIMESTAMP":
            timed = with_times(date_format) if date_format else []
            return _is_iso(text, ISO_TIMESTAMP) or _is_spelled(text, timed)
    return True


def is_number(text: str) -> bool:
    """In any spelling."""
    return any(_compiled(mark, False).fullmatch(text) for mark in ".,")


def is_value(text: str) -> bool:
    """Whether a text looks like data and not like a name: a number, a date or a boolean."""
    return is_number(text) or bool(_VALUE.fullmatch(text))


@functools.cache
def _compiled(decimal: str | None, whole: bool) -> re.Pattern[str]:
    return re.compile(number_pattern(decimal, whole=whole))


def _plain(text: str, decimal: str | None) -> str:
    if text.isdigit():
        return text
    plain = text.translate(_translation(decimal))
    return "-" + plain.strip("()-") if plain.endswith((")", "-")) else plain


@functools.cache
def _translation(decimal: str | None) -> dict[int, int | None]:
    return str.maketrans(f"\u2212{decimal or '.'}", "-.", thousands(decimal))


def _survives(plain: str) -> bool:
    """Whether the nearest double prints as the same digits."""
    if plain.lstrip("-").isdigit():
        return len(plain.lstrip("-")) <= SAFE_DIGITS
    number = float(plain)
    if len(plain) <= SAFE_DIGITS and "e" not in plain.lower():
        return True
    digits = _digits(plain)
    printed = (repr(number), f"{number:.{max(0, len(digits) - 1)}e}")
    return math.isfinite(number) and digits in map(_digits, printed)


def _digits(number: str) -> str:
    return re.sub(r"[eE].*|\D", "", number).strip("0")


def _is_iso(text: str, pattern: str) -> bool:
    if not re.fullmatch(pattern, text):
        return False
    try:
        year, month, day, hour, minute = map(int, [*re.findall(r"\d+", text), "0", "0"][:5])
        datetime.datetime(year, month, day, hour, minute)
    except ValueError:
        return False
    return True


def _is_spelled(text: str, formats: list[str]) -> bool:
    for format_ in formats:
        try:
            return datetime.datetime.strptime(text, format_.replace("%-", "%")).year >= 1000
        except (ValueError, re.error):
            continue
    return False
