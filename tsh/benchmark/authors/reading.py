"""Opens a benchmark in the authors' layout. Its texts are indexed at once; a file's signals, when first used."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tsh._errors import Damaged, InputError, check_name
from tsh._files import digest, open_parquet, progress, read_json, unsealed, verify
from tsh.answers.answer import ACTIVITY, Answer, write_answer
from tsh.answers.clock import TIME, read_time
from tsh.benchmark.authors.layout import LAYOUT_VERSION, QUERY_KEYS, TEXTS, folder_length, signal_columns
from tsh.benchmark.authors.signals import content_digest, read_signal
from tsh.benchmark.evaluate import score
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import FILE, SCHEMA, Benchmark, infeasible_table
from tsh.data import capture24
from tsh.data.cohort import SPLITS, Cohort
from tsh.data.sensor import Sensor
from tsh.haystack.recipe import Recipe
from tsh.haystack.timeline import Segment, overlay
from tsh.tasks import BY_NAME, TASKS
from tsh.tasks.task import Ambiguous, Query, Scene

_CAPTURE24 = {"name": "authors", "rate": 100.0, "activities": capture24.ACTIVITIES, "regimes": capture24.REGIMES}
_ASKS_FOR_A_NAME = re.compile(r"\b(which|what|order|sequence|or)\b", re.IGNORECASE)
_ASKS_FOR_A_GAP = re.compile(r"\bbetween\b(?! which times)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class FileSample(Sample):
    _file: Path = field(repr=False)
    _facts: dict[str, Any] = field(repr=False)
    _indexed: tuple[int, int] | None = field(repr=False)  # the file's stamp, when its texts were read

    @cached_property
    def start(self) -> datetime:
        """The files give a time of day, and no date."""
        return datetime(1970, 1, 1) + timedelta(milliseconds=self._facts["start"])

    @property
    def participants(self) -> tuple[str, ...]:
        return tuple(self._facts["participants"])

    @property
    def signal(self) -> np.ndarray:
        if _stamp(self._file) != self._indexed:
            raise InputError(f"{self._file} has changed since its questions were read. Open its folder again.")
        return read_signal(self._file, self._facts["row"], self.timeline[-1].stop, self.cohort.channels)

    @cached_property
    def timeline(self) -> list[Segment]:
        return [Segment(*segment) for segment in self._facts["timeline"]]

    @property
    def rationale(self) -> str:
        return self._facts["rationale"] or f"Answer: {self.answer}"


@dataclass(frozen=True, eq=False)
class FileBenchmark(Benchmark):
    """Its `recipe` column holds what a row says of its sample, and where its signal is."""

    _stamps: dict[Path, tuple[int, int] | None] = field(default_factory=dict, repr=False)

    @cached_property
    def misfits(self) -> pd.DataFrame:
        found = ((s, _misfit(s)) for s in progress(self, desc="Checking gold answers"))
        rows = [(s.id, s.task, s.split, s.context_seconds, s.question, s.answer, why) for s, why in found if why]
        return pd.DataFrame(rows, columns=super().misfits.columns)

    def export(self, folder: str | Path, rationales: bool = False) -> None:
        raise InputError(f"This benchmark is in the authors' layout already. Copy {self.settings['folder']}.")

    def fingerprint(self, ids: Iterable[str]) -> str:
        """Rows only point at their signals, so the files' content counts too."""
        chosen = self.table[self.table.id.isin(ids := list(ids))].drop_duplicates(["task", "context_seconds", "split"])
        files = [Path(self.settings["folder"], self[i]._facts["file"]) for i in chosen.id]  # type: ignore[attr-defined]
        return digest(super().fingerprint(ids), [content_digest(file) for file in files])

    def _sample(self, row: dict[str, Any], facts: Any) -> Sample:
        task = self.tasks[row["task"]]
        task = replace(task, difficulty=replace(task.difficulty, adjacency=facts["adjacency"]))
        if task.name == "ordering" and row["answer"] in self.cohort.activities:
            task = replace(task, kind=ACTIVITY, solve=_name_the_first)
        file = Path(self.settings["folder"], facts["file"])
        return FileSample(
            **row,
            query=facts["query"],
            cohort=self.cohort,
            recipe=Recipe([], []),
            definition=task,
            _file=file,
            _facts=facts,
            _indexed=self._stamps[file],
        )


def _name_the_first(scene: Scene, query: Query) -> Answer:
    return Answer(activity=query["activity" if BY_NAME["ordering"].solve(scene, query).verdict else "other"])


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None


def layout_files(folder: Path) -> dict[tuple[str, float, str], Path]:
    """By task, length and split. Of the authors' data folder, `cot` is preferred to `tasks`: it has the rationales."""
    for root in (folder / above / name for name in ("", "cot", "tasks") for above in ("", "capture24/ts_haystack")):
        files: dict[tuple[str, float, str], Path] = {}
        for path in sorted(root.glob("*/*/*/data.parquet")):
            if seconds := folder_length(path.parts[-4]):
                check_name(f"task in {path}:", path.parts[-3], TASKS)
                check_name(f"split in {path}:", path.parts[-2], SPLITS)
                if (other := files.setdefault((path.parts[-3], seconds, path.parts[-2]), path)) != path:
                    raise InputError(f"{other} and {path} are of the same length. Remove one of them.")
        if files:
            return files
    return {}


def open_files(folder: Path, contexts: Collection[float] = (), tasks: Collection[str] = ()) -> FileBenchmark:
    """Of these lengths and tasks; by default, all that the folder has."""
    files = layout_files(folder.resolve())
    if not files and (folder / FILE).exists():
        raise InputError(
            f"{folder} was written by bench.save, and holds no signals. Write them out with "
            f"tsh.load_benchmark({str(folder)!r}).export('my-export'), and give that folder."
        )
    if not files:
        raise InputError(
            f"{folder} holds no benchmark. Give one with files like 10s/counting/test/data.parquet, "
            "as bench.export writes them; load_benchmark also takes one that bench.save wrote."
        )
    root, held = next(iter(files.values())).parents[3], sorted({seconds for _, seconds, _ in files})
    tasks = [task for task in TASKS if task in (tasks or {key[0] for key in files})]
    wanted: list[tuple[str, float, str]] = list(product(tasks, contexts or held, SPLITS))
    ours = read_json(root / "metadata.json").get("tsh") if (root / "metadata.json").exists() else None
    if ours:
        ours = unsealed(ours, root / "metadata.json", LAYOUT_VERSION)
        # To leave a part out, one deletes its folder.
        if emptied := [part for part in root.glob("*/*/*/") if part.name in SPLITS and not any(part.glob("*.parquet"))]:
            raise Damaged(emptied[0], "its data.parquet is gone")
    source = ours or _CAPTURE24
    rows = [
        row
        for key in progress(wanted, desc="Indexing files")
        if key in files
        for row in _index(files[key], root, key, source)
    ]
    if not rows:
        raise InputError(f"{folder} has none of these tasks and lengths. Its lengths are {held} s.")
    table = pa.table(list(map(list, zip(*rows, strict=True))), schema=SCHEMA)
    if (again := pd.Index(table["id"].to_pylist()).duplicated()).any():
        name, *_, facts = rows[again.argmax()]
        raise InputError(f"{root / json.loads(facts)['file']} repeats the sample {name}. Keep each sample once.")
    counts = pd.DataFrame([row[1:4] for row in rows]).value_counts().groupby(level=1).max()
    defaults = {task: BY_NAME[task].difficulty for task in tasks}
    axes = {task: {axis: getattr(own, axis) for axis in own.axes} for task, own in defaults.items()}
    axes |= {task: own for task, own in (ours["settings"]["difficulty"] if ours else {}).items() if task in axes}
    settings = {
        "contexts": list(contexts or held),
        "sizes": {split: int(counts.get(split, 0)) for split in SPLITS},
        "difficulty": axes,
        "preset": ours["settings"]["preset"] if ours else "authors",
        "folder": str(root),
        "source": {name: source[name] for name in (*_CAPTURE24, "sensor", "noun") if name in source},
    }
    settings |= {"name": ours["settings"]["name"]} if ours and "name" in ours["settings"] else {}
    missing = [(*key, "the folder has no such file") for key in wanted if key not in files]
    settings, stamps = json.loads(json.dumps(settings)), {path: _stamp(path) for path in files.values()}
    return FileBenchmark(
        _bare_cohort(settings["source"], table), settings, infeasible_table(missing), table, (), stamps
    )


def _bare_cohort(source: dict[str, Any], rows: pa.Table) -> Cohort:
    """It has a rate, activities and regimes, and no recordings."""
    sensor = Sensor.stored(source.get("sensor"))
    no_signal = np.empty((0, len(sensor.channels)), np.float32)
    regimes = {name: tuple(members) for name, members in source["regimes"].items()}
    name, activities = source["name"], tuple(source["activities"])
    cohort = Cohort(
        name, digest(source, rows["id"].to_pylist()), source["rate"], activities, regimes, None, no_signal, []
    )
    return replace(cohort, _sensor=sensor, noun=source.get("noun", "activity"))


def _index(path: Path, root: Path, key: tuple[str, float, str], source: dict[str, Any]) -> Iterator[tuple]:
    task, seconds, split = key
    with open_parquet(path, path) as file:
        signals = signal_columns(Sensor.stored(source.get("sensor")).channels)
        if missing := [name for name in (*signals, *TEXTS) if name not in file.schema_arrow.names]:
            raise InputError(f"{path} lacks the column {missing[0]}. Give files as the authors' generator writes them.")
        rows = file.read([*TEXTS, "rationale"]).to_pylist()
        verify(path, (file.metadata.metadata or {}).get(b"tsh_texts"), digest(rows))
    if source is _CAPTURE24 and rows and '"tsh":' in str(rows[0]["difficulty_config"]):
        raise Damaged(root, "it is an export, and lacks the metadata.json that gives its rate, activities and preset")
    for index, row in enumerate(rows):
        try:
            config, n = json.loads(row["difficulty_config"]), row["context_length_samples"]
            ours, needles = config.get("tsh", {}), json.loads(row["needles"])
            if n != round(seconds * source["rate"]):
                raise ValueError(f"{n} samples are not {seconds:g} s at {source['rate']:g} Hz")
            score(task, row["answer"], "", source["activities"])
            facts = {
                "file": path.relative_to(root).as_posix(),
                "row": index,
                "start": read_time(TIME.search(row["recording_time_start"]))[0],  # type: ignore[arg-type]
                "participants": ours.get("participants")
                or sorted({row["background_pid"], *(needle["source_pid"] for needle in needles)}),
                "timeline": _timeline(config, needles, n),
                "query": ours.get("query") or {key: config[name] for key, name in QUERY_KEYS.get(task, {}).items()},
                "adjacency": config.get("adjacency_gap_samples"),
                "rationale": row.get("rationale") or "",
            }
        except (ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
            raise InputError(f"{path}, row {index + 1}: cannot read it ({error!r}). Mend or remove the row.") from error
        name = ours.get("id") or "a" + digest(facts["file"], index, row["needles"], row["question"])[:15]
        texts, seams = (row["question"], row["answer"]), (ours.get("stitched", False), ours.get("repeated", 0))
        yield name, task, split, seconds, *texts, *seams, json.dumps(facts)


def _timeline(config: dict[str, Any], needles: list[dict[str, Any]], n: int) -> list[Segment]:
    """The authors place a background's activities in state query alone; elsewhere, a mixed one is unlabelled."""
    names = config.get("background_activities", [])
    states = [(name, round(start * n), round(stop * n)) for start, stop, name in config.get("global_timeline", [])]
    states = config.get("tsh", {}).get("background") or states or [(names[0] if len(names) == 1 else None, 0, n)]
    labelled = overlay([Segment(None, 0, n)], [Segment(name, a, min(b, n)) for name, a, b in states if a < min(b, n)])
    spans = [(needle["activity"], needle["insert_position_samples"], needle["duration_samples"]) for needle in needles]
    return overlay(labelled, [Segment(name, at, min(at + length, n), True) for name, at, length in spans if length])


def _misfit(sample: Sample) -> str:
    scene, task = sample.scene, sample.definition
    if sample.task == "ordering" and task.kind == ACTIVITY and not _ASKS_FOR_A_NAME.search(sample.question):
        return "a yes-or-no question whose gold answer is an activity"
    try:
        answer = task.solve(scene, sample.query)
    except Ambiguous as reason:
        return f"no single answer: {reason}"
    if answer.span and {0, scene.n} & {*answer.span} and _ASKS_FOR_A_GAP.search(sample.question):
        return "asks for a gap between bouts, and its gold answer is at an end of the window"
    if score(sample.task, sample.answer, write_answer(answer, scene.clock), sample.cohort.activities).correct:
        return ""
    if sample.task == "multi_hop" and sample.query["direction"] == "before":
        return "counts bouts before the anchor in clock order, not outward from it"
    return "the needles give another answer"


def open_indexed(path: Path, settings: dict[str, Any], rows: pa.Table) -> Benchmark:
    """An index only points at its signals, so the folder must still hold the same samples in the same places."""
    folder, texts = Path(settings["folder"]), ["id", "question", "answer"]
    if not folder.is_dir():
        raise InputError(f"{path} is an index of {folder}, which is gone. Open that folder where it is now.")
    bench = open_files(folder, settings["contexts"], list(settings["difficulty"]))
    if bench._rows.select(texts).to_pydict() != rows.select(texts).to_pydict():
        raise InputError(f"{path} is an index of {folder}, whose samples have changed since. Open that folder itself.")
    return bench
