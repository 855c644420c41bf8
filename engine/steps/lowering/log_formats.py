"""The log formats that `regex` knows."""

import datetime
from dataclasses import field, replace

from engine.frozen import frozen
from engine.inputs.values import sql
from engine.sql.text import literal


@frozen
class Field:
    #: The groups that may hold it. In a line, all but one are empty.
    groups: tuple[str, ...]
    type: str = "VARCHAR"
    #: SQL for the column's text, with the group in `{0}`.
    text: str = "{0}"
    #: SQL that reads that text, where the rules for a CSV field would not do.
    reading: str | None = None


@frozen
class Format:
    pattern: str
    columns: dict[str, Field] = field(default_factory=dict)
    #: At every byte, the pattern can go on in only one way. No named group is inside a group.
    one_pass: bool = False


def _unescaped(text: str) -> str:
    r"""Servers write a quote as \" or \x22, and other bytes as \xHH. Control bytes stay so."""
    coded = f"replace({text}, '%', '%25')"
    for escape, code in ((r"\\", "%5C"), (r"\"", "%22"), (r"\x", "%")):
        coded = f"replace({coded}, '{escape}', '{code}')"
    is_text = rf"contains({text}, '\') AND NOT regexp_matches({text}, '\\x[01]')"
    return f"CASE WHEN {is_text} THEN coalesce(TRY(url_decode({coded})), {text}) ELSE {text} END"


_QUOTED = r'(?:[^"\\]|\\.)*'
# Who asked, and the request, are one group each and are cut up afterwards: choices inside them
# would make matching much slower.
_COMMON = (
    r"^(?P<who>[^ ]+ [^ ]+ [^\[]+)\[(?P<time>[^\]]+)\] "
    rf'"(?P<request>{_QUOTED})" (?P<status>\d{{3}}|-) (?P<bytes>\d+|-)'
)
# Servers are often set up to add fields of their own.
_MORE = r"(?: .*)?$"
#: A virtual host comes before an address, or has a port. Proxies come after the client.
_ADDRESS = r"\d+\.\d+\.\d+\.\d+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*"
_HOST_FIRST = rf"^(?:[^ ]*[^ ,] ((?:{_ADDRESS})[ ,].* .)|[^ :]+:\d+ ([^ ]+ [^ ]+ [^ ]))"
_WHO = r"^([^ ,]+)(?:, ?[^ ,]+)* ([^ ]+) (.*?) ?$"


def _has_spaces(count: int) -> str:
    return f"{{0}} LIKE '%{' %' * count}' AND {{0}} NOT LIKE '%{' %' * (count + 1)}'"


def _who(part: int) -> str:
    is_plain = f"{_has_spaces(3)} AND NOT contains({{0}}, ',')"
    without_host = rf"regexp_replace({{0}}, '{_HOST_FIRST}', '\1\2')"
    return (
        f"CASE WHEN {is_plain} THEN split_part({{0}}, ' ', {part}) "
        f"ELSE regexp_extract({without_host}, '{_WHO}', {part}) END"
    )


# A cast to a plain timestamp would go through the slow calendar of time zones.
_APACHE_TIME = "make_timestamp(epoch_us(try_strptime({0}, '%d/%b/%Y:%H:%M:%S %z')))"
_ANY_PATH = "nullif(regexp_extract({0}, '^[^ ]+ (.*?)( HTTP/[^ ]*)?$', 1), '')"
_PATH = (
    rf"CASE WHEN {_has_spaces(2)} AND NOT contains({{0}}, '\') "
    f"THEN split_part({{0}}, ' ', 2) ELSE {_unescaped(_ANY_PATH)} END"
)
_COMMON_COLUMNS = {
    "client": Field(("who",), text=_who(1)),
    "ident": Field(("who",), text=_who(2)),
    "user": Field(("who",), text=_unescaped(_who(3))),
    "time": Field(("time",), "TIMESTAMP", reading=_APACHE_TIME),
    "method": Field(
        ("request",), text="CASE WHEN contains({0}, ' ') THEN split_part({0}, ' ', 1) END"
    ),
    "path": Field(("request",), text=_PATH),
    "protocol": Field(("request",), text="nullif(regexp_extract({0}, ' (HTTP/[^ ]*)$', 1), '')"),
    "status": Field(("status",), "INTEGER", "nullif({0}, '-')", "TRY_CAST({0} AS INTEGER)"),
    "bytes": Field(("bytes",), "BIGINT", "nullif({0}, '-')", "TRY_CAST({0} AS BIGINT)"),
}
_COMBINED = Format(
    rf'{_COMMON} "(?P<referrer>{_QUOTED})" "(?P<agent>{_QUOTED})"{_MORE}',
    _COMMON_COLUMNS
    | {name: Field((name,), text=_unescaped("{0}")) for name in ("referrer", "agent")},
    one_pass=True,
)
_CLASSIC_SYSLOG = (
    r"(?P<time>[A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d(?:\.\d+)?|\d{4}-\d\d-\d\dT[^ ]+) "
    r"(?P<host>[^ ]+)(?: (?P<program>[^ :\[]*)(?:\[(?P<pid>[^\] ]*)\])?:? ?(?P<message>.*))?"
)
_RFC_5424 = (
    r"1 (?P<time5>\d{4}-[^ ]+|-) (?P<host5>[^ ]+) (?P<program5>[^ ]+) (?P<pid5>[^ ]+) [^ ]+ "
    rf'(?:-|(?:\[(?:[^\]"]|"{_QUOTED}")*\])+)(?: \x{{FEFF}}?(?P<message5>.*))?'
)
_NIL = "nullif(nullif({0}, '-'), '')"
_SYSLOG = Format(
    rf"^(?:<\d+>)?(?:{_CLASSIC_SYSLOG}|{_RFC_5424})$",
    {
        "time": Field(("time", "time5"), "TIMESTAMP", _NIL),
        "host": Field(("host", "host5"), text=_NIL),
        "program": Field(("program", "program5"), text=_NIL),
        "pid": Field(
            ("pid", "pid5"),
            "INTEGER",
            "CAST(TRY_CAST({0} AS INTEGER) AS VARCHAR)",
            "CAST({0} AS INTEGER)",
        ),
        "message": Field(("message", "message5")),
    },
)

#: Of those that fit a line, the first says most about it.
PRESETS = {
    "apache_combined": _COMBINED,
    "nginx": _COMBINED,
    "apache_common": Format(_COMMON + _MORE, _COMMON_COLUMNS, one_pass=True),
    "syslog": _SYSLOG,
}


def syslog(written: datetime.date) -> Format:
    """The classic form has no year: a line is from the last that puts it before its file's time."""
    # The lines' clock may be ahead of UTC.
    latest = written + datetime.timedelta(days=2)
    formats = literal(["%Y %b %d %H:%M:%S", "%Y %b %d %H:%M:%S.%f"])
    # 29 February may be four years back.
    stamps = [f"try_strptime('{latest.year - n} ' || {{0}}, {formats})" for n in range(5)]
    dated = f"coalesce(CASE WHEN {stamps[0]} < {literal(latest)} THEN {stamps[0]} END, "
    dated += f"{', '.join(stamps[1:])})"
    iso = sql.iso_timestamp("\0").replace("{", "{{").replace("}", "}}").replace("\0", "{0}")
    time = replace(
        _SYSLOG.columns["time"], reading=f"CASE WHEN {{0}} < 'A' THEN {iso} ELSE {dated} END"
    )
    return replace(_SYSLOG, columns=_SYSLOG.columns | {"time": time})
