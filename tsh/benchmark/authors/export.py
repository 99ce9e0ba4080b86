"""Writes a benchmark in the authors' layout, so that code written for theirs runs on it."""

import json
import shutil
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from isal.isal_zlib import crc32

from tsh._errors import InputError, check_flag
from tsh._files import digest, lock_of, make_folder, progress, sealed, write_json, write_text
from tsh.answers.answer import Answer
from tsh.benchmark.authors.layout import (
    LAYOUT_VERSION,
    QUERY_KEYS,
    TEXTS,
    in_their_clock,
    length_folder,
    signal_columns,
    signals_of,
)
from tsh.benchmark.sample import Sample, write_prompt
from tsh.benchmark.store import Benchmark
from tsh.data.sensor import WRIST
from tsh.haystack.timeline import Segment, Span, labels_of, run_at
from tsh.tasks.comparison import periods_of

_GROUP_POINTS = 1_000_000  # held in memory at once, and written as one row group
_BYTES_A_POINT, _BYTES_A_ROW, _BYTES_A_FILE = (
    14,
    800,
    10_000,
)  # compressed, for three channels; a sensor with a grid takes less
_ANSWER_TYPES = {"verdict": "boolean", "count": "integer", "activity": "category", "span": "time_range"}


def export(bench: Benchmark, folder: str | Path, rationales: bool = False) -> None:
    """Write every signal out, in the authors' layout. The size is printed first."""
    if bench.own_tasks:
        raise InputError(f"The authors' layout has no place for the task {bench.own_tasks[0].name}. Use save.")
    folder, rationales = Path(folder).expanduser().resolve(), check_flag("rationales", rationales)
    with lock_of(folder):
        home = folder if folder.is_dir() else folder.parent  # one that exists may be a mount, or the current folder
        part = home / f".{folder.name}.tsh-export"
        shutil.rmtree(part, ignore_errors=True)  # a killed export's
        try:
            _export(bench, folder, part, rationales)
        finally:
            shutil.rmtree(part, ignore_errors=True)


def _export(bench: Benchmark, folder: Path, root: Path, rationales: bool) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Export to a new one.")
    cohort, table = bench.cohort, bench.table
    points = table.context_seconds.sum() * cohort.rate * len(cohort.channels) / 3
    files = table.groupby(["context_seconds", "task", "split"]).ngroups
    size = int(points * _BYTES_A_POINT + len(table) * _BYTES_A_ROW + files * _BYTES_A_FILE)
    make_folder(root)
    free = shutil.disk_usage(root).free
    print(
        f"Writing {len(table):,} samples to {folder.name}: up to about {_readable(size)}.", file=sys.stderr, flush=True
    )
    if size > free:
        raise InputError(f"That needs up to {_readable(size)}, and {_readable(free)} is free. Export fewer samples.")
    for (seconds, task), cell in progress(table.groupby(["context_seconds", "task"]), desc="Exporting"):
        place, splits = Path(length_folder(seconds), task), {}
        for split, ids in cell.groupby("split").id:
            path = place / split / "data.parquet"
            _write_file(root / path, bench, list(ids), rationales)
            splits[split] = {"generated": len(ids), "valid": len(ids), "path": path.as_posix()}
        write_json(root / place / "metadata.json", _cell_metadata(bench[cell.id.iloc[0]], splits))
    ours = {name: getattr(cohort, name) for name in ("name", "rate", "activities", "regimes", "noun")}
    ours |= {"version": LAYOUT_VERSION} | ({} if cohort._sensor == WRIST else {"sensor": cohort._sensor})
    write_json(root / "metadata.json", {"tsh": sealed({**ours, "settings": bench.settings})})
    write_text(root / "README.txt", _readme(bench))
    make_folder(folder)
    for path in sorted(root.iterdir(), key=lambda path: path.name == "metadata.json"):  # the rest needs it to open
        path.replace(folder / path.name)


def _readme(bench: Benchmark) -> str:
    cohort, table = bench.cohort, bench.table
    return (
        (Path(__file__).parent / "README.txt")
        .read_text("utf-8")
        .format(
            name=f"the test set {bench.name}" if bench.name else "samples",
            cohort=cohort,
            simulated=", which is SIMULATED" * cohort.name.startswith("simulated"),
            signal=f"{cohort.sensor} ({cohort._sensor.described})",
            activities=", ".join(cohort.activities),
            preset=bench.settings["preset"],
            stitched=table.stitched.mean(),
            counts=table.groupby(["context_seconds", "split"]).size().unstack(fill_value=0).to_string(),
            columns=", ".join(signal_columns(cohort.channels)),
        )
    )


def _write_file(path: Path, bench: Benchmark, ids: list[str], rationales: bool) -> None:
    path.parent.mkdir(parents=True)
    groups = _row_groups(bench, ids, rationales)
    first = next(groups)
    texts, signals = [], 0
    options = {"compression": "zstd", "use_dictionary": False, "write_page_checksum": True}
    with pq.ParquetWriter(path, first.schema, **options) as writer:
        for group in chain([first], groups):
            writer.write_table(group)
            texts += group.select(TEXTS + ["rationale"] * rationales).to_pylist()
            signals = crc32(signals_of(group, bench.cohort.channels), signals)
        # Not in the schema, so a copy that someone edits and writes anew does not carry them.
        writer.add_key_value_metadata({"tsh_texts": digest(texts), "tsh_signals": str(signals)})


def _row_groups(bench: Benchmark, ids: list[str], rationales: bool) -> Iterator[pa.Table]:
    n = bench[ids[0]].timeline[-1].stop
    size = max(1, _GROUP_POINTS // n)
    for start in range(0, len(ids), size):
        samples = [bench[sample_id] for sample_id in ids[start : start + size]]
        axes, edges = np.concatenate([s.signal for s in samples], dtype=float).T, np.arange(len(samples) + 1) * n
        rows = [_row(s) | ({"rationale": in_their_clock(s.rationale)} if rationales else {}) for s in samples]
        columns = zip(signal_columns(bench.cohort.channels), axes, strict=True)
        signals = {name: pa.LargeListArray.from_arrays(edges, axis) for name, axis in columns}
        yield pa.table(signals | {name: [row[name] for row in rows] for name in rows[0]})


def _row(sample: Sample) -> dict[str, Any]:
    scene, cohort, recipe = sample.scene, sample.cohort, sample.recipe
    answer = sample.definition.solve(scene, sample.query)
    inserted = [segment for segment in sample.timeline if segment.inserted]
    needles = [_needle(sample, s, pieces) for s, (_, pieces) in zip(inserted, recipe.needles, strict=True)]
    states = labels_of(cohort, recipe.background)
    config = _shared_config(sample) | {"background_activities": [*dict.fromkeys(s[0] for s in states if s[0])]}
    config |= {theirs: sample.query[ours] for ours, theirs in QUERY_KEYS.get(sample.task, {}).items()}
    config |= _task_config(sample, answer, inserted, states)
    ours = {"id": sample.id, "background": [s[:3] for s in states], "participants": sample.participants}
    config["tsh"] = ours | {"query": sample.query, "stitched": recipe.stitched, "repeated": recipe.repeated}
    bare = answer.verdict is None and not answer.span
    return {
        "task_type": sample.task,
        "context_length_samples": scene.n,
        "background_pid": run_at(cohort, recipe.background[0][0]).participant,
        "recording_time_start": _time(sample, 0),
        "recording_time_end": _time(sample, scene.n),
        "question": sample.question,
        "answer": (answer.activity or str(answer.count)) if bare else in_their_clock(sample.answer),
        "answer_type": _answer_type(sample),
        "needles": json.dumps(needles),
        "difficulty_config": json.dumps(config),
        "is_valid": True,
        "validation_notes": None,
        "id": sample.id,
        "prompt": write_prompt(sample.question + sample._hint, scene.clock, scene.n, cohort._sensor),
    }


def _needle(sample: Sample, needle: Segment, pieces: Sequence[Span]) -> dict[str, Any]:
    """The source of a stitched needle is its first piece."""
    (first, stop), length, step = pieces[0], needle.stop - needle.start, 1000 / sample.rate
    run = run_at(sample.cohort, first)
    return {
        "activity": needle.activity,
        "source_pid": run.participant,
        "source_start_ms": round(run.clock_us / 1000 + (first - run.start) * step),
        "source_end_ms": round(run.clock_us / 1000 + (stop - run.start) * step),
        "insert_position_samples": needle.start,
        "insert_position_frac": needle.start / sample.scene.n,
        "duration_samples": length,
        "duration_ms": round(length * step),
        "timestamp_start": _time(sample, needle.start),
        "timestamp_end": _time(sample, needle.stop),
    }


def _shared_config(sample: Sample) -> dict[str, Any]:
    difficulty = sample.scene.difficulty
    return {
        "context_length_samples": sample.scene.n,
        "needle_position": difficulty.position,
        "needle_length_distribution": "uniform",
        "needle_length_ratio_range": difficulty.duration,
        "distractor_density": "none",
        "distractor_count": 0,
        "background_purity": sample.definition.background,
        "min_annotation_coverage": 0.6,
        "task_specific": {axis: getattr(difficulty, axis) for axis in difficulty.axes},
    }


def _task_config(sample: Sample, answer: Answer, needles: list[Segment], states: list[Segment]) -> dict[str, Any]:
    """Those of their keys that describe the sample. Those that describe their way of drawing it are left out."""
    scene, query = sample.scene, sample.query
    targets = [segment for segment in sample.timeline if segment.activity == query.get("activity", "")]
    inserted = {"inserted_activities": [needle.activity for needle in needles], "n_needles_inserted": len(needles)}

    def period(span: Span) -> dict[str, Any]:
        return {"start": _time(sample, span[0]), "end": _time(sample, span[1]), "duration_samples": span[1] - span[0]}

    match sample.task:
        case "existence":
            return {"is_positive": answer.verdict, **inserted}
        case "localization":
            return {"target_needle_index": needles.index(targets[0]) if needles and targets else None, **inserted}
        case "counting":
            return {"actual_bouts": answer.count, "bout_positions": [needle.start for needle in targets]}
        case "ordering":
            first, second = [query["activity"], query["other"]][:: 1 if answer.verdict else -1]
            order = {"a_first": answer.verdict, "first_activity": first, "second_activity": second}
            return order | {"question_format": "boolean"}
        case "state_query":
            timeline = [(s.start / scene.n, s.stop / scene.n, s.activity) for s in states if s.activity]
            return {"global_activity": answer.activity, "global_timeline": timeline, "n_global_states": len(timeline)}
        case "antecedent":
            return {"antecedent_activity": answer.activity, "adjacency_gap_samples": scene.difficulty.adjacency}
        case "comparison":
            periods = periods_of([needle[1:3] for needle in targets], query["polarity"], scene.n)
            return {"all_periods": list(map(period, periods)), "answer_period": answer.span and period(answer.span)}
        case "multi_hop":
            return {"target_positions": [needle.start for needle in targets], "n_targets_inserted": len(targets)}
    anomaly = {"anomaly_activity": answer.activity} if answer.verdict else {}
    if answer.span:
        anomaly |= {"anomaly_start": _time(sample, answer.span[0]), "anomaly_end": _time(sample, answer.span[1])}
    return {"is_positive": answer.verdict, "background_regime": answer.regime, **anomaly}


def _cell_metadata(sample: Sample, splits: dict[str, Any]) -> dict[str, Any]:
    lengths = {"context_length_samples": sample.scene.n, "context_length_seconds": sample.context_seconds}
    return {
        "task_name": sample.task,
        "answer_type": _answer_type(sample),
        **lengths,
        "difficulty_config": _shared_config(sample),
        "generation_stats": {"task": sample.task, **lengths, "splits": splits},
    }


def _answer_type(sample: Sample) -> str:
    kind = sample.definition.kind
    return "timestamp" if sample.task == "localization" else _ANSWER_TYPES["span" if "span" in kind else kind[0]]


def _time(sample: Sample, position: int) -> str:
    return in_their_clock(sample.scene.clock.at(position))


def _readable(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
