"""Time and memory of the two encoders against length, measured on one signal with random weights."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, product
from typing import Any

import numpy as np
import pandas as pd

from tsh._files import progress
from tsh.models import devices
from tsh.models.language.config import FlamingoShape, ITFormerShape

RATE = 100
_TEXT_WIDTH, _QUESTION_TOKENS = 1536, 16
_FITTED = 3  # the longest lengths; short ones measure overhead
_FAR_ENOUGH = 300  # seconds; below this, the quadratic term is too small to extrapolate from
_SERIES = ["encoder", "attention", "pass"]


def measure_cost(
    shapes: Mapping[str, FlamingoShape | ITFormerShape], contexts: Sequence[float], training_longest: float
) -> pd.DataFrame:
    """On a GPU if there is one; else on one CPU thread, in CPU-seconds, so that other work does not count."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the profiler would announce each start and stop
    import torch

    threads, rows = torch.get_num_threads(), []
    torch.set_num_threads(1)
    devices.vacate()
    try:
        for name, attention, mode in progress(
            list(product(shapes, ("fused", "plain"), ("inference", "training"))), desc="Timing"
        ):
            lengths = [s for s in contexts if mode == "inference" or s <= training_longest]
            rows += [(name, attention, mode, *row) for row in _series(shapes[name], attention, mode, lengths)]
    finally:
        torch.set_num_threads(threads)
    table = pd.DataFrame(rows, columns=[*_SERIES, "context_seconds", "seconds", "peak_gb", "status"])
    return table.assign(device=torch.cuda.get_device_name() if devices.gpu_count() else "one CPU thread")


def fit_cost(cost: pd.DataFrame, batch: int, free_gb: float) -> pd.DataFrame:
    """Exponents of time and memory; and for training, the length at which a batch would need `free_gb`."""
    from scipy.optimize import nnls

    rows = []
    for key, series in cost[cost.status == "ok"].groupby(_SERIES, sort=False):
        last = series.nlargest(_FITTED, "context_seconds")
        if len(last) < 2:
            continue
        lengths = last.context_seconds.to_numpy()
        exponents = [np.polyfit(np.log(lengths), np.log(last[column]), 1)[0] for column in ("seconds", "peak_gb")]
        (_, linear, square), _ = nnls(np.vander(lengths, 3, increasing=True), last.peak_gb.to_numpy())
        room = free_gb / batch  # the root below is written so that it holds for square = 0 too
        outgrows = 2 * room / (linear + np.sqrt(linear**2 + 4 * square * room)) if linear or square else np.nan
        telling = key[2] == "training" and lengths.max() >= _FAR_ENOUGH
        rows.append((*key, lengths.min(), lengths.max(), *exponents, outgrows if telling else np.nan))
    columns = ["fitted_from", "fitted_to", "time_exponent", "memory_exponent", "outgrows_at_seconds"]
    return pd.DataFrame(rows, columns=[*_SERIES, *columns])


def _series(shape: FlamingoShape | ITFormerShape, attention: str, mode: str, lengths: list[float]) -> Iterator[tuple]:
    import psutil
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    from tsh.models.language.flamingo import Flamingo
    from tsh.models.language.itformer import ITFormer

    device = devices.device()
    bridge = (Flamingo if isinstance(shape, FlamingoShape) else ITFormer)(_TEXT_WIDTH, 3, **shape.model_dump())
    bridge.to(device).train(mode == "training")
    question = torch.randn(1, _QUESTION_TOKENS, _TEXT_WIDTH, device=device)
    kernels = (
        [SDPBackend.MATH] if attention == "plain" else [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]
    )

    def step(seconds: float) -> None:
        signals = [torch.randn(round(seconds * RATE), 3, device=device)]
        with sdpa_kernel(kernels), torch.set_grad_enabled(bridge.training):
            encoded = (
                bridge.resample(signals)
                if isinstance(bridge, Flamingo)
                else bridge(signals, question, question[..., 0].isfinite())
            )
            if bridge.training:
                encoded.square().sum().backward()

    step(1)  # the first call pays for setting up, and makes room for the gradients
    measured_at, peak = 1.0, 0.0
    for seconds in lengths:
        # Running out of RAM kills the process, so stop where quadratic growth could.
        free = torch.cuda.mem_get_info()[0] if device != "cpu" else psutil.virtual_memory().available
        if peak * (seconds / measured_at) ** 2 > 0.7 * free and seconds > 100:
            yield seconds, np.nan, np.nan, "not tried: it might not fit in this machine's memory"
            continue
        duration, peak = _measure(lambda seconds=seconds: step(seconds), device)  # type: ignore[misc]
        measured_at = seconds
        yield seconds, duration, peak / 1e9, "ok"


def _measure(work: Callable[[], Any], device: str) -> tuple[float, float]:
    """Seconds, and the most bytes of tensors held at once beyond the weights and their gradients."""
    import torch

    if device != "cpu":
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
        held, started = torch.cuda.memory_allocated(), time.perf_counter()
        work()
        torch.cuda.synchronize()
        return time.perf_counter() - started, torch.cuda.max_memory_allocated() - held
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        started = time.process_time()
        work()
        duration = time.process_time() - started
    assert profile.kineto_results
    changes = sorted((e.start_ns(), e.nbytes()) for e in profile.kineto_results.events() if e.name() == "[memory]")
    return duration, max(accumulate(size for _, size in changes))
