"""Gets a checkpoint: from the store, from another run, or by training it."""

import filecmp
import gc
import glob
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any

from filelock import FileLock

from tsh._errors import InputError, check_whole
from tsh._files import atomic, digest, file_digest, make_folder, notices, read_json, write_json
from tsh._imports import import_named
from tsh.benchmark.evaluate import Model
from tsh.benchmark.sample import Problem
from tsh.benchmark.store import Benchmark
from tsh.cache.identity import Named, content_of, identity, weights_of
from tsh.cache.reads import READS, reads_hold, watching
from tsh.cache.store import Store
from tsh.data.cohort import Cohort
from tsh.haystack.timeline import Segment
from tsh.load import load_model
from tsh.models import devices
from tsh.models.config import Trainable
from tsh.models.language.config import BUILTIN, ModelConfig, OwnEncoder
from tsh.models.language.examples import training_rows
from tsh.models.learnt import Learnt
from tsh.run import launch
from tsh.run.settings import Settings

OVER_BUDGET = "outside the profile's budget"
_CHECKPOINT = ("model.safetensors", "settings.json")  # in the order that they are written
_TEXT_WIDTH = 96  # any would do for `_first_weights`
_OF_A_JOB = (READS, "progress", *_CHECKPOINT)
_ONE_AT_A_TIME = Lock()  # trainings in one process would share its random numbers


@dataclass(frozen=True, eq=False)
class Fitted:
    """A checkpoint as a model for `evaluate`, or the `status` that says why there is none."""

    folder: Path
    config: Any = field(repr=False)
    bench: Benchmark = field(repr=False)
    status: str = "ok"
    borrowed: bool = False  # from another run
    timelines: Mapping[str, Sequence[Segment]] | None = field(default=None, repr=False)  # shown to an oracle, by id
    repeated: bool = False  # whether it is to be trained again for each further seed of its run

    def __call__(self, problems: list[Problem]) -> Sequence[str]:
        return self.model(problems)

    @cached_property
    def model(self) -> Model:
        if self.status != "ok":
            raise InputError(f"{self.folder.name} was not trained: {self.status}.")
        if not isinstance(self.config, ModelConfig):
            return load_model(self.folder, self.bench)
        model: Any = load_model(self.folder, self.bench, self.config.architecture)
        model.network.settings = model.network.settings.model_copy(update={"scoring": self.config.scoring})
        timelines = self.timelines
        return replace(model, timeline_of=lambda problem: timelines[problem.id]) if timelines else model

    @cached_property
    def record(self) -> dict[str, Any]:
        """The checkpoint's settings.json."""
        return read_json(self.folder / "settings.json") if self.status == "ok" else {}

    @property
    def history(self) -> list[dict[str, float]]:
        """The log of training. Each entry has its `step`, and most a `loss` or an `eval_loss`."""
        return self.record.get("history", [])

    @property
    def size(self) -> str:
        """As every result states it."""
        if not self.record:
            return ""
        backbone = self.record["config"].get("backbone", "U-Net and solver")
        origin = "scaled-down built-in model" if backbone == BUILTIN else backbone.rstrip("/").rsplit("/", 1)[-1]
        preset = self.bench.settings["preset"]
        other = [f"; trained at preset {self.record['preset']}"] if self.record.get("preset", preset) != preset else []
        encoder = self.record["config"].get("encoder", {})
        if "scanner" in encoder or (encoder.get("anchoring") or {}).get("teaching_steps"):
            other.insert(0, "; encoder taught from timelines")
        return f"{origin}, {self.record['parameters'] / 1e6:,.2f} M parameters{''.join(other)}"

    @cached_property
    def identity(self) -> list[Any]:
        """All that its outputs depend on, but the samples."""
        files = [file_digest(self.folder / name) for name in _CHECKPOINT] if self.record else [self.status]
        code = [Named(self.config.loader), *_parts_of(self.config, self.bench), self.bench.own_tasks]
        return [files, getattr(self.config, "scoring", None), code]


def train(config: Trainable, bench: Benchmark, folder: str | Path, seed: int) -> Fitted:
    """In this process, into the caller's folder."""
    if not isinstance(config, Trainable):
        raise InputError(f"train takes the settings that tsh.model_config gives, not {config!r}.")
    if status := _why_not(config, bench):
        raise InputError(f"Nothing to train on: {status}. Generate train and val samples within the model's `longest`.")
    folder, seed = Path(folder).expanduser().resolve(), check_whole("seed", seed, 0, 2**32 - 1)
    make_folder(folder)
    with FileLock(folder / ".lock"):
        _claim(folder, {"key": digest(training_inputs(config, bench, seed, {})), "seed": seed})
        if not (folder / "settings.json").exists():
            with watching(folder):
                _train_here(config, bench, folder, seed, {})
        if not (folder / "settings.json").exists():
            raise MemoryError("Every length ran out of memory. Lower training.batch, or set training.checkpointing.")
        fitted = Fitted(folder, config, bench)
        _ = fitted.identity, fitted.model  # read now: a later call may train into the same folder
    return fitted


def fit(
    store: Store, folder: Path, config: Trainable, bench: Benchmark, seed: int, rationales: dict, settings: Settings
) -> Fitted:
    """Train in the store, unless some run has; `folder` gets a copy of the checkpoint."""
    if status := _why_not(config, bench):
        return Fitted(folder, config, bench, status)

    def work(place: Path) -> bool:
        launch.check_machine(settings, config)
        print(f"Training {folder.name}", file=notices(), flush=True)
        if isinstance(config, ModelConfig) and launch.needs_torchrun(settings, config, bench):
            devices.vacate()
            launch.launch(settings, config, bench, place, seed, rationales)
        else:
            _train_here(config, bench, place, seed, rationales)
        return (place / "settings.json").exists()

    place = store.do(training_inputs(config, bench, seed, rationales), work)
    with FileLock(folder / ".lock"):
        _claim(folder, {"key": place.name, "store": os.path.relpath(place, folder), "seed": seed})
        if not (place / "settings.json").exists():
            return Fitted(folder, config, bench, "out of memory")
        for name in _CHECKPOINT:
            if not ((folder / name).exists() and filecmp.cmp(place / name, folder / name, shallow=False)):
                with atomic(folder / name) as temporary:
                    shutil.copy2(place / name, temporary)
    return Fitted(folder, config, bench)


def borrow(folder: Path, config: Trainable, bench: Benchmark) -> Fitted:
    """Another run's checkpoint. Figures describe a model by this run's settings, so the two must agree."""
    source, remedy = f"FROM={folder.parent.parent.name}", "Give that run's PROFILE, DATASET and SETTINGS too."
    if not (folder / "settings.json").exists():
        raise InputError(f"{source} has no {folder.name}. Train it first, with make paper. {remedy}")
    fitted, cohort = Fitted(folder, config, bench, borrowed=True), bench.cohort
    record = fitted.record
    if record.get("vocabulary", True) and not {*cohort.activities} <= {*record["activities"]}:
        raise InputError(f"{source} learnt other activities. {remedy}")
    if isinstance(config, ModelConfig):
        compared = {"encoder", "backbone", "tuning"}
        if type(config).checked(record["config"], folder).model_dump(include=compared) != config.model_dump(
            include=compared
        ):
            raise InputError(f"The {folder.name} of {source} has another encoder, backbone or tuning. {remedy}")
    Learnt(record).check_strangers(cohort.name, cohort.splits["test"])
    return fitted


def training_inputs(config: Trainable, bench: Benchmark, seed: int, rationales: Mapping[str, str]) -> dict[str, Any]:
    settings = config.model_dump(exclude={"scoring": True, "training": {"init"}, "encoder": {"architecture"}})
    start = config.training.init if isinstance(config, ModelConfig) else None
    return {
        "work": "training",
        "settings": settings,
        "samples": bench.fingerprint(training_rows(bench, config).id),
        "rationales": digest(rationales),
        "seed": seed,
        "start": start and content_of(Path(start, "model.safetensors")),
        "code": identity(Named(config.trainer), type(bench), Cohort, _parts_of(config, bench), bench.own_tasks),
    }


def _why_not(config: Trainable, bench: Benchmark) -> str:
    if not {"train", "val"} <= {*bench.table.split}:
        return "no train or val samples"
    return "" if {"train", "val"} <= {*training_rows(bench, config).split} else OVER_BUDGET


def _parts_of(config: Trainable, bench: Benchmark) -> list[Any]:
    """What a model is made of that its settings only name."""
    if not isinstance(config, ModelConfig):
        return []
    classes = [Named(cls) if isinstance(cls, str) else cls for cls in config.classes]
    parts = [*classes, config.backbone != BUILTIN and weights_of(config.backbone)]
    return [*parts, _first_weights(config, bench)] if isinstance(config.encoder, OwnEncoder) else parts


def _first_weights(config: ModelConfig, bench: Benchmark) -> Any:
    """A user's encoder may take pretrained weights from anywhere, and building it shows which."""
    from transformers import set_seed

    from tsh.models.language.network import build_bridge

    with _ONE_AT_A_TIME:
        set_seed(0)
        return dict(build_bridge(config, _TEXT_WIDTH, len(bench.cohort.channels)).state_dict())


def _train_here(config: Trainable, bench: Benchmark, folder: Path, seed: int, rationales: dict) -> None:
    with _ONE_AT_A_TIME:
        devices.vacate()
        import_named(config.trainer)(config, bench, folder, seed, *([rationales] if rationales else []))
        gc.collect()  # a Trainer and its network hold each other, and so the GPU's memory
    identity(_parts_of(config, bench))  # under watch, this notes the files that a user's encoder names


def _claim(folder: Path, job: dict[str, Any]) -> None:
    """Empty the folder of another job's files. Those that the store has no copy of are set aside, and can come back."""
    before = read_json(folder / "job.json") if (folder / "job.json").exists() else None
    held = [name for name in ("job.json", *_OF_A_JOB) if (folder / name).exists()]
    if held and not (isinstance(before, dict) and re.fullmatch("[0-9a-f]{16}", str(before.get("key")))):
        raise InputError(f"{folder} holds a {held[0]} that tsh did not put there. Move it, or give another folder.")
    if before and before["key"] == job["key"] and reads_hold(folder):
        return
    if before and "store" in before:
        for name in reversed(_CHECKPOINT):
            (folder / name).unlink(missing_ok=True)
    elif before:
        _move_job(folder, _aside(folder, before["key"]))
    write_json(folder / "job.json", job)
    for earlier in sorted(folder.parent.glob(f"{glob.escape(folder.name)}.{job['key']}*")):
        if "store" not in job and reads_hold(earlier):
            _move_job(earlier, folder)
            break


def _aside(folder: Path, key: str) -> Path:
    """A new folder beside it. One job may have been trained several times, on files that have changed."""
    names = (f"{folder.name}.{key}{f'-{number}' if number else ''}" for number in count())
    return next(place for place in map(folder.with_name, names) if not place.exists())


def _move_job(source: Path, target: Path) -> None:
    for name in (name for name in _OF_A_JOB if (source / name).exists()):
        target.mkdir(exist_ok=True)
        (source / name).rename(target / name)
    if not any(source.iterdir()):
        source.rmdir()
