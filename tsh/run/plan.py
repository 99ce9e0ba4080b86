"""What a run will need, from a real step with each model."""

import resource
import sys
import tempfile
import time
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import pandas as pd

from tsh._process import in_own_process
from tsh.benchmark.load import load_benchmark
from tsh.benchmark.store import Benchmark
from tsh.models.chat.model import DEFAULTS, ChatModel
from tsh.models.config import ModelConfig, batch_size
from tsh.models.endpoint import unanswered
from tsh.models.examples import Example, chosen_rows, prompt_of, training_rows
from tsh.run.launch import Launcher
from tsh.run.runs import Run
from tsh.tables import example

_KEPT_COPIES = 7  # of the trained weights: two resumable checkpoints with two moments each, and the final one
_PROMPT_TOKENS = 1000  # more than a chat model's question and the descriptions of its tools take


def print_plan(run: Run) -> None:
    settings, launcher = run.settings, Launcher(run.settings)
    configs = {name: settings.model(name) for name in settings.train}
    configs |= {} if run.files else settings.anchored_models()
    configs |= {name: model for name, model in run.own_models.items() if isinstance(model, ModelConfig)}
    for config in configs.values():
        launcher.check(config)
    print(f"{run}; {len(run.bench):,} samples")
    rows = []
    for name, config in configs.items():
        print(f"Stepping {name}", file=sys.stderr, flush=True)
        # A process each, so that peak memory is the model's own, and running out kills only that.
        try:
            needs = in_own_process(_measure, config, run.build / "samples", launcher.tasks)
        except BrokenProcessPool:
            needs = {"note": "killed, most likely for memory"}
        rows.append({"model": name} | needs)
    if rows:
        print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format, na_rep=""))
    print("Hours are for one process, all epochs and template rationales; early stopping takes fewer.")
    if "flamingo-anchored" in configs or "itformer-anchored" in configs:
        print("Anchored hours encode every sample at each step, which training does once. They leave out the")
        print("encoder's teaching, the drills, the hardened preset and the ablation.")
    print(f"The cohort takes {run.cohort.signal.nbytes / 1e9:.2f} GB in the cache.")
    requests = 0
    if settings.rationales == "endpoint" and not run.files:
        ids = {sample_id for config in configs.values() for sample_id in training_rows(run.bench, config).id}
        requests = len(unanswered(run.bench, sorted(ids), settings.endpoint)) + _anchoring_requests(run, ids)
    print(f"Endpoint requests: {requests:,}, and at most {requests * settings.endpoint.attempts:,}.")
    for name, model in run.own_models.items():
        if isinstance(model, ChatModel):
            print(f"Chat model {name}, if nothing is cached: {_chat_needs(model, run)}.")


def _anchoring_requests(run: Run, counted: set[str]) -> int:
    """The rationales that notebook 14 needs for the ablation and the hardened preset, beyond those `counted`."""
    study, flamingo = run.settings.anchored, run.settings.anchored_models().get("flamingo-anchored")
    if flamingo is None:
        return 0
    jobs = [(run.settings.preset, study.ablation.changes)] if study.ablation.arms else []
    if study.hardened is not None and run.settings.preset != "hardened":
        jobs.append(("hardened", study.hardened))
    seconds, requests = example(run.bench, "localization", near=study.ablation.seconds).context_seconds, 0
    for preset, changes in jobs:
        bench = run.benchmark(preset=preset, contexts=[seconds])
        ids = set(training_rows(bench, flamingo.changed(**changes)).id) - counted
        requests += len(unanswered(bench, sorted(ids), run.settings.endpoint))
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


def _measure(config: ModelConfig, samples: Path, tasks: list[str]) -> dict[str, Any]:
    import torch

    from tsh.models.network import out_of_memory
    from tsh.models.trainer import make_trainer
    from tsh.models.training import language_setup, starting_network

    bench = load_benchmark(samples, tasks=tasks)
    network = starting_network(config, bench, {})
    with tempfile.TemporaryDirectory() as folder:
        trainer = make_trainer(language_setup(network, bench, [], []), Path(folder), 0)
    optimizer = trainer.create_optimizer()
    counts = {split: chosen_rows(bench, config, split).context_seconds.value_counts() for split in ("train", "test")}
    training = scoring = longest = 0.0
    too_long = []
    for seconds in sorted(counts["train"].index):
        try:
            step, answer = _time_length(trainer, optimizer, bench, seconds, warm=bool(longest))
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
            too_long.append(f"{seconds:g} s")
            continue
        longest = seconds
        training += step * config.training.epochs * counts["train"][seconds]
        scoring += answer * counts["test"].get(seconds, 0) * (2 if config.timeline == "none" else 1)
    trained = sum(p.numel() for p in network.parameters() if p.requires_grad)
    return {
        "trained (M)": trained / 1e6,
        "longest (s)": f"{longest:g}",
        "RAM (GB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6),
        "GPU (GB)": torch.cuda.max_memory_allocated() / 1e9 if torch.cuda.is_available() else None,
        "training (h)": training / 3600,
        "scoring (h)": scoring / 3600,
        "disk (GB)": _KEPT_COPIES * 4 * trained / 1e9,
        "note": f"out of memory at {', '.join(too_long)}" if too_long else "",
    }


def _time_length(trainer: Any, optimizer: Any, bench: Benchmark, seconds: float, warm: bool) -> tuple[float, float]:
    """Seconds a sample, to train and to answer."""
    from tsh.models.checkpoint import LanguageModel
    from tsh.models.training import backward_once

    network = trainer.model
    config = network.settings
    ids = chosen_rows(bench, config, "train").query("context_seconds == @seconds").id.sort_values()
    samples = [bench[i] for i in ids.head(batch_size(config.training, seconds))]
    batch = [Example(s.id, seconds, network.text.encode(prompt_of(s, config), s.rationale)) for s in samples]
    for _ in range(1 if warm else 2):  # the very first step also pays for setting up
        started = time.perf_counter()
        backward_once(trainer, batch)
        optimizer.step()
        optimizer.zero_grad()
        float(next(network.parameters()).detach().sum())  # waits for a GPU to finish
        step = (time.perf_counter() - started) / len(batch)
    asked = ids.head(batch_size(config.scoring, seconds))
    started = time.perf_counter()
    LanguageModel(network, lambda problem: bench[problem.id].timeline)([bench[i].problem for i in asked])
    return step, (time.perf_counter() - started) / len(asked)
