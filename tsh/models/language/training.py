"""Trains a language model."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import broadcast_object_list, send_to_device
from transformers import set_seed

from tsh._errors import InputError
from tsh.benchmark.store import Benchmark
from tsh.models.checkpoint import describe_data, read_checkpoint
from tsh.models.language.config import BUILTIN, ModelConfig
from tsh.models.language.examples import Example, batches, compact_text, training_rows
from tsh.models.language.model import describe_network, load_network
from tsh.models.language.network import SeriesLM, build_network, out_of_memory
from tsh.models.trainer import Attempts, Setup, fit, last_saved, make_trainer


def train(
    config: ModelConfig,
    bench: Benchmark,
    folder: Path,
    seed: int,
    rationales: Mapping[str, str] | None = None,
    callbacks: Sequence[Any] = (),
) -> None:
    """Train a language model on all tasks and lengths together. If every length runs out of memory, write nothing.

    `rationales`, by id, replace the samples' own.
    """
    set_seed(seed)
    bench, rationales, began = bench._for_models(), rationales or {}, time.process_time()
    network = starting_network(config, bench, rationales)
    training, validation = (batches(bench, config, split, network.text, rationales) for split in ("train", "val"))
    if not training or not validation:
        raise InputError(f"Training needs train and val samples of at most {config.longest:g} s. Add some.")
    # Under `progress`, so that it is resumed, set aside and cleared away with the rest.
    signals_of = network.bridge.prepare(config, bench, folder / "progress" / "encoder", seed, callbacks)

    def collate(examples: list[Example]) -> dict[str, Any]:
        tokens, ids = [e.tokens for e in examples], [e.id for e in examples]
        if signals_of:
            return network.batch(tokens, []) | {"signals": signals_of(ids)}
        return network.batch(tokens, [bench[sample_id].signal for sample_id in ids])

    if config.training.checkpointing:
        network.activation_checkpointing_enable()
    setup = Setup(network, training, validation, collate, config.training, config.precision, began=began)
    trainer = make_trainer(setup, folder, seed)
    kept = max(Attempts(folder / "progress").contexts) if last_saved(folder / "progress") else None
    (longest,) = broadcast_object_list([_longest_that_fits(trainer, training, kept)])
    if longest:
        for dataset in training, validation:
            dataset[:] = [batch for batch in dataset if batch[0].context_seconds <= longest]
        rows = training_rows(bench, config).query("context_seconds <= @longest")
        samples = len({example.id for batch in training for example in batch})
        described: dict[str, Any] = describe_network(network) | describe_data(bench, rows) | {"samples": samples}
        start = read_checkpoint(Path(config.training.init)).settings if config.training.init else {}
        if start.get("dataset") == described["dataset"]:  # it has learnt from those people too
            described["participants"] = sorted({*described["participants"], *start.get("participants", ())})
        fit(trainer, setup, described, callbacks)


def starting_network(config: ModelConfig, bench: Benchmark, rationales: Mapping[str, str]) -> SeriesLM:
    if config.training.init:
        return load_network(read_checkpoint(Path(config.training.init)), config)
    compact = compact_text(bench, rationales, config) if config.backbone == BUILTIN else None
    return build_network(config, compact, bench.cohort.signal.shape[1])


def _longest_that_fits(trainer: Any, training: list[list[Example]], kept: float | None) -> float:
    """Lengths that run out of memory are left out of training, as in the paper. 0 if none fits."""
    network = trainer.model.train()
    # Batches are in order of text length, so the last whole one of a context is its largest.
    largest = {batch[0].context_seconds: batch for batch in sorted(training, key=len)}
    for seconds in [kept] if kept else sorted(largest, reverse=True):
        try:
            # Room for the optimiser's two moments, which do not exist yet.
            moments: Any = [torch.empty_like(p) for p in network.parameters() if p.requires_grad for _ in range(2)]
            inputs = send_to_device(trainer.data_collator([largest[seconds]]), trainer.args.device)
            with trainer.accelerator.autocast():
                loss = network(**inputs)["loss"]
            loss.backward()
            return seconds
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
            if kept:  # without it, the saved step would stand for other batches
                raise InputError(
                    f"This training began with samples of up to {kept:g} s, which no longer fit in memory. "
                    f"Free some and run it again, or delete {trainer.args.output_dir} to start over without them."
                ) from error
            print(f"Out of memory at {seconds:g} s: training without that length.", flush=True)
        finally:
            moments = inputs = loss = None  # noqa: F841
            network.zero_grad()
    return 0
