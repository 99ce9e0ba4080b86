"""Reads a column of times, as numbers or as text, in microseconds on the wearer's clock."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TIME_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}  # in microseconds
_UNIX_US = (6e14, 4e15)  # 1989 to 2096
_LATEST_US = 9e15  # what pandas can hold
_PARTS = (
    r"(?i)^(?P<whole>.*?\d:\d\d:\d\d)(?:(?P<mark>[.,:])(?P<fraction>\d{1,12}))?(?P<half>\s*[AP]M)?"
    r"\s*(?:Z|UTC|GMT)?(?:[+-]\d\d(?::?\d\d)?)?$"
)
_DAY_AND_MONTH = r"^(\d{1,2})[-/.](\d{1,2})[-/.]\d{2,4}\b"


class BadValue(Exception):
    """Its arguments are an index into the column, and the cause."""


@dataclass
class TimeReader:
    """For the blocks of one file, in order. What the first rows settle holds for the rest."""

    unit: str | None
    dayfirst: bool | None

    def from_numbers(self, values: np.ndarray, people: np.ndarray) -> np.ndarray:
        self.unit = self.unit or _guess_unit(values, people)
        clock = np.rint(values * TIME_UNITS[self.unit])
        if (far := np.abs(clock) > _LATEST_US).any():
            raise BadValue(far.argmax(), f"is no time in {self.unit}. Pass another time_unit")
        return clock.astype(np.int64)

    def from_text(self, column: pa.Array) -> np.ndarray:
        """Whole seconds repeat, so each is parsed once. A time zone is dropped."""
        parts = pc.extract_regex(column, _PARTS)
        whole = pc.if_else(
            parts.is_valid(), pc.binary_join_element_wise(parts.field("whole"), parts.field("half"), ""), column
        )
        encoded = whole.dictionary_encode()
        indices, texts = encoded.indices.to_numpy(), pd.Series(encoded.dictionary.to_pylist())
        texts = texts.str.replace(r"^(?=\d\d?:\d\d)", "1970-01-01 ", regex=True)  # a time of day alone
        dayfirst = self._day_comes_first(texts, indices)
        seconds = pd.to_datetime(texts, format="mixed", dayfirst=dayfirst, errors="coerce", utc=True)
        if (bad := seconds.isna() | ~seconds.dt.year.between(1700, 2250)).any():
            raise BadValue(bad.to_numpy()[indices].argmax(), "is not a time. Write it like 2024-03-01 14:05:09.020")
        digits = pc.fill_null(parts.field("fraction"), "")
        # After a colon comes a count of milliseconds; after a dot or comma, a decimal fraction.
        digits = pc.if_else(
            pc.fill_null(pc.equal(parts.field("mark"), ":"), False), pc.utf8_lpad(digits, 3, "0"), digits
        )
        fraction = pc.utf8_slice_codeunits(pc.utf8_rpad(digits, 6, "0"), 0, 6).cast(pa.int64()).to_numpy()
        return seconds.dt.as_unit("us").astype("int64").to_numpy()[indices] + fraction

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


def _guess_unit(values: np.ndarray, people: np.ndarray) -> str:
    """The one unit that makes the rate 1 to 1,000 Hz; failing that, the one that makes these Unix times."""
    steps = pd.Series(values).groupby(people).diff().abs()
    step = steps[steps > 0].median()
    by_rate = [unit for unit, size in TIME_UNITS.items() if 0.99e3 <= step * size <= 1.01e6]
    by_date = [unit for unit, size in TIME_UNITS.items() if _UNIX_US[0] < values[0] * size < _UNIX_US[1]]
    # A clock that mostly repeats is coarse, and its step says nothing of the rate.
    for fitting in (by_date, by_rate) if (steps == 0).mean() > 0.5 else (by_rate, by_date):
        if len(fitting) == 1:
            return fitting[0]
    raise BadValue(0, f"could be in several units. Pass time_unit, one of {', '.join(TIME_UNITS)}")
