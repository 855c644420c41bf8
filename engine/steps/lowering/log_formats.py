"""The log formats that `regex` knows."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Field:
    group: str
    type: str = "VARCHAR"
    #: SQL for the column's text, with the group in `{0}`.
    text: str = "{0}"
    #: SQL that reads that text, where a cast would not do.
    reading: str | None = None


@dataclass(frozen=True)
class Format:
    pattern: str
    columns: dict[str, Field] = field(default_factory=dict)
    #: At every byte, the pattern can go on in only one way. No named group is inside a group.
    one_pass: bool = False


_QUOTED = r'(?:[^"\\]|\\.)*'
# The request is one group, cut up afterwards: choices inside it would make matching much slower.
_COMMON = (
    r"^(?P<client>[^ ]+) (?P<ident>[^ ]+) (?P<user>[^ ]+) \[(?P<time>[^\]]+)\] "
    rf'"(?P<request>{_QUOTED})" (?P<status>\d{{3}}) (?P<bytes>\d+|-)'
)
# Servers are often set up to add fields of their own.
_MORE = r"(?: .*)?$"
# A cast to a plain timestamp would go through the slow calendar of time zones.
_APACHE_TIME = "make_timestamp(epoch_us(try_strptime({0}, '%d/%b/%Y:%H:%M:%S %z')))"
_PATH = (
    "CASE WHEN strlen({0}) - strlen(replace({0}, ' ', '')) = 2 THEN split_part({0}, ' ', 2) "
    "ELSE nullif(regexp_extract({0}, '^[^ ]+ (.*?)( HTTP/[^ ]*)?$', 1), '') END"
)
_COMMON_COLUMNS = {
    "client": Field("client"),
    "ident": Field("ident"),
    "user": Field("user"),
    "time": Field("time", "TIMESTAMP", reading=_APACHE_TIME),
    "method": Field(
        "request", text="CASE WHEN contains({0}, ' ') THEN split_part({0}, ' ', 1) END"
    ),
    "path": Field("request", text=_PATH),
    "protocol": Field("request", text="nullif(regexp_extract({0}, ' (HTTP/[^ ]*)$', 1), '')"),
    "status": Field("status", "INTEGER"),
    "bytes": Field("bytes", "BIGINT", "nullif({0}, '-')"),
}

PRESETS = {
    "apache_common": Format(_COMMON + _MORE, _COMMON_COLUMNS, one_pass=True),
    "apache_combined": Format(
        rf'{_COMMON} "(?P<referrer>{_QUOTED})" "(?P<agent>{_QUOTED})"{_MORE}',
        _COMMON_COLUMNS | {"referrer": Field("referrer"), "agent": Field("agent")},
        one_pass=True,
    ),
    # The time stays text, because the classic form has no year.
    "syslog": Format(
        r"^(?:<\d+>)?(?P<time>[A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d|\d{4}-\d\d-\d\dT[^ ]+) "
        r"(?P<host>[^ ]+) (?P<program>[^ :\[]+)(?:\[(?P<pid>\d+)\])?:? ?(?P<message>.*)$",
        {
            "time": Field("time"),
            "host": Field("host"),
            "program": Field("program"),
            "pid": Field("pid", "INTEGER"),
            "message": Field("message"),
        },
    ),
}
