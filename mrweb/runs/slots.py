"""A schedule's slots: the moments at which its cron line matches the clock in its time zone."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from croniter import CroniterError, croniter
from django.core.exceptions import ValidationError

PLACEHOLDER = re.compile(r"\{(date|yesterday|time)(?::([^{}]+))?\}")


def validate_cron(cron: str) -> None:
    try:
        if len(cron.split()) != 5:
            raise CroniterError("it needs five fields")
        if re.search(r"\bR\b", cron, re.IGNORECASE):
            raise CroniterError("a random field has no fixed slots")
        croniter(cron, datetime(2000, 1, 1)).get_next()
    except (CroniterError, ValueError, OverflowError) as error:
        raise ValidationError(
            f"This cron line can't fire: {str(error).rstrip('.')}. Write minute, hour, day, "
            "month and weekday, such as 0 6 * * * for 06:00 each day."
        ) from error


def validate_time_zone(name: str) -> None:
    if name not in available_timezones():
        raise ValidationError("There is no such time zone. Write one such as Europe/Berlin or UTC.")


def following(cron: str, time_zone: str, moment: datetime) -> Iterator[datetime]:
    """The slots after `moment`, in order.

    The cron line is matched against the wall clock, so a time that autumn repeats is one slot,
    and a time that spring skips falls an hour later.
    """
    zone = ZoneInfo(time_zone)
    clock = croniter(cron, moment.astimezone(zone).replace(tzinfo=None))
    while True:
        slot = clock.get_next(datetime).replace(tzinfo=zone, fold=0).astimezone(UTC)
        if slot > moment:
            yield (moment := slot)


def fill(params: dict[str, object], slot: datetime, time_zone: str) -> dict[str, object]:
    """Parameters with {date}, {yesterday} and {time}, or such as {date:%Y%m}, filled in."""
    local = slot.astimezone(ZoneInfo(time_zone)).replace(tzinfo=None)
    values = {"date": local.date(), "yesterday": local.date() - timedelta(days=1), "time": local}

    def text(match: re.Match[str]) -> str:
        return format(values[match[1]], match[2] or "")

    return {
        name: PLACEHOLDER.sub(text, value) if isinstance(value, str) else value
        for name, value in params.items()
    }
