"""A schedule's slots: the moments at which Debian's cron would run its line, in its time zone."""

from collections import deque
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.core.exceptions import ValidationError

from mrweb import dates

NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_HINTS = {
    "Bad minute": "a minute is 0 to 59",
    "Bad hour": "an hour is 0 to 23",
    "Bad day-of-month": "a day is 1 to 31, and must be in one of the months",
    "Bad month": "a month is 1 to 12, or jan to dec",
    "Bad day-of-week": "a weekday is 0 to 7, or sun to sat",
}
_MINUTE, _DAY = timedelta(minutes=1), timedelta(days=1)


def _line(cron: str) -> str:
    return NICKNAMES.get(cron.strip().lower(), cron)


def cron_fault(cron: str) -> str:
    """Why the line can't fire, or "" if it can."""
    fields = _line(cron).upper().split()
    if cron.strip().startswith("@") and len(fields) != 5:
        reason = f"the names are {', '.join(NICKNAMES)}"
    elif len(fields) != 5:
        reason = "it needs five fields"
    elif "R" in fields:
        reason = "a random field has no fixed slots"
    else:
        try:
            if next(CronSim(_line(cron), datetime(2000, 1, 1)), None):
                return ""
            reason = "no date matches it"
        except CronSimError as error:
            reason = _HINTS.get(str(error), str(error))
            reason += "; a range goes from low to high" if "-" in cron else ""
    return (
        f"This cron line can't fire: {reason}. Write minute, hour, day, month and weekday, "
        "such as 0 6 * * * for 06:00 each day."
    )


def zone_fault(time_zone: str) -> str:
    try:
        ZoneInfo(time_zone)
    except (LookupError, ValueError, OSError):
        return "This server doesn't know its time zone. Choose another."
    return ""


def fault(cron: str, time_zone: str) -> str:
    """A line or a zone that was good when it was stored may be unknown after an upgrade."""
    return cron_fault(cron) or zone_fault(time_zone)


def validate_cron(cron: str) -> None:
    if reason := cron_fault(cron):
        raise ValidationError(reason)


def validate_time_zone(name: str) -> None:
    if name not in available_timezones():
        raise ValidationError("There is no such time zone. Write one such as Europe/Berlin or UTC.")


def in_words(cron: str) -> str:
    words = CronSim(_line(cron), datetime(2000, 1, 1)).explain()
    return words.replace("every seventh day of week", "Sunday")


def following(cron: str, time_zone: str, moment: datetime) -> Iterator[datetime]:
    """The slots after `moment`, in order."""
    for slot in _slots(_line(cron), ZoneInfo(time_zone), moment.astimezone(UTC)):
        if slot > moment:
            yield (moment := slot)


def _slots(line: str, zone: ZoneInfo, moment: datetime) -> Iterator[datetime]:
    """Cron's two rules for a change of the clocks.

    A line whose minute or hour starts with * follows the clock: it fires in both of autumn's
    hours, and not in the one that spring skips. Any other fires once, as soon as it can.

    cronsim gets only the wall clock. Given a zone, it goes wrong where the clocks change at
    midnight or by half an hour.
    """
    follows_clock = any(field.startswith("*") for field in line.split()[:2])
    start = min(_wall(moment, zone), _wall(moment + _DAY, zone) - _DAY)  # they may soon go back
    repeats: deque[datetime] = deque()
    for wall in CronSim(line, start):
        first, second = (wall.replace(tzinfo=zone, fold=n).astimezone(UTC) for n in (0, 1))
        if first > second:  # there is no such time
            if follows_clock:
                continue
            while _wall(second, zone) < wall:
                second += _MINUTE
            first = second
        while repeats and repeats[0] < first:
            yield repeats.popleft()
        yield first
        if follows_clock and second > first:
            repeats.append(second)


def _wall(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None)


def fill(
    params: Mapping[str, object], slot: datetime, time_zone: str, cron: str = ""
) -> dict[str, object]:
    """Parameters for a slot. One that spring put off has the time, and so the date, of its line."""
    zone = ZoneInfo(time_zone)
    wall, before = _wall(slot, zone), _wall(slot.astimezone(UTC) - _MINUTE, zone)
    if cron and wall - before > _MINUTE:
        wall = max(takewhile(wall.__ge__, CronSim(_line(cron), before)), default=wall)
    return dates.fill(params, wall.replace(microsecond=0))
