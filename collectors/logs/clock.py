"""Completes the times in a log, which may lack a zone, a year or a date."""

from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from diagnosis.times import parse_time

_DAY = 86400
_HOUR = 3600


class LogClock:
    def __init__(self, timezone: str, reference: float) -> None:
        """What a time leaves out is taken from the line before it, and at first from `reference`."""
        self._zone = ZoneInfo(timezone)
        self.latest = reference
        self._started = False
        self._last_text, self._last_time = "", 0.0

    def read(self, value: Any) -> float | None:
        """Read a date and time, a time of day or an epoch number."""
        if type(value) is not str:
            return self._keep(parse_time(value / 1e9 if type(value) is int and value > 1e18 else value))
        if value == self._last_text:
            return self._last_time
        try:
            if value[2:3] == ":":
                time = self._time_of_day(value)
            elif value[4:5] in ("-", "/"):
                time = self._in_zone(datetime.fromisoformat(value.replace("/", "-")))
            else:
                return self._keep(parse_time(float(value)))
        except (ValueError, OverflowError):
            return self._keep(parse_time(value))
        self._last_text, self._last_time = value, time
        return self._keep(time)

    def read_without_year(self, month: str, day: str, time_of_day: str) -> float | None:
        year = datetime.fromtimestamp(self.latest, UTC).year
        for candidate in (year + 1, year, year - 1) if month == "01" else (year, year - 1):
            try:
                time = self._in_zone(datetime.fromisoformat(f"{candidate}-{month}-{day}T{time_of_day}"))
            except ValueError:
                continue
            if time < self.latest + (180 if self._started else 1) * _DAY:
                return self._keep(time)
        return None

    def _time_of_day(self, value: str) -> float:
        today = datetime.fromtimestamp(self.latest, self._zone).date()
        moment = datetime.fromisoformat(f"{today}T{value}")
        ahead = self._in_zone(moment) - self.latest
        if not self._started:  # the reference is when the log was last written to
            return self._in_zone(moment - timedelta(days=ahead > _HOUR))
        return self._in_zone(moment + timedelta(days=(ahead < -_HOUR) - (ahead > _DAY - _HOUR)))

    def _in_zone(self, moment: datetime) -> float:
        if moment.tzinfo:
            return moment.timestamp()
        time = moment.replace(tzinfo=self._zone).timestamp()
        if time < self.latest - 60 and self._started:  # the hour that comes twice when summer time ends
            return moment.replace(tzinfo=self._zone, fold=1).timestamp()
        return time

    def _keep(self, time: float | None) -> float | None:
        if time is None or not 0 < time < 4e9:
            return None
        self.latest, self._started = time, True
        return time
