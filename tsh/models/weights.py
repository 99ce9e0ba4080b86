"""The two files of a checkpoint: safetensors weights, and their settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from tsh._errors import InputError, check_version
from tsh._files import atomic, read_json, write_json

CHECKPOINT_VERSION = 1


def write_checkpoint(folder: Path, weights: Mapping[str, Tensor], settings: Mapping[str, Any]) -> None:
    with atomic(folder / "model.safetensors") as temporary:
        save_file({name: weight.contiguous() for name, weight in weights.items()}, temporary)
    # Written last: a folder without it is not a checkpoint.
    write_json(folder / "settings.json", {"version": CHECKPOINT_VERSION, **settings})


def read_checkpoint(folder: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    try:
        stored = read_json(folder / "settings.json")
        check_version(folder, stored.get("version"), CHECKPOINT_VERSION)
        return stored, load_file(folder / "model.safetensors")
    except (OSError, SafetensorError) as error:
        raise InputError(f"{folder} holds no whole checkpoint. Give build/<run>/models/<model>.") from error
