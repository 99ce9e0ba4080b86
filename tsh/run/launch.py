"""Trains in a process of its own, or in one for each GPU."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tsh._errors import InputError
from tsh._files import notices
from tsh.benchmark.generate import find_task
from tsh.benchmark.store import Benchmark
from tsh.models.config import BUILTIN, ModelConfig, Trainable
from tsh.run.settings import Settings
from tsh.run.sources import PACKAGE

CPU_TUNING = {
    # By default glibc hands every large tensor back to the kernel, and half of a long step goes on page faults.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "OMP_WAIT_POLICY": "PASSIVE",  # spinning threads make training ten times slower on a busy machine
}
_AT_ONCE = ContextVar("trainings that share the cores", default=1)


@dataclass(frozen=True)
class Launcher:
    settings: Settings

    @property
    def tasks(self) -> list[str]:
        return [name for name in self.settings.tasks if ":" in name]

    def can_name(self, config: Trainable, bench: Benchmark) -> bool:
        """Whether another process can find the encoder and the tasks by name."""
        named = [find_task(name) for name in self.tasks]
        return isinstance(getattr(config, "architecture", ""), str) and all(task in named for task in bench.own_tasks)

    def check(self, config: Trainable) -> None:
        """Stop now for what would stop this model later."""
        if self.settings.needs_gpu and not gpu_count():
            raise InputError("This profile needs a CUDA GPU, and torch finds none. Try PROFILE=laptop.")
        if isinstance(config, ModelConfig) and config.backbone != BUILTIN:
            from transformers import AutoConfig

            from tsh.models.network import backbone_error

            try:
                AutoConfig.from_pretrained(config.backbone)
            except (OSError, ValueError) as error:
                raise backbone_error(config.backbone, error) from error

    def side_by_side(self, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """A small model gains little from a second core, so those train at once."""
        settings, items = self.settings, list(items)
        small = {config.backbone for config in (settings.flamingo, settings.itformer, settings.oracle)} == {BUILTIN}
        alone = (settings.processes or 1) == 1 and not settings.torchrun and settings.rationales == "template"
        at_once = max(1, min(len(items), os.cpu_count() or 1)) if small and alone else 1
        with ThreadPoolExecutor(at_once, initializer=_AT_ONCE.set, initargs=(at_once,)) as pool:
            return list(pool.map(work, items))

    def launch(self, folder: Path, config: Trainable, name: str) -> None:
        environment = {**CPU_TUNING, **os.environ, "TQDM_DISABLE": "1"}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
        processes, torchrun = 1, []
        if not isinstance(config, ModelConfig):  # the segmenter is too small to share out
            environment["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
        elif (processes := self.settings.processes or max(1, gpu_count())) > 1 or self.settings.torchrun:
            torchrun = ["-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
            torchrun += self.settings.torchrun or ["--standalone", "--local-addr=127.0.0.1"]
        threads = max(1, (os.cpu_count() or 1) // (_AT_ONCE.get() * processes))
        small = getattr(config, "backbone", BUILTIN) == BUILTIN
        environment.setdefault("OMP_NUM_THREADS", str(min(threads, 4) if small else threads))
        _follow([sys.executable, *torchrun, "-m", "tsh.models.training", str(folder)], environment, folder, name)


def gpu_count() -> int:
    import torch

    return torch.cuda.device_count()


def _follow(command: list[str], environment: dict[str, str], folder: Path, name: str) -> None:
    line = ""
    with (
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as job,
        (folder / "training.log").open("a", buffering=1) as log,
    ):
        for line in job.stdout or ():
            log.write(line)
            print(f"{name}: {line}", end="", file=notices(), flush=True)
    if job.returncode and "InputError: " in line:
        raise InputError(line.partition("InputError: ")[2].strip())
    if job.returncode:
        raise RuntimeError(f"Training stopped with code {job.returncode}: {line.strip()} (see {log.name})")
