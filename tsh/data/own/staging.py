"""People, activities and rate are known only once the files are read: sort the rows by person on disk, then ingest."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsh._errors import InputError, check_name
from tsh._text import fold
from tsh.data.ingest import Recording, Source, regimes_of
from tsh.data.own.bursts import without_bursts
from tsh.data.own.columns import NUMBER, same_person
from tsh.data.own.options import RATES, Options
from tsh.data.regular import CHUNK, regular_blocks, row_type, typical_rate
from tsh.data.report import REPEATED

MOST_ACTIVITIES, MOST_PEOPLE, LONGEST_NAME = 200, 100_000, 100
MISSING_NAMES = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None")  # as pandas reads them
_DISORDER = 0.25  # a greater share of steps that stand still or go back is no accident


@dataclass
class _Person:
    name: str
    path: Path
    last: np.ndarray  # the latest row, or none
    rows: int = 0
    standstills: int = 0
    reversals: int = 0
    bursts: bool = False


class Stage:
    def __init__(self, folder: Path, options: Options, dropped: Counter) -> None:
        self.folder, self.options, self.dropped = folder, options, dropped
        self.row = row_type(len(options.measures.channels))
        self.people: dict[str, _Person] = {}
        self.spellings: dict[str, Counter[str]] = {}  # rows of each, for each activity in order of code
        self.rates: Counter[float] = Counter()
        self.renamed = {_same(old): old for old in options.rename}
        self.labels: set[str] = set()  # as the files spell them
        self.merged: set[str] = set()

    def add(self, block: pd.DataFrame) -> None:
        rows = np.empty(len(block), self.row)
        rows["clock"], rows["xyz"] = block.clock, block[list(self.options.signal)].to_numpy(float)
        indices, spellings = pd.factorize(block.activity)
        rows["label"] = np.array(list(map(self._code, spellings, np.bincount(indices))))[indices]
        indices, spellings = pd.factorize(block.participant)
        names = np.array([self._person(spelling).name for spelling in spellings], dtype=object)
        people, names = pd.factorize(names)
        for index, own in block.groupby(people[indices], sort=False).indices.items():
            self._append(self._person(names[index]), rows[own])

    def source(self, content: str, report: dict[str, Any]) -> Source:
        # A numeric code is named as an answer would spell it: 1, though pandas wrote 1.0.
        names = {
            key: key if re.match(NUMBER, key) else counts.most_common(1)[0][0] for key, counts in self.spellings.items()
        }
        if not names:
            if self.people:
                raise InputError("No row has an activity: every label is empty, NA or renamed to None. Check them.")
            dropped = "".join(f", but {count:,} {reason}" for reason, count in self.dropped.items() if count)
            raise InputError(f"No row has a time and all its channels: there are no rows{dropped}. Check the files.")
        for key in self.renamed.keys() - set(map(_same, self.labels)):
            check_name("key of rename", self.renamed[key], sorted(self.labels - {""}))
        people = sorted(self.people.values(), key=lambda person: person.name)
        for person in people:
            self._check_clock(person)
            if person.bursts:  # all at once, since a burst may lie across two blocks
                clock = np.memmap(person.path, self.row, "r+")["clock"]
                clock[:] = without_bursts(np.array(clock))
        recorded = self.options.recorded_rate or _rounded(self.rates)
        rate = float(self.options.rate or recorded)
        if not RATES[0] <= min(rate, recorded) <= max(rate, recorded) <= 10 * RATES[1] or rate > RATES[1]:
            raise InputError(
                f"The clock gives {recorded:g} Hz, and a cohort has {RATES[0]} to {RATES[1]:,} Hz. "
                "If the times were misread, pass time_unit, or the true rate as recorded_rate. To resample, pass rate."
            )
        activities = tuple(sorted(names.values()))
        codes = np.array([*map(activities.index, names.values()), -1])
        blocks = partial(regular_blocks, codes=codes, rate=rate, recorded_rate=self.options.recorded_rate)
        recordings = [Recording(person.name, partial(blocks, self._chunks(person))) for person in people]
        merged = [f"{s} into {names[key]}" for key, counts in self.spellings.items() for s in counts if s != names[key]]
        evened = [person.name for person in people if person.bursts]
        report = report | {"recorded_rate": recorded, "merged": merged + sorted(self.merged), "evened": evened}
        still = {names.get(_same(name), name) for name in self.options.sedentary}
        for name in still:
            check_name("sedentary activity", name, activities)
        regimes = regimes_of(activities, still)
        return Source("csv", content, rate, activities, regimes, recordings, report, self.options.measures)

    def _chunks(self, person: _Person) -> Iterator[np.ndarray]:
        with person.path.open("rb") as stream:
            while len(rows := np.fromfile(stream, self.row, CHUNK)):
                yield rows

    def _code(self, spelling: str, rows: int) -> int:
        self.labels.add(spelling)
        old = spelling if spelling in self.options.rename else self.renamed.get(_same(spelling))
        name = spelling if old is None else self.options.rename[old]
        if old is None and spelling and spelling in MISSING_NAMES:
            self.merged.add(f"{spelling} into unlabelled time")
            return -1
        name = "" if name is None else " ".join(re.sub(r"[\0-\x1f]", " ", str(name)).split())
        if not (name := unicodedata.normalize("NFC", name)):
            return -1
        self.spellings.setdefault(_same(name), Counter())[name] += rows
        if len(name) > LONGEST_NAME or len(self.spellings) > MOST_ACTIVITIES:
            raise InputError(
                f"The activity {name[:LONGEST_NAME]!r} is past a limit: {MOST_ACTIVITIES} names of "
                f"{LONGEST_NAME} characters. Is this the right column? Pass columns={{'activity': ...}}."
            )
        return list(self.spellings).index(_same(name))

    def _person(self, name: str) -> _Person:
        if (key := same_person(name)) not in self.people:
            if len(self.people) == MOST_PEOPLE:
                raise InputError(f"There are more than {MOST_PEOPLE:,} people. Pass columns={{'participant': ...}}.")
            self.people[key] = _Person(name, self.folder / str(len(self.people)), np.empty(0, self.row))
        if name != self.people[key].name:
            self.merged.add(f"{name} into {self.people[key].name}")
        return self.people[key]

    def _append(self, person: _Person, rows: np.ndarray) -> None:
        both = np.concatenate([person.last, rows])
        steps = np.diff(both["clock"])
        fresh = np.r_[True, (steps != 0) | np.diff(both["xyz"], axis=0).any(axis=1)]  # not the same row again
        clock = both["clock"][fresh]
        even = without_bursts(clock)
        person.bursts |= not np.array_equal(even, clock)
        steps = np.diff(even)
        person.rows += len(rows)
        person.standstills += int((steps == 0).sum())
        person.reversals += int((steps < 0).sum())
        if (steps > 0).any():
            self.rates[float(f"{typical_rate(steps[steps > 0]):.4g}")] += len(rows)
        fresh[fresh] = np.r_[True, steps != 0]
        kept = rows if self.options.recorded_rate else rows[fresh[len(person.last) :]]
        self.dropped[REPEATED] += len(rows) - len(kept)
        person.last = rows[-1:].copy()
        with person.path.open("ab") as out:
            kept.tofile(out)

    def _check_clock(self, person: _Person) -> None:
        name = person.name
        if person.reversals > _DISORDER * person.rows:
            raise InputError(
                f"Participant {name}: the time goes back in {person.reversals / person.rows:.0%} of the rows. "
                "Sort them by time; or, if they mix several people, pass columns={'participant': ...}."
            )
        if person.standstills > _DISORDER * person.rows and not self.options.recorded_rate:
            raise InputError(
                f"Participant {name}: {person.standstills / person.rows:.0%} of the rows repeat the time before them, "
                "so the clock is too coarse for the rate. Pass recorded_rate, the sensor's rate in Hz. If the rows mix "
                "two sensors, keep one with where={'its column': 'its value'}."
            )


def _same(name: str) -> str:
    """Equal for spellings of one word, and for 1 and 1.0. In a code, such as -1 or A, every other mark counts."""
    if sum(map(str.isalpha, name)) < 2:
        return re.sub(r"^([-+]?\d+)[.,]0*$", r"\1", unicodedata.normalize("NFKC", name).strip().replace("−", "-"))
    return fold(re.sub(r"(?<!\w)[-−](?=\d)", "minus ", name)).rstrip(". ")


def _rounded(rates: Counter[float]) -> float:
    if not rates:
        raise InputError("The times never advance, so they give no rate. Pass recorded_rate, in Hz.")
    rate = float(np.quantile(list(rates), 0.5, weights=list(rates.values()), method="inverted_cdf"))
    return float(round(rate) if abs(rate - round(rate)) < 0.015 * rate else f"{rate:.3g}")
