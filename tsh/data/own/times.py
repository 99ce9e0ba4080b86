"""Reads a column of times, as numbers or as text, in microseconds on the wearer's clock."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsh.data.own.columns import NUMBER

HOUR, DAY = 3_600_000_000, 86_400_000_000  # in microseconds, as every time here
TIME_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "100ns": 0.1, "min": 6e7, "h": HOUR, "d": DAY}
_EPOCHS = {"100ns": 719_162 * DAY, "d": 25_569 * DAY}  # 1970 in the ticks of .NET, and in a spreadsheet's days
SPELT_TIME_UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "seconds"], "s"),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], "ms"),
    **dict.fromkeys(["us", "µs", "μs", "usec", "micros", "microseconds"], "us"),
    **dict.fromkeys(["ns", "nanos", "nanoseconds"], "ns"),
    **dict.fromkeys(["min", "mins", "minutes"], "min"),
    **dict.fromkeys(["h", "hr", "hrs", "hours"], "h"),
}
NO_TIME = np.iinfo(np.int64).min
UNIX_US = (6e14, 4e15)  # 1989 to 2096
_LATEST_US = 9e15  # what pandas can hold
_ZONE = r"(?i)(\d:\d\d(?:\s*[AP]M)?)\s*(Z|UTC|GMT)?(?:([+-])(\d\d?):?(\d\d)?)?(?:\s*[\[(].*[\])]|\s+[A-Z]{3}[\w/+-]*)?$"
_PARTS = r"^(?P<whole>.*?\d:\d\d:\d\d)(?:(?P<mark>[.,:])(?P<fraction>\d{0,12}))?(?P<rest>.*)$"
_UNDATED = r"(?i)^(\d+:\d\d|PT?\d|[\d.]+ ?(days?|h|min|[mun]?s|m|sec)(\b|\d))"
_MINUTES = r"^(\d+:\d\d[.,]\d+)$"  # what is left of a time that a spreadsheet has saved
_RESPELT = {  # for times with no colons
    r"^(20[0-3]\d)([01]\d)([0-3]\d)[ T_-]?([0-2]\d)([0-5]\d)([0-5]\d)[._]?(\d*)": r"\1-\2-\3 \4:\5:\6.\7",
    r"^(\d+[-./]\d+[-./]\d+)[ T_-](\d\d?)[-._](\d\d)[-._](\d\d)[-._,]?(\d*)": r"\1 \2:\3:\4.\5",
}
_NO_CLOCK = "or, to do without this column, pass recorded_rate and columns={'time': None}"
_GUESSED = ("s", "ms", "us", "ns", "100ns", "d")
_DAY_AND_MONTH = r"^(\d{1,2})[-/.](\d{1,2})[-/.]\d{2,4}\b"
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x3000: 0x20}  # NFKC would also make 10² 102
Times = tuple[np.ndarray, np.ndarray | int | None]  # the wall clock, and how far ahead of UTC it says that it is


class BadValue(Exception):
    """Its arguments are an index into the column, and the cause."""


def numbers(column: pa.Array) -> np.ndarray:
    """NaN where there is none."""
    if (values := _cast(column, pa.float64())) is not None:
        return values
    column = pc.replace_substring(pc.replace_substring(pc.ascii_rtrim(_narrow(column), ";"), ",", "."), "−", "-")
    return pc.if_else(pc.match_substring_regex(column, NUMBER), column, "nan").cast(pa.float64()).to_numpy()


def _narrow(column: pa.Array) -> pa.Array:
    """Without the full-width digits and marks that East Asian keyboards type."""
    if pc.all(pc.string_is_ascii(column)).as_py() or not pc.any(pc.match_substring_regex(column, "[！-～]")).as_py():
        return column
    return pa.array([text and text.translate(_FULL_WIDTH) for text in column.to_pylist()], pa.string())


def _cast(column: pa.Array, kind: pa.DataType) -> np.ndarray | None:
    """Many times faster than a pattern, where every value is plain. A failure is slow, so a few are tried first."""
    with suppress(pa.ArrowInvalid):
        column[:99].cast(kind)
        return column.cast(kind).to_numpy()
    return None


def dated_units(values: np.ndarray) -> set[str]:
    """The units that make these the dates of Unix, .NET or a spreadsheet."""
    since_1970 = {unit: np.median(values) * TIME_UNITS[unit] - _EPOCHS.get(unit, 0) for unit in _GUESSED}
    return {unit for unit, time in since_1970.items() if UNIX_US[0] < time < UNIX_US[1]}


def _spell_a_clock(seconds: np.ndarray) -> bool:
    """Whether they go from 59 to 100 at each minute's end, as 140559 does to 140600."""
    after_jumps = seconds[1:][np.isin(np.diff(seconds), (41, 4041))]
    return bool((after_jumps % 100 == 0).any() and np.nanmax(seconds % 100) < 60)


def _mostly(column: pa.Array, pattern: str) -> bool:
    return pc.match_substring_regex(column[:99], pattern).to_numpy(False).mean() > 0.5


def _fraction(parts: pa.StructArray) -> np.ndarray:
    """After a colon comes a count of milliseconds; after a dot or comma, a decimal fraction."""
    digits, counted = pc.fill_null(parts.field("fraction"), ""), pc.fill_null(pc.equal(parts.field("mark"), ":"), False)
    if len(own := digits.filter(counted).unique()) > 1 and pc.all(pc.equal(pc.utf8_length(own), 2)).as_py():
        raise BadValue(pc.index(counted, True).as_py(), "may end in frames or hundredths. Write seconds like 09.25")
    digits = pc.if_else(counted, pc.utf8_lpad(digits, 3, "0"), digits)
    return pc.utf8_slice_codeunits(pc.utf8_rpad(digits, 6, "0"), 0, 6).cast(pa.int64()).to_numpy()


@dataclass
class TimeReader:
    """For one column in the blocks of one file, in order. What the first rows settle holds for the rest."""

    unit: str | None
    dayfirst: bool | None
    timezone: str
    named: str | None = None  # the unit in the column's name
    rate: float | None = None  # that the user asked for
    latest: int = 0  # of a clock that has no date
    turns: int = 0  # that it has made
    packed: bool = False  # its numbers spell HHMMSS

    def read(self, column: pa.Array, dates: pa.Array | None, people: pd.Series) -> Times:
        """A few stray values become NO_TIME; many are an error."""
        column, dates = _narrow(column), None if dates is None else _narrow(dates)
        for pattern, spelling in _RESPELT.items():
            column = pc.replace_substring_regex(column, pattern, spelling) if _mostly(column, pattern) else column
        if np.isfinite(numbers(column[:99])).mean() > 0.5:
            clock, zones = self._from_numbers(numbers(column), people)
        elif _mostly(column, _MINUTES):
            clock, zones = self._from_text(pc.replace_substring_regex(column, _MINUTES, r"0:\1"), turn=HOUR)
        elif dates is not None and _mostly(column, r"^\d\d?:\d\d"):
            dates = pc.replace_substring_regex(dates, r"[ T]\d\d?:\d\d.*", "")
            clock, zones = self._from_text(pc.binary_join_element_wise(dates, column, " "))
        else:
            clock, zones = self._from_text(column, turn=DAY * _mostly(column, _UNDATED))
        if (stray := clock == NO_TIME).all() or stray.sum() > max(3, len(clock) / 100):
            forms = "like 2024-03-01 14:05:09.020, or as a number with no unit or thousands separator"
            raise BadValue(stray.argmax(), f"is not a time. Write it {forms}")
        if self.timezone and zones is not None:
            utc = np.where(stray, 0, clock - zones)
            local = pd.to_datetime(utc, unit="us", utc=True).tz_convert(self.timezone).tz_localize(None).as_unit("us")
            clock, zones = np.where(stray, NO_TIME, local.asi8), local.asi8 - utc
        return clock, zones

    def _from_numbers(self, values: np.ndarray, people: pd.Series) -> Times:
        values = np.where(np.isfinite(values), values, np.nan)
        self.unit = self.unit or self._guess_unit(pd.Series(values), people)
        dated = self.unit in dated_units(np.nanmax(values))
        clock = np.rint(values * TIME_UNITS[self.unit] - _EPOCHS.get(self.unit, 0) * dated)
        if (far := np.abs(clock) > _LATEST_US).any():
            raise BadValue(far.argmax(), f"is no time in {self.unit}. Pass another time_unit; {_NO_CLOCK}")
        self.packed = self.packed or (np.nanmax(clock) < 24e10 and _spell_a_clock(np.floor(clock / 1e6)))
        if self.packed:  # a minute then counts as 100 seconds, and an hour as 10,000
            clock -= (clock // 1e8 * 40 + clock // 1e10 * 2400) * 1e6
        steps = np.diff(clock)[np.diff(clock) > 0]
        if len(steps) > 40 and np.ptp(np.log10([np.median(part) for part in np.array_split(steps, 8)])) > 2.7:
            raise BadValue(0, "starts a clock that changes its pace a thousandfold. Use one unit for all rows")
        return np.nan_to_num(clock, nan=NO_TIME).astype(np.int64), 0 if dated and self.unit not in _EPOCHS else None

    def _from_text(self, column: pa.Array, turn: int = 0) -> Times:
        """Whole seconds repeat, so each is parsed once. A clock with no date may start again after a `turn`."""
        if (iso := _cast(column, pa.timestamp("us"))) is not None and np.abs(iso.view(np.int64)).max() < _LATEST_US:
            return iso.view(np.int64).copy(), None
        parts = pc.extract_regex(column, _PARTS)
        whole = pc.binary_join_element_wise(parts.field("whole"), parts.field("rest"), "")
        encoded = pc.if_else(parts.is_valid(), whole, column).dictionary_encode()
        indices, texts = encoded.indices.to_numpy(), pd.Series(encoded.dictionary.to_pylist())
        _, utc, sign, hours, minutes = (part for _, part in texts.str.extract(_ZONE).items())
        zones = ((sign + hours).astype(float) + (sign + minutes).astype(float).fillna(0) / 60).mask(sign.isna(), 0)
        texts = texts.str.replace(_ZONE, r"\1", regex=True)
        dated = "1970-01-01 " + texts.where(texts.str.contains("(?i)[AP]M")) if turn else texts
        dayfirst = self._day_comes_first(texts, indices)
        seconds = pd.to_datetime(dated, format="mixed", dayfirst=dayfirst, errors="coerce", utc=True)
        if turn:
            lengths = texts.where(texts.str.match(_UNDATED) & dated.isna())
            lengths = lengths.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
            seconds = (pd.Timestamp(0, tz="UTC") + pd.to_timedelta(lengths, errors="coerce")).combine_first(seconds)
        known = seconds.dt.year.between(1700, 2250).to_numpy()[indices]
        clock = seconds.dt.as_unit("us").array.asi8[indices] + _fraction(parts)
        if turn and known.any():
            turns = self.turns + np.cumsum(np.diff(clock[known], prepend=self.latest) < -0.999 * turn)
            self.latest, self.turns = clock[known][-1], turns[-1]
            clock[known] += turns * turn
        stated = (sign.notna() | utc.notna())[seconds.notna()].all()
        return np.where(known, clock, NO_TIME), (zones.to_numpy() * HOUR).astype(np.int64)[indices] if stated else None

    def _day_comes_first(self, texts: pd.Series, indices: np.ndarray) -> bool:
        first, second = texts.str.extract(_DAY_AND_MONTH).astype(float).to_numpy().T
        if np.isnan(first).all():
            return False
        if self.dayfirst is None and (first > 12).any() != (second > 12).any():
            self.dayfirst = bool((first > 12).any())
        if self.dayfirst is None and (unclear := np.abs(first - second) > 0).any():
            cause = "could have the day or the month first. Pass dayfirst=True or dayfirst=False"
            raise BadValue(unclear[indices].argmax(), cause)
        if (clash := (second if self.dayfirst else first) > 12).any():
            raise BadValue(
                clash[indices].argmax(),
                f"does not have the {'day' if self.dayfirst else 'month'} first. Check dayfirst",
            )
        return bool(self.dayfirst)

    def _guess_unit(self, values: pd.Series, people: pd.Series) -> str:
        """From the column's name, the unit that makes the rate 1 to 1,000 Hz, and the one that makes a Unix time."""
        steps = values.groupby(people.to_numpy()).diff().abs()
        step = steps[steps > 0].rolling(128, min_periods=1).mean().median()  # the mean sees through bursts
        slowest = min(1.01e6, 20e6 / (self.rate or 1))  # nobody asks for twenty times the rate that they recorded
        by_rate = {unit for unit in _GUESSED if 0.99e3 <= step * TIME_UNITS[unit] <= slowest}
        by_date = dated_units(values.dropna())
        # A clock that mostly repeats is coarse, and its step says nothing of the rate.
        coarse = by_date if (steps == 0).mean() > 0.5 else set()
        # A step of hours shows that these only look like Unix times: a phone counts from when it started.
        by_date = {unit for unit in by_date if not step * TIME_UNITS[unit] > 5e6}
        for fitting in coarse, by_date & by_rate, {self.named} - {None}, by_date | by_rate - {"100ns"}:
            if len(fitting) == 1:
                return str(fitting.pop())
        raise BadValue(0, f"could be in several units. Pass time_unit, one of {', '.join(TIME_UNITS)}; {_NO_CLOCK}")
