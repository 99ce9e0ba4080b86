"""A cohort: every recording in one memory-mapped array, with a table of label runs."""

import filecmp
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsh._errors import Damaged, InputError
from tsh._files import atomic, cache_folder, digest, lock_of, read_json, read_sealed
from tsh.data.sensor import WRIST, Measured, Sensor, learn_scaling

COHORT_VERSION = 4  # 2 added the sensor, 3 the checksums, and 4 the CHOICES
CHOICES = ("test_people", "background", "noun")  # which only some cohorts make
_FILES = ("signal.f32", "runs.json", "cohort.json")  # without the last there is no cohort
SPLITS = ("train", "val", "test")
FOLDS = 6
_PAPER_SPLIT = {"train": 100, "val": 25, "test": 26}
_SCALING_ROWS = 100_000
_EPOCH = datetime(1970, 1, 1)


class Run(NamedTuple):
    """Rows [start, stop) of the cohort's signal: one person, one label, no jump of the clock."""

    participant: str
    activity: str | None
    start: int
    stop: int
    clock_us: int
    recording: int  # the first row of the unbroken recording that holds this run


@dataclass(frozen=True, eq=False)
class Cohort(Measured):
    name: str
    hash: str
    rate: float
    activities: tuple[str, ...]
    regimes: dict[str, tuple[str, ...]]
    grid: float | None  # every value is a multiple of this
    signal: np.ndarray = field(repr=False)
    _runs: list[Run] = field(repr=False)
    report: dict[str, Any] = field(default_factory=dict, repr=False)
    _folder: Path | None = field(default=None, repr=False)
    fold: int = field(default=0, repr=False)  # which `splits` it has
    _sensor: Sensor = field(default=WRIST, repr=False)
    _scaling: list[list[float]] | None = field(default=None, repr=False)  # of its samples' signals, during training
    test_people: Sequence[str] = field(default=(), repr=False)  # in fold 0, if they were named
    background: str | None = field(default=None, repr=False)  # the activity that is never a needle or an event
    noun: str = field(default="activity", repr=False)  # what questions call an activity

    def __getstate__(self) -> dict[str, Any]:
        """Another process maps the signal for itself."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | ({"signal": None} if self._folder else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._folder:
            vars(self)["signal"] = map_signal(self._folder / "signal.f32", len(self.channels))

    @cached_property
    def participants(self) -> tuple[str, ...]:
        return tuple(sorted({run.participant for run in self._runs}))

    @cached_property
    def splits(self) -> dict[str, tuple[str, ...]]:
        """Who is in each split. No seed changes it, so no two benchmarks of a cohort can leak."""
        people = sorted(self.participants, key=digest)
        least = 1 if len(people) >= len(SPLITS) else 0
        val, test = (
            max(least, round(len(people) * _PAPER_SPLIT[split] / sum(_PAPER_SPLIT.values())))
            for split in ("val", "test")
        )
        if named := [person for person in people if person in self.test_people]:
            others = [person for person in people if person not in named]
            val, test = min(val, len(others) // 2), len(named)
            people = others[:val] + named + others[val:]
        if self.fold:  # the later folds share out those whom the first does not test
            first, stop = (test + k * (len(people) - test) // (FOLDS - 1) for k in (self.fold - 1, self.fold))
            people, test = people[first:] + people[:first], max(1, stop - first)
        groups = people[val + test :], people[:val], people[val : val + test]
        return {split: tuple(sorted(group)) for split, group in zip(SPLITS, groups, strict=True)}

    @cached_property
    def bouts(self) -> pd.DataFrame:
        """The bout index. `row` is where the bout starts in `signal`."""
        runs = pd.DataFrame([run for run in self._runs if run.activity is not None], columns=Run._fields)
        return runs[["participant", "activity"]].assign(
            start=pd.to_datetime(runs.clock_us, unit="us"),
            seconds=(runs.stop - runs.start) / self.rate,
            row=runs.start,
        )

    @cached_property
    def _run_starts(self) -> list[int]:
        return [run.start for run in self._runs]

    @cached_property
    def _prevailing(self) -> str | None:
        """The background; else what fills the most time, which is None if that is unlabelled. Any other is an event."""
        rows: Counter[str | None] = Counter()
        for run in self._runs:
            rows[run.activity] += run.stop - run.start
        return self.background or max(rows, key=rows.__getitem__, default=None)

    def save(self, folder: str | Path) -> None:
        """A copy that `load_cohort("saved", folder)` opens, and that make takes as DATA."""
        folder = Path(folder).expanduser()
        if not self._folder:
            raise InputError("The authors' files hold samples, and no recordings to save. Copy their folder.")
        with lock_of(folder):
            held = [name for name in _FILES if (folder / name).exists()]
            if any(not filecmp.cmp(folder / name, self._folder / name, shallow=False) for name in held):
                raise InputError(f"{folder} holds another cohort, or other data. Delete it, or choose another folder.")
            for name in (name for name in _FILES if name not in held):
                with atomic(folder / name) as temporary:
                    shutil.copyfile(self._folder / name, temporary)

    def _for_models(self) -> "Cohort":
        """Its samples' signals are then of the size that the models expect, whatever the unit."""
        own = [run for run in self._runs if run.participant in self.splits["train"]] if self._sensor != WRIST else []
        if not own:
            return self
        step = 1 + sum(run.stop - run.start for run in own) // _SCALING_ROWS
        rows = np.concatenate([self.signal[run.start + -run.start % step : run.stop : step] for run in own])
        return replace(self, _scaling=learn_scaling(rows))

    def _in_fold(self, fold: int) -> "Cohort":
        if fold and len(self.participants) < len(SPLITS):
            raise InputError(f"Folds need {len(SPLITS)} participants or more. Leave fold at 0.")
        return self if fold == self.fold else replace(self, fold=fold)

    def _clock(self, run: Run, row: int) -> datetime:
        milliseconds = run.clock_us / 1000 + (row - run.start) * 1000 / self.rate
        return _EPOCH + timedelta(milliseconds=round(milliseconds))


def open_cohort(folder: Path) -> Cohort:
    for name in reversed(_FILES):
        if not (folder / name).exists():
            raise Damaged(folder, f"it has no {name}")
    stored = read_sealed(folder / "cohort.json", COHORT_VERSION, runs=folder / "runs.json")
    runs = [Run(*run) for run in read_json(folder / "runs.json")]
    path, sensor = folder / "signal.f32", Sensor.stored(stored.get("sensor"))
    if path.stat().st_size != runs[-1].stop * 4 * len(sensor.channels):
        raise Damaged(path, "it is not of the size that runs.json gives")
    return Cohort(
        name=stored["name"],
        hash=stored["hash"],
        rate=stored["rate"],
        activities=tuple(stored["activities"]),
        regimes={name: tuple(members) for name, members in stored["regimes"].items()},
        grid=stored["grid"],
        signal=map_signal(path, len(sensor.channels)),
        _runs=runs,
        report=stored.get("report", {}),
        _folder=folder,
        _sensor=sensor,
        **{name: stored[name] for name in CHOICES if name in stored},
    )


def map_signal(path: Path, channels: int) -> np.ndarray:
    # A plain array view: slicing a memmap costs several times more.
    return np.asarray(np.memmap(path, dtype="<f4", mode="r")).reshape(-1, channels)


def find_cohort(cohort_hash: str) -> Cohort | None:
    for path in sorted(cache_folder().glob("cohorts/*/cohort.json")):
        with suppress(Damaged):  # loading its data builds it again
            if read_json(path).get("hash") == cohort_hash:
                return open_cohort(path.parent)
    return None
