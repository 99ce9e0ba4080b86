"""Trains in a process of its own, or in one for each GPU; and checks beforehand that this machine can."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from tsh._errors import InputError
from tsh._files import notices, write_json
from tsh.benchmark.generate import find_task
from tsh.benchmark.store import Benchmark
from tsh.cache.sources import PACKAGE
from tsh.models import devices
from tsh.models.config import Trainable
from tsh.models.language.config import BUILTIN, ModelConfig
from tsh.run import forks
from tsh.run.settings import Settings

CPU_TUNING = {
    # By default glibc hands every large tensor back to the kernel, and half of a long step goes on page faults.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "OMP_WAIT_POLICY": "PASSIVE",  # spinning threads make training ten times slower on a busy machine
}
INVITATION = "nodes.json"  # in the store: the training that other nodes should join now
_TRAINING = "tsh.models.language.training"
# By default torchrun waits 10 minutes for the other nodes, and one for the first. A scheduler may take a day.
_WAIT_FOR_NODES = "--rdzv-conf=" + ",".join(f"{limit}=86400" for limit in ("join_timeout", "read_timeout", "timeout"))
_WITH_XGBOOST = {"02_insertion", "08_classification"}
_SMALL_THREADS = 4  # more do not make a built-in model faster
_AT_ONCE = ContextVar("trainings that share the cores", default=1)


@dataclass(frozen=True)
class Launcher:
    settings: Settings

    @property
    def tasks(self) -> list[str]:
        return [name for name in self.settings.tasks if ":" in name]

    @property
    def shares_cores(self) -> bool:
        """Whether work may run side by side: small models on the CPU, and no endpoint to crowd."""
        settings = self.settings
        configs = settings.flamingo, settings.itformer, settings.oracle, *settings.own_models().values()
        alone = (settings.processes or 1) == 1 and not settings.torchrun and settings.rationales == "template"
        return alone and all(map(_is_small, configs)) and not devices.gpu_count()

    def can_name(self, config: Trainable, bench: Benchmark) -> bool:
        """Whether another process can find the encoder and the tasks by name."""
        named = [find_task(name) for name in self.tasks]
        return isinstance(getattr(config, "architecture", ""), str) and all(task in named for task in bench.own_tasks)

    def check_run(self, notebooks: list[str], trains: bool = True) -> None:
        """Stop now for what would stop these notebooks, or the PDF, hours later. A run with FROM trains nothing."""
        for notebook in notebooks if trains else ():
            for config in self._models_of(notebook):
                self.check(config)
        if sys.platform == "darwin" and _WITH_XGBOOST & {*notebooks}:  # elsewhere its wheel brings all it needs
            _check_xgboost()
        _check_typst()
        forks.share()  # so that the notebooks' trainings import torch once between them

    def check(self, config: Trainable) -> None:
        """Stop now for what would stop this model later."""
        if self.settings.needs_gpu and not devices.gpu_count():
            raise InputError(f"This profile needs a CUDA GPU. {devices.why_no_gpu()}")
        if isinstance(config, ModelConfig):
            self.processes(config)
            devices.training_precision(config.precision)
            if not _is_small(config):
                _check_backbone(config.backbone)

    def processes(self, config: Trainable) -> int:
        """On each node. The segmenter is never shared out."""
        asked = self.settings.processes if isinstance(config, ModelConfig) else 1
        return devices.process_count(asked, _is_small(config))

    def side_by_side(self, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """A small model gains little from a second core, so those train at once."""
        items = list(items)
        at_once = max(1, min(len(items), devices.cores())) if self.shares_cores else 1
        with ThreadPoolExecutor(at_once, initializer=_AT_ONCE.set, initargs=(at_once,)) as pool:
            return list(pool.map(work, items))

    def launch(self, folder: Path, config: Trainable, name: str) -> None:
        processes = self.processes(config)
        nodes = self.settings.torchrun if isinstance(config, ModelConfig) else []
        threads = max(1, devices.cores() // (_AT_ONCE.get() * processes))
        environment = training_environment(min(threads, _SMALL_THREADS) if _is_small(config) else threads)
        devices.vacate()
        if nodes:
            invitation = {"folder": folder.name, "torchrun": nodes, "processes": processes, "attempt": uuid4().hex}
            write_json(folder.with_name(INVITATION), invitation)
            print(f"{name}: waiting for `python -m tsh.run.join` on each other node", file=notices(), flush=True)
        if nodes or processes > 1:
            start = partial(_run, under_torchrun(folder, processes, nodes))
        elif sys.platform == "linux" and _is_small(config) and not devices.gpu_count():
            start = partial(forks.run, [_TRAINING, str(folder)])
        else:
            start = partial(_run, [sys.executable, "-m", _TRAINING, str(folder)])
        try:
            _follow(partial(start, environment), folder, name)
        finally:
            if nodes:
                folder.with_name(INVITATION).unlink(missing_ok=True)

    def _models_of(self, notebook: str) -> list[Trainable]:
        """Those that it trains, or that stand for them: a study's variants share a backbone and a precision."""
        settings, topic = self.settings, notebook.partition("_")[2]
        anchored = list(settings.anchored_models().values())
        segmenter = [settings.segmenter] if settings.segment else []
        models: dict[str, list] = {
            "classification": [*map(settings.classifier, settings.classification.models)],
            "segmenter": segmenter,
            "your_model": [model for model in settings.own_models().values() if isinstance(model, ModelConfig)],
            "anchoring": anchored,
            "length": segmenter + anchored[:1],
            "your_signal": segmenter + anchored[:1],
        }
        return models.get(topic, [settings.model(name) for name in settings.train if name.partition("-")[0] == topic])


def training_environment(threads: int) -> dict[str, str]:
    folders = [str(PACKAGE.parent), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    places = os.pathsep.join(dict.fromkeys(filter(None, folders)))
    return {**CPU_TUNING, **os.environ, "TQDM_DISABLE": "1", "PYTHONPATH": places, "OMP_NUM_THREADS": str(threads)}


def under_torchrun(folder: Path, processes: int, nodes: list[str]) -> list[str]:
    """The command on each node. `nodes` are the user's arguments, which come later and so win."""
    meeting = [_WAIT_FOR_NODES, *nodes] if nodes else ["--standalone", "--local-addr=127.0.0.1"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    return [*torchrun, *meeting, "-m", _TRAINING, str(folder)]


def _is_small(config: Any) -> bool:
    return getattr(config, "backbone", BUILTIN) == BUILTIN


@cache
def _check_backbone(backbone: str) -> None:
    """This fetches its weights too, and holds none of them."""
    from tsh.models.language.network import load_backbone

    load_backbone(backbone, device_map="meta")


def _check_xgboost() -> None:
    """In another process, as xgboost and torch do not mix on macOS."""
    done = subprocess.run([sys.executable, "-c", "import xgboost"], capture_output=True, text=True)
    if done.returncode:
        causes = [line for line in done.stderr.splitlines() if "Error" in line] or [f"code {done.returncode}"]
        raise InputError(f"xgboost does not load ({causes[-1].strip()[:300]}). Run `brew install libomp`.")


def _check_typst() -> None:
    import typst

    try:
        typst.compile(b"tsh", ignore_system_fonts=True, timestamp=0)
    except (TypeError, RuntimeError) as error:
        raise InputError(f"typst cannot set a PDF ({error}). Run `pip install --upgrade typst`.") from error


def _run(command: list[str], environment: dict[str, str], on_line: Callable[[str], None]) -> int:
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment, text=True, errors="replace", **output) as job:  # type: ignore[call-overload]
        for line in job.stdout:
            on_line(line)
    return job.returncode


def _follow(start: Callable[[Callable[[str], None]], int], folder: Path, name: str) -> None:
    lines = [""]
    with (folder / "training.log").open("a", buffering=1) as log:

        def on_line(line: str) -> None:
            lines.append(line.strip())
            log.write(line)
            print(f"{name}: {line}", end="", file=notices(), flush=True)

        code = start(on_line)
    # Under torchrun the cause is not the last line, as its own report follows.
    if code and (refusals := [line.partition("InputError: ")[2] for line in lines if "InputError: " in line]):
        raise InputError(refusals[-1])
    if code:
        cause = "it was killed, most likely for memory" if code == -9 else lines[-1]
        raise RuntimeError(f"Training stopped with code {code}: {cause} (see {log.name})")
