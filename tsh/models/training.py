"""Trains the job that a folder describes, on the transformers Trainer.

python -m tsh.models.training build/<run>/models/<model>      (or the same under torchrun)
"""

import os
import shutil
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import broadcast_object_list, send_to_device
from filelock import FileLock
from transformers import EarlyStoppingCallback, PrinterCallback, Trainer, TrainerCallback, TrainingArguments, set_seed

from tsh._errors import InputError
from tsh._files import read_json
from tsh.benchmark.load import load_benchmark
from tsh.benchmark.store import Benchmark
from tsh.models.builtin import Muon
from tsh.models.checkpoint import load_network, save_checkpoint
from tsh.models.config import BUILTIN, ModelConfig
from tsh.models.examples import Example, batches, compact_text
from tsh.models.network import SeriesLM, build_network, out_of_memory

Batches = list[list[Example]]


def train(
    config: ModelConfig,
    bench: Benchmark,
    folder: Path,
    seed: int,
    rationales: Mapping[str, str],
    callbacks: tuple[TrainerCallback, ...] = (),
) -> None:
    """Train jointly on all tasks and lengths, going on from the last whole checkpoint in `folder`.

    If every length runs out of memory, no checkpoint is written.
    """
    set_seed(seed)
    network = starting_network(config, bench, rationales)
    training, validation = (batches(bench, config, split, network.text, rationales) for split in ("train", "val"))
    if not training or not validation:
        raise InputError(f"Training needs train and val samples of at most {config.longest:g} s. Add some.")
    trainer = make_trainer(network, bench, folder / "progress", seed, training, validation)
    (longest,) = broadcast_object_list([_longest_that_fits(trainer, training)])
    if not longest:
        return
    for dataset in training, validation:
        dataset[:] = [batch for batch in dataset if batch[0].context_seconds <= longest]
    steps = ceil(len(training) / config.training.accumulation / trainer.args.world_size)
    trainer.args.eval_steps = trainer.args.save_steps = ceil(steps / config.training.checks)
    trainer.args.logging_steps = ceil(trainer.args.eval_steps / 4)
    for callback in EarlyStoppingCallback(config.training.patience), Report(), *callbacks:
        trainer.add_callback(callback)
    trainer.train(resume_from_checkpoint=last_checkpoint(folder / "progress"))
    trainer.accelerator.wait_for_everyone()
    if trainer.is_world_process_zero():
        save_checkpoint(
            network,
            folder,
            bench.cohort.activities,
            cohort=bench.cohort.hash,
            contexts=sorted({batch[0].context_seconds for batch in training}),
            samples=sum(map(len, training)),
            processes=trainer.args.world_size,
            history=trainer.state.log_history,
        )
        shutil.rmtree(folder / "progress")


def starting_network(config: ModelConfig, bench: Benchmark, rationales: Mapping[str, str]) -> SeriesLM:
    if config.training.init:
        return load_network(Path(config.training.init), config)
    return build_network(config, compact_text(bench, rationales) if config.backbone == BUILTIN else None)


def make_trainer(
    network: SeriesLM, bench: Benchmark, folder: Path, seed: int, training: Batches, validation: Batches
) -> Any:
    """The Trainer's items are whole batches, which it shuffles and shares among processes."""
    config, settings, gpu = network.settings, network.settings.training, torch.cuda.is_available()
    plateau = settings.schedule == "plateau"
    arguments = TrainingArguments(
        output_dir=str(folder),
        seed=seed % 2**32,
        use_cpu=not gpu,
        bf16=config.precision == "bf16",
        fp16=config.precision == "fp16",
        per_device_train_batch_size=1,
        per_device_eval_batch_size=1,
        gradient_accumulation_steps=settings.accumulation,
        activation_checkpointing=settings.checkpointing,
        num_train_epochs=settings.epochs,
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        warmup_steps=settings.warmup,
        lr_scheduler_type="warmup_stable_decay" if plateau else settings.schedule,
        max_grad_norm=settings.clip,
        eval_strategy="steps",
        prediction_loss_only=True,
        label_names=["labels"],
        load_best_model_at_end=True,
        restore_callback_states_from_checkpoint=True,
        save_total_limit=2,
        remove_unused_columns=False,
        dataloader_pin_memory=gpu,
        ddp_find_unused_parameters=False,
        disable_tqdm=True,
    )
    if plateau:  # level for the first 30%, then linear
        steps = ceil(len(training) / settings.accumulation / arguments.world_size) * settings.epochs
        arguments.lr_scheduler_kwargs = {"num_decay_steps": int(0.7 * steps), "decay_type": "linear"}
    if arguments.n_gpu > 1:
        raise InputError("Several GPUs need a process each: start this under torchrun, or set CUDA_VISIBLE_DEVICES.")
    network.to(arguments.device)
    muon = Muon(network, settings.learning_rate, settings.weight_decay) if settings.optimizer == "muon" else None
    collate: Callable = partial(_collate, network, bench)
    trainer = Trainer(network, arguments, collate, training, validation, optimizers=(muon, None))
    trainer.remove_callback(PrinterCallback)
    return trainer


def backward_once(trainer: Any, batch: list[Example]) -> None:
    """Forward and backward as in training, outside the Trainer's loop."""
    network = trainer.model.train()
    if network.settings.training.checkpointing:
        network.activation_checkpointing_enable()
    with trainer.accelerator.autocast():
        loss = network(**send_to_device(trainer.data_collator([batch]), trainer.args.device))["loss"]
    loss.backward()


def _collate(network: SeriesLM, bench: Benchmark, items: Batches) -> dict[str, Any]:
    (examples,) = items
    return network.batch([e.tokens for e in examples], [bench[e.id].signal for e in examples])


def _longest_that_fits(trainer: Any, training: Batches) -> float:
    """Lengths that run out of memory are left out of training, as in the paper. 0 if none fits."""
    # Batches are in order of text length, so the last whole one of a context is its largest.
    largest = {batch[0].context_seconds: batch for batch in sorted(training, key=len)}
    for seconds in sorted(largest, reverse=True):
        try:
            # Room for the optimiser's two moments, which do not exist yet.
            moments = [torch.empty_like(p) for p in trainer.model.parameters() if p.requires_grad for _ in range(2)]
            backward_once(trainer, largest[seconds])
            return seconds
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
            print(f"Out of memory at {seconds:g} s: training without that length.", flush=True)
        finally:
            moments = []  # noqa: F841
            trainer.model.zero_grad()
    return 0


def last_checkpoint(folder: Path) -> str | None:
    """The Trainer writes its state last, so a checkpoint whose state reads is whole."""
    steps = {}
    for path in folder.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            steps[read_json(path)["global_step"]] = str(path.parent)
    return steps[max(steps)] if steps else None


class Report(TrainerCallback):
    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **kwargs: Any) -> None:
        for key, name in ("loss", "training"), ("eval_loss", "validation"):
            if key in logs and state.is_world_process_zero:
                print(f"step {state.global_step:,} of {state.max_steps:,}: {name} loss {logs[key]:.3f}", flush=True)


def main(folder: Path) -> None:
    job = read_json(folder / "job.json")
    config = ModelConfig.checked(job["config"], folder / "job.json")
    # A process left over from a killed run may still be writing here.
    with FileLock(folder / f"lock-{os.environ.get('RANK', 0)}"):
        if not (folder / "settings.json").exists():
            train(config, load_benchmark(folder / job["benchmark"]), folder, job["seed"], job["rationales"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
