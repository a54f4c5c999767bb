"""When a task is due. Nothing here reads the clock: times are seconds since the epoch, passed in."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from ram.automations import WEEKDAYS, local
from ram.i18n import ENGLISH, _, current, english

GRACE_SECONDS = 90  # "in a minute" may have passed by the time that the model has written it
MAX_TIMES_IN_WORDS = 4


class InvalidTime(ValueError):
    """A time, time zone or cron expression is not valid. The message says how to write it."""


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name.strip())
    except (KeyError, ValueError, OSError):
        raise InvalidTime("That time zone is not known. Use an IANA name, such as Asia/Shanghai.") from None


def occurrences(cron: str, zone: ZoneInfo, after: float) -> Iterator[float]:
    """Yield the due times after `after`.

    When daylight saving skips a time, it is due right after the gap. A repeated time is due once.
    """
    for moment in _parse(cron, datetime.fromtimestamp(after, zone)):
        # If it starts within a repeated hour, cronsim also yields times that have passed.
        if moment.timestamp() > after:
            after = moment.timestamp()
            yield after


def next_times(cron: str, zone: ZoneInfo, after: float, count: int) -> list[float]:
    if not (times := list(islice(occurrences(cron, zone, after), count))):
        raise InvalidTime("That cron expression is never due. Check its day and month.")
    return times


def runs_a_day(cron: str) -> int:
    """How often the task runs on a day on which it runs at all."""
    parsed = _parse(cron, datetime.min)
    return len(parsed.minutes) * len(parsed.hours)


def moment_at(text: str, zone: ZoneInfo, now: float) -> float:
    """Parse an ISO 8601 time, which must be in the future. Without an offset, it is local to `zone`."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
        datetime.fromtimestamp(seconds, zone)  # the year must fit there too
    except (ValueError, OverflowError):
        raise InvalidTime("`at` must be an ISO 8601 date and time, such as 2030-01-31T09:00.") from None
    if len(text.strip()) <= len("2030-01-31"):
        raise InvalidTime("`at` needs a time of day as well, as in 2030-01-31T09:00.")
    if seconds < now - GRACE_SECONDS:
        shown = english(local(now, zone))
        raise InvalidTime(f"That time has passed: it is {shown} in {zone.key}. Give a later one.")
    return seconds


def in_words(cron: str) -> str:
    """Describe a schedule. cronsim does so only in English, so other languages word just the usual ones."""
    parsed = _parse(cron, datetime.min)
    if current() == ENGLISH:
        return parsed.explain()
    return _usual_in_words(cron, parsed) or _("By the cron expression `{cron}`", cron=cron)


def _usual_in_words(cron: str, parsed: CronSim) -> str:
    if every := re.fullmatch(r"\*(?:/(\d+))? \* \* \* \*", cron):
        minutes = int(every[1] or 1)
        return "" if 60 % minutes else _("Every {minutes} minutes", minutes=minutes)
    if hourly := re.fullmatch(r"(\d+) \* \* \* \*", cron):
        return _("Every hour at minute {minute}", minute=int(hourly[1]))
    day, month, weekday = cron.split()[2:]
    if runs_a_day(cron) > MAX_TIMES_IN_WORDS:
        return ""
    times = _(", ").join(f"{h:02}:{m:02}" for h in sorted(parsed.hours) for m in sorted(parsed.minutes))
    if day.isdecimal() and weekday == "*" and len(parsed.months) == 1:
        yearly = {"month": min(parsed.months), "day": int(day), "times": times}
        return _("Every year on day {day} of month {month} at {times}", **yearly)
    if month != "*":
        return ""
    if day == weekday == "*":
        return _("Every day at {times}", times=times)
    if day.isdecimal() and weekday == "*":
        return _("On day {day} of each month at {times}", day=int(day), times=times)
    # A weekday that is no number stands for one such as "the last Friday". Sunday is both 0 and 7.
    numbers = {n for n in parsed.weekdays if isinstance(n, int)}
    if day == "*" and numbers == parsed.weekdays:
        if numbers == {1, 2, 3, 4, 5}:
            return _("Monday to Friday at {times}", times=times)
        days = _(", ").join(_(WEEKDAYS[index]) for index in sorted({(n - 1) % 7 for n in numbers}))
        return _("Every {days} at {times}", days=days, times=times)
    return ""


def _parse(cron: str, start: datetime) -> CronSim:
    fields = "minute, hour, day of month, month, day of week"
    # A sixth field would be seconds. Without it, a task is due once a minute at most.
    if len(cron.split()) != 5:
        raise InvalidTime(f"`cron` has five fields ({fields}), as in `0 9 * * 1-5`.")
    try:
        return CronSim(cron, start)
    except (CronSimError, ValueError, TypeError, AssertionError) as error:
        raise InvalidTime(f"`cron` is not valid ({error}). Its fields are: {fields}.") from None
