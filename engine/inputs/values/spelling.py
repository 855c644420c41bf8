"""How numbers and dates are spelled, and the narrowest type that holds some texts unaltered.

`sql` applies the same rules in SQL to every row, so a wrong guess here only costs a widening.
"""

import datetime
import functools
import math
import re
from collections.abc import Collection, Iterable

#: These mean no value, except in a column of text, where NA may be Namibia.
NULLS = (
    "NA", "N/A", "n/a", "n.a.", "NULL", "null", "Null", "None", "\\N", "<NA>", "NaN", "nan", "NaT",
    "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "-", "--", "\u2013", "\u2014", ".",
    "..", "?",
)  # fmt: skip
WIDER = {
    "BIGINT": ("DOUBLE", "VARCHAR"),
    "DOUBLE": ("VARCHAR",),
    "BOOLEAN": ("VARCHAR",),
    "DATE": ("TIMESTAMP", "VARCHAR"),
    "TIMESTAMP": ("VARCHAR",),
    "TIME": ("INTERVAL", "VARCHAR"),
    "INTERVAL": ("VARCHAR",),
}
#: Digits that always survive in a double.
SAFE_DIGITS = 15
NOT_FINITE = "(?i:nan|[-+]?inf(?:inity)?)"
ISO_DATE = "[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
#: Any ISO 8601 stamp of a calendar day. Its groups: year, month, day, hour, minute, second,
#: fraction and zone.
ISO_PARTS = (
    r"([0-9]{4})-?([0-9]{1,2})-?([0-9]{1,2})(?:[Tt ]([0-9]{1,2})(?::?([0-9]{2})"
    r"(?::?([0-9]{2})(?:[.,]([0-9]+))?)?)? ?([Zz]|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?)?"
)
#: Narrows that, since 20260131 and 2026-01-31 10 may be something else.
ISO_START = f"{ISO_DATE}(?:$|[Tt][0-9]{{2}}|[Tt ][0-9]{{1,2}}:)|[0-9]{{8}}T[0-9]{{4}}"
_SECONDS = r":[0-5][0-9](?:\.[0-9]{1,6})?"
TIME = f"(?:[01]?[0-9]|2[0-3]):[0-5][0-9](?:{_SECONDS})?"
TIME_OF_12 = "(?:0?[1-9]|1[0-2]):[0-5][0-9](?::[0-5][0-9])? ?[AaPp][Mm]"
#: Without its seconds, 2026:01 is more likely a month.
DURATION = f"(?:-|[0-9]+ days? )?(?:[0-9]{{1,3}}:[0-5][0-9]|[0-9]{{1,7}}:[0-5][0-9]{_SECONDS})"
#: What may stand beside a number: a currency's sign or code, or the percent sign.
UNIT = (
    r"[A-Z]{0,2}\$|[€£¥￥₹₽₩₺₪₫฿₴₦₱%]|zł|Kč|kr\.?|"
    "USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN"
)
#: The one unit of an amount, and what stands around it.
AMOUNT = f"([-+\u2212(]?)({UNIT})[ \u00a0]*(.+)|(.*[0-9)-])[ \u00a0\u202f]*({UNIT})([)-]?)"
#: May have a decimal mark, or a mark that groups thousands.
TWO_WAYS = "-?[1-9][0-9]{0,2}[.,][0-9]{3}"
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
    r"[-+(]?\d[\d\W]*(?:T[\d\W]+Z?|[AP]M)?|\d\d?[ /-][A-Za-z]{3,9}[ /-]\d[\d\W]+|(?i:true|false)"
)
_AMOUNT = re.compile(AMOUNT)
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
    unit: str | None = None,
) -> str:
    """The first type that holds all the texts. No texts say nothing, which also gives VARCHAR."""
    holding = (t for t in among if all(fits(text, t, decimal, date_format, unit) for text in texts))
    return next(holding, "VARCHAR") if texts else "VARCHAR"


def divided(text: str) -> tuple[str, str | None]:
    """An amount's number and its unit: -$5 gives -5 and $. Any other text has no unit."""
    amount = _AMOUNT.fullmatch(text)
    if not amount or re.fullmatch("[A-Z]{3}[0-9]+", text):  # EUR1 is a code
        return text, None
    sign, before, after, number, behind, end = amount.groups("")
    # Accountants write ($5) for -5, and $ - for 0.
    bare = re.sub(r"^\((.*)\)$", r"-\1", sign + after + number + end)
    return "0" if bare == "-" else bare, before or behind


def fits(
    text: str,
    type_: str,
    decimal: str | None = None,
    date_format: str | None = None,
    unit: str | None = None,
) -> bool:
    if unit and type_ in ("BIGINT", "DOUBLE"):
        text, found = divided(text)
        if unit == "%" and (type_ == "BIGINT" or "e" in text.lower()):
            return False
        # Among percents, a bare 5 could be either 5% or 500%.
        if found != unit and (found or (unit == "%" and text != "0")):
            return False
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
            return (bool(re.fullmatch(ISO_DATE, text)) and _is_iso(text)) or _is_spelled(
                text, dated
            )
        case "TIMESTAMP":
            timed = with_times(date_format) if date_format else []
            return _is_iso(text) or _is_spelled(text, timed)
        case "TIME":
            return bool(re.fullmatch(f"{TIME}|{TIME_OF_12}", text))
        case "INTERVAL":
            return bool(re.fullmatch(DURATION, text))
    return True


def is_number(text: str) -> bool:
    """In any spelling, with or without a unit."""
    point, comma = _compiled(".", False).fullmatch, _compiled(",", False).fullmatch
    return bool(point(text) or comma(text) or point(text := divided(text)[0]) or comma(text))


def is_value(text: str) -> bool:
    """Whether a text looks like data and not like a name: a number, a date or a boolean."""
    return is_number(text) or bool(_VALUE.fullmatch(text))


def number(text: str, decimal: str | None) -> float | None:
    """The number that a text shows, whatever its unit."""
    if not _compiled(decimal, False).fullmatch(text):
        text = divided(text)[0]
        if not _compiled(decimal, False).fullmatch(text):
            return None
    return float(_plain(text, decimal))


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
    value = float(plain)
    if len(plain) <= SAFE_DIGITS and "e" not in plain.lower():
        return True
    digits = _digits(plain)
    printed = (repr(value), f"{value:.{max(0, len(digits) - 1)}e}")
    return math.isfinite(value) and digits in map(_digits, printed)


def _digits(number: str) -> str:
    return re.sub(r"[eE].*|\D", "", number).strip("0")


def _is_iso(text: str) -> bool:
    if not re.match(ISO_START, text) or not (parts := re.fullmatch(ISO_PARTS, text)):
        return False
    year, month, day, hour, minute, second = map(int, parts.groups("0")[:6])
    try:
        datetime.datetime(
            year, month, day, 0 if (hour, minute, second) == (24, 0, 0) else hour, minute, second
        )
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


def remedy(text: str) -> str | None:
    """For a value that its declared type can't hold: what keeps the row, if it is a good value."""
    if re.fullmatch(TWO_WAYS, text) and "," in text:
        return "Say which mark is the decimal one, with decimal, or declare it varchar"
    if is_value(text) or is_number(text.lstrip("+0")):
        return "Declare a type that holds it"
    return None
