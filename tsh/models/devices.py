"""Chooses the device, the precision and the number of processes, for every model. It imports torch only if it must."""

import os
import re
import sys
import weakref
from glob import glob
from importlib.metadata import version
from typing import Any, TypeVar

from tsh._errors import InputError

Network = TypeVar("Network")
_DRIVERS = ("/dev/nvidia*", "/dev/nvgpu", "/dev/dxg", "/dev/kfd")  # NVIDIA, Jetson, WSL and AMD
_on_gpu: weakref.WeakSet = weakref.WeakSet()


def gpu_count() -> int:
    """The CUDA GPUs that work. Apple's GPU is never used: it lacks the float64 that the segmenter needs."""
    if "torch" not in sys.modules and _surely_no_gpu():
        return 0
    import torch

    found = torch.cuda.device_count() if torch.cuda.is_available() else 0  # it also counts what a driver cannot run
    for index in range(found) if torch.version.cuda else ():
        card = torch.cuda.get_device_capability(index)
        built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
        # A kernel runs on later cards of its generation, or as PTX on all. Trying one would take the card's memory.
        if not any((int(a), int(b)) <= card and (kind == "compute" or int(a) == card[0]) for kind, a, b in built):
            return index  # processes take the cards in order
    return found


def _surely_no_gpu() -> bool:
    """Known without importing torch, which takes seconds."""
    no_driver = sys.platform == "linux" and not any(map(glob, _DRIVERS))
    return no_driver or sys.platform == "darwin" or version("torch").endswith("+cpu")


def device() -> str:
    """Under torchrun, each process has a GPU of its own."""
    return f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if gpu_count() else "cpu"


def cores() -> int:
    """Those that this process may use: a scheduler, or OMP_NUM_THREADS, may give it fewer than the machine has."""
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(given):
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def process_count(asked: int | None, small: bool) -> int:
    """On each node. A small model gains nothing from a second GPU, and would take fewer steps than it is tuned for."""
    gpus = gpu_count()
    if gpus and asked and asked > gpus:
        raise InputError(f"processes is {asked}, and torch finds {gpus} GPUs here. Set at most that, or leave it out.")
    return asked or (1 if small else max(1, gpus))


def training_precision(asked: str) -> str:
    """fp16 needs a GPU's loss scaling, so a CPU trains in fp32 instead."""
    if not gpu_count():
        return "fp32" if asked == "fp16" else asked
    import torch

    if asked == "bf16" and not torch.cuda.is_bf16_supported(including_emulation=False):
        raise InputError("This GPU has no bf16. Set each model's precision to fp16 or fp32.")
    return asked


def scoring_precision(asked: str) -> Any:
    """A context in which to answer. A CPU answers in fp32, as most only emulate the others."""
    import torch

    kind, half = device().partition(":")[0], torch.float16 if asked == "fp16" else torch.bfloat16
    return torch.autocast(kind, half, enabled=asked != "fp32" and kind == "cuda")


def occupy(network: Network) -> Network:
    """Put a language model on the device, in place of the last. A notebook holds more of them than a GPU does."""
    if gpu_count() and network not in _on_gpu:
        vacate()
        _on_gpu.add(network.to(device()))  # type: ignore[attr-defined]
    return network


def vacate() -> None:
    """Hand back the GPU's memory. A training that lacked it would leave out its longest samples."""
    while _on_gpu:
        _on_gpu.pop().to("cpu")
    if gpu_count():
        import torch

        torch.cuda.empty_cache()


def why_no_gpu() -> str:
    """The cause, and its remedy."""
    import torch

    if sys.platform == "darwin":
        return "A Mac has none, and its own GPU is not used. PROFILE=laptop runs on the CPU."
    if not torch.backends.cuda.is_built():
        return (
            "This torch is built for the CPU alone, which set-up chooses where it finds no GPU, as on a login node. "
            "If the job's machine has one, run `make setup-gpu`. If not, try PROFILE=laptop."
        )
    if torch.cuda.is_available():
        return "This torch has no kernels for the first GPU. Install a build that has, or set CUDA_VISIBLE_DEVICES."
    if torch.cuda.device_count():
        return (
            f"There is a GPU, but its driver cannot run this torch, which is built for CUDA {torch.version.cuda}. "
            "Update the driver, or install a torch for the CUDA version that nvidia-smi shows."
        )
    return "Run this on a machine with one, and check CUDA_VISIBLE_DEVICES. PROFILE=laptop runs on the CPU."
