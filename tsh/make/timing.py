"""Times a few real steps and answers of a model at each length, for `make plan` and `make check-gpu`."""

import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.compute as pc
import torch
from transformers import TrainerCallback

from tsh._imports import import_named
from tsh.benchmark.store import Benchmark
from tsh.load import load_model
from tsh.models import devices
from tsh.models.checkpoint import describe_data
from tsh.models.language.config import ModelConfig, batch_size
from tsh.models.language.model import LanguageModel
from tsh.models.language.network import SeriesLM, out_of_memory
from tsh.models.learnt import Learnt
from tsh.models.segmenter.config import SegmenterConfig

_STEPS = 3  # the first also pays for setting up


class Timing(NamedTuple):
    """In seconds. Those of a length that runs out of memory are None."""

    context_seconds: float
    step: float = 0  # of an encoder's teaching, or of a segmenter: it does not depend on the length
    training: float | None = None  # for each sample
    scoring: float | None = None
    gpu_gb: float | None = None
    weights: int = 0  # that are trained


class _Timed(Exception):
    """Ends a language model's training before it saves gigabytes."""


class _Stopwatch(TrainerCallback):
    step = language_step = 0.0
    network: Any = None

    def on_step_end(self, args: Any, state: Any, control: Any, model: Any, **kwargs: Any) -> None:
        took = _now() - self.started
        if isinstance(model, SeriesLM):
            self.language_step, self.network = took, model
            if state.global_step >= min(_STEPS, state.max_steps):
                raise _Timed
        else:
            self.step = took

    def on_step_begin(self, *args: Any, **kwargs: Any) -> None:
        self.started = _now()


def time_model(config: ModelConfig | SegmenterConfig, bench: Benchmark) -> list[Timing]:
    """At each length that it would train on."""
    lengths = sorted({*bench.rows_of("train").context_seconds})
    if isinstance(config, ModelConfig):
        return [_time_language_model(config, _at(bench, s), s) for s in lengths if s <= config.longest]
    watch = _Stopwatch()
    with tempfile.TemporaryDirectory() as folder:
        import_named(config.trainer)(config.changed(steps=_STEPS), bench, Path(folder), 0, callbacks=[watch])
        model = load_model(folder, bench)
    return [Timing(s, watch.step, 0, _time_answers(model, _at(bench, s), _STEPS), _peak_gb()) for s in lengths]


def _time_language_model(config: ModelConfig, bench: Benchmark, seconds: float) -> Timing:
    batch, tasks = batch_size(config.training, seconds), bench.table.task.nunique()
    few = ceil(_STEPS * batch / tasks)
    brief = config.changed(training={"samples": few, "long_samples": few, "val_samples": 1, "accumulation": 1})
    brief = brief.changed(training={"checks": 1, "epochs": 1})
    if config.anchoring and config.anchoring.teaching_steps:
        brief = brief.changed(encoder={"anchoring": {"teaching_steps": _STEPS}})
    watch = _Stopwatch()
    try:
        with tempfile.TemporaryDirectory() as folder, suppress(_Timed):
            import_named(config.trainer)(brief, bench, Path(folder), 0, callbacks=[watch])
        if watch.network is None:
            raise MemoryError
        learnt = Learnt(describe_data(bench, bench.table))
        model = LanguageModel(watch.network, lambda problem: bench[problem.id].timeline, learnt)
        scoring = _time_answers(model, bench, batch_size(config.scoring, seconds))
    except (RuntimeError, MemoryError) as error:
        if not out_of_memory(error):
            raise
        return Timing(seconds)
    weights = sum(weight.numel() for weight in watch.network.parameters() if weight.requires_grad)
    return Timing(seconds, watch.step, watch.language_step / batch, scoring, _peak_gb(), weights)


def _time_answers(model: Callable[[list], Any], bench: Benchmark, most: int) -> float:
    problems, started = [bench[i].problem for i in bench.rows_of("train").id[:most]], _now()
    model(problems)
    return (_now() - started) / len(problems)


def _at(bench: Benchmark, seconds: float) -> Benchmark:
    return replace(bench, _rows=bench._rows.filter(pc.field("context_seconds") == seconds))


def _now() -> float:
    if devices.gpu_count():
        torch.cuda.synchronize()
    return time.perf_counter()


def _peak_gb() -> float | None:
    """Of the GPU, since this was last called."""
    if not devices.gpu_count():
        return None
    peak = torch.cuda.max_memory_allocated() / 1e9
    devices.vacate()
    torch.cuda.reset_peak_memory_stats()
    return peak
