"""Gets a checkpoint: from the store, from another run, or by training it."""

import filecmp
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

from tsh._errors import InputError, check_whole
from tsh._files import atomic, digest, file_digest, read_json, write_json
from tsh._imports import import_named, name_of
from tsh.benchmark.evaluate import Model
from tsh.benchmark.sample import Problem
from tsh.benchmark.store import Benchmark
from tsh.cache.identity import Named, identity
from tsh.cache.store import is_done, place_of, stored
from tsh.data.cohort import Cohort, find_cohort
from tsh.haystack.timeline import Segment
from tsh.models.config import Trainable
from tsh.models.language.config import BUILTIN, ModelConfig
from tsh.models.language.examples import training_rows
from tsh.run.journal import note
from tsh.run.launch import Launcher
from tsh.run.released import adopts

OVER_BUDGET = "outside the profile's budget"
_CHECKPOINT = ("model.safetensors", "settings.json")  # in the order that they are written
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

    def __call__(self, problems: list[Problem]) -> Sequence[str]:
        return self.model(problems)

    @cached_property
    def model(self) -> Model:
        if self.status != "ok":
            raise InputError(f"{self.folder.name} was not trained: {self.status}.")
        if not isinstance(self.config, ModelConfig):
            return import_named(self.config.loader)(self.folder, self.bench)
        model = import_named(self.config.loader)(self.folder, self.bench, self.config.architecture)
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
        now = {"rate": self.bench.cohort.rate, "preset": self.bench.settings["preset"]}
        other = [
            f"; trained at {name} {self.record[name]}" for name in now if self.record.get(name, now[name]) != now[name]
        ]
        if (self.record["config"].get("encoder", {}).get("anchoring") or {}).get("teaching_steps"):
            other.insert(0, "; encoder taught from timelines")
        return f"{origin}, {self.record['parameters'] / 1e6:,.2f} M parameters{''.join(other)}"

    @cached_property
    def identity(self) -> list[Any]:
        """All that its outputs depend on, but the samples."""
        files = [file_digest(self.folder / name) for name in _CHECKPOINT] if self.record else [self.status]
        code = [Named(self.config.loader), *_parts_of(self.config), self.bench.own_tasks]
        return [files, getattr(self.config, "scoring", None), code]


def train(config: Trainable, bench: Benchmark, folder: str | Path, seed: int) -> Fitted:
    """In this process, into the caller's folder."""
    if not isinstance(config, Trainable):
        raise InputError(f"train takes the settings that tsh.model_config gives, not {config!r}.")
    if status := _why_not(config, bench):
        raise InputError(f"Nothing to train on: {status}. Generate train and val samples within the model's `longest`.")
    folder, seed = Path(folder).expanduser().resolve(), check_whole("seed", seed, 0, 2**32 - 1)
    if not (folder / "job.json").exists() and any((folder / name).exists() for name in _CHECKPOINT):
        raise InputError(f"{folder} holds a checkpoint that train did not make. Give another folder.")
    _claim(folder, {"key": digest(training_inputs(config, bench, seed, {})), "seed": seed})
    if not (folder / "settings.json").exists():
        _train_here(config, bench, folder, seed, {})
    if not (folder / "settings.json").exists():
        raise MemoryError("Every length ran out of memory. Lower training.batch, or set training.checkpointing.")
    fitted = Fitted(folder, config, bench)
    _ = fitted.identity, fitted.model  # read now: a later call may train into the same folder
    return fitted


def fit(
    store: Path, folder: Path, config: Trainable, bench: Benchmark, seed: int, rationales: dict, launcher: Launcher
) -> Fitted:
    """Train in the store, unless some run has; `folder` gets a copy of the checkpoint."""
    if status := _why_not(config, bench):
        return Fitted(folder, config, bench, status)
    inputs = training_inputs(config, bench, seed, rationales)
    place = place_of(store, inputs)
    if adopts(folder, place.name, config, bench, seed, rationales):
        return Fitted(folder, config, bench)

    def work(place: Path) -> bool:
        launcher.check(config)
        if launcher.can_name(config, bench):
            job = {"kind": name_of(type(config)), "config": config.model_dump(), "seed": seed, "tasks": launcher.tasks}
            shutil.rmtree(place / "samples", ignore_errors=True)  # a killed job's, which may be damaged
            bench.save(place / "samples")
            write_json(place / "job.json", job | {"benchmark": "samples", "rationales": rationales})
            launcher.launch(place, config, folder.name)
            shutil.rmtree(place / "samples")
        else:  # another process could not import a class or task from a cell
            _train_here(config, bench, place, seed, rationales)
        return (place / "settings.json").exists()

    _claim(folder, {"key": place.name, "store": os.path.relpath(place, folder), "seed": seed})
    if not is_done(stored(store, inputs, work)):
        return Fitted(folder, config, bench, "out of memory")
    for name in "training.log", *_CHECKPOINT:
        original, copy = place / name, folder / name
        if original.exists() and not (copy.exists() and filecmp.cmp(original, copy, shallow=False)):
            with atomic(copy) as temporary:
                shutil.copy2(original, temporary)
    note(wrote=folder / "settings.json")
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
    # A checkpoint from before `participants` was recorded names only its cohort.
    earlier = None if "participants" in record else find_cohort(record.get("cohort", ""))
    learnt = [*earlier.splits["train"], *earlier.splits["val"]] if earlier else record.get("participants", [])
    same_people = (earlier.name if earlier else record.get("dataset")) == cohort.name
    if same_people and (seen := sorted({*cohort.splits["test"]} & {*learnt})):
        raise InputError(f"{source} learnt from {', '.join(seen)}, whom this run tests. {remedy}")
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
        "start": _contents(start, "model.safetensors"),
        "code": identity(Named(config.trainer), type(bench), Cohort, _parts_of(config), bench.own_tasks),
    }


def _parts_of(config: Trainable) -> list[Any]:
    """What a model is made of that its settings only name."""
    if not isinstance(config, ModelConfig):
        return []
    encoder = Named(config.architecture) if isinstance(config.architecture, str) else config.architecture
    return [encoder, _contents(None if config.backbone == BUILTIN else config.backbone, "*")]


def _contents(folder: str | None, pattern: str) -> list[str]:
    return [file_digest(file) for file in sorted(Path(folder).glob(pattern)) if file.is_file()] if folder else []


def _why_not(config: Trainable, bench: Benchmark) -> str:
    if not {"train", "val"} <= {*bench.table.split}:
        return "no train or val samples"
    return "" if {"train", "val"} <= {*training_rows(bench, config).split} else OVER_BUDGET


def _train_here(config: Trainable, bench: Benchmark, folder: Path, seed: int, rationales: dict) -> None:
    with _ONE_AT_A_TIME:
        import_named(config.trainer)(config, bench, folder, seed, *([rationales] if rationales else []))


def _claim(folder: Path, job: dict[str, Any]) -> None:
    """Empty the folder of another job's files. Those that the store has no copy of are set aside, and can come back."""
    before = read_json(folder / "job.json") if (folder / "job.json").exists() else {}
    if before.get("key") == job["key"]:
        return
    aside, back = (folder.with_name(f"{folder.name}.{one.get('key', 'earlier')}") for one in (before, job))
    for name in *reversed(_CHECKPOINT), "training.log", "progress", "job.json":
        if "store" in before:
            (folder / name).unlink(missing_ok=True)
        elif (folder / name).exists():
            os.renames(folder / name, aside / name)
    write_json(folder / "job.json", job)
    for path in sorted(back.glob("*")):  # settings.json comes last
        os.renames(path, folder / path.name)
