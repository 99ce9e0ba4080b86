"""Capture-24 (Chan et al. 2024): 151 people, a day each, at 100 Hz."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsh._errors import InputError
from tsh.data.archive import Member, add_once, content_key, list_members
from tsh.data.csv_reader import SENSOR_COLUMNS, Rows, plain, read_rows, sensor_arrays
from tsh.data.ingest import Block, Recording, Source

URL = "https://ora.ox.ac.uk/objects/uuid:99d7c092-d865-4a19-b096-cc16440cd001/files/rpr76f381b"
SHA256: str | None = "69740c22d3e000367988373336dc6486c10fe3f3f929811fd66e4d84861e40e2"
REGIMES = {
    "sedentary": ("sleep", "sitting", "standing", "vehicle"),
    "active": ("walking", "mixed-activity", "bicycling", "manual-work", "sports", "household-chores"),
}
ACTIVITIES = tuple(sorted(REGIMES["sedentary"] + REGIMES["active"]))
_DICTIONARY = "annotation-label-dictionary.csv"
_SCHEME = "label:willettsspecific2018"  # the paper's ten classes


def source(path: Path) -> Source:
    files: dict[str, Member] = {}
    for member in list_members(path):
        name = member.name.name.lower()
        if name == _DICTIONARY:
            add_once(files, _DICTIONARY, member)
        elif match := re.fullmatch(r"(p\d+)\.csv(\.gz)?", name):
            add_once(files, match[1].upper(), member)
    if _DICTIONARY not in files or len(files) < 2:
        raise InputError(f"{path} is not Capture-24: it must hold P001.csv.gz and the like, and {_DICTIONARY}.")
    codes = _read_dictionary(files[_DICTIONARY])
    people = sorted(files.keys() - {_DICTIONARY})
    recordings = [Recording(person, partial(_blocks, files[person], codes)) for person in people]
    return Source("capture24", content_key(sorted(files.items())), 100.0, ACTIVITIES, REGIMES, recordings)


def _read_dictionary(member: Member) -> dict[str, int]:
    codes: dict[str, int] = {}
    for rows in read_rows(member, {"annotation": pa.string(), _SCHEME: pa.string()}):
        for row, entry in zip(rows.numbers, rows.table.to_pylist(), strict=True):
            annotation, label = entry["annotation"], plain(entry[_SCHEME] or "")
            if not annotation or label not in ACTIVITIES:
                raise InputError(
                    f"{member}, row {row}: needs an annotation and one of {', '.join(ACTIVITIES)}; "
                    f"found {annotation!r} and {label!r}."
                )
            if codes.setdefault(annotation, ACTIVITIES.index(label)) != ACTIVITIES.index(label):
                raise InputError(f"{member}, row {row}: {annotation!r} has a second label. Keep one.")
    return codes


def _blocks(member: Member, codes: dict[str, int]) -> Iterator[Block]:
    for rows in read_rows(member, SENSOR_COLUMNS | {"annotation": pa.dictionary(pa.int32(), pa.string())}):
        yield Block(*sensor_arrays(rows, member), _labels(rows, codes, member))


def _labels(rows: Rows, codes: Mapping[str, int], member: Member) -> np.ndarray:
    """Each row's annotation, as its code; an empty one is -1."""
    encoded = rows.table["annotation"].combine_chunks()
    texts = [*encoded.dictionary.to_pylist(), ""]
    indices, found = pc.fill_null(encoded.indices, len(texts) - 1).to_numpy(), []
    for index, text in enumerate(texts):
        # The exact text comes first: some annotations differ by one space, and by their class.
        if text in codes or not text.strip():
            matches = {codes.get(text, -1)}
        else:
            matches = {code for label, code in codes.items() if plain(label) == plain(text)}
        if len(matches) != 1:
            raise InputError(
                f"{member}, row {rows.numbers[np.argmax(indices == index)]}: "
                f"{'ambiguous' if matches else 'unknown'} annotation {text!r}. Write it as the label dictionary does."
            )
        found.append(matches.pop())
    return np.array(found, dtype=np.int16)[indices]
