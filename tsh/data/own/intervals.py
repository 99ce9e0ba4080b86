"""Labels from a file of their own, with a start, a stop and an activity in each row."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from tsh._errors import InputError
from tsh.data.archive import Member
from tsh.data.csv_reader import read_header, read_rows
from tsh.data.own.columns import DURATION, LABEL_ROLES, Recogniser, named_unit, same_person
from tsh.data.own.options import Options
from tsh.data.own.times import DAY, HOUR, NO_TIME, SPELT_TIME_UNITS, UNIX_US, BadValue, TimeReader, dated_units, numbers

_TEXT = pa.string()
_ZONES = 'Only one of the labels and the recording states a zone. Pass the other\'s, as in timezone="Europe/London"'
_CLOCKS = (
    'Pass label_times="elapsed" for time since the recording\'s first row, label_times="mm:ss" for that in minutes and '
    'seconds, or label_times="clock" for times on its clock'
)


class Intervals:
    def __init__(self, member: Member, options: Options) -> None:
        # The recordings' participant column is not the label file's.
        chosen = {role: name for role, name in options.columns.items() if role != "participant"}
        finder, kinds = Recogniser(LABEL_ROLES, chosen, ["participant"]), dict.fromkeys([*LABEL_ROLES, "date"], _TEXT)
        self.member, self.options, names = member, options, read_header(member, finder, options.encoding).columns
        if (rows := next(read_rows(member, kinds, finder, options.encoding, True), None)) is None:
            raise InputError(f"{member} has no rows. Give each label a row, with its start and stop.")
        texts = rows.table.to_pandas().fillna("").apply(lambda column: column.str.strip())
        self.named, self.numeric = "participant" in texts, np.isfinite(numbers(pa.array(texts.start, _TEXT))).all()
        self.table = table = texts.assign(row=rows.numbers)
        table["participant"] = texts.participant.map(same_person) if self.named else ""
        self.spans: dict[str, tuple[int, int]] = {}  # each person's first and last time in the recordings
        self.owners: dict[str, tuple[Member, str, int]] = {}  # the file, person and time that they were first seen at
        self.two_fields = texts.start.str.fullmatch(r"\d+:\d\d").all()
        lasts = bool(re.search(DURATION, names["stop"].lower()))
        self._refuse(texts.stop.str.fullmatch(r"\d+:\d\d") & lasts, "that may be hours or minutes. Write it as 0:04:00")
        for role in "stop", "start":
            column, days = pa.array(texts[role], _TEXT), "date" in texts and not (lasts and role == "stop")
            unit = named_unit(names[role], SPELT_TIME_UNITS) or min(dated_units(numbers(column)), default="s")
            try:
                reader = TimeReader(unit, options.dayfirst, options.timezone)
                clock, zones = reader.read(column, pa.array(texts.date, _TEXT) if days else None, table.participant)
            except BadValue as error:
                self._refuse(table.index == error.args[0], f"the {role} {error.args[1]}")
            self._refuse(clock == NO_TIME, f"the {role} is not a time. Give one, or delete a row that is no interval")
            self.zoned, table["zone"] = zones is not None, 0 if zones is None else zones
            table[role] = clock - table.zone
        self.dated = bool(table.start.max() > UNIX_US[0])
        overnight = (table.start - table.stop).between(DAY / 4, DAY) & (not self.numeric)
        table["stop"] += table.start if lasts else DAY * (overnight & ("date" in texts or not self.dated))
        self.table = table = table.sort_values("start", kind="stable")
        self._refuse(table.stop <= table.start, "the stop is not after the start. Correct it, or delete a mere marker")
        earlier_stop = table.groupby("participant").stop.shift()
        self._refuse(table.start < earlier_stop, "it overlaps another. Give each moment of a person one label")

    def label(self, recording: Member, table: pa.Table) -> np.ndarray:
        """The activity of each row, which is empty between intervals."""
        zoned = "utc" in table.column_names
        self.both_zoned = self.zoned and zoned
        self.one_zoned = self.dated and self.zoned != zoned and not self.options.timezone
        clock = table["utc" if self.both_zoned else "wall" if self.dated and zoned else "clock"].to_numpy()
        activities, people = np.full(len(clock), "", dtype=object), table["participant"].to_pandas()
        for person, rows in people.groupby(people).indices.items():
            key, times = same_person(person) if self.named else "", clock[rows]
            own = self.table[self.table.participant == key]
            file, owner, origin = self.owners.setdefault(key, (recording, same_person(person), times[0]))
            if own.empty:
                continue
            if owner != same_person(person) or (not self.dated and file != recording):
                raise InputError(
                    f"{self.member} does not say which labels are those of {person} in {recording}. Give it a "
                    'participant column and dated times, or give each recording its own, as in labels="{}_labels.csv".'
                )
            starts, stops = self._readings(own, origin)[0].T
            order = starts.argsort()
            latest = order[np.searchsorted(starts[order], times, side="right") - 1]
            inside = (starts[latest] <= times) & (times < stops[latest])
            activities[rows[inside]] = own.activity.to_numpy()[latest[inside]]
            first, last = self.spans.get(key, (times[0], times[0]))
            self.spans[key] = min(first, times.min()), max(last, times.max())
        return activities

    def check_they_meet(self) -> None:
        """Labels in another unit, or on another clock, fall outside. No other reading of them may fit."""
        self._refuse(~self.table.participant.isin(self.spans), "no recording is this person's. Correct or delete it")
        advice = _ZONES if self.one_zoned else "Use its clock" if self.dated else _CLOCKS
        units = ". Numbers are seconds, unless the header names a unit, as in 'start (ms)'" * int(self.numeric)
        for key, own in self.table.groupby("participant"):
            (first, last), (taken, *others) = self.spans[key], self._readings(own, self.owners[key][2])
            outside = own.index[(taken.mean(axis=1) < first) | (taken.mean(axis=1) > last)]
            self._refuse(self.table.index.isin(outside), f"it lies outside its person's recordings. {advice}{units}")
            for other in others + [taken - HOUR, taken + HOUR] * self.one_zoned:
                middles = other.mean(axis=1)
                if first <= middles.min() and middles.max() <= last and abs(other - taken).max() > 1e6:
                    raise InputError(f"{self.member}: its times fit the recording in two ways. {advice}.")

    def _readings(self, own: pd.DataFrame, origin: int) -> list[np.ndarray]:
        """The starts and stops that these rows could mean. The one that begins nearest to the recording is first."""
        spans = own[["start", "stop"]].to_numpy() + own[["zone"]].to_numpy() * (not self.both_zoned)
        if self.dated:
            return [spans]
        days = np.maximum((origin - spans[:, 1:]) // DAY + 1, 0)  # a time of day is the first such in the recording
        readings = {"mm:ss": origin + spans // 60, "elapsed": origin + spans, "clock": spans + days * DAY}
        if name := self.options.label_times or self.numeric and ("elapsed" if origin > UNIX_US[0] else "clock"):
            return [readings["elapsed" if name == "mm:ss" and not self.two_fields else name]]
        return sorted(list(readings.values())[not self.two_fields :], key=lambda spans: abs(spans.min() - origin))

    def _refuse(self, wrong: np.ndarray, cause: str) -> None:
        if wrong.any():
            raise InputError(f"{self.member}, row {self.table.row[wrong].min()}: {cause}.")
