"""The record of how a run was made: run.json, which each notebook brings up to date as it ends."""

import os
import platform
import subprocess
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from filelock import FileLock

from tsh._files import read_json, write_json
from tsh.data.cohort import Cohort
from tsh.models import devices

RUN_VERSION = 1
_PACKAGES = "tsh numpy pandas pyarrow scikit-learn torch transformers accelerate peft xgboost xgboost-cpu"
_ADDED_TO = ("dataset", "seconds", "notebooks", "training_seconds")


def read_record(folder: Path) -> dict[str, Any]:
    return read_json(folder / "run.json") if (folder / "run.json").exists() else {}


def add_to_record(folder: Path, lock: Path, facts: dict[str, Any]) -> None:
    installed = installed_versions()
    packages = {name: installed[name] for name in _PACKAGES.split() if name in installed}
    hardware = {"system": f"{platform.system()} {platform.machine()}", "cores": os.cpu_count(), "gpus": _gpu_names()}
    machine = {"packages": {"python": platform.python_version(), **packages}, "hardware": hardware}
    with FileLock(lock):  # notebooks end side by side
        known = read_record(folder)
        added = {name: dict(sorted((known.get(name, {}) | facts[name]).items())) for name in _ADDED_TO}
        write_json(folder / "run.json", {"version": RUN_VERSION} | facts | machine | added)


def installed_versions() -> dict[str, str]:
    return dict(sorted((package.name.lower(), package.version) for package in distributions()))


def describe_cohort(cohort: Cohort) -> dict[str, Any]:
    return {
        "name": cohort.name,
        "hash": cohort.hash,
        "hours": round(len(cohort.signal) / cohort.rate / 3600, 1),
        "participants": {split: len(people) for split, people in cohort.splits.items()},
    }


def commit_of(root: Path) -> str | None:
    if not (root / ".git").exists():
        return None
    described = subprocess.run(["git", "rev-parse", "--short=12", "HEAD"], cwd=root, capture_output=True, text=True)
    edited = subprocess.run(["git", "diff", "--quiet", "HEAD", "--", "*.py", "*.yaml", "*.typ"], cwd=root).returncode
    return described.stdout.strip() + ("-edited" if edited else "")


def _gpu_names() -> list[str]:
    if not devices.gpu_count():
        return []
    import torch

    return [torch.cuda.get_device_name(index) for index in range(devices.gpu_count())]
