"""A run: its settings and data, and the verbs of a notebook: benchmark, fit, score, compute, save and read."""

import os
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from tsh._errors import InputError, check_name
from tsh._files import digest, notices, project_root
from tsh.analysis.needles import needle_bins, needle_results
from tsh.benchmark.authors.reading import open_files
from tsh.benchmark.generate import checked_tasks, generate
from tsh.benchmark.store import FILE, Benchmark
from tsh.cache.identity import identity
from tsh.cache.store import Store
from tsh.data.cohort import Cohort
from tsh.load import load_benchmark, load_cohort
from tsh.models.chat.model import ChatModel
from tsh.models.chat.rationales import endpoint_rationales
from tsh.models.config import Trainable
from tsh.models.language.config import ModelConfig
from tsh.models.language.examples import training_rows
from tsh.run import asking, fitting, record, scores
from tsh.run.results import Results, data_of, write_parquet
from tsh.run.settings import Settings
from tsh.tables import NO_MATHS
from tsh.tasks import TASKS

COMMITTED = "laptop"
_BENCHMARK_SETTINGS = {"contexts", "sizes", "seed", "preset", "difficulty", "stitch"}
_DATA_NAMES = {
    "simulated": "SIMULATED data",
    "selfback": "selfBACK recordings",
    "capture24": "Capture-24 recordings",
    "wisdm": "WISDM recordings",
    "csv": "user-supplied recordings",
}


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    profile: str
    settings: Settings
    root: Path = field(default_factory=project_root)
    data: Path | None = None
    from_run: str | None = None
    model: str | None = None  # module:name
    files: Path | None = None  # a benchmark in the authors' layout, in place of generated samples
    parameters: dict[str, Any] = field(default_factory=dict)  # as they were given
    by_make: bool = False
    ecg: Path | None = None  # MIT-BIH, for the study of natural events
    opened: float = field(default_factory=time.monotonic)
    trained: dict[str, int] = field(default_factory=dict)  # the seconds that each of its checkpoints took

    def __repr__(self) -> str:
        lengths = ", ".join(f"{seconds:g}" for seconds in self.settings.contexts)
        kind = f"profile {self.profile}, preset {self.settings.preset}"
        return f"Run {self.name} ({kind}): {self.data_label}; contexts of {lengths} s"

    @property
    def build(self) -> Path:
        return self.root / "build" / self.name

    @cached_property
    def store(self) -> Store:
        return Store(self.root / "build" / ".store")

    @property
    def identity(self) -> list[Any]:
        return [self.settings, self.cohort, self.from_run]

    @cached_property
    def data_label(self) -> str:
        if self.settings.dataset == "saved":
            name = "simulated" if self.cohort.name.startswith("simulated") else self.cohort.name
            return _DATA_NAMES.get(name, _DATA_NAMES["csv"])
        if not self.files:
            return _DATA_NAMES[self.settings.dataset]
        return ", ".join(filter(None, [_DATA_NAMES.get(self.cohort.name), "benchmark files in the authors' layout"]))

    @property
    def tasks(self) -> list[str]:
        return [task.name for task in checked_tasks(self.settings.tasks)]

    @property
    def studies_own_events(self) -> bool:
        """Whether notebook 16 takes this run's cohort in place of an ECG."""
        return self.settings.dataset == "saved" and not self.ecg and bool(self.cohort.background)

    @property
    def seeds(self) -> list[int]:
        """Of the trainings."""
        return self.settings.seeds or [self.settings.seed]

    @property
    def study_seeds(self) -> dict[int, str]:
        """Those of the studies that `trainings` repeats, each with what it adds to a model's name."""
        settings = self.settings
        first, *others = settings.seeds or [(settings.seed + k) % 2**32 for k in range(settings.trainings)]
        return {first: ""} | {seed: f"-seed{seed}" for seed in others}

    @property
    def own_models(self) -> dict[str, ModelConfig | ChatModel | str]:
        """Those of `models:`, and that of MODEL, whose colon keeps its name apart from ours."""
        module, _, function = str(self.model).rpartition(":")
        given = {f"{Path(module).name.removesuffix('.py')}:{function}": self.model} if self.model else {}
        return self.settings.own_models() | given

    @property
    def settings_digest(self) -> str:
        return digest(self.settings.model_dump(), self.from_run, self.model)

    @cached_property
    def results(self) -> Results:
        """It writes its own folder; or, as the committed run outside make, it reads that and writes a scratch one."""
        folder = self.root / "figures" / self.name
        if self.name == COMMITTED:
            return Results(folder) if self.by_make else Results(self.build / "scratch", fallback=folder)
        return Results(folder, earlier=self.build / "earlier-figures", inputs={"settings": self.settings_digest})

    @cached_property
    def cohort(self) -> Cohort:
        settings = self.settings
        cohort = (
            self.bench.cohort if self.files else load_cohort(settings.dataset, self.data, **settings.dataset_options)
        )
        self.results.inputs["data"] = cohort.hash
        if self.name == COMMITTED and data_of(self.root / "figures" / COMMITTED) not in (None, cohort.hash):
            print("The committed results are from another copy of the data. Rerun them all.", file=notices())
        return cohort

    @cached_property
    def bench(self) -> Benchmark:
        """The benchmark of this run's settings."""
        if self.files:
            bench: Benchmark = open_files(self.files, self.settings.contexts, self.settings.tasks)
            self.results.inputs["samples"] = bench.fingerprint(bench.table.id)
        else:
            bench = self.benchmark()
        with FileLock(self.build / "samples.lock"):
            (self.build / "samples" / FILE).unlink(missing_ok=True)  # `save` would refuse to replace a damaged one
            bench.save(self.build / "samples")
        return bench

    def benchmark(self, **changes: Any) -> Benchmark:
        """With some arguments of `tsh.generate` changed. The run's `difficulty` is for its own preset alone."""
        options = self.settings.model_dump(include=_BENCHMARK_SETTINGS)
        if changes.get("preset", options["preset"]) != options["preset"]:
            options["difficulty"] = {}
        tasks = checked_tasks(changes.pop("tasks", self.settings.tasks))
        options["difficulty"] = {
            key: value
            for key, value in options["difficulty"].items()
            if not isinstance(value, dict) or key in (*TASKS, *(task.name for task in tasks))
        }
        cohort = changes.pop("cohort", None) or self.cohort
        options |= changes
        inputs = {"work": "samples", "settings": options, "from": identity(generate, cohort, tasks)}
        folder = self.store.do(inputs, lambda folder: generate(cohort, tasks=tasks, **options).save(folder))
        return load_benchmark(folder, cohort, tasks=tasks)

    def can_fit(self, name: str) -> bool:
        """A run that borrows its checkpoints may have none of this name."""
        return not self.from_run or (self.root / "build" / self.from_run / "models" / name).exists()

    def is_fitted(self, name: str, config: Trainable) -> bool:
        """Whether `fit` would return without training."""
        if self.from_run:
            return self.can_fit(name)
        rationales = self.rationales(config, self.bench)
        return self.store.has(fitting.training_inputs(config, self.bench, self.seeds[0], rationales))

    def fit(
        self, name: str, config: Trainable, bench: Benchmark | None = None, seed: int | None = None
    ) -> fitting.Fitted:
        """The checkpoint in build/<run>/models/<name>: trained now, found in the store, or that of `from_run`.

        Without `seed` it is of the run's first seed, and `score` adds the others.
        """
        bench, name = self.bench if bench is None else bench, checked_name(name, "model")
        folder = self.root / "build" / (self.from_run or self.name) / "models" / name
        if self.from_run:
            fitted = fitting.borrow(folder, config, bench)
        else:
            first, rationales = self.seeds[0] if seed is None else seed, self.rationales(config, bench)
            fitted = fitting.fit(self.store, folder, config, bench, first, rationales, self.settings)
        if fitted.history:
            self.trained[name] = round(fitted.history[-1]["train_runtime"])
            self.results.written.add(folder / "model.safetensors")
        return replace(fitted, repeated=seed is None)

    def each_seed(self, model: Any) -> dict[int, Any]:
        """The model that `fit` gave, and the same of each further seed. Any other model stands alone."""
        if isinstance(model, dict):  # a study has trained its own seeds
            return model
        models = {self.seeds[0]: model}
        for seed in self.seeds[1:] if isinstance(model, fitting.Fitted) and model.repeated else ():
            again = self.fit(f"{model.folder.name}-seed{seed}", model.config, model.bench, seed)
            models[seed] = replace(again, timelines=model.timelines)
        return models

    def rationales(self, config: Trainable, bench: Benchmark) -> dict[str, str]:
        """Those of the endpoint, if the run uses one. Benchmark files bring their own, and windows need none."""
        if (
            self.settings.rationales != "endpoint"
            or self.files
            or not bench.tasks
            or not isinstance(config, ModelConfig)
            or config.reads_events
        ):
            return {}
        written = endpoint_rationales(bench, list(training_rows(bench, config).id), self.settings.endpoint)
        return {sample_id: text or f"Answer: {bench[sample_id].answer}" for sample_id, text in written.items()}

    def ask(self, model: Any, bench: Benchmark) -> asking.Outputs:
        """Its outputs on the test samples. A model is what `fit` gives, a function, or `module:name` of one."""
        return asking.ask(self.store, model, bench)

    def score(
        self,
        name: str,
        model: Any,
        bench: Benchmark | None = None,
        control: bool | Iterable[str] = True,
        size: str | None = None,
    ) -> scores.Scored:
        """Its scores, and those of its `control`: "shuffled", or the listed ones of that and "swapped"."""
        bench, models, parts = self.bench if bench is None else bench, self.each_seed(model), []
        model, *_ = models.values()
        size = size or (model.size if isinstance(model, fitting.Fitted) else "user-supplied")
        controls = [*control] if isinstance(control, Iterable) else ["shuffled"] * control
        for kind in controls:
            check_name("control", kind, asking.CONTROLS)
        for kind in "", *controls:
            outputs = {seed: asking.ask(self.store, own, bench, kind) for seed, own in models.items()}
            parts.append(scores.score_outputs(f"{name}-{kind}" if kind else name, outputs, bench, model, size))
        rows, predictions = scores.joined(parts)
        return scores.Scored(rows[rows.status != asking.NOT_SWAPPED].reset_index(drop=True), predictions)

    def baselines(
        self, bench: Benchmark | None = None, names: Iterable[str] = tuple(asking.BASELINES)
    ) -> scores.Scored:
        """The scores of chance, blind and solver."""
        bench = self.bench if bench is None else bench
        outputs = {name: {0: asking.ask_baseline(self.store, name, bench)} for name in names}
        return scores.joined([scores.score_outputs(n, own, bench, None, "no network") for n, own in outputs.items()])

    def compute(self, function: Callable[..., pd.DataFrame], *arguments: Any) -> pd.DataFrame:
        """The table `function(*arguments)`, made again only if an argument, its code or a file it reads changes."""
        return self.store.compute(function, *arguments)

    def save(self, thing: Any, name: str, note: str = "", data: str | None = None) -> Any:
        """Put a table, scores, a figure or JSON among the results. A figure is labelled with its data and `note`."""
        if hasattr(thing, "savefig"):
            from tsh.printing import save_figure

            preset = "hardened preset" if self.settings.preset == "hardened" and not data else ""
            label = "; ".join(filter(None, [data or self.data_label, preset, note]))
            return save_figure(thing, self.results.path(name, ".svg"), self.results.path(name, ".pdf"), label)
        if isinstance(thing, scores.Scored):
            return self._save_scores(thing, name)
        self.results.write(thing, name)
        return thing if isinstance(thing, pd.DataFrame) else None

    def keep(self, predictions: pd.DataFrame, name: str) -> pd.DataFrame:
        """Put outputs that no figure needs in build/<run>/predictions."""
        write_parquet(predictions, self.build / "predictions" / f"{name}.parquet")
        return predictions

    def has(self, name: str) -> bool:
        return self.results.find(name) is not None

    def read(self, *names: str) -> Any:
        """What `save` wrote; several tables are joined. Scores saved as `x` are `retrieval/x` and `predictions/x`."""
        parts = [self.results.read(name) for name in names]
        return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)

    def show(self, notebook: str = "notebook") -> None:
        """Say which run the outputs below are from, in a box that `conclude` adds the answer to."""
        from IPython.display import display

        box = display(_boxed(self, "The answer appears here when the last cell has run."), display_id=True)
        vars(self)["_shown"] = os.environ.get("TSH_BY_MAKE") or notebook, box

    def conclude(self, name: str, finding: str) -> Any:
        """Show what a notebook found, here and at its top; keep it for the PDF; and record and say what was saved."""
        self.results.write(finding, name)
        if "_shown" in vars(self):
            notebook, box = vars(self)["_shown"]
            self._record(notebook)
            if box:  # a plain script has none
                box.update(_boxed(self, finding))
        folder = self.results.folder
        files = sorted(path.relative_to(folder).as_posix() for path in self.results.written if folder in path.parents)
        saved = f"This notebook saved {', '.join(files)} in {folder.relative_to(self.root)}/. There, run.json says how."
        return _boxed(self, finding, saved)

    def _record(self, notebook: str) -> None:
        seconds, commit = time.monotonic() - self.opened, record.commit_of(self.root)
        entry = {"commit": commit, "seconds": round(seconds), "work_seconds": round(seconds + self.store.saved_seconds)}
        files = sorted(path.relative_to(self.root).as_posix() for path in self.results.written)
        dataset = record.describe_cohort(self.cohort) if "cohort" in vars(self) else {}
        facts = {
            "run": self.name,
            "profile": self.profile,
            "from_run": self.from_run,
            "seed": self.settings.seed,
            "dataset": dataset | {"label": self.data_label},
            "commit": commit,
            "seconds": {notebook: entry["seconds"]},
            "notebooks": {notebook: entry | {"files": files}},
            "training_seconds": self.trained,
            "settings": self.settings.model_dump(),
        }
        record.add_to_record(self.results.folder, self.build / "record.lock", facts)

    def _save_scores(self, scored: scores.Scored, name: str) -> None:
        rows, predictions = scored
        self.results.write(rows, f"retrieval/{name}")
        self.results.write(predictions, f"predictions/{name}")
        for (model, preset), own in predictions.groupby(["model", "preset"]):
            label = (
                model if preset == self.settings.preset or preset not in ("paper", "hardened") else f"{model}-{preset}"
            )
            self.keep(own.drop(columns=["model", "preset"]), label)
        if not self.files:
            self.results.write(needle_results(self.compute(needle_bins, self.bench), predictions), f"needles/{name}")


def checked_name(name: Any, what: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", str(name)):
        raise InputError(f"{name!r} cannot name a {what}. Use letters, digits, dots, dashes and underscores.")
    return str(name)


def _boxed(run: Run, text: str, note: str = "") -> Any:
    from IPython.display import HTML

    style = "border-left: 4px solid #0072b2; padding: 0.3em 1em; max-width: 52em"
    heading = f"<p><b>{escape(repr(run))}.</b></p>"
    below = note and f"<p><small>{escape(note)}</small></p>"
    return HTML(f'<div class="{NO_MATHS}" style="{style}">{heading}<p>{escape(text)}</p>{below}</div>')
