"""`make check-gpu`: tries every architecture on this GPU, at the paper's layer sizes and with random weights."""

import gc
import io
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from math import isclose
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from accelerate.utils import send_to_device
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast, TrainerCallback
from transformers.utils import logging

from tsh._errors import InputError
from tsh._imports import import_named
from tsh.benchmark.evaluate import evaluate
from tsh.benchmark.generate import generate
from tsh.benchmark.store import Benchmark
from tsh.load import load_cohort
from tsh.models import devices
from tsh.models.config import Trainable
from tsh.models.language.config import ModelConfig
from tsh.models.language.network import SeriesLM
from tsh.models.language.text import PretrainedText
from tsh.run.settings import ANCHORED, SIGNAL_MODELS, Settings, load_settings
from tsh.run.timing import time_language_model, time_segmenter

_SIZES = "vocab_size hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads"
BACKBONES: dict[str, dict[str, Any]] = {  # Llama-3.2-1B and Qwen2.5-1.5B
    "flamingo": dict(zip(_SIZES.split(), (128_256, 2048, 8192, 16, 32, 8), strict=True), model_type="llama"),
    "itformer": dict(zip(_SIZES.split(), (151_936, 1536, 8960, 28, 12, 2), strict=True), model_type="qwen2"),
}
_WORDS = 2000
_SHALLOW = {"num_hidden_layers": 2, "vocab_size": _WORDS}  # for the trials, whose checkpoints would be 10 GB each
_TOLERANCE = {"fp32": 0.005, "bf16": 0.02, "fp16": 0.02}  # of the loss, as a share of the CPU's in fp32
_STEPS, _NEW_TOKENS = 4, 8
_CUT_AFTER = 2  # steps, which is where the first checkpoint is saved


class _Cut(Exception):
    """Stands for a scheduler's time limit."""


class _Witness(TrainerCallback):
    """Keeps the network, its last batch and the steps taken; and cuts the training short once, if asked."""

    def __init__(self, cuts: bool) -> None:
        self.cuts, self.steps = cuts, list[int]()

    def on_train_begin(self, args: Any, state: Any, control: Any, model: Any, **kwargs: Any) -> None:
        self.network = model
        model.register_forward_pre_hook(lambda _, __, batch: setattr(self, "batch", batch), with_kwargs=True)
        if not state.global_step:
            self.steps.clear()  # those were of an encoder's teaching

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.steps.append(state.global_step)

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self.cuts and state.global_step == _CUT_AFTER and state.max_steps == _STEPS:
            raise _Cut


def architectures(settings: Settings) -> dict[str, Any]:
    """The oracle is a Flamingo."""
    configs = {name: settings.model(name) for name in (*SIGNAL_MODELS, *ANCHORED)}
    tiles = {"latents": settings.length.latents, "anchoring": {"tile_seconds": settings.length.tile_seconds}}
    configs["flamingo-tiled"] = configs[ANCHORED[0]].changed(encoder=tiles)
    brief = {name: config.changed(scoring={"new_tokens": _NEW_TOKENS}) for name, config in configs.items()}
    return brief | {"segmenter": settings.segmenter, "scanner": settings.scanner()}


def check(
    settings: Settings, backbones: Mapping[str, dict], names: Sequence[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trial of each architecture at each precision, and its memory and speed at each length."""
    cohort, study = load_cohort(participants=6, hours=0.5), settings.length
    sizes, needles = {"train": 16, "val": 1, "test": 2}, {"duration_seconds": study.needle_seconds}
    short = generate(cohort, [study.tile_seconds], ["localization"], sizes, difficulty=needles)
    every_length = generate(cohort, settings.contexts, ["localization"], sizes)
    logging.disable_progress_bar()
    tokenizer, trials, lengths = _tokenizer(every_length), [], []
    configs = {name: config for name, config in architectures(settings).items() if name in (names or [name])}
    with tempfile.TemporaryDirectory() as folder:
        for family, shape in backbones.items():
            _random_backbone(shape | _SHALLOW).save_pretrained(Path(folder, family))
            tokenizer.save_pretrained(Path(folder, family))
        for name, config in configs.items():
            print(f"Trying {name}", file=sys.stderr, flush=True)
            family, usual = name.partition("-")[0], getattr(config, "precision", "fp32")
            for precision in _TOLERANCE if family in backbones else [usual]:
                brief = _brief(config, Path(folder, family), precision)
                trial = _attempt(_trial, brief, short, precision == usual)
                trials += [{"model": name, "precision": precision} | row for row in trial]
            if name == "scanner":  # it learns from needles in seconds, in windows of a tile or more
                long = {study.tile_seconds, *(c for c in settings.contexts if c > study.tile_seconds)}
                every_length = generate(cohort, sorted(long), ["localization"], sizes, difficulty=needles)
            rows = _attempt(_lengths, config, backbones.get(family), tokenizer, every_length)
            lengths += [{"model": name} | row for row in rows]
    return pd.DataFrame(trials), pd.DataFrame(lengths)


def _attempt(work: Any, *arguments: Any) -> list[dict[str, Any]]:
    """One failure must not hide the others."""
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            return work(*arguments)
    except Exception as error:
        return [{"status": f"FAILED: {type(error).__name__}: {error}".splitlines()[0]}]
    finally:
        gc.collect()  # a Trainer and its network hold each other
        devices.vacate()


def _brief(config: Any, backbone: Path, precision: str) -> Trainable:
    if not isinstance(config, ModelConfig):
        return config.changed(steps=_STEPS)
    training = {"samples": _STEPS, "long_samples": _STEPS, "batch": 1, "epochs": 1, "checks": 2, "drills": 0}
    encoder = {"anchoring": {"teaching_steps": 1}} if config.anchoring else {}
    return config.changed(backbone=str(backbone), precision=precision, training=training, encoder=encoder)


def _trial(config: Any, bench: Benchmark, resumes: bool) -> list[dict[str, Any]]:
    train, witness = import_named(config.trainer), _Witness(cuts=resumes)
    with tempfile.TemporaryDirectory() as folder:
        with suppress(_Cut):
            train(config, bench, Path(folder), 0, callbacks=[witness])
        first_attempt = len(witness.steps)
        if resumes:
            train(config, bench, Path(folder), 0, callbacks=[witness])
        evaluate(import_named(config.loader)(Path(folder), bench), bench)
    if witness.steps != [*range(1, _STEPS + 1)] or first_attempt != (_CUT_AFTER if resumes else _STEPS):
        raise RuntimeError(f"It took the steps {witness.steps}, {first_attempt} of them in its first attempt.")
    network, batch = witness.network.eval(), witness.batch
    with torch.no_grad():
        loss = float(network(**batch)["loss"])
        # The class's own `forward` is without the mixed precision that the Trainer put around it.
        on_cpu = float(type(network).forward(network.cpu(), **send_to_device(batch, "cpu"))["loss"])
    agrees = isclose(loss, on_cpu, rel_tol=_TOLERANCE[getattr(config, "precision", "fp32")])
    status = "ok" if agrees else "FAILED: the losses differ"
    return [{"resumed": "yes" * resumes, "loss": loss, "CPU's loss": on_cpu, "status": status}]


def _lengths(config: Any, backbone: dict | None, tokenizer: Any, bench: Benchmark) -> list[dict[str, Any]]:
    if backbone:
        with torch.device(devices.device()):  # a CPU takes half a minute to draw so many weights
            lm = _random_backbone(backbone)
        timings = time_language_model(SeriesLM(config, lm, PretrainedText(tokenizer)), bench)[1]
    else:
        timings = time_segmenter(config, bench)[1]
    return [
        {"length (s)": f"{t.context_seconds:g}", "GPU (GB)": t.gpu_gb, "training (s)": t.training or None}
        | {"scoring (s)": t.scoring, "status": "out of memory" if t.scoring is None else "ok"}
        for t in timings
    ]


def _random_backbone(shape: dict[str, Any]) -> Any:
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(**shape, tie_word_embeddings=True))


def _tokenizer(bench: Benchmark) -> Any:
    pieces, texts = ByteLevelBPETokenizer(), (sample.question + sample.rationale for sample in bench)
    pieces.train_from_iterator([bench[0].problem.prompt, *texts], _WORDS, 1, False, ["<end>"])
    return PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, eos_token="<end>")


def report(trials: pd.DataFrame, lengths: pd.DataFrame) -> bool:
    """Returns whether nothing failed. A length that does not fit is no failure: a run leaves it out."""
    headings = (
        f"{_STEPS} steps, a checkpoint and two answers, with {_SHALLOW['num_hidden_layers']} layers of each backbone:",
        f"With the whole backbone. Seconds are for one sample, and for a reply of {_NEW_TOKENS} tokens:",
    )
    for heading, table in zip(headings, (trials, lengths), strict=True):
        table = table[[*table.columns.drop("status"), "status"]].dropna(axis=1, how="all")
        print(f"\n{heading}\n{table.to_string(index=False, float_format='{:.4g}'.format, na_rep='')}")
    failed = pd.concat([trials.status, lengths.status]).str.startswith("FAILED").sum()
    print(f"\n{failed} of these failed." if failed else "\nNothing failed.")
    return not failed


def main() -> None:
    if not devices.gpu_count():
        sys.exit(f"Error: make check-gpu needs a CUDA GPU, and has checked nothing. {devices.why_no_gpu()}")
    print(f"{torch.cuda.get_device_name()}; torch {torch.__version__}")
    try:
        settings = load_settings("full", overrides=os.environ.get("TSH_MAKE_settings"))  # noqa: SIM112
    except InputError as error:
        sys.exit(f"Error: {error}")
    sys.exit(not report(*check(settings, BACKBONES)))


if __name__ == "__main__":
    main()
