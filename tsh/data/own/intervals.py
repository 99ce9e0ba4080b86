"""Labels from a file of their own, with a start, a stop and an activity in each row."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tsh._errors import InputError
from tsh.data.archive import Member
from tsh.data.csv_reader import read_header, read_rows
from tsh.data.own.columns import Recogniser, named_unit, same_person
from tsh.data.own.tidy import tidied
from tsh.data.own.times import NO_TIME, SPELT_TIME_UNITS, UNIX_US, BadValue, TimeReader, numbers, unix_units


class Intervals:
    def __init__(self, member: Member, finder: Recogniser, dayfirst: bool | None, encoding: str) -> None:
        self.member, header = member, read_header(member, finder, encoding)
        kinds = dict.fromkeys(finder.patterns, pa.string())
        rows = next(read_rows(member, kinds, finder, encoding, True, tidied), None)
        if rows is None:
            raise InputError(f"{member} has no rows. Give each label a row, with its start and stop.")
        texts = rows.table.to_pandas().fillna("").apply(lambda column: column.str.strip())
        self.table = texts.assign(row=rows.numbers)
        self.named = "participant" in texts
        self.table["participant"] = texts.participant.map(same_person) if self.named else ""
        self.spans: dict[str, tuple[int, int]] = {}  # each person's first and last time in the recordings
        self.owners: dict[str, tuple[Member, str, int]] = {}  # the file, person and time that they were first seen at
        for role in "start", "stop":
            column = pa.array(texts[role].tolist())
            self.numeric = np.isfinite(numbers(column)).all()
            unit = named_unit(header.columns[role], SPELT_TIME_UNITS) or min(unix_units(numbers(column)), default="s")
            try:
                self.table[role] = TimeReader(unit, dayfirst).read(column, None, self.table.participant)
            except BadValue as error:
                self._refuse(self.table.index == error.args[0], f"the {role} {error.args[1]}")
            self._refuse(self.table[role] == NO_TIME, f"the {role} is not a time. Give seconds, or a date and time")
        self.table = self.table.sort_values("start", kind="stable")
        self._refuse(self.table.stop <= self.table.start, "the stop is not after the start. Correct the row")
        earlier_stop = self.table.groupby("participant").stop.shift()
        self._refuse(self.table.start < earlier_stop, "it overlaps another. Give each moment of a person one label")

    def label(self, recording: Member, people: pd.Series, clock: np.ndarray) -> np.ndarray:
        """The activity of each row, which is empty between intervals."""
        activities = np.full(len(clock), "", dtype=object)
        for person, rows in people.groupby(people).indices.items():
            key, times = same_person(person) if self.named else "", clock[rows]
            own = self.table[self.table.participant == key]
            file, owner, origin = self.owners.setdefault(key, (recording, same_person(person), times[0]))
            elapsed = (own.start < UNIX_US[0]).all()
            if own.empty:
                continue
            if owner != same_person(person) or (elapsed and file != recording):
                raise InputError(
                    f"{self.member} does not say which labels are those of {person} in {recording}. Give it a "
                    'participant column and dated times, or give each recording its own, as in labels="{}_labels.csv".'
                )
            if elapsed and self.numeric and origin > UNIX_US[0]:
                times = times - origin
            latest = np.searchsorted(own.start, times, side="right") - 1
            inside = (latest >= 0) & (times < own.stop.to_numpy()[latest])
            activities[rows[inside]] = own.activity.to_numpy()[latest[inside]]
            first, last = self.spans.get(key, (times[0], times[0]))
            self.spans[key] = min(first, times.min()), max(last, times.max())
        return activities

    def check_all_used(self) -> None:
        """Labels in another unit, or on another clock, fall outside."""
        self._refuse(~self.table.participant.isin(self.spans), "no recording is this person's. Correct or delete it")
        first, last = np.array([self.spans[key] for key in self.table.participant]).T
        self._refuse(
            ~((self.table.start + self.table.stop) / 2).between(first, last),
            "it lies outside its person's recordings. Use their clock; numbers are seconds, unless the header names "
            "a unit, as in 'start (ms)'",
        )

    def _refuse(self, wrong: pd.Series, cause: str) -> None:
        if wrong.any():
            raise InputError(f"{self.member}, row {self.table.row[wrong].min()}: {cause}.")
