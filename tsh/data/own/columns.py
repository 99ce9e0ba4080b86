"""Tells from a header which column is which."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

from tsh._errors import InputError
from tsh.data.csv_reader import Exact, plain
from tsh.data.sensor import WRIST, Sensor

AXES = ("x", "y", "z")
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_SENSOR = r"(raw|wrist|watch)?(a|acc|accel|acceleration|accelerometer)"
# Matched against a name without its case, spaces, punctuation or bracketed units. Later patterns are second choices.
ROLES = {
    "time": (
        r"(unix|epoch|sensor)?(time|timestamp|datetime|ts|t|epoch)(s|sec|seconds|ms|us|ns|utc)?|seconds(elapsed)?",
        "date",
    ),
    **{axis: (rf"({_SENSOR})?{axis}(axis)?({_SENSOR})?(g|mg|ms2)?",) for axis in AXES},
    "activity": (r"(activity|label|annotation)(name|label|type)?", r"class|activity(id|code)|action"),
    "participant": (r"(participant|subject|user|person|patient|volunteer)(id|name|no|number)?|pid",),
}
_WHEN = r"(time|timestamp)?(s|sec|seconds|ms|us|ns)?"
LABEL_ROLES = {
    "start": (f"(start|begin|onset|from){_WHEN}",),
    "stop": (f"(stop|end|offset|to){_WHEN}",),
    "activity": ROLES["activity"],
    "participant": (*ROLES["participant"], "id"),
}


def signal_roles(sensor: Sensor) -> list[str]:
    return list(AXES) if sensor == WRIST else [f"channel {name}" for name in sensor.channels]


def named_unit(name: str, known: Mapping[str, Any]) -> Any:
    """What `known` says of the unit in a column's name, as in `x (m/s^2)` or `time_ms`."""
    words = re.findall(r"(?<=[(\[]).*?(?=[)\]])", name) + re.split(r"[_ ]|(?<=[a-z])(?=[A-Z])", name)
    return next((known[unit] for word in words if (unit := word.lower().replace(" ", "")) in known), None)


def _count_numbers(fields: list[str]) -> int:
    return sum(bool(re.match(NUMBER, field.strip().replace(",", "."))) for field in fields)


class NoRecording(InputError):
    """A table of something else, such as the people's ages."""


class Recogniser(Exact):
    """For anyone's files: common names, unless `chosen` gives a role's column by its name or its position."""

    def __init__(self, patterns: Mapping[str, tuple], chosen: Mapping[str, Any], optional: Collection[str]) -> None:
        chosen = {role: name for role, name in chosen.items() if role in patterns}
        self.patterns = patterns
        self.chosen = {plain(str(name)): role for role, name in chosen.items()}
        self.positions = {name: role for role, name in chosen.items() if isinstance(name, int)}
        self.required = [role for role in patterns if role not in optional or role in chosen]

    def roles(self, names: list[str]) -> list[str]:
        roles = [self.chosen.get(plain(name), "") for name in names]
        if self._by_position(names):
            roles = [self.positions.get(i, "" if r in self.positions.values() else r) for i, r in enumerate(roles)]
        bare = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.casefold()) for name in names]
        for role, patterns in {**self.patterns, "date": ("date",), "id": ("id",)}.items():
            for pattern in patterns:
                if role not in roles and role not in self.chosen.values():
                    found = [role if re.fullmatch(pattern, name) else "" for name in bare]
                    roles = [taken or new for taken, new in zip(roles, found, strict=True)]
        if roles.count("time") == 2 and "time" not in self.chosen.values():
            roles[roles.index("time")] = "other_time"
        return roles

    def is_data(self, names: list[str]) -> bool:
        return self._by_position(names) and _count_numbers(names) >= 2

    def check(self, names: list[str], roles: list[str], place: str) -> None:
        if self.missing(roles) and _count_numbers(names) >= len(AXES):
            raise InputError(
                f"{place} holds values, and no header names them. Pass each column's position, counted from 0, "
                "as in columns={'time': 0, 'x': 1, 'y': 2, 'z': 3, 'activity': 4}."
            )
        try:
            super().check(names, roles, place)
        except InputError as error:
            if any(role in AXES or role.startswith("channel ") for role in roles) or {"time", "activity"} <= set(roles):
                raise
            raise NoRecording(str(error)) from None

    def remedy(self, role: str, names: list[str]) -> str:
        if not names:
            return "The file is empty, or is no table. Save it as CSV."
        if role.startswith("channel "):
            return f"Give channels the columns' names, among: {', '.join(map(repr, names))[:500]}."
        instead = {
            **dict.fromkeys(AXES, " For a signal that is not acceleration, name its columns with channels=[...]."),
            "time": " If the rows have no time, pass recorded_rate, in Hz.",
            "activity": ' For a file of intervals, pass labels="labels.csv".' if "time" in self.patterns else "",
        }
        return (
            f"Pass columns={{{role!r}: ...}}, with one of: {', '.join(map(repr, names))[:500]}.{instead.get(role, '')}"
        )

    def _by_position(self, names: list[str]) -> bool:
        """Unless the numbers are the columns' names, as pandas writes them."""
        return not set(map(str, self.positions)) <= set(names)


def same_person(name: str) -> str:
    """Equal for P1, p1 and p01, and for 7 and 7.0."""
    return re.sub(r"(?<![\d.])0+(?=\d)|\.0$", "", plain(unicodedata.normalize("NFC", name)))
