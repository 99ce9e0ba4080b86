"""Tells from a header which column is which."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from statistics import mode
from typing import Any

from tsh._errors import InputError
from tsh.data.csv_reader import Exact, Header, NoRecording, plain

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
_WHEN = r"(time|timestamp)?(s|sec|seconds|ms|us|ns|min)?"
DURATION = "duration|length"
LABEL_ROLES = {
    "start": (f"(start|begin|onset|from){_WHEN}",),
    "stop": (f"(stop|end|offset|to){_WHEN}", f"({DURATION}){_WHEN}"),
    "activity": ROLES["activity"],
    "participant": (*ROLES["participant"], "id"),
}
_TIMES = ("time", "start", "stop")
# Of a column that may say which sensor a row is from.
_SOURCE = r"(sensor|device|imu|node|stream).*|(event|data|signal|body)?(type|source|location|position|placement|side)"
_OTHER_SENSOR = (
    r"gyro|magnetic|magnetom|compass|orientation|euler|quaternion|(deg|rad|°)/s"
    r"|(?<![a-z])(gyr|magn?|gravity|dps|[uµμ]t(esla)?|gauss)(?![a-z])"
)
_INSTEAD = {
    "time": "If the rows have no time, pass recorded_rate, in Hz.",
    "x": "For a signal that is not acceleration, name its columns with channels=[...].",
    "channel": "channels takes the columns' names or positions.",
    "activity": 'For a file of intervals, pass labels="labels.csv". If the path names the activity, pass '
    'activity="file", activity="folder", or a regular expression that finds it.',
    "stop": "Each interval needs a row of its own, with a start and a stop or duration. Unpack any JSON in one cell.",
}


def named_unit(name: str, known: Mapping[str, Any]) -> Any:
    """What `known` says of the unit in a column's name, as in `x (m/s^2)` or `time_ms`."""
    words = re.findall(r"(?<=[(\[]).*?(?=[)\]])", name) + re.split(r"[_ ]|(?<=[a-z])(?=[A-Z])", name)
    return next((known[unit] for word in words if (unit := word.lower().replace(" ", "")) in known), None)


def names_another_sensor(texts: Iterable[str]) -> bool:
    """Of the texts that name a sensor, the last decides."""
    words = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower() for text in texts]
    named = [text for text in words if re.search(f"acc|{_OTHER_SENSOR}", text)]
    return bool(named) and not re.search(r"(?<!linear)(?<!linear[ _])acc", named[-1])


def _is_number(field: str) -> bool:
    return bool(re.match(NUMBER, field.strip(" ;").replace(",", ".")))


def _holds_values(fields: list[str]) -> bool:
    return sum(_is_number(field) or bool(re.search(r"\d:\d\d", field)) for field in fields) >= max(2, len(fields) / 2)


class Recogniser(Exact):
    """For anyone's files: common names, unless `chosen` gives a role's column by its name or its position."""

    def __init__(self, patterns: Mapping[str, tuple], chosen: Mapping[str, Any], optional: Collection[str]) -> None:
        chosen = {role: name for role, name in chosen.items() if role in patterns}
        self.patterns = patterns
        self.chosen = {plain(str(name)): role for role, name in chosen.items()}
        self.positions = {name: role for role, name in chosen.items() if isinstance(name, int)}
        self.required = [role for role in patterns if role not in optional or chosen.get(role) is not None]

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
        return [role or f"source {i}" * bool(re.fullmatch(_SOURCE, bare[i])) for i, role in enumerate(roles)]

    def found(self, row: Header, tried: list[Header]) -> Header | None:
        """Columns that are given by position start at the first row of values. The line above may name them."""
        values = {i: role for i, role in self.positions.items() if role in (*AXES, *_TIMES) or "channel" in role}
        if not values or not self._by_position(row.names):
            return super().found(row, tried)
        fields = {role: "".join(row.names[i : i + 1]) for i, role in values.items()}
        timed = all(re.search(r"\d", text) for role, text in fields.items() if role in _TIMES)
        measured = [_is_number(text) for role, text in fields.items() if role not in _TIMES]
        if max(self.positions) >= len(row.names) or not timed or (measured and not any(measured)):
            return None
        above = [line for line in tried if line.line == row.line - 1 and line.separator == row.separator]
        unnamed = row._replace(names=[f"column {i}" for i in range(len(row.names))], line=row.line - 1)
        return above[0] if above and len(above[0].names) == len(row.names) else unnamed

    def nearest(self, tried: list[Header]) -> Header:
        """The line that heads the rows of values, or else the first of them."""
        if not (rows := [line for line in tried if _holds_values(line.names)]):
            return super().nearest([line for line in tried if '"' not in "".join(line.names)])
        usual = mode((row.separator, len(row.names)) for row in rows)
        first = next(row for row in rows if (row.separator, len(row.names)) == usual)
        above = [line for line in tried if line.separator == first.separator and line.line < first.line]
        full = [line for line in above[::-1] if line.named >= first.named and not _holds_values(line.names)]
        return min([*full, first], key=lambda line: len(self.missing(line.roles)))

    def check(self, names: list[str], roles: list[str], place: str) -> None:
        if self.missing(roles) and _holds_values(names):
            raise InputError(
                f"{place} holds values, and no header names them. Use each column's position, counted from 0. "
                + self.remedy(self.required, [*range(len(names))])
            )
        try:
            super().check(names, roles, place)
        except InputError as error:
            named = set(roles) - set(self.positions.values())  # any line of words has a third word
            if any(role in AXES or role.startswith("channel ") for role in named) or {"time", "activity"} <= named:
                raise
            raise NoRecording(str(error)) from None

    def remedy(self, roles: Collection[str], names: list[Any]) -> str:
        blanks = ", ".join(f"{role!r}: ..." for role in roles if role in ROLES | LABEL_ROLES)
        choice = f"Pass columns={{{blanks}}}, with one each of" if blanks else "The other columns are"
        offer = [f"{choice}: {', '.join(map(repr, names))[:500]}."] * bool(names)
        kinds = [role.partition(" ")[0] for role in roles if role != "activity" or "time" in self.patterns]
        kinds += ["x"] if {*kinds} & {*AXES} else []
        return " ".join(offer + [text for kind, text in _INSTEAD.items() if kind in kinds]) or "Add it."

    def _by_position(self, names: list[str]) -> bool:
        """Unless the numbers are the columns' names, as pandas writes them."""
        return not set(map(str, self.positions)) <= set(names)


def same_person(name: str) -> str:
    """Equal for P1, p1 and p01, and for 7 and 7.0."""
    return re.sub(r"(?<![\d.])0+(?=\d)|\.0$", "", plain(unicodedata.normalize("NFC", name)))
