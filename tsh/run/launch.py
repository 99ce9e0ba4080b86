"""Readies this machine to train a model, and hands a training that takes several processes to torchrun."""

import ctypes
import os
import platform
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from uuid import uuid4

from tsh._errors import InputError
from tsh._files import notices, write_json
from tsh._imports import name_of
from tsh.benchmark.generate import find_task
from tsh.benchmark.store import Benchmark
from tsh.cache.sources import PACKAGE
from tsh.models import devices
from tsh.models.config import Trainable
from tsh.models.language.config import BUILTIN, ModelConfig
from tsh.run.settings import Settings

INVITATION = "nodes.json"  # in the store: the training that other nodes should join now
_MALLOC = {-4: 0, -1: 2**31 - 1}  # M_MMAP_MAX and M_TRIM_THRESHOLD
# By default torchrun waits 10 minutes for the other nodes, and one for the first. A scheduler may take a day.
_WAIT_FOR_NODES = "--rdzv-conf=" + ",".join(f"{limit}=86400" for limit in ("join_timeout", "read_timeout", "timeout"))


def tune_process() -> None:
    """For training on a CPU. It must come before torch is imported."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spinning threads are ten times slower on a busy machine
    # By default glibc hands every large tensor back to the system, and half of a long step goes on page faults.
    for option, value in _MALLOC.items() if platform.libc_ver()[0] == "glibc" else ():
        ctypes.CDLL(None).mallopt(option, value)


def check_machine(settings: Settings, config: Trainable) -> None:
    """Stop now for what would stop this model later."""
    if settings.needs_gpu and not devices.gpu_count():
        raise InputError(f"This profile needs a CUDA GPU. {devices.why_no_gpu()}")
    if isinstance(config, ModelConfig):
        processes_for(settings, config)
        devices.training_precision(config.precision)
        if config.backbone != BUILTIN:
            _check_backbone(config.backbone)


def processes_for(settings: Settings, config: ModelConfig) -> int:
    """On each node."""
    return devices.process_count(settings.processes, config.backbone == BUILTIN)


def needs_torchrun(settings: Settings, config: Trainable, bench: Benchmark) -> bool:
    """A segmenter or an event reader is never shared out. Another process cannot import what a cell defines."""
    if not isinstance(config, ModelConfig) or config.reads_events or not isinstance(config.architecture, str):
        return False
    named = [*map(find_task, settings.own_tasks)]
    several = bool(settings.torchrun) or processes_for(settings, config) > 1
    return several and all(task in named for task in bench.own_tasks)


def launch(settings: Settings, config: ModelConfig, bench: Benchmark, place: Path, seed: int, rationales: dict) -> None:
    job = {"kind": name_of(type(config)), "config": config.model_dump(), "seed": seed, "tasks": settings.own_tasks}
    write_json(place / "job.json", job | {"rationales": rationales})
    shutil.rmtree(place / "samples", ignore_errors=True)  # a killed job's, which may be damaged
    bench.save(place / "samples")
    processes, invitation = processes_for(settings, config), place.with_name(INVITATION)
    if nodes := settings.torchrun:
        write_json(invitation, {"folder": place.name, "torchrun": nodes, "processes": processes, "attempt": uuid4()})
        print("Waiting for `python -m tsh.run.join` on each other node", file=notices(), flush=True)
    try:
        torchrun(place, processes, nodes)
    finally:
        if nodes:
            invitation.unlink(missing_ok=True)
    shutil.rmtree(place / "samples")


def torchrun(place: Path, processes: int, nodes: list[str]) -> None:
    """On this node. `nodes` are the user's arguments, which come later and so win."""
    meeting = [_WAIT_FOR_NODES, *nodes] if nodes else ["--standalone", "--local-addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}", *meeting]
    folders = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": folders, "OMP_NUM_THREADS": str(max(1, devices.cores() // processes))}
    refusal, merged = "", {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*command, "-m", "tsh.run", place], env=environment, errors="replace", **merged) as job:  # type: ignore[call-overload]
        for line in job.stdout:
            print(line, end="", file=notices(), flush=True)
            refusal = line.partition("InputError: ")[2].strip() or refusal
    if job.returncode:
        raise InputError(refusal) if refusal else RuntimeError("The training failed. Its report is above.")


@cache
def _check_backbone(backbone: str) -> None:
    """This fetches its weights too, and holds none of them."""
    from tsh.models.language.network import load_backbone

    load_backbone(backbone, device_map="meta")
