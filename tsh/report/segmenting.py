"""A run's segmenters, one for each preset, and their two readers."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from tsh._errors import InputError
from tsh._files import digest, progress, read_json
from tsh.analysis.segmentation import fate_shares, needle_fates
from tsh.benchmark.summary import CELL
from tsh.haystack.timeline import Segment
from tsh.report.checkpoints import checkpoint_folder, retrieval_job
from tsh.report.jobs import key_in, launch, lay_out
from tsh.report.results import Scored, cells_of, score_job, scored_cells
from tsh.report.study import Study, cached_table, source_digest

_UNTRAINED = "not trained: run make 09_segmenter"


def segmenter_folder(study: Study, preset: str) -> Path:
    return checkpoint_folder(study, "segmenter" if preset == "paper" else f"segmenter-{preset}")


def check_borrowed_segmenters(study: Study) -> None:
    for folder in (segmenter_folder(study, preset) for preset in study.settings.segment):
        if not (folder / "settings.json").exists():
            raise InputError(f"FROM={study.from_run} has no {folder.name}. Set `segment: []`, or train one there.")


def train_segmenters(study: Study) -> dict[str, dict[str, Any]]:
    """Train those that are not up to date, side by side. Returns the stored settings of each, by preset."""
    folders = {preset: segmenter_folder(study, preset) for preset in study.settings.segment}
    if study.from_run:
        check_borrowed_segmenters(study)
    elif folders:
        for preset, folder in folders.items():
            lay_out(folder, _describe(study, preset))
        threads = min(4, max(1, (os.cpu_count() or 1) // len(folders)))
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda f: launch(f, ["-m", "tsh.models.segmenter.training"], threads), folders.values()))
    return {preset: read_json(folder / "settings.json") for preset, folder in folders.items()}


def segmenter_outputs(study: Study, preset: str) -> pd.DataFrame | None:
    """For each test sample: the answer, the predicted timeline, and the audit's naming of the true needles."""
    folder, bench = segmenter_folder(study, preset), study.bench_under(preset)
    if not (folder / "settings.json").exists() or not (
        study.from_run or key_in(folder) == _describe(study, preset)["key"]
    ):
        return None
    stored, code = read_json(folder / "settings.json"), source_digest("models/segmenter/*.py")

    @cache
    def load() -> Any:
        from tsh.models.segmenter.reader import load_segmenter  # torch is needed only if a cell is missing

        return load_segmenter(folder)

    def read(sample_id: str) -> tuple[str, str, str, str, list[str]]:
        sample, reader = bench[sample_id], load()
        problem = sample.problem
        evidence = reader.evidence(problem)
        output, timeline = reader.answer(problem, evidence), json.dumps(reader.timeline(evidence))
        return sample_id, output, "", timeline, reader.name(evidence, [s[1:3] for s in sample.timeline if s.inserted])

    cells = [
        cached_table(
            study.build / "predictions" / folder.name / f"{digest(stored, bench._fingerprint(ids), code)}.parquet",
            lambda ids=ids: pd.DataFrame(map(read, ids), columns=["id", "output", "error", "timeline", "named"]),  # type: ignore[misc]
        )
        for (task, _), ids in progress(bench.table[bench.table.split == "test"].groupby(CELL).id, desc="Segmenting")
        if task in stored["habits"]
    ]
    outputs = pd.concat(cells, ignore_index=True)
    return outputs.assign(timeline=[[Segment(*segment) for segment in json.loads(text)] for text in outputs.timeline])


def score_segmenter(study: Study, preset: str) -> Scored:
    bench, outputs = study.bench_under(preset), segmenter_outputs(study, preset)
    if outputs is None:
        return scored_cells(study, bench, "segmenter", [], dict.fromkeys(cells_of(bench), _UNTRAINED), "")
    stored = read_json(segmenter_folder(study, preset) / "settings.json")
    excuses = {cell: "no training samples" for cell in cells_of(bench) if cell[0] not in stored["habits"]}
    results, predictions = scored_cells(
        study, bench, "segmenter", [outputs[["id", "output", "error"]]], excuses, segmenter_size(stored)
    )
    learnt = stored["samples"] * results.context_seconds.isin(stored["contexts"])
    return Scored(results.assign(n_train=learnt.astype("Int64")), predictions)


def score_segmenter_lm(study: Study) -> Scored:
    """The untagged oracle's language model, unchanged, given predicted timelines in place of true ones."""
    outputs = segmenter_outputs(study, study.settings.preset)
    if outputs is None or len(outputs) < (study.bench.table.split == "test").sum():
        return scored_cells(
            study, study.bench, "segmenter-lm", [], dict.fromkeys(cells_of(study.bench), _UNTRAINED), ""
        )
    timelines = dict(zip(outputs.id, outputs.timeline, strict=True))
    return score_job(study, retrieval_job(study, "oracle-untagged")._replace(predicted_timelines=timelines))


def segmenter_results(study: Study) -> list[pd.DataFrame]:
    """Their rows of retrieval.csv."""
    settings = study.settings
    tables = [score_segmenter(study, preset).results for preset in settings.segment]
    if settings.preset in settings.segment and "oracle-untagged" in settings.train:
        tables.append(score_segmenter_lm(study).results)
    return tables


def needle_errors(study: Study) -> pd.DataFrame:
    """What became of the test needles under each preset that has a segmenter."""
    outputs = {preset: segmenter_outputs(study, preset) for preset in study.settings.segment}
    shares = {p: fate_shares(needle_fates(study.bench_under(p), o)) for p, o in outputs.items() if o is not None}
    return pd.concat(shares, names=["preset"]).reset_index("preset") if shares else pd.DataFrame()


def segmenter_size(stored: dict[str, Any]) -> str:
    return f"U-Net and solver, {stored['parameters'] / 1e6:.2f} M parameters"


def _describe(study: Study, preset: str) -> dict[str, Any]:
    bench, config = study.bench_under(preset), study.settings.segmenter.model_dump()
    key = digest(config, bench._fingerprint(bench.table[bench.table.split != "test"].id))
    return {"key": key, "config": config, "seed": study.settings.seed, "benchmark": f"../../{study.samples_of(preset)}"}
