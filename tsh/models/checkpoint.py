"""The two files of a checkpoint: safetensors weights, and their settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, inf

from tsh._errors import Damaged, InputError
from tsh._files import atomic, file_digest, read_sealed, sealed, write_json
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL

CHECKPOINT_VERSION = 2  # which adds the checksums


class Checkpoint(NamedTuple):
    folder: Path
    settings: dict[str, Any]
    weights: dict[str, Tensor]


def write_checkpoint(folder: Path, weights: Mapping[str, Tensor], settings: Mapping[str, Any]) -> None:
    with atomic(folder / "model.safetensors") as temporary:
        temporary.touch()
        usual = temporary.stat().st_mode
        save_file({name: weight.contiguous() for name, weight in weights.items()}, temporary)
        temporary.chmod(usual)  # safetensors makes its file private, which locks out those who share the folder
        own = {"version": CHECKPOINT_VERSION, "weights_checksum": file_digest(temporary)}
    # Written last: a folder without it is not a checkpoint.
    write_json(folder / "settings.json", sealed({**settings, **own}))


def read_checkpoint(folder: Path) -> Checkpoint:
    path = folder / "model.safetensors"
    try:
        stored = read_sealed(folder / "settings.json", CHECKPOINT_VERSION)
        if "weights_checksum" in stored and stored["weights_checksum"] != file_digest(path):
            raise Damaged(path, "it does not match the checksum in settings.json")
        weights = load_file(path)
    except SafetensorError as error:
        raise Damaged(path, error) from error
    except OSError as error:
        raise InputError(
            f"{folder} holds no whole checkpoint ({error}). Give a folder with settings.json and model.safetensors, "
            "such as build/<run>/models/<model>."
        ) from error
    if not all((weight.real < inf).all() for weight in weights.values()):  # a mask of attention may hold -inf
        raise InputError(f"{folder} has weights that are not finite. Delete it, and train with a lower learning_rate.")
    return Checkpoint(folder, stored, weights)


def describe_data(bench: Benchmark, rows: pd.DataFrame) -> dict[str, Any]:
    """What a checkpoint records of the samples that it was trained on."""
    cohort, counts = bench.cohort, rows[rows.split == "train"].groupby(CELL).size()
    return {
        "cohort": cohort.hash,
        "dataset": cohort.name,
        "participants": [*cohort.splits["train"], *cohort.splits["val"]],
        "activities": list(cohort.activities),
        "noun": cohort.noun,
        "rate": cohort.rate,
        "channels": cohort.signal.shape[1],
        "scaling": cohort._scaling,
        "preset": bench.settings["preset"],
        "contexts": sorted({seconds for _, seconds in counts.index}),
        "cells": [[*cell, int(count)] for cell, count in counts.items()],
    }
