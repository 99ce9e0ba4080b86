"""Clock times, as milliseconds since a midnight."""

import re
from dataclasses import dataclass
from datetime import datetime

DAY_MS = 86_400_000
_HALF_DAY_MS = DAY_MS // 2
TIME = re.compile(
    r"(?<!\d)(?<!\d:)(\d{1,2}):(\d\d)(?::(\d\d)(?:([.:,])(\d{1,9})(?!\d|:\d))?)?(?!\d|:\d)"
    r"(?:\s*([ap])\.?\s?m\b)?",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Clock:
    """Tells the time of a window's samples."""

    start_ms: int
    rate: float

    @classmethod
    def starting(cls, start: datetime, rate: float) -> "Clock":
        seconds = start.hour * 3600 + start.minute * 60 + start.second
        return cls(seconds * 1000 + start.microsecond // 1000, rate)

    def at(self, position: float) -> str:
        return write_time(self.start_ms + round(position * 1000 / self.rate))

    def span(self, start: float, stop: float) -> str:
        return f"from {self.at(start)} to {self.at(stop)}"

    def position(self, milliseconds: int) -> float:
        """The inverse of `at`."""
        return (milliseconds - self.start_ms) % DAY_MS * self.rate / 1000


def write_time(milliseconds: int) -> str:
    seconds, fraction = divmod(milliseconds % DAY_MS, 1000)
    hour = seconds // 3600
    return f"{hour % 12 or 12:02}:{seconds // 60 % 60:02}:{seconds % 60:02}:{fraction:03} {'AP'[hour // 12]}M"


def read_time(match: re.Match[str]) -> tuple[int, ...]:
    """Every reading of a match of TIME: two without AM or PM, none if no clock shows it."""
    hour, minute, second = (int(field or 0) for field in match.groups()[:3])
    mark, digits, half = match[4], match[5] or "0", (match[6] or "").lower()
    if hour > 24 or minute > 59 or second > 59 or (half == "a" and hour > 12):
        return ()
    # After a colon comes a count of milliseconds; after a dot, a decimal fraction.
    fraction = int(digits) if mark == ":" and len(digits) <= 3 else round(float(f"0.{digits}") * 1000)
    rest = (minute * 60 + second) * 1000 + fraction
    morning = hour % 12 * 3_600_000 + rest
    if half:
        return (morning + _HALF_DAY_MS * (half == "p"),)
    return (morning, morning + _HALF_DAY_MS) if 1 <= hour <= 12 else (hour % 24 * 3_600_000 + rest,)


def offset(milliseconds: int, origin: int) -> int:
    """The shorter way round the clock from `origin`, signed."""
    return (milliseconds - origin + _HALF_DAY_MS) % DAY_MS - _HALF_DAY_MS
