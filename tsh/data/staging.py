"""For data whose people, activities and rate are known only once it is read: sort it by person on disk, then ingest."""

import re
import sys
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsh._errors import InputError, check_name
from tsh._files import cache_folder, digest
from tsh._text import fold
from tsh.data.cohort import Cohort, open_cohort
from tsh.data.ingest import Recording, Source, folder_of, ingest
from tsh.data.regular import ROW, regular_blocks, typical_rate

MOST_ACTIVITIES, MOST_PEOPLE, LONGEST_NAME = 200, 100_000, 100
RATES = (1, 1000)  # Hz
UNITS = {"g": 1.0, "m/s^2": 9.80665, "mg": 1000.0}  # the size of gravity in each
_DISORDER = 0.25  # a greater share of steps that stand still or go back is no accident
_REPEATED = "with a repeated time"


@dataclass(frozen=True)
class Rules:
    units: str = "g"
    rate: float | None = None
    recorded_rate: float | None = None
    sedentary: Sequence[str] = ()
    rename: Mapping[str, str | None] = field(default_factory=dict)
    gravity: bool = True
    strict: bool = True  # off for a published data set, whose flaws are known


def load_staged(
    name: str, content: str, blocks: Iterable[pd.DataFrame], rules: Rules, report: dict[str, Any]
) -> Cohort:
    """`blocks` have participant, clock, x, y, z and activity, and are read only if the cohort is not cached.

    `report` may be filled in as they are read.
    """
    content = digest(content, vars(rules))
    if (folder_of(name, content) / "cohort.json").exists():
        return open_cohort(folder_of(name, content))
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="staging-", dir=cache_folder()) as folder:
        stage = _Stage(Path(folder), rules, report.setdefault("dropped", Counter()))
        for block in blocks:
            stage.add(block)
        cohort = ingest(stage.source(name, content, report))
    print(describe_report(cohort), file=sys.stderr)
    return cohort


def describe_report(cohort: Cohort) -> str:
    report, recordings = cohort.report, len({run.recording for run in cohort._runs})
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in report["dropped"].items() if count)
    lines = [
        f"Read {report['rows']:,} rows at about {report['recorded_rate']:g} Hz from {report['files']:,} file(s): "
        f"{len(cohort.participants):,} people and {len(cohort.activities)} activities.",
        f"Dropped rows: {dropped or 'none'}.",
        f"Kept {len(cohort.signal):,} samples at {cohort.rate:g} Hz, in {recordings:,} unbroken recordings; "
        f"{1 - cohort.bouts.seconds.sum() * cohort.rate / len(cohort.signal):.0%} unlabelled.",
    ]
    lines += [f"{title}: {', '.join(report[key])}." for key, title in _LISTS.items() if report.get(key)]
    return "\n".join(lines)


_LISTS = {"columns": "Columns used", "ignored_columns": "Columns ignored", "merged": "Spellings merged"}


@dataclass
class _Person:
    path: Path
    last: np.ndarray  # the latest row, or none
    rows: int = 0
    standstills: int = 0
    reversals: int = 0


class _Stage:
    def __init__(self, folder: Path, rules: Rules, dropped: Counter) -> None:
        self.folder, self.rules, self.dropped = folder, rules, dropped
        self.people: dict[str, _Person] = {}
        self.spellings: dict[str, Counter[str]] = {}  # rows of each, for each activity in order of code
        self.rates: Counter[float] = Counter()
        self.sizes: dict[str, Counter[int]] = {}  # of acceleration, in quarter octaves of a g
        self.renamed = {fold(str(old)): str(new or "") for old, new in rules.rename.items()}

    def add(self, block: pd.DataFrame) -> None:
        rows = np.empty(len(block), ROW)
        rows["clock"], rows["xyz"] = block.clock, block[["x", "y", "z"]].to_numpy(float) / UNITS[self.rules.units]
        indices, spellings = pd.factorize(block.activity)
        rows["label"] = np.array(list(map(self._code, spellings, np.bincount(indices))))[indices]
        for name, own in block.groupby("participant", sort=False).indices.items():
            self._append(name, rows[own])

    def source(self, name: str, content: str, report: dict[str, Any]) -> Source:
        names = {key: counts.most_common(1)[0][0] for key, counts in self.spellings.items()}
        if not names:
            raise InputError("No row has a time, all three axes and an activity. Check the columns.")
        for person in self.people:
            self._check_clock(person)
            self._check_gravity(person)
        recorded = self.rules.recorded_rate or _rounded(self.rates)
        rate = float(self.rules.rate or recorded)
        if not RATES[0] <= min(rate, recorded) <= max(rate, recorded) <= 10 * RATES[1] or rate > RATES[1]:
            raise InputError(
                f"The clock gives {recorded:g} Hz, and a cohort has {RATES[0]} to {RATES[1]:,} Hz. "
                "Pass time_unit if the times were misread, or rate to resample."
            )
        activities = tuple(sorted(names.values()))
        codes = np.array([*map(activities.index, names.values()), -1])
        recordings = [
            Recording(person, partial(regular_blocks, self.people[person].path, codes, rate, self.rules.recorded_rate))
            for person in sorted(self.people)
        ]
        merged = [f"{s} into {names[key]}" for key, counts in self.spellings.items() for s in counts if s != names[key]]
        report = report | {"recorded_rate": recorded, "merged": merged}
        return Source(name, content, rate, activities, self._regimes(activities), recordings, report)

    def _code(self, spelling: str, rows: int) -> int:
        name = " ".join(re.sub(r"[\0-\x1f]", " ", self.renamed.get(fold(spelling), spelling)).split())
        if not (name := unicodedata.normalize("NFC", name)):
            return -1
        self.spellings.setdefault(_same(name), Counter())[name] += rows
        if len(name) > LONGEST_NAME or len(self.spellings) > MOST_ACTIVITIES:
            raise InputError(
                f"The activity {name[:LONGEST_NAME]!r} is past a limit: {MOST_ACTIVITIES} names of "
                f"{LONGEST_NAME} characters. Is this the right column? Pass columns={{'activity': ...}}."
            )
        return list(self.spellings).index(_same(name))

    def _append(self, name: str, rows: np.ndarray) -> None:
        if name not in self.people:
            if len(self.people) == MOST_PEOPLE:
                raise InputError(
                    f"There are more than {MOST_PEOPLE:,} participants. Pass columns={{'participant': ...}}."
                )
            self.people[name], self.sizes[name] = _Person(self.folder / str(len(self.people)), rows[:0]), Counter()
        person = self.people[name]
        both = np.concatenate([person.last, rows])
        steps = np.diff(both["clock"])
        person.rows += len(rows)
        person.standstills += int(((steps == 0) & np.diff(both["xyz"], axis=0).any(axis=1)).sum())
        person.reversals += int((steps < 0).sum())
        if (steps > 0).any():
            self.rates[float(f"{typical_rate(steps[steps > 0]):.4g}")] += len(rows)
        sizes = np.rint(4 * np.log2(np.linalg.norm(rows["xyz"], axis=1).clip(1e-3, 1e9))).astype(int)
        self.sizes[name].update(dict(zip(*np.unique(sizes, return_counts=True), strict=True)))
        kept = rows if self.rules.recorded_rate else rows[np.r_[True, steps != 0][len(person.last) :]]
        self.dropped[_REPEATED] += len(rows) - len(kept)
        person.last = rows[-1:].copy()
        with person.path.open("ab") as out:
            kept.tofile(out)

    def _check_clock(self, name: str) -> None:
        person = self.people[name]
        if person.reversals > _DISORDER * person.rows:
            raise InputError(
                f"Participant {name}: the time goes back in {person.reversals / person.rows:.0%} of the rows. "
                "Sort them by time; or, if they mix several people, pass columns={'participant': ...}."
            )
        if person.standstills > _DISORDER * person.rows and self.rules.strict and not self.rules.recorded_rate:
            raise InputError(
                f"Participant {name}: {person.standstills / person.rows:.0%} of the rows repeat the time before them, "
                "so the clock is too coarse for the rate. Pass recorded_rate, the sensor's rate in Hz."
            )

    def _check_gravity(self, name: str) -> None:
        size = 2 ** (_median(self.sizes[name]) / 4) * UNITS[self.rules.units]
        fitting = [units for units, gravity in UNITS.items() if 0.4 < size / gravity < 3]
        if self.rules.gravity and self.rules.units not in fitting:
            remedy = (
                f'Pass units="{fitting[0]}".'
                if fitting
                else "Convert to g; or, if gravity was removed, pass gravity=False."
            )
            raise InputError(
                f"Participant {name}: the typical acceleration is {size:.3g}, and gravity is "
                f"{UNITS[self.rules.units]:.3g} in {self.rules.units}. {remedy}"
            )

    def _regimes(self, activities: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        names = {_same(name): name for name in activities}
        still = {names.get(_same(str(name)), name) for name in self.rules.sedentary}
        for name in still if self.rules.strict else ():
            check_name("sedentary activity", name, activities)
        regimes = {
            "sedentary": tuple(name for name in activities if name in still),
            "active": tuple(name for name in activities if name not in still),
        }
        return regimes if all(regimes.values()) else {}


def _same(name: str) -> str:
    """Equal for names that an answer could not tell apart."""
    return fold(name).rstrip(". ")


def _median(counts: Counter) -> float:
    values = sorted(counts)
    return values[np.searchsorted(np.cumsum([counts[value] for value in values]), counts.total() / 2)]


def _rounded(rates: Counter[float]) -> float:
    if not rates:
        raise InputError("The times never advance, so they give no rate. Pass recorded_rate, in Hz.")
    rate = _median(rates)
    return float(round(rate) if abs(rate - round(rate)) < 0.015 * rate else f"{rate:.3g}")
