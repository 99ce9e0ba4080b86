"""A cohort from arrays of any signal, and a table of labelled intervals."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tsh._errors import InputError, check_kind, check_name
from tsh._files import digest
from tsh.data.cohort import Cohort
from tsh.data.csv_reader import plain
from tsh.data.ingest import Block, Recording, Source, ingest
from tsh.data.own.options import RATES
from tsh.data.own.staging import LONGEST_NAME, MOST_ACTIVITIES, MOST_PEOPLE
from tsh.data.sensor import Sensor

_COLUMNS = ["recording", "start", "stop", "activity"]
_BLOCK_VALUES = 1 << 20  # read at once, so that a memory-mapped array is never held whole


def make_cohort(
    recordings: Mapping[str, Any],
    labels: pd.DataFrame,
    rate: float,
    channels: Sequence[str] | None = None,
    units: str = "",
    sensor: str = "sensor",
    people: Mapping[str, str] | None = None,
    regimes: Mapping[str, Sequence[str]] | None = None,
    name: str = "arrays",
    *,
    test_people: Sequence[str] = (),
    starts: Mapping[str, str | datetime] | None = None,
    background: str | None = None,
    shortest: float = 0,
    noun: str = "activity",
) -> Cohort:
    """`recordings` are arrays of (rows, channels) by name. `labels` has recording, start, stop (seconds) and activity.

    `people` gives a recording's person where that is not its own name. `regimes` groups the activities for the anomaly
    tasks. A row that is not a number is a gap in its recording. `starts` gives the time at which each began.
    The `background` activity fills all unlabelled time, and is never a needle. A gap in a bout, and then a bout, of
    less than `shortest` seconds does not count. `noun` is what questions call an activity.
    """
    if isinstance(rate, bool) or not isinstance(rate, Real) or not RATES[0] <= float(rate) <= RATES[1]:
        raise InputError(f"rate must be from {RATES[0]} to {RATES[1]:,} Hz, not {rate!r}.")
    if not (isinstance(name, str) and name.replace("-", "_").isidentifier()):
        raise InputError(f"{name!r} cannot name a cohort. Use letters, digits, dashes and underscores.")
    check_kind("people", people or {}, Mapping, '{"202": "201"}')
    check_kind("regimes", regimes or {}, Mapping, '{"calm": ["rest"], "odd": ["cough"]}')
    arrays, rate = _checked_arrays(recordings), float(rate)
    count = next(iter(arrays.values())).shape[1]
    measures = Sensor.checked(
        sensor, [f"channel{i + 1}" for i in range(count)] if channels is None else channels, units
    )
    if len(measures.channels) != count:
        raise InputError(f"channels has {len(measures.channels)} name(s), and the recordings have {count} column(s).")
    owners, table = _owners(arrays, people or {}), _checked_labels(labels, arrays, rate)
    table = _without_fragments(table, shortest, rate)
    choices = _checked_choices(test_people, background, noun, owners, table)
    activities = tuple(sorted({*table.activity, *filter(None, [background])}))
    table["code"] = pd.Index(activities).get_indexer(table.activity)
    own, clocks = dict(list(table.groupby("recording"))), _checked_starts(starts, arrays)
    blocks = partial(_blocks, rate, activities.index(background) if background else -1)
    parts = [
        Recording(owners[key], partial(blocks, array, own.get(key, table[:0]), clocks.get(key, 0)))
        for key, array in arrays.items()
    ]
    groups = _checked_regimes(regimes or {}, activities)
    contents = {key: _content(array) for key, array in arrays.items()}
    content = digest(contents, table[_COLUMNS].to_numpy().tolist(), rate, measures, owners, groups, clocks, choices)
    return ingest(Source(name, content, rate, activities, groups, parts, sensor=measures, choices=choices))


def _checked_arrays(recordings: Any) -> dict[str, np.ndarray]:
    if not isinstance(recordings, Mapping) or not recordings:
        raise InputError('recordings must hold an array for each name, like {"100": signal}.')
    arrays: dict[str, np.ndarray] = {}
    for key in sorted(recordings, key=str):
        array = np.asarray(recordings[key])
        array = array[:, None] if array.ndim == 1 else array
        if array.ndim != 2 or array.dtype.kind not in "biuf" or not 0 < array.shape[1] <= len(array):
            raise InputError(
                f"Recording {key} has the shape {array.shape} and the type {array.dtype}. "
                "Give numbers, with a row for each moment and a column for each channel."
            )
        first, like = next(iter(arrays.items()), (key, array))
        if array.shape[1] != like.shape[1]:
            raise InputError(f"Recording {key} has {array.shape[1]} channel(s), and {first} has {like.shape[1]}.")
        if arrays.setdefault(str(key), array) is not array:
            raise InputError(f"Two recordings are named {key}. Rename one.")
    return arrays


def _checked_labels(labels: Any, arrays: Mapping[str, np.ndarray], rate: float) -> pd.DataFrame:
    """With starts and stops in rows, in time order."""
    if not isinstance(labels, pd.DataFrame) or labels.empty:
        raise InputError(f"labels must be a DataFrame with some rows, and the columns {', '.join(_COLUMNS)}.")
    table = labels.rename(columns=lambda column: plain(str(column)))
    if missing := [column for column in _COLUMNS if list(table.columns).count(column) != 1]:
        raise InputError(f"labels needs one column named {missing[0]}. It has: {', '.join(map(str, labels.columns))}.")
    table = table[_COLUMNS].assign(row=table.index.to_list()).reset_index(drop=True).dropna(how="all", subset=_COLUMNS)

    def refuse(wrong: pd.Series, cause: str) -> None:
        if wrong.any():
            first = table[wrong].iloc[0]
            raise InputError(f"labels, row {first.row} (recording {first.recording}): {cause}.")

    table["recording"] = table.recording.map(
        lambda key: str(key) if str(key) in arrays else str(key).removesuffix(".0")
    )
    refuse(~table.recording.isin(list(arrays)), "there is no such recording. Use the keys of recordings")
    table["activity"] = table.activity.map(lambda name: "" if pd.isna(name) else " ".join(str(name).split()))
    refuse(~table.activity.str.len().between(1, LONGEST_NAME), f"give the activity 1 to {LONGEST_NAME} characters")
    spelling = table.groupby(table.activity.str.casefold()).activity.transform("first")
    refuse(spelling != table.activity, "its activity differs from another in letter case alone. Rename one")
    refuse(pd.Series(pd.factorize(table.activity)[0] >= MOST_ACTIVITIES, table.index), "there are too many activities")
    for end in "start", "stop":
        if pd.api.types.is_timedelta64_dtype(table[end]):
            table[end] = table[end].dt.total_seconds()
        table[end] = pd.to_numeric(table[end].astype(object), errors="coerce")
        refuse(~np.isfinite(table[end]), f"the {end} must be a number of seconds since the recording began")
    refuse(table.stop <= table.start, "the stop is not after the start")
    table[["start", "stop"]] = np.rint(table[["start", "stop"]] * rate)
    rows = table.recording.map(lambda key: len(arrays[key]))
    refuse((table.start < 0) | (table.stop > rows + 1), "it lies outside its recording. Give seconds, not rows")
    refuse(table.stop == table.start, f"it is shorter than one row at {rate:g} Hz. Make it longer, or leave it out")
    table = table.astype({"start": int, "stop": int}).sort_values(["recording", "start"], kind="stable")
    # Intervals of one activity may overlap, and are then one bout.
    for _, own in table.groupby("activity"):
        reach = own.groupby("recording").stop.cummax().reindex(table.index).groupby(table.recording).ffill()
        refuse((table.start < reach) & ~table.index.isin(own.index), "it overlaps an interval of another activity")
    return table.assign(stop=table.groupby("recording").stop.cummax())


def _without_fragments(table: pd.DataFrame, shortest: Any, rate: float) -> pd.DataFrame:
    if isinstance(shortest, bool) or not isinstance(shortest, Real) or not 0 <= float(shortest) < np.inf:
        raise InputError(f"shortest must be a number of seconds, like 60, and not {shortest!r}.")
    if not (least := float(shortest) * rate):
        return table
    bouts = _joined(table, least)
    bouts = _joined(bouts[bouts.stop - bouts.start >= least], least)  # now across a flicker of another activity too
    if bouts.empty:
        raise InputError(f"No bout lasts {shortest:g} s. Lower shortest.")
    return bouts


def _joined(table: pd.DataFrame, gap: float) -> pd.DataFrame:
    """Neighbours of one activity become one interval, if fewer than `gap` rows lie between them."""
    before = table.shift()
    apart = (table.recording != before.recording) | (table.activity != before.activity)
    groups = table.groupby((apart | (table.start - before.stop >= gap)).cumsum().to_numpy())
    return groups.agg({"recording": "first", "start": "first", "stop": "last", "activity": "first"})


def _checked_choices(
    test_people: Any, background: Any, noun: Any, owners: Mapping[str, str], table: pd.DataFrame
) -> dict[str, Any]:
    check_kind("test_people", test_people, list | tuple | set | np.ndarray | pd.Series, '["ann", "bob"]')
    for person in (named := sorted({*map(str, test_people)})):
        check_name("person in test_people", person, sorted({*owners.values()}))
    check_kind("background", background, str | None, '"sleep"')
    if background is not None:
        alike = {name for name in table.activity if plain(name) == plain(background)} - {background}
        if alike or not 0 < len(background.strip()) == len(background) <= LONGEST_NAME:
            raise InputError(f"background must be a new name, or spelt as in labels; {background!r} is neither.")
    if not (isinstance(noun, str) and re.fullmatch(r"[a-z]{2,20}( [a-z]{2,20})?", noun)):
        raise InputError(f'noun must be a word or two in lower case, like "event", and not {noun!r}.')
    choices = {"test_people": named, "background": background, "noun": noun != "activity" and noun}
    return {name: value for name, value in choices.items() if value}


def _checked_starts(starts: Any, arrays: Mapping[str, np.ndarray]) -> dict[str, int]:
    """Microseconds on the wall clock, for every recording or none."""
    check_kind("starts", starts, Mapping | pd.Series | None, '{"ann": "2024-05-20 22:41"}')
    clocks = {}
    for key, start in dict({} if starts is None else starts).items():
        check_name("recording in starts", str(key), arrays)
        try:
            check_kind("start", start, str | datetime | np.datetime64, "a date and time")  # a number has no unit
            clocks[str(key)] = int(pd.Timestamp(start).tz_localize(None).as_unit("ns").asm8.item() // 1000)
        except (ValueError, TypeError) as error:
            raise InputError(f'The start of {key} must be like "2024-05-20 22:41", not {start!r}.') from error
    if clocks and (missing := arrays.keys() - clocks.keys()):
        raise InputError(f"starts lacks the recording {min(missing)}. Give a start for each, or leave starts out.")
    return clocks


def _owners(arrays: Mapping[str, np.ndarray], people: Mapping[str, str]) -> dict[str, str]:
    given = {str(key): str(person) for key, person in people.items()}
    for key in given:
        check_name("recording in people", key, arrays)
    owners = {key: given.get(key, key) for key in arrays}
    if len(set(owners.values())) > MOST_PEOPLE:
        raise InputError(f"There are more than {MOST_PEOPLE:,} people. Give fewer, or group recordings with people.")
    return owners


def _checked_regimes(regimes: Mapping[str, Sequence[str]], activities: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    groups = {str(name): (own,) if isinstance(own, str) else tuple(own) for name, own in regimes.items()}
    if groups and (len(groups) < 2 or sorted(sum(groups.values(), ())) != list(activities)):
        raise InputError(f"regimes must put each activity in one of two or more groups: {', '.join(activities)}.")
    return groups


def _parts(array: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    size = max(1, _BLOCK_VALUES // array.shape[1])
    for first in range(0, len(array), size):
        yield first, np.ascontiguousarray(array[first : first + size], dtype="<f4")


def _content(array: np.ndarray) -> str:
    checksum = hashlib.sha256()
    for _, part in _parts(array):
        checksum.update(part.data)
    return checksum.hexdigest()


def _blocks(rate: float, unlabelled: int, array: np.ndarray, labels: pd.DataFrame, began: int) -> Iterator[Block]:
    starts, stops, codes = labels.start.to_numpy(), np.r_[labels.stop, 0], np.r_[labels.code, unlabelled]
    last = -1
    for first, part in _parts(array):
        whole = np.isfinite(part).all(axis=1)
        rows = first + np.flatnonzero(whole)
        if len(rows):
            latest = starts.searchsorted(rows, side="right") - 1
            clock, gaps = began + np.rint(rows * 1e6 / rate).astype(np.int64), np.diff(rows, prepend=last) > 1
            yield Block(clock, part[whole], np.where(rows < stops[latest], codes[latest], unlabelled), gaps)
            last = rows[-1]
