"""A run: its settings and data, and the verbs of a notebook: benchmark, fit, score, compute, save and read."""

import ast
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from tsh._errors import InputError, check_name
from tsh._files import digest, file_digest, notices, project_root, read_json, write_text
from tsh._imports import forget_edited_modules
from tsh.analysis.needles import needle_bins, needle_results
from tsh.benchmark.authors.reading import open_files
from tsh.benchmark.generate import checked_tasks, generate
from tsh.benchmark.store import FILE, Benchmark
from tsh.cache.identity import identity
from tsh.cache.store import stored, stored_table
from tsh.data.cohort import Cohort
from tsh.load import load_benchmark, load_cohort
from tsh.models.chat.model import ChatModel
from tsh.models.chat.rationales import endpoint_rationales
from tsh.models.config import Trainable
from tsh.models.language.config import ModelConfig
from tsh.models.language.examples import training_rows
from tsh.run import asking, fitting, journal, scores
from tsh.run.launch import Launcher
from tsh.run.results import Results, inputs_of, write_parquet
from tsh.run.settings import PROFILES, Settings, default_name, load_settings
from tsh.tasks import TASKS

PARAMETERS = ("profile", "dataset", "data", "contexts", "settings", "from_run", "run", "preset", "model")
EXTRA_PARAMETERS = ("benchmark", "ecg")  # only some notebooks have these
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

    def __repr__(self) -> str:
        lengths = ", ".join(f"{seconds:g}" for seconds in self.settings.contexts)
        kind = f"profile {self.profile}, preset {self.settings.preset}"
        return f"Run {self.name} ({kind}): {self.data_label}; contexts of {lengths} s"

    @property
    def build(self) -> Path:
        return self.root / "build" / self.name

    @property
    def store(self) -> Path:
        return self.root / "build" / ".store"

    @property
    def identity(self) -> list[Any]:
        return [self.settings, self.cohort, self.from_run]

    @property
    def data_label(self) -> str:
        if not self.files:
            return _DATA_NAMES[self.settings.dataset]
        return ", ".join(filter(None, [_DATA_NAMES.get(self.cohort.name), "benchmark files in the authors' layout"]))

    @property
    def tasks(self) -> list[str]:
        return [task.name for task in checked_tasks(self.settings.tasks)]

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
        """Only make writes to the committed run's folder."""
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
        if self.name == COMMITTED and self.data_of(COMMITTED) not in (None, cohort.hash):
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
        _save_unless_equal(bench, self.build / "samples")
        return bench

    def data_of(self, name: str) -> str | None:
        """The hash of the cohort that a run's results are from."""
        folder = self.root / "figures" / name
        if name == COMMITTED and (folder / "run.json").exists():
            return read_json(folder / "run.json")["dataset"]["hash"]
        return inputs_of(folder).get("data")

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
        folder = stored(self.store, inputs, lambda folder: generate(cohort, tasks=tasks, **options).save(folder))
        return load_benchmark(folder, cohort, tasks=tasks)

    def can_fit(self, name: str) -> bool:
        """A run that borrows its checkpoints may have none of this name."""
        return not self.from_run or (self.root / "build" / self.from_run / "models" / name).exists()

    def fit(
        self, name: str, config: Trainable, bench: Benchmark | None = None, seed: int | None = None
    ) -> fitting.Fitted:
        """The checkpoint in build/<run>/models/<name>: trained now, found in the store, or that of `from_run`."""
        bench, name = self.bench if bench is None else bench, checked_name(name, "model")
        if self.from_run:
            return fitting.borrow(self.root / "build" / self.from_run / "models" / name, config, bench)
        folder, rationales = self.build / "models" / name, self.rationales(config, bench)
        seed = self.settings.seed if seed is None else seed
        return fitting.fit(self.store, folder, config, bench, seed, rationales, Launcher(self.settings))

    def rationales(self, config: Trainable, bench: Benchmark) -> dict[str, str]:
        """Those of the endpoint, if the run uses one. Benchmark files bring their own, and windows need none."""
        if (
            self.settings.rationales != "endpoint"
            or self.files
            or not bench.tasks
            or not isinstance(config, ModelConfig)
        ):
            return {}
        written = endpoint_rationales(bench, list(training_rows(bench, config).id), self.settings.endpoint)
        return {sample_id: text or f"Answer: {bench[sample_id].answer}" for sample_id, text in written.items()}

    def side_by_side(self, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """`work(item)` for each item. Where the calls fit small models, those share the cores."""
        return Launcher(self.settings).side_by_side(work, items)

    def ask(self, model: Any, bench: Benchmark) -> asking.Outputs:
        """Its outputs on the test samples. A model is what `fit` gives, a function, or `module:name` of one."""
        return asking.ask(self.store, model, bench)

    def score(
        self, name: str, model: Any, bench: Benchmark | None = None, control: bool = True, size: str | None = None
    ) -> scores.Scored:
        """Its scores, and those of its `control`: the same model, given other samples' signals."""
        bench, parts = self.bench if bench is None else bench, []
        size = size or (model.size if isinstance(model, fitting.Fitted) else "user-supplied")
        for label in (name, f"{name}-shuffled") if control else (name,):
            outputs = asking.ask(self.store, model, bench, shuffle=label != name)
            parts.append(scores.score_outputs(label, outputs, bench, model, size))
        return scores.joined(parts)

    def baselines(
        self, bench: Benchmark | None = None, names: Iterable[str] = tuple(asking.BASELINES)
    ) -> scores.Scored:
        """The scores of chance, blind and solver."""
        bench = self.bench if bench is None else bench
        outputs = {name: asking.ask_baseline(self.store, name, bench) for name in names}
        return scores.joined([scores.score_outputs(n, own, bench, None, "no network") for n, own in outputs.items()])

    def compute(self, function: Callable[..., pd.DataFrame], *arguments: Any) -> pd.DataFrame:
        """The table `function(*arguments)`, made again only if an argument or the code that it reaches has changed."""
        inputs = {"work": function.__name__, "from": identity(function, arguments)}
        return stored_table(self.store, inputs, lambda: function(*arguments))

    def save(self, thing: Any, name: str, note: str = "", data: str | None = None) -> Any:
        """Put a table, scores, a figure or JSON among the results. A figure is labelled with its data and `note`."""
        if hasattr(thing, "savefig"):
            from tsh.printing import save_figure

            preset = "hardened preset" if self.settings.preset == "hardened" and not data else ""
            label = "; ".join(filter(None, [data or self.data_label, preset, note]))
            return save_figure(thing, self.results.path(name, ".svg"), self.results.path(name, ".pdf"), label)
        if isinstance(thing, scores.Scored):
            return self._save_scores(thing, name)
        if name.startswith("predictions/"):
            return write_parquet(thing, self.results.path(name, ".parquet"))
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

    def show(self, notebook: str = "") -> None:
        """Say which run the outputs below are from, in a box that `conclude` adds the answer to."""
        from IPython.display import display

        vars(self)["_box"] = display(
            self._boxed("The answer appears here when the last cell has run."), display_id=True
        )

    def conclude(self, name: str, finding: str) -> Any:
        """Show what a notebook found, here and at its top, and keep it for the PDF."""
        self.results.write(finding, name)
        if box := vars(self).get("_box"):
            box.update(self._boxed(finding))
        return self._boxed(finding)

    def _boxed(self, text: str) -> Any:
        from IPython.display import HTML

        style = "border-left: 4px solid #0072b2; padding: 0.3em 1em; max-width: 52em"
        return HTML(f'<div style="{style}"><p><b>{escape(repr(self))}.</b></p><p>{escape(text)}</p></div>')

    def _save_scores(self, scored: scores.Scored, name: str) -> None:
        rows, predictions = scored
        self.results.write(rows, f"retrieval/{name}")
        write_parquet(predictions, self.results.path(f"predictions/{name}", ".parquet"))
        for (model, preset), own in predictions.groupby(["model", "preset"]):
            label = (
                model if preset == self.settings.preset or preset not in ("paper", "hardened") else f"{model}-{preset}"
            )
            self.keep(own.drop(columns=["model", "preset"]), label)
        if not self.files:
            self.results.write(needle_results(self.compute(needle_bins, self.bench), predictions), f"needles/{name}")


def open_run(
    profile: str = "quick",
    dataset: str | None = None,
    data: str | Path | None = None,
    contexts: Any = None,
    settings: Any = None,
    from_run: str | None = None,
    run: Any = None,
    preset: str | None = None,
    model: str | None = None,
    benchmark: str | Path | None = None,
    ecg: str | Path | None = None,
) -> Run:
    """The run that a notebook's parameters, or make's variables, describe."""
    run = run.parameters.get("run") if isinstance(run, Run) else run  # a cell that is run twice passes its own result
    data, benchmark, ecg = _found(data), _found(benchmark), _found(ecg)
    settings = _found(settings) if isinstance(settings, str | Path) else settings
    given = profile, dataset, data, contexts, settings, from_run, run, preset, model, benchmark, ecg
    parameters = {
        name: value for name, value in zip(PARAMETERS + EXTRA_PARAMETERS, given, strict=True) if value is not None
    }
    _check_injected_parameters((*PARAMETERS, *parameters))
    forget_edited_modules()  # so that Run All imports the user's files as they are now
    warnings.filterwarnings("ignore", "IProgress not found")  # our progress bars are text
    chosen = load_settings(profile, dataset, contexts, settings, preset)
    from_run = None if from_run is None else checked_name(from_run, "run")
    if benchmark and (dataset or data or preset):
        raise InputError("BENCHMARK brings its own samples. Leave out DATASET, DATA and PRESET.")
    if model and not isinstance(model, str):
        raise InputError("The parameter model is a text, like my_module:answer. Give a function itself to run.score.")
    own_name = default_name(profile, chosen, from_run, model or None, bool(benchmark))
    name = own_name if run is None else checked_name(run, "run")
    if (name.lower() in PROFILES and name != own_name) or name == from_run:
        raise InputError(f"These settings would overwrite the run {name}. Choose another RUN, or leave it out.")
    data, benchmark, ecg = (Path(place) if place else None for place in (data, benchmark, ecg))
    by_make = bool(os.environ.get("TSH_BY_MAKE"))
    return Run(
        name, profile, chosen, project_root(), data, from_run, model or None, benchmark, parameters, by_make, ecg
    )


def checked_name(name: Any, what: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", str(name)):
        raise InputError(f"{name!r} cannot name a {what}. Use letters, digits, dots, dashes and underscores.")
    return str(name)


def _found(place: str | Path | None) -> str | None:
    """A kernel runs in its notebook's folder, and make in the project's. A path may start from either."""
    if not place:
        return None
    path = Path(place).expanduser()
    return str((path if path.exists() or not (project_root() / path).exists() else project_root() / path).resolve())


def _save_unless_equal(bench: Benchmark, folder: Path) -> None:
    def key() -> str:
        return digest(identity(bench), (folder / FILE).exists() and file_digest(folder / FILE))

    with FileLock(folder.with_suffix(".lock")):
        saved = (folder / "key").exists() and (folder / "key").read_bytes() == key().encode()
        if "folder" in bench.settings or not saved:
            (folder / FILE).unlink(missing_ok=True)  # `save` would refuse to replace a damaged one
            bench.save(folder)
            write_text(folder / "key", key())
    journal.note(wrote=folder / FILE)


def _check_injected_parameters(known: tuple[str, ...]) -> None:
    """Papermill only warns of a misspelt parameter, and goes on with the default."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not shell:
        return
    for cell in shell.user_ns["In"]:
        if cell.startswith("# Parameters\n"):
            for node in ast.walk(ast.parse(cell)):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    check_name(
                        "parameter", node.id, known if shell.user_ns.get(node.id) else PARAMETERS + EXTRA_PARAMETERS
                    )
