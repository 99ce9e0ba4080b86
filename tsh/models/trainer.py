"""The one training set-up of every network, on the transformers Trainer. It resumes, and runs on several devices."""

import logging
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import EarlyStoppingCallback, PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from tsh._errors import InputError
from tsh._files import notices, read_json, write_json
from tsh.models import devices
from tsh.models.checkpoint import write_checkpoint
from tsh.models.config import Optimization
from tsh.models.muon import Muon

# It warns whenever two checkpoints are saved within a second, and then orders them rightly.
logging.getLogger("transformers.trainer_utils").setLevel(logging.ERROR)
_STATE, _ATTEMPTS = "trainer_state.json", "attempts.json"
_SCHEDULERS = {"plateau": "warmup_stable_decay", "halving": "reduce_lr_on_plateau"}
_DIVERGED = 1e4  # far above any sound loss or weight. Normalised layers can keep a ruined network's loss finite.


@dataclass(frozen=True)
class Setup:
    """An item of `training` or `validation` stands for a whole batch. The Trainer shares items among processes."""

    network: torch.nn.Module  # takes `labels` among its inputs, and returns {"loss": ...}
    training: Sequence[Any]
    validation: Sequence[Any]
    collate: Callable[[Any], dict[str, Any]]  # from an item to the network's inputs
    settings: Optimization
    precision: str = "fp32"
    shuffle: bool = True
    keep_best: bool = True  # stop early, and end with the weights of the best validation loss
    began: float = field(default_factory=time.process_time)  # earlier, to count what was prepared for it


def one_pass(network: torch.nn.Module, training: Any, validation: Any, collate: Callable, **settings: Any) -> Setup:
    """For a small network that learns from timelines: Muon, over batches in their order, to the last one."""
    settings |= {"optimizer": "muon", "schedule": "plateau", "clip": 1.0}
    optimization = Optimization(epochs=1, accumulation=1, patience=settings["checks"], **settings)
    return Setup(network, training, validation, collate, optimization, shuffle=False, keep_best=False)


def make_trainer(setup: Setup, folder: Path, seed: int) -> Any:
    network, settings, gpu = setup.network, setup.settings, devices.gpu_count() > 0
    precision = devices.training_precision(setup.precision)
    arguments = TrainingArguments(
        output_dir=str(folder / "progress"),
        seed=seed % 2**32,
        use_cpu=not gpu,  # or the Trainer would take Apple's GPU
        bf16=precision == "bf16",
        fp16=precision == "fp16",
        per_device_train_batch_size=1,
        per_device_eval_batch_size=1,
        train_sampling_strategy="random" if setup.shuffle else "sequential",
        gradient_accumulation_steps=settings.accumulation,
        num_train_epochs=settings.epochs,
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        warmup_steps=settings.warmup,
        lr_scheduler_type=_SCHEDULERS.get(settings.schedule, settings.schedule),
        max_grad_norm=settings.clip,
        eval_strategy="steps",
        prediction_loss_only=True,
        label_names=["labels"],
        load_best_model_at_end=setup.keep_best,
        restore_callback_states_from_checkpoint=True,
        save_total_limit=2,
        remove_unused_columns=False,
        dataloader_pin_memory=gpu,
        ddp_find_unused_parameters=False,
        disable_tqdm=True,
    )
    # A process takes one GPU. The Trainer would split a batch over all that it sees, which breaks ours.
    arguments._n_gpu = min(1, arguments.n_gpu)
    network.to(arguments.device)
    muon = Muon(network, settings.learning_rate, settings.weight_decay) if settings.optimizer == "muon" else None
    trainer = Trainer(
        network,
        arguments,
        lambda items: setup.collate(*items),
        setup.training,
        setup.validation,
        optimizers=(muon, None),
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


def fit(trainer: Any, setup: Setup, described: Mapping[str, Any], callbacks: Sequence[Any] = ()) -> None:
    """Train on from the last saved step, and leave a checkpoint with `described` among its settings."""
    arguments, settings, progress = trainer.args, setup.settings, Path(trainer.args.output_dir)
    steps = ceil(len(setup.training) / settings.accumulation / arguments.world_size)
    arguments.eval_steps = arguments.save_steps = ceil(steps / settings.checks)  # so no diverged step is saved
    arguments.logging_steps = ceil(arguments.eval_steps / 4)
    if settings.schedule == "plateau":  # level for the first 30%, then linear
        decay = int(0.7 * (steps * settings.epochs))
        arguments.lr_scheduler_kwargs = {"num_decay_steps": decay, "decay_type": "linear"}
    if settings.schedule == "halving":  # at each check without a gain
        arguments.lr_scheduler_kwargs = {"factor": 0.5, "patience": 0}
    if setup.keep_best:
        trainer.add_callback(EarlyStoppingCallback(settings.patience))
    saved, attempts = last_saved(progress), Attempts(progress, described.get("contexts"), setup.began)
    if saved and attempts.processes not in (None, arguments.world_size):  # a step would stand for other batches
        raise InputError(
            f"This training began with {attempts.processes} processes in all, and now has {arguments.world_size}. "
            f"Set `processes` so that it has as many again, or delete {progress} to start it over."
        )
    for callback in Report(), attempts, *callbacks:
        trainer.add_callback(callback)
    history = _train(trainer, saved)
    trainer.accelerator.wait_for_everyone()
    if trainer.is_world_process_zero():
        teaching = sum(read_json(path)["history"][-1]["train_runtime"] for path in progress.glob("*/settings.json"))
        history[-1]["train_runtime"] = round(teaching + attempts.seconds, 3)
        history[-1]["cpu_seconds"] = round(attempts.cpu_seconds, 3)
        notes = {
            "parameters": sum(p.numel() for p in setup.network.parameters()),
            "processes": arguments.world_size,
            "history": history,
        }
        write_checkpoint(progress.parent, setup.network.state_dict(), notes | dict(described))
        shutil.rmtree(progress)


def _train(trainer: Any, saved: Path | None) -> list[dict[str, float]]:
    """Leaves the network with its final weights, and returns the log."""
    state = read_json(saved / _STATE) if saved else {}
    if saved and state["stateful_callbacks"]["TrainerControl"]["args"]["should_training_stop"]:
        # It had already stopped, which the Trainer would forget.
        best = saved.with_name(f"checkpoint-{state['best_global_step'] or state['global_step']}")
        trainer.model.load_state_dict(load_file(best / "model.safetensors"))
        return [*state["log_history"], {"epoch": state["epoch"], "step": state["global_step"]}]
    trainer.train(resume_from_checkpoint=saved and str(saved))
    return trainer.state.log_history


class Attempts(TrainerCallback):
    """Keeps the time of all attempts at a training, their number of processes, and their lengths of samples."""

    def __init__(self, progress: Path, contexts: list[float] | None = None, began: float = 0) -> None:
        self.path, self.started = progress / _ATTEMPTS, time.monotonic()
        earlier = read_json(self.path) if self.path.exists() else {}
        self.earlier, self.processes = earlier.get("seconds", 0), earlier.get("processes")
        self.contexts = contexts or earlier.get("contexts", [])
        self.cpu_began = began - earlier.get("cpu_seconds", 0)

    @property
    def seconds(self) -> float:
        return self.earlier + time.monotonic() - self.started

    @property
    def cpu_seconds(self) -> float:
        """Of all the threads of this process."""
        return time.process_time() - self.cpu_began

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.is_world_process_zero:
            times = {"seconds": self.seconds, "cpu_seconds": self.cpu_seconds}
            write_json(self.path, times | {"processes": args.world_size, "contexts": self.contexts})


class Report(TrainerCallback):
    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict, model: Any, **kwargs: Any) -> None:
        step, loss = f"step {state.global_step:,} of {state.max_steps:,}", metrics["eval_loss"]
        if not (loss < _DIVERGED and all((p.abs() < _DIVERGED).all() for p in model.parameters() if p.requires_grad)):
            raise InputError(
                f"The training diverged by {step}, at a rate of {args.learning_rate:g}. Lower learning_rate, or "
                "teaching_rate if that is the one. If the precision is fp16, try bf16 or fp32."
            )
        if state.is_world_process_zero:
            print(f"{step}: validation loss {loss:.3f}", file=notices(), flush=True)


def last_saved(folder: Path) -> Path | None:
    """The Trainer writes its state last, so a checkpoint whose state reads is whole."""
    steps = {}
    for path in folder.glob(f"checkpoint-*/{_STATE}"):
        with suppress(ValueError):
            steps[read_json(path)["global_step"]] = path.parent
    return steps[max(steps)] if steps else None
