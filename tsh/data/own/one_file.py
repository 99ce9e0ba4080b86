"""One of anyone's files, as blocks of participant, activity, clock and signal; acceleration is in g."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsh._errors import InputError
from tsh._files import open_parquet
from tsh.data.archive import Member
from tsh.data.csv_reader import Header, Rows, read_header, read_rows
from tsh.data.own.columns import Recogniser, named_unit
from tsh.data.own.intervals import Intervals
from tsh.data.own.staging import MISSING_NAMES
from tsh.data.own.tidy import tidied
from tsh.data.own.times import NO_TIME, SPELT_TIME_UNITS, BadValue, TimeReader, numbers
from tsh.data.own.units import SPELT_UNITS, checked_size

_NO_VALUE = pa.array(["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "?"])
_MISSING = "with a missing value"
_CLOCKS = ("time", "other_time")
_CLOCKS_AGREE_US = 10_000


@dataclass(frozen=True)
class Reading:
    size_of_gravity: float | None
    gravity: bool
    time_unit: str | None
    dayfirst: bool | None
    rate: float | None
    recorded_rate: float | None
    encoding: str
    roles: list[str]  # of the signal's columns


class OwnFile:
    def __init__(self, member: Member, recogniser: Recogniser, reading: Reading) -> None:
        self.member, self.recogniser, self.reading = member, recogniser, reading
        self.is_parquet = member.name.suffix.lower() == ".parquet"
        if self.is_parquet:
            with self.member.open() as stream, open_parquet(stream, self.member) as file:
                self.header = Header(file.schema_arrow.names, recogniser.roles(file.schema_arrow.names))
            recogniser.check(self.header.names, self.header.roles, str(member))
        else:
            self.header = read_header(member, recogniser, reading.encoding)
        self.columns = self.header.columns
        self.person = ""  # where no column names one
        self.counted: Counter[str] = Counter()  # each person's rows so far, where there is no clock
        units = {role: named_unit(name, SPELT_TIME_UNITS) for role, name in self.columns.items() if role in _CLOCKS}
        self.clocks = {
            role: TimeReader(reading.time_unit, reading.dayfirst, units[role], reading.rate) for role in units
        }

    def ids(self) -> set[str]:
        """The values of a column called ID, unless it numbers the rows."""
        found: set[str] = set()
        if "id" in self.columns and "participant" not in self.columns:
            for rows in self._rows([self.columns["id"]], Counter()):
                if len(own := rows.table["id"].drop_null().unique()) > max(1, len(rows.table) / 2):
                    return set()
                found.update(own.to_pylist())
        return found

    def blocks(self, report: dict[str, Any], intervals: Intervals | None) -> Iterator[pd.DataFrame]:
        given, roles = self.reading.size_of_gravity, self.reading.roles
        named = {named_unit(self.columns[role], SPELT_UNITS) for role in roles}
        if len(named := named - {None}) > 1 and not given:
            raise InputError(f"{self.member}: the header gives the axes different units. Pass the true one as units.")
        in_header = min(named, default=None)
        for rows in self._rows(self.columns.values(), report["dropped"]):
            report["rows"] += len(rows.table)
            if len(table := self._timed(rows, report["dropped"])) and intervals:
                labels = intervals.label(self.member, table["participant"].to_pandas(), table["clock"].to_numpy())
                table = table.append_column("activity", pa.array(labels, pa.string()))
            if len(table) and len(block := self._measured(table, report["dropped"])):
                xyz, size = block[roles].to_numpy(), given or in_header or 1.0
                if self.reading.gravity:
                    size = checked_size(xyz, block.participant, given, in_header, self.member)
                yield block.assign(**dict(zip(roles, xyz.T / size, strict=True)))

    def _rows(self, names: Collection[str], dropped: Counter) -> Iterator[Rows]:
        kinds = {role: pa.string() for role, name in self.header.columns.items() if name in names}
        if not self.is_parquet:
            tidy = partial(tidied, dropped=dropped)
            yield from read_rows(self.member, kinds, self.recogniser, self.reading.encoding, tidy=tidy)
            return
        wanted, row = {self.header.columns[role]: role for role in kinds}, 1
        with self.member.open() as stream, open_parquet(stream, self.member) as file:
            for batch in file.iter_batches(columns=list(wanted), use_threads=False):
                table = pa.table({role: batch[name].cast(pa.string()) for name, role in wanted.items()})
                yield Rows(table, np.arange(row, row := row + len(table)))

    def _timed(self, rows: Rows, dropped: Counter) -> pa.Table:
        """The rows that have a person and a time, with that time as `clock`."""
        texts = {name: pc.utf8_trim_whitespace(pc.fill_null(rows.table[name], "")) for name in rows.table.column_names}
        column = "id" if "id" in texts else "participant"
        people = pa.repeat(self.person, len(rows.table)) if self.person else texts[column]
        table = pa.table(texts | {"participant": people, "row": rows.numbers})
        if not self.clocks:
            table = table.append_column("clock", [self._count_time(people.to_pandas())])
        gaps = pc.is_in(people, pa.array([] if self.person else MISSING_NAMES, pa.string())).to_numpy(False)
        table = _without(table, gaps | _missing(table["time"]) if self.clocks else gaps, _MISSING, dropped)
        if self.clocks and len(table):
            table = table.append_column("clock", [self._read_time(table)])
            table = _without(table, table["clock"].to_numpy() == NO_TIME, "with a time that cannot be read", dropped)
        return table

    def _measured(self, table: pa.Table, dropped: Counter) -> pd.DataFrame:
        """The rows that have every channel."""
        roles = self.reading.roles
        table = _without(table, np.any([_missing(table[axis]) for axis in roles], axis=0), _MISSING, dropped)
        values = {axis: numbers(table[axis].combine_chunks()) for axis in roles}
        for axis, own in values.items():
            if (bad := ~(np.abs(own) < 1e30)).any():
                cause = "is not a number. Write it like -0.25 or -0,25, or leave it empty to drop the row"
                raise self._refusal(table, axis, int(bad.argmax()), cause)
        # A sensor that sleeps writes zeros. One that feels gravity never measures them.
        asleep = ~np.any(list(values.values()), axis=0) & self.reading.gravity
        table = pa.table({name: table[name] for name in ("participant", "activity", "clock")} | values)
        return _without(table, asleep, "of 0, 0, 0", dropped).to_pandas()

    def _count_time(self, people: pd.Series) -> np.ndarray:
        rows = people.groupby(people).cumcount() + people.map(self.counted)
        self.counted.update(people.value_counts().to_dict())
        return np.rint(rows.to_numpy(float) * 1e6 / (self.reading.recorded_rate or 1)).astype(np.int64)

    def _read_time(self, table: pa.Table) -> np.ndarray:
        dates = table["date"].combine_chunks() if "date" in self.columns else None
        people, clocks = table["participant"].to_pandas(), []
        for role, reader in self.clocks.items():
            try:
                clocks.append(reader.read(table[role].combine_chunks(), dates, people))
            except BadValue as error:
                choice = ". Or name the other clock, with columns={'time': ...}" if len(self.clocks) > 1 else ""
                raise self._refusal(table, role, error.args[0], error.args[1] + choice) from None
        if len(clocks) == 2:
            offsets = pd.Series(clocks[0] - clocks[1]).where(np.minimum(*clocks) != NO_TIME).groupby(people)
            if (offsets.max() - offsets.min()).max() > _CLOCKS_AGREE_US:
                rivals = " or ".join(repr(self.columns[role]) for role in self.clocks)
                raise InputError(f"{self.member}: its two clocks disagree. Pass columns={{'time': ...}}, as {rivals}.")
        return max(clocks, key=np.max)  # of two, the one with the date

    def _refusal(self, table: pa.Table, role: str, index: int, cause: str) -> InputError:
        value = table[role][index].as_py()[:60]
        return InputError(f"{self.member}, row {table['row'][index]}: {self.columns[role].strip()} {value!r} {cause}.")


def _missing(column: pa.ChunkedArray) -> np.ndarray:
    return pc.is_in(pc.ascii_lower(column), _NO_VALUE).to_numpy()


def _without(table: pa.Table, rows: np.ndarray, reason: str, dropped: Counter) -> pa.Table:
    dropped[reason] += int(rows.sum())
    return table.filter(~rows) if rows.any() else table
