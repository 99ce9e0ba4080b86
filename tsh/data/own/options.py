"""What a user can say of their files, checked once."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from tsh._errors import InputError, check_kind, check_name
from tsh.data.csv_reader import check_encoding
from tsh.data.own.columns import AXES, LABEL_ROLES, ROLES
from tsh.data.own.times import TIME_UNITS
from tsh.data.own.units import size_of_gravity
from tsh.data.sensor import WRIST, Sensor

RATES = (0.1, 1000)  # Hz


@dataclass
class Options:
    columns: Mapping[str, str | int] = field(default_factory=dict)
    units: str | float | None = None
    rate: float | None = None
    sedentary: Sequence[str] = ()
    rename: Mapping[str, str | None] = field(default_factory=dict)
    time_unit: str | None = None
    dayfirst: bool | None = None
    recorded_rate: float | None = None
    gravity: bool = True
    encoding: str = "utf-8-sig"
    person: str = ""
    labels: str | Path = ""
    channels: Sequence[str | int] | None = None
    sensor: str | None = None
    activity: str = ""
    files: str = ""
    where: Mapping[str | int, Any] = field(default_factory=dict)
    timezone: str = ""
    label_times: str = ""

    def __post_init__(self) -> None:
        check_name("time_unit", self.time_unit or "s", TIME_UNITS)
        check_name("label_times", self.label_times or "clock", ("clock", "elapsed", "mm:ss"))
        for name, hertz in ("rate", self.rate), ("recorded_rate", self.recorded_rate):
            if hertz is not None and not (isinstance(hertz, Real) and RATES[0] <= float(hertz) <= RATES[1]):
                raise InputError(f"{name} must be from {RATES[0]} to {RATES[1]:,} Hz, not {hertz!r}.")
        for name in "columns", "rename", "where":
            check_kind(name, getattr(self, name), Mapping, '{"name": "value"}')
        for name in "person", "activity", "files":
            try:
                re.compile(getattr(self, name))
            except (re.error, TypeError) as error:
                raise InputError(f'{name} must be a regular expression, such as "^[^_]+" ({error}).') from error
        check_kind("dayfirst", self.dayfirst, bool | None, "True")
        check_kind("gravity", self.gravity, bool, "False")
        check_kind("labels", self.labels, str | Path, '"labels.csv"')
        check_encoding(self.encoding)
        for role in self.columns:
            check_name("key of columns", role, ROLES | LABEL_ROLES)
        if self.timezone and str(self.timezone) not in available_timezones():
            raise InputError(f'Unknown timezone {self.timezone!r}. Name it like "Europe/London" or "UTC".')
        if self.labels and self.activity:
            raise InputError("labels and activity both say what was done. Leave one out.")
        if self.channels is None and self.sensor:
            raise InputError("Name the columns of that sensor too, as in channels=['MLII', 'V5'].")
        self.measures = WRIST if self.channels is None else Sensor.checked(self.sensor, self.channels, self.units)
        self.signal: dict[str, Any] = dict.fromkeys(AXES)  # each role's column, where it is not found by its name
        if self.measures != WRIST:  # its values are kept as they are, in its own unit
            given = self.channels if isinstance(self.channels, list | tuple) else self.measures.channels
            self.signal, self.units, self.gravity = {f"channel {name}": name for name in given}, "g", False
        self.size_of_gravity = None if self.units is None else size_of_gravity(self.units)
        still = self.sedentary if isinstance(self.sedentary, list | tuple | set) else [self.sedentary]
        self.sedentary = sorted(str(name) for name in still if name != "")
        self.rename = {str(old): new for old, new in self.rename.items()}
