"""The one training set-up of every network, on the transformers Trainer. It resumes, and runs on several devices."""

import logging
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

import torch
from transformers import EarlyStoppingCallback, PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from tsh._files import notices, read_json
from tsh.models.builtin import Muon
from tsh.models.config import Optimization
from tsh.models.weights import write_checkpoint

# It warns whenever two checkpoints are saved within a second, and then orders them rightly.
logging.getLogger("transformers.trainer_utils").setLevel(logging.ERROR)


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


def make_trainer(setup: Setup, folder: Path, seed: int) -> Any:
    network, settings, gpu = setup.network, setup.settings, torch.cuda.is_available()
    arguments = TrainingArguments(
        output_dir=str(folder / "progress"),
        seed=seed % 2**32,
        use_cpu=not gpu,
        bf16=setup.precision == "bf16",
        fp16=setup.precision == "fp16",
        per_device_train_batch_size=1,
        per_device_eval_batch_size=1,
        train_sampling_strategy="random" if setup.shuffle else "sequential",
        gradient_accumulation_steps=settings.accumulation,
        activation_checkpointing=settings.checkpointing,
        num_train_epochs=settings.epochs,
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        warmup_steps=settings.warmup,
        lr_scheduler_type="warmup_stable_decay" if settings.schedule == "plateau" else settings.schedule,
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
    arguments.eval_steps = arguments.save_steps = ceil(steps / settings.checks)
    arguments.logging_steps = ceil(arguments.eval_steps / 4)
    if settings.schedule == "plateau":  # level for the first 30%, then linear
        decay = int(0.7 * (steps * settings.epochs))
        arguments.lr_scheduler_kwargs = {"num_decay_steps": decay, "decay_type": "linear"}
    if setup.keep_best:
        trainer.add_callback(EarlyStoppingCallback(settings.patience))
    for callback in Report(), *callbacks:
        trainer.add_callback(callback)
    trainer.train(resume_from_checkpoint=_last_saved(progress))
    trainer.accelerator.wait_for_everyone()
    if trainer.is_world_process_zero():
        notes = {
            "parameters": sum(p.numel() for p in setup.network.parameters()),
            "processes": arguments.world_size,
            "history": trainer.state.log_history,
        }
        write_checkpoint(progress.parent, setup.network.state_dict(), notes | dict(described))
        shutil.rmtree(progress)


class Report(TrainerCallback):
    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], **kwargs: Any) -> None:
        if state.is_world_process_zero:
            step = f"step {state.global_step:,} of {state.max_steps:,}"
            print(f"{step}: validation loss {metrics['eval_loss']:.3f}", file=notices(), flush=True)


def _last_saved(folder: Path) -> str | None:
    """The Trainer writes its state last, so a checkpoint whose state reads is whole."""
    steps = {}
    for path in folder.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            steps[read_json(path)["global_step"]] = str(path.parent)
    return steps[max(steps)] if steps else None
