"""What a run will need, from a real step with each model."""

import io
import resource
import sys
import tempfile
from collections.abc import Iterable, Mapping
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from tsh.benchmark.store import Benchmark
from tsh.load import load_benchmark
from tsh.models import devices
from tsh.models.chat.model import DEFAULTS, ChatModel
from tsh.models.chat.rationales import unanswered
from tsh.models.language.config import ModelConfig
from tsh.models.language.examples import chosen_rows, training_rows
from tsh.run.launch import Launcher
from tsh.run.runs import Run
from tsh.run.settings import Length
from tsh.tables import example
from tsh.tasks import TASKS

_KEPT_COPIES = 7  # of the trained weights: two resumable checkpoints with two moments each, and the final one
_THREE_TASKS = ["existence", "localization", "counting"]  # those of notebooks 15 and 16
_PROMPT_TOKENS = 1000  # more than a chat model's question and the descriptions of its tools take


class Job(NamedTuple):
    """A training that stands for `copies` of its kind."""

    config: Any
    samples: Mapping[str, Any] | None = None  # changes to the run's benchmark
    copies: int = 1
    asked: Mapping[float, int] | None = None  # test samples at each length, if not those of its benchmark


def print_plan(run: Run) -> None:
    settings, launcher = run.settings, Launcher(run.settings)
    configs = {name: settings.model(name) for name in settings.train}
    configs |= {} if run.files else settings.anchored_models()
    configs |= {name: model for name, model in run.own_models.items() if isinstance(model, ModelConfig)}
    for config in configs.values():  # before the data is loaded, which may take an hour
        launcher.check(config)
    studies = {name: [Job(config)] for name, config in configs.items()} | ({} if run.files else _studies(run))
    for job in chain(*studies.values()):
        launcher.check(job.config)
    print(f"{run}; {len(run.bench):,} samples")
    if studies:
        rows = pd.DataFrame([{"model": name} | _needs(run, name, jobs) for name, jobs in studies.items()])
        print(rows.to_string(index=False, float_format="{:.3g}".format, na_rep=""))
    print("Hours are for one process, all epochs and template rationales; early stopping takes fewer.")
    print("They leave out notebook 08. Notebook 16 is timed on this run's signal, in place of the ECG.")
    print(f"The cohort takes {run.cohort.signal.nbytes / 1e9:.2f} GB in the cache.")
    requests = _requests(run, chain(*studies.values())) if settings.rationales == "endpoint" and not run.files else 0
    print(f"Endpoint requests: {requests:,}, and at most {requests * settings.endpoint.attempts:,}.")
    for name, model in run.own_models.items():
        if isinstance(model, ChatModel):
            print(f"Chat model {name}, if nothing is cached: {_chat_needs(model, run)}.")


def _requests(run: Run, jobs: Iterable[Job]) -> int:
    """For rationales. A sample that several models learn from is asked about once."""
    requests, counted = 0, set[str]()
    for job in (job for job in jobs if isinstance(job.config, ModelConfig)):
        bench = run.benchmark(**job.samples) if job.samples else run.bench
        ids = set(training_rows(bench, job.config).id) - counted
        requests += len(unanswered(bench, sorted(ids), run.settings.endpoint))
        counted |= ids
    return requests


def _chat_needs(model: ChatModel, run: Run) -> str:
    view, windows, reply = model.view, run.settings.classification, (DEFAULTS | model.options)["max_tokens"]
    retrieval = 2 * len(run.bench.rows_of("test"))  # with its shuffled control
    most = max(windows.sizes["test"], windows.stitched_sizes["test"])
    classification = 0 if run.files else most * len(windows.contexts)
    problems, turns = retrieval + classification, view.calls + 1 if view.kind == "tools" else 1
    first = _PROMPT_TOKENS + (view.tokens if view.kind == "text" else 0)
    read = sum(first + turn * (reply + view.tokens) for turn in range(turns))  # each request repeats all before it
    return (
        f"{retrieval:,} problems of retrieval and up to {classification:,} of classification; at most "
        f"{problems * turns:,} requests, {problems * read:,} input tokens besides images, and "
        f"{problems * turns * reply:,} output tokens"
    )


def _studies(run: Run) -> dict[str, list[Job]]:
    """What notebooks 09 and 14 to 16 train beyond the retrieval models."""
    settings, length, natural = run.settings, run.settings.length, run.settings.natural
    tile, in_seconds = length.tile_seconds, {"difficulty": {"duration_seconds": length.needle_seconds}, "stitch": True}
    beats = {"contexts": natural.contexts, "tasks": _THREE_TASKS, "sizes": natural.sizes, "preset": "paper"}
    beats |= {"difficulty": {"duration_seconds": (0.5, 0.9)}, "stitch": True}
    # On the ECG, a model learns from natural or from inserted events, and is scored on both.
    both = dict.fromkeys(natural.contexts, 2 * len(_THREE_TASKS) * natural.sizes["test"])
    studies: dict[str, list[Job]] = {}
    if settings.segment:
        scanned = in_seconds | {"contexts": [tile, 9 * tile], "tasks": TASKS}
        scans = {seconds: size * len(TASKS) for seconds, size in length.scans}
        scanners = 2 if length.simulated and run.cohort.name != "simulated" else 1
        on_ecg = settings.scanner().changed(tile_seconds=natural.contexts[0]).changed(**natural.scanner)
        studies["09: segmenters"] = [Job(settings.segmenter, copies=len(settings.segment))]
        studies["15: scanners"] = [Job(settings.scanner(), scanned, scanners, scans)] if scans else []
        studies["16: scanners"] = [Job(on_ecg, beats, 2, both)]
    if flamingo := settings.anchored_models().get("flamingo-anchored"):
        studies |= _anchoring_studies(run, flamingo) | _length_studies(length, flamingo, in_seconds)
        if natural.flamingo is not None:
            tiled = _tiled(flamingo.changed(**natural.flamingo), natural.contexts[0])
            studies["16: flamingos"] = [Job(tiled, beats, 2, both)]
    return {name: jobs for name, jobs in sorted(studies.items()) if jobs}


def _anchoring_studies(run: Run, flamingo: ModelConfig) -> dict[str, list[Job]]:
    study, studies = run.settings.anchored, {}
    one_length = {"contexts": [example(run.bench, "localization", near=study.ablation.seconds).context_seconds]}
    if study.hardened is not None and run.settings.preset != "hardened":
        studies["14: hardened"] = [Job(flamingo.changed(**study.hardened), one_length | {"preset": "hardened"})]
    if study.ablation.arms:
        samples = one_length | {"sizes": run.settings.sizes | {"test": study.ablation.test}}
        studies["14: ablation"] = [Job(flamingo.changed(**study.ablation.changes), samples, len(study.ablation.arms))]
    return studies


def _length_studies(length: Length, flamingo: ModelConfig, in_seconds: dict[str, Any]) -> dict[str, list[Job]]:
    tile, samples = length.tile_seconds, in_seconds | {"tasks": _THREE_TASKS, "sizes": length.sizes}
    arms = {(length.sweep.seconds, latents): 1 for latents in length.sweep.latents}
    for seconds in length.contexts:  # each with needles in seconds, and as a share
        arms |= {(seconds, length.latents): 2, (seconds, max(1, round(length.latents * tile / seconds))): 2}
    jobs = [
        Job(_tiled(flamingo.changed(**length.changes), tile, latents), samples | {"contexts": [seconds]}, copies)
        for (seconds, latents), copies in arms.items()
    ]
    if jobs:
        start = _tiled(flamingo.changed(**length.start), tile, length.latents)
        sizes = {"train": start.training.samples, "val": length.sizes["val"]}
        jobs.append(Job(start, samples | {"contexts": [2 * tile], "sizes": sizes}))
    fold = Job(flamingo.changed(**length.fold_changes), {"contexts": [tile], "stitch": True}, len(length.folds))
    return {"15: arms": jobs, "15: folds": [fold] if length.folds else []}


def _tiled(config: ModelConfig, tile: float, latents: int | None = None) -> ModelConfig:
    return config.changed(encoder={"anchoring": {"tile_seconds": tile}} | ({"latents": latents} if latents else {}))


def _needs(run: Run, name: str, jobs: list[Job]) -> dict[str, Any]:
    print(f"Stepping {name}", file=sys.stderr, flush=True)
    # Forks import torch once between them, and are safe only on Linux and without CUDA.
    context = get_context("forkserver" if sys.platform == "linux" and not devices.gpu_count() else "spawn")
    context.set_forkserver_preload(["tsh.run.plan", "tsh.run.timing"])
    with tempfile.TemporaryDirectory() as folder:
        places = [Path(folder, str(i)) if job.samples else run.build / "samples" for i, job in enumerate(jobs)]
        for job, place in zip(jobs, places, strict=True):
            if job.samples:
                run.benchmark(**job.samples).save(place)
        try:  # a process each, so that peak memory is the model's own, and running out kills only that
            with ProcessPoolExecutor(1, context) as process:
                return process.submit(_measure, jobs, places, Launcher(run.settings).tasks).result()
        except BrokenProcessPool:
            return {"note": "killed, most likely for memory"}


def _measure(jobs: list[Job], places: list[Path], tasks: list[str]) -> dict[str, Any]:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):  # the losses of a few steps say nothing
        parts = [_job_needs(job, load_benchmark(place, tasks=tasks)) for job, place in zip(jobs, places, strict=True)]
    table = pd.DataFrame(parts)
    too_long = ", ".join(f"{seconds:g} s" for seconds in sorted({*chain(*table.too_long)}))
    return {
        "trainings": str(sum(job.copies for job in jobs)),
        "trained (M)": table.weights.max() / 1e6,
        "longest (s)": f"{table.longest.max():g}",
        "RAM (GB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6),
        "GPU (GB)": table.gpu_gb.max() or float("nan"),
        "training (h)": table.training.sum() / 3600,
        "scoring (h)": table.scoring.sum() / 3600,
        "disk (GB)": _KEPT_COPIES * 4 * table.weights.max() / 1e9,
        "note": f"out of memory at {too_long}" if too_long else "",
    }


def _job_needs(job: Job, bench: Benchmark) -> dict[str, Any]:
    from tsh.models.language.training import starting_network
    from tsh.run.timing import time_language_model, time_segmenter

    config, weights, passes, controls = job.config, float("nan"), 0.0, 2
    train, test = bench.rows_of("train"), bench.table[bench.table.split == "test"]
    if isinstance(config, ModelConfig):
        network = starting_network(config, bench, {})
        fixed, timings = time_language_model(network, bench)
        train, test = (chosen_rows(bench, config, split) for split in ("train", "test"))
        weights = sum(p.numel() for p in network.parameters() if p.requires_grad)
        passes, controls = config.training.epochs * (1 + config.training.drills), 1 + (config.timeline == "none")
    else:
        fixed, timings = time_segmenter(config, bench)
    fitting: list[Any] = [timing for timing in timings if timing.scoring is not None]
    too_long = [timing.context_seconds for timing in timings if timing.scoring is None]
    counts, scoring = train.context_seconds.value_counts(), 0.0
    for seconds, count in (job.asked or test.context_seconds.value_counts()).items():
        if fitting and seconds not in too_long:  # a scan's time grows in step with its length
            near = min(fitting, key=lambda timing: abs(timing.context_seconds - seconds))
            scoring += controls * count * near.scoring * max(1, seconds / near.context_seconds)
    training = fixed + sum(counts[t.context_seconds] * (t.training * passes + t.encoding) for t in fitting)
    return {
        "weights": weights,
        "longest": max((timing.context_seconds for timing in fitting), default=0),
        "gpu_gb": max((timing.gpu_gb or 0 for timing in fitting), default=0),
        "training": job.copies * training,
        "scoring": job.copies * scoring,
        "too_long": too_long,
    }
