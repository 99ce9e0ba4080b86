"""What a run will need, from a few real steps with each model."""

import io
import resource
import sys
from concurrent.futures.process import BrokenProcessPool
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import pandas as pd

from tsh._process import in_own_process
from tsh.load import load_benchmark
from tsh.make.notebooks import ON_FILES, models_of
from tsh.make.timing import Timing, time_model
from tsh.make.variables import given_run
from tsh.models.chat.model import DEFAULTS, ChatModel
from tsh.models.chat.rationales import unanswered
from tsh.models.language.config import ModelConfig
from tsh.models.language.examples import chosen_rows, training_rows
from tsh.run import Run
from tsh.run.launch import check_machine
from tsh.run.settings import ANCHORED

_KEPT_COPIES = 7  # of the trained weights: two resumable checkpoints with two moments each, and the final one
_PROMPT_TOKENS = 1000  # more than a chat model's question and the descriptions of its tools take


def main() -> None:
    print_plan(given_run())


def print_plan(run: Run) -> None:
    settings = run.settings
    configs: dict[str, Any] = {}
    for notebook in (*ON_FILES, *(() if run.files else ("14_anchoring", "12_your_model"))):
        configs |= models_of(run, notebook)
    configs |= {"segmenter": settings.segmenter} if settings.segment and not run.files else {}
    for config in configs.values():  # before the data is loaded, which may take an hour
        check_machine(settings, config)
    print(f"{run}; {len(run.bench):,} samples")
    measured = {name: _measure(run, name, config) for name, config in configs.items()}
    rows = {name: _needs(run, configs[name], 1, *measured[name]) for name in configs if name != "segmenter"}
    for name, (config, count) in sorted(settings.studies().items()):
        if count and not run.files:
            timings, ram_gb = measured[ANCHORED[0] if isinstance(config, ModelConfig) else "segmenter"]
            # Only the segmenters learn every length.
            rows[name] = _needs(run, config, count, timings if "segmenters" in name else _near_100(timings), ram_gb)
    if rows:
        print(pd.DataFrame.from_dict(rows, orient="index").to_string(float_format="{:.3g}".format, na_rep=""))
    print("Hours are for one process, all epochs and template rationales; early stopping takes fewer.")
    print("They leave out notebook 08 and the event reader. Other studies are timed on the samples nearest to 100 s.")
    print(f"The cohort takes {run.cohort.signal.nbytes / 1e9:.2f} GB in the cache.")
    requests = _requests(run, configs) if settings.rationales == "endpoint" and not run.files else 0
    most = requests * settings.endpoint.attempts
    print(f"Endpoint requests: {requests:,} for the retrieval models, and at most {most:,}. Studies add their own.")
    for name, model in run.own_models.items():
        if isinstance(model, ChatModel):
            print(f"Chat model {name}, if nothing is cached: {_chat_needs(model, run)}.")


def _measure(run: Run, name: str, config: Any) -> tuple[list[Timing], float]:
    """In a process of its own, so that peak memory is the model's, and running out kills only that."""
    print(f"Stepping {name}", file=sys.stderr, flush=True)
    try:
        return in_own_process(_timed, config, str(run.build / "samples"), run.settings.own_tasks)
    except BrokenProcessPool:
        return [*map(Timing, run.settings.contexts)], float("nan")


def _timed(config: Any, samples: str, tasks: list[str]) -> tuple[list[Timing], float]:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):  # the losses of a few steps say nothing
        timings = time_model(config, load_benchmark(samples, tasks=tasks))
    return timings, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def _near_100(timings: list[Timing]) -> list[Timing]:
    return sorted(timings, key=lambda timing: abs(timing.context_seconds - 100))[:1]


def _needs(run: Run, config: Any, count: int, timings: list[Timing], ram_gb: float) -> dict[str, Any]:
    """Of `count` trainings with these settings, each scored beside its control."""
    table = pd.DataFrame(timings, columns=Timing._fields).set_index("context_seconds").astype(float)
    fits = table.dropna(subset="scoring")
    if isinstance(config, ModelConfig):
        train, test = (chosen_rows(run.bench, config, split).context_seconds for split in ("train", "test"))
        passes, askings = config.training.epochs * (1 + config.training.drills), 1 + (config.timeline == "none")
        training = passes * train.map(fits.training).sum()
        training += config.anchoring.teaching_steps * fits.step.mean() if config.anchoring else 0
    else:
        test, askings, training = run.bench.rows_of("test").context_seconds, 2, config.steps * fits.step.mean()
    count *= len(run.seeds)
    too_long = ", ".join(f"{seconds:g} s" for seconds in table.index.difference(fits.index))
    return {
        "trainings": count,
        "trained (M)": fits.weights.max() / 1e6 or float("nan"),
        "longest (s)": f"{fits.index.max():g}",
        "RAM (GB)": ram_gb,
        "GPU (GB)": fits.gpu_gb.max(),
        "training (h)": count * training / 3600,
        "scoring (h)": count * askings * test.map(fits.scoring).sum() / 3600,
        "disk (GB)": _KEPT_COPIES * 4 * fits.weights.max() / 1e9 or float("nan"),
        "note": too_long and f"out of memory at {too_long}",
    }


def _requests(run: Run, configs: dict[str, Any]) -> int:
    """For rationales. A sample that several models learn from is asked about once."""
    learners = [config for config in configs.values() if isinstance(config, ModelConfig)]
    ids = {sample_id for config in learners for sample_id in training_rows(run.bench, config).id}
    return len(unanswered(run.bench, sorted(ids), run.settings.endpoint))


def _chat_needs(model: ChatModel, run: Run) -> str:
    view, windows, reply = model.view, run.settings.classification, (DEFAULTS | model.options)["max_tokens"]
    retrieval = 2 * len(run.bench.rows_of("test"))  # with its shuffled control
    most = max(windows.sizes["test"], windows.stitched_sizes["test"])
    classification = 0 if run.files else most * len(windows.contexts)
    problems, turns = retrieval + classification, view.calls + 1 if view.kind == "tools" else 1
    first = _PROMPT_TOKENS + (view.tokens if view.kind in ("text", "events") else 0)
    read = sum(first + turn * (reply + view.tokens) for turn in range(turns))  # each request repeats all before it
    return (
        f"{retrieval:,} problems of retrieval and up to {classification:,} of classification; at most "
        f"{problems * turns:,} requests, {problems * read:,} input tokens besides images, and "
        f"{problems * turns * reply:,} output tokens"
    )
