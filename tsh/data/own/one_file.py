"""One of anyone's files, as blocks of participant, activity, clock and signal; acceleration is in g."""

import re
from codecs import BOM_BE, BOM_LE
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsh._errors import InputError
from tsh._files import open_parquet
from tsh.data.archive import Member
from tsh.data.csv_reader import Header, NoRecording, Rows, read_header, read_rows, split_fields
from tsh.data.own.columns import Recogniser, named_unit, names_another_sensor
from tsh.data.own.intervals import Intervals
from tsh.data.own.options import Options
from tsh.data.own.staging import MISSING_NAMES
from tsh.data.own.times import NO_TIME, SPELT_TIME_UNITS, UNIX_US, BadValue, TimeReader, Times, numbers
from tsh.data.own.units import NO_GRAVITY, SPELT_UNITS, checked_size
from tsh.data.sensor import WRIST

_NO_VALUE = pa.array(["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "?"])
_MISSING = "with a missing value"
_CLOCKS = ("time", "other_time")
_CLOCKS_AGREE_US = 10_000
_MOST_SOURCES = 20  # a column with more values measures something


class OwnFile:
    def __init__(self, member: Member, recogniser: Recogniser, options: Options) -> None:
        self.member, self.recogniser, self.options = member, recogniser, options
        self.is_parquet = member.name.suffix.lower() == ".parquet"
        self.header = self._read_header()
        self.columns = self.header.columns
        texts = [*member.name.parts, self.columns.get("x", "")]
        if options.measures == WRIST and names_another_sensor(texts):
            raise NoRecording(
                f"{member}: its path or its column {texts[-1]!r} names another sensor. To read that, pass "
                "channels=[...] and sensor. If it is acceleration after all, put acc in the column's or file's name."
            )
        self.person = self.activity = ""  # where no column names one
        self.counted: Counter[str] = Counter()  # each person's rows so far, where there is no clock
        self.zones: dict[str, int] = {}  # each person's first
        self.spans: dict[str, tuple[int, int]] = {}  # each person's first and last time
        units = {role: named_unit(name, SPELT_TIME_UNITS) for role, name in self.columns.items() if role in _CLOCKS}
        reader = partial(TimeReader, options.time_unit, options.dayfirst, options.timezone, rate=options.rate)
        self.clocks = {role: reader(unit) for role, unit in units.items()}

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
        roles, given = list(self.options.signal), self.options.size_of_gravity
        named = {named_unit(self.columns[role], SPELT_UNITS) for role in roles}
        if len(named := named - {None}) > 1 and not given:
            raise InputError(f"{self.member}: the header gives the axes different units. Pass the true one as units.")
        if not (self.options.gravity or given or named):
            raise InputError(f"{self.member} names no unit, and without gravity nothing shows it: {NO_GRAVITY}.")
        for rows in self._rows(self.columns.values(), report["dropped"]):
            report["rows"] += len(rows.table)
            if not len(table := self._timed(rows, report["dropped"])):
                continue
            self._check_one_sensor(table)
            if intervals or self.activity:
                labels = intervals.label(self.member, table) if intervals else [self.activity] * len(table)
                table = table.append_column("activity", pa.array(labels, pa.string()))
            block = self._measured(table, report["dropped"])
            xyz, clock = block[roles].to_numpy(copy=True), block.clock.to_numpy()
            for person, own in block.groupby("participant").indices.items():
                self._check_turns(xyz[own[:2000]], clock[own[:2000]])
                self.spans[person] = self.spans.get(person, clock[own[:1]])[0], clock[own[-1]]
                sizes = given, min(named, default=None), f"{self.member}, participant {person}"
                xyz[own] /= checked_size(xyz[own], clock[own], *sizes) if self.options.gravity else given or min(named)
            if len(block):
                yield block.assign(**dict(zip(roles, xyz.T, strict=True)))

    def _read_header(self) -> Header:
        if self.is_parquet:
            with self.member.open() as stream, open_parquet(stream, self.member) as file:
                header = Header(file.schema_arrow.names, self.recogniser.roles(file.schema_arrow.names))
            self.recogniser.check(header.names, header.roles, str(self.member))
            return header
        try:
            return read_header(self.member, self.recogniser, self.options.encoding)
        except InputError:
            with self.member.open() as stream:
                start = stream.read(1 << 16)
            if start[:2] in (BOM_LE, BOM_BE) or len(re.findall(rb"[\1-\10\16-\31]", start)) <= len(start) / 100:
                raise
            raise NoRecording(
                f"{self.member} is no table of text. Save a spreadsheet as CSV. Read a device's format with its own "
                "library, and give the arrays to tsh.make_cohort."
            ) from None

    def _rows(self, names: Collection[str], dropped: Counter) -> Iterator[Rows]:
        kinds = {role: pa.string() for role, name in self.header.columns.items() if name in names}
        if not self.is_parquet:
            end = partial(_without_cut_row, dropped=dropped)
            yield from read_rows(self.member, kinds, self.recogniser, self.options.encoding, end=end)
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
        for name, value in self.options.where.items():
            table = _without(table, pc.not_equal(table[f"where {name}"], str(value)).to_numpy(), "by where", dropped)
        people = table["participant"]
        if not self.clocks:
            table = table.append_column("clock", [self._count_time(people.to_pandas())])
        gaps = pc.is_in(people, pa.array([] if self.person else MISSING_NAMES, pa.string())).to_numpy()
        table = _without(table, gaps | _missing(table["time"]) if self.clocks else gaps, _MISSING, dropped)
        if not self.clocks or not len(table):
            return table
        people = table["participant"].to_pandas()
        wall, zones = self._read_time(table, people)
        clocks = {"clock": wall} | ({} if zones is None else {"wall": wall, "utc": wall - zones})
        if isinstance(zones, np.ndarray):  # a change to summer time must not break the recording
            self.zones = pd.Series(zones)[wall != NO_TIME].groupby(people).first().to_dict() | self.zones
            clocks["clock"] = clocks["utc"] + people.map(self.zones).fillna(0).to_numpy(np.int64)
        table = pa.table({name: table[name] for name in table.column_names} | clocks)
        return _without(table, wall == NO_TIME, "with a time that cannot be read", dropped)

    def _check_one_sensor(self, table: pa.Table) -> None:
        """Rows of two sensors take turns, or the second's go back in time."""
        for role in (role for role in table.column_names if role.startswith("source ")):
            if len(values := table[role].unique()) > _MOST_SOURCES:
                continue
            rows = table.select(["participant", "clock", role]).sort_by("participant")
            changed = {name: pc.not_equal(rows[name][1:], rows[name][:-1]).to_numpy() for name in ("participant", role)}
            turns = np.diff(rows["clock"])[changed[role] & ~changed["participant"]]
            other = self.options.measures == WRIST and any(names_another_sensor([text]) for text in values.to_pylist())
            if other or (turns <= 0).any() or len(turns) > max(5, len(rows) / 100):
                name = self.columns[role].strip()
                raise InputError(
                    f"{self.member}: its column {name} shows another sensor's rows. Pass where={{{name!r}: ...}}, with "
                    f"one of: {', '.join(map(repr, values.to_pylist()))}. If it names no sensor, rename the column."
                )

    def _check_turns(self, xyz: np.ndarray, clock: np.ndarray) -> None:
        """Above 15 Hz, no movement makes a row far more like its second or third neighbour than its first."""
        if self.options.measures == WRIST and len(xyz) > 50 and np.median(np.diff(clock)) < 66_000:
            steps = [np.quantile(np.linalg.norm(xyz[lag:] - xyz[:-lag], axis=1), 0.2) for lag in (1, 2, 3)]
            if steps[0] > max(2 * min(steps), np.abs(xyz).mean() / 5):  # and more than a still sensor's flicker
                raise InputError(f"{self.member}: two sensors take turns. Keep one, with where={{column: value}}.")

    def _measured(self, table: pa.Table, dropped: Counter) -> pd.DataFrame:
        """The rows that have every channel."""
        roles = self.options.signal
        table = _without(table, np.any([_missing(table[axis]) for axis in roles], axis=0), _MISSING, dropped)
        values = {axis: numbers(table[axis].combine_chunks()) for axis in roles}
        for axis, own in values.items():
            if (bad := ~(np.abs(own) < 1e30)).any():
                cause = "is not a number. Write it like -0.25 or -0,25, or leave it empty to drop the row"
                raise self._refusal(table, axis, int(bad.argmax()), cause)
        # A sensor that sleeps writes zeros. One that feels gravity never measures them.
        asleep = ~np.any(list(values.values()), axis=0) & self.options.gravity
        table = pa.table({name: table[name] for name in ("participant", "activity", "clock")} | values)
        return _without(table, asleep, "of 0, 0, 0", dropped).to_pandas()

    def _count_time(self, people: pd.Series) -> np.ndarray:
        rows = people.groupby(people).cumcount() + people.map(self.counted)
        self.counted.update(people.value_counts().to_dict())
        return np.rint(rows.to_numpy(float) * 1e6 / (self.options.recorded_rate or 1)).astype(np.int64)

    def _read_time(self, table: pa.Table, people: pd.Series) -> Times:
        dates, clocks = table["date"].combine_chunks() if "date" in self.columns else None, []
        for role, reader in self.clocks.items():
            try:
                clocks.append(reader.read(table[role].combine_chunks(), dates, people))
            except BadValue as error:
                choice = ". Or name the other clock, with columns={'time': ...}" if len(self.clocks) > 1 else ""
                raise self._refusal(table, role, error.args[0], error.args[1] + choice) from None
        if len(clocks) == 2:
            one, other = (pd.Series(wall).mask(wall == NO_TIME) - (0 if by is None else by) for wall, by in clocks)
            offsets = (one - other).groupby(people)
            if (offsets.max() - offsets.min()).max() > _CLOCKS_AGREE_US:
                rivals = " or ".join(repr(self.columns[role]) for role in self.clocks)
                raise InputError(f"{self.member}: its two clocks disagree. Pass columns={{'time': ...}}, as {rivals}.")
        # Of two, the one with the date; and the wearer's own before Unix time.
        return max(clocks, key=lambda times: (times[0].max() > UNIX_US[0], not isinstance(times[1], int)))

    def _refusal(self, table: pa.Table, role: str, index: int, cause: str) -> InputError:
        value = table[role][index].as_py()[:60]
        return InputError(f"{self.member}, row {table['row'][index]}: {self.columns[role].strip()} {value!r} {cause}.")


def _missing(column: pa.ChunkedArray) -> np.ndarray:
    return pc.is_in(pc.ascii_lower(column), _NO_VALUE).to_numpy()


def _without(table: pa.Table, rows: np.ndarray, reason: str, dropped: Counter) -> pa.Table:
    dropped[reason] += int(rows.sum())
    return table.filter(~rows) if rows.any() else table


def _without_cut_row(block: bytes, header: Header, dropped: Counter) -> bytes:
    """The last row may lack fields, or stop within the name that the row before it ends with."""
    lines = [line.decode() for line in block.rstrip(b"\n\x1a").rsplit(b"\n", 2)[-2:]]
    before, last = (split_fields(line, header.separator) for line in (lines[0], lines[-1]))
    if len(last) < header.named:  # but the end of a quoted field is no row
        cut = bool("".join(last).strip()) and not (lines[-1].count('"') % 2 and block.count(b'"') % 2 == 0)
    else:
        in_name = header.roles[-1] in ("activity", "participant") and not block.endswith(b"\n") and bool(before)
        cut = in_name and last[-1] not in ("", before[-1]) and before[-1].startswith(last[-1])
    dropped["cut short at a file's end"] += cut
    return block.rstrip().rpartition(b"\n")[0] + b"\n" if cut else block
