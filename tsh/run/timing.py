"""Times real steps of a model at each length, for `make plan` and `make check-gpu`."""

import tempfile
import time
from collections.abc import Callable, Iterator
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import TrainerCallback

from tsh._imports import import_named
from tsh.benchmark.store import Benchmark
from tsh.models import devices
from tsh.models.language.config import batch_size
from tsh.models.language.examples import Example, chosen_rows, prompt_of
from tsh.models.language.model import LanguageModel
from tsh.models.language.network import SeriesLM, out_of_memory
from tsh.models.language.training import backward_once, language_setup
from tsh.models.segmenter.config import SegmenterConfig
from tsh.models.trainer import make_trainer

_STEPS = 3  # of a training that is only timed


class Timing(NamedTuple):
    """Seconds for one sample of a length. They are None if it ran out of memory."""

    context_seconds: float
    training: float | None = None
    encoding: float | None = None  # which an anchored model does once, and not in each epoch
    scoring: float | None = None
    gpu_gb: float | None = None


class StepClock(TrainerCallback):
    seconds = 0.0  # of the last step, as the first also pays for setting up

    def on_step_begin(self, *args: Any, **kwargs: Any) -> None:
        self.started = _now()

    def on_step_end(self, *args: Any, **kwargs: Any) -> None:
        self.seconds = _now() - self.started


def time_language_model(network: SeriesLM, bench: Benchmark) -> tuple[float, list[Timing]]:
    """The seconds that teaching its encoder would take, and its timing at each length that it would train on."""
    config, clock = network.settings, StepClock()
    few = ceil(max(config.training.batch, config.scoring.batch) / bench.table.task.nunique())
    probe = config.changed(training={"samples": few, "long_samples": few, "val_samples": 1})
    teaching_steps = config.anchoring.teaching_steps if config.anchoring else 0
    with tempfile.TemporaryDirectory() as folder:
        if teaching_steps:
            encoder: Any = network.bridge.encoder
            encoder.anchoring = encoder.anchoring.model_copy(update={"teaching_steps": _STEPS})
        signals_of = network.bridge.prepare(probe, bench, Path(folder), 0, [clock])
        trainer = make_trainer(language_setup(network, bench, [], [], signals_of), Path(folder), 0)
    optimizer, timings = trainer.create_optimizer(), list[Timing]()
    for seconds, rows in chosen_rows(bench, probe, "train").groupby("context_seconds"):
        try:
            timings.append(_time_length(trainer, optimizer, bench, sorted(rows.id), warm=bool(timings)))
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
            timings.append(Timing(seconds))
        optimizer.zero_grad()
    return teaching_steps * clock.seconds, timings


def time_segmenter(config: SegmenterConfig, bench: Benchmark) -> tuple[float, list[Timing]]:
    """The seconds of its whole training, which does not depend on lengths, and its timing at each length."""
    clock = StepClock()
    with tempfile.TemporaryDirectory() as folder:
        import_named(config.trainer)(config.changed(steps=_STEPS), bench, Path(folder), 0, [clock])
        model = import_named(config.loader)(Path(folder), bench)
    return config.steps * clock.seconds, list(_time_answers(model, bench))


def _time_answers(model: Callable[[list], Any], bench: Benchmark) -> Iterator[Timing]:
    for seconds, rows in bench.rows_of("train").groupby("context_seconds"):
        _peak_gb()
        started = _now()
        model([bench[i].problem for i in rows.id[:_STEPS]])
        yield Timing(seconds, 0, 0, (_now() - started) / len(rows.id[:_STEPS]), _peak_gb())


def _time_length(trainer: Any, optimizer: Any, bench: Benchmark, ids: list[str], warm: bool) -> Timing:
    network, seconds = trainer.model, bench[ids[0]].context_seconds
    config = network.settings
    samples = [bench[i] for i in ids[: batch_size(config.training, seconds)]]
    batch = [Example(s.id, seconds, network.text.encode(prompt_of(s, config), s.rationale)) for s in samples]
    _peak_gb()
    for _ in range(1 if warm else 2):  # the very first step also pays for setting up
        started = _now()
        backward_once(trainer, batch)
        optimizer.step()
        optimizer.zero_grad()
        trained = _now()
    if config.anchoring:
        with torch.no_grad():
            network.bridge.read([torch.from_numpy(samples[0].signal)])
    asked, encoded = ids[: batch_size(config.scoring, seconds)], _now()
    LanguageModel(network, lambda problem: bench[problem.id].timeline)([bench[i].problem for i in asked])
    scoring = (_now() - encoded) / len(asked)
    return Timing(seconds, (trained - started) / len(batch), encoded - trained, scoring, _peak_gb())


def _now() -> float:
    if devices.gpu_count():
        torch.cuda.synchronize()
    return time.perf_counter()


def _peak_gb() -> float | None:
    """Of the GPU, since this was last called."""
    if not devices.gpu_count():
        return None
    peak = torch.cuda.max_memory_allocated() / 1e9
    torch.cuda.reset_peak_memory_stats()
    return peak
