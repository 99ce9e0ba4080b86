"""One run: its settings, its data, and the folders that it writes."""

import ast
import re
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from tsh._errors import InputError, check_name
from tsh._files import atomic, digest, write_text
from tsh.benchmark.authors import open_files
from tsh.benchmark.generate import generate
from tsh.benchmark.load import load_benchmark
from tsh.benchmark.store import Benchmark
from tsh.benchmark.windows import classification_benchmark
from tsh.data.cohort import Cohort
from tsh.data.load import load_cohort
from tsh.report.settings import PROFILES, Settings, load_settings

ROOT = Path(__file__).resolve().parents[2]
PARAMETERS = ("profile", "dataset", "data", "contexts", "settings", "from_run", "run", "preset", "model", "benchmark")
BENCHMARK_SETTINGS = ("contexts", "tasks", "sizes", "seed", "preset", "difficulty", "stitch")
_GENERATOR = ("haystack/*.py", "answers/*.py", "tasks/*.py", "benchmark/*.py")
_DATA_NAMES = {
    "simulated": "SIMULATED data",
    "selfback": "selfBACK recordings",
    "capture24": "Capture-24 recordings",
    "wisdm": "WISDM recordings",
    "csv": "user-supplied recordings",
}


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    profile: str
    settings: Settings
    data: Path | None = None
    from_run: str | None = None
    root: Path = ROOT
    model: str | None = None  # module:callable
    benchmark: Path | None = None  # files in the authors' layout, in place of generated samples

    def __repr__(self) -> str:
        lengths = ", ".join(f"{seconds:g}" for seconds in self.settings.contexts)
        kind = f"profile {self.profile}, preset {self.settings.preset}"
        return f"Run {self.name} ({kind}): {self.data_label}; contexts of {lengths} s"

    @property
    def build(self) -> Path:
        return self.root / "build" / self.name

    @property
    def figures(self) -> Path:
        return self.root / "figures" / self.name

    @property
    def data_label(self) -> str:
        if self.benchmark:
            return ", ".join(
                filter(None, [_DATA_NAMES.get(self.cohort.name), "benchmark files in the authors' layout"])
            )
        return _DATA_NAMES[self.settings.dataset]

    @property
    def asks_endpoint(self) -> bool:
        return self.settings.rationales == "endpoint" and not self.benchmark  # files bring their own

    @property
    def plain_name(self) -> str:
        """What the run would be called without its `model`."""
        return _default_name(self.profile, self.settings, self.from_run, None, self.benchmark)

    @cached_property
    def cohort(self) -> Cohort:
        if self.benchmark:
            return self.bench.cohort
        return load_cohort(self.settings.dataset, self.data, **self.settings.dataset_options)

    @cached_property
    def bench(self) -> Benchmark:
        if not self.benchmark:
            return self.retrieval("samples")
        bench = open_files(self.benchmark, self.settings.contexts, self.settings.tasks)
        (self.build / "samples" / "key").unlink(missing_ok=True)
        bench.save(self.build / "samples")  # for the processes that train
        return bench

    def bench_under(self, preset: str) -> Benchmark:
        return self.bench if preset == self.settings.preset else self.retrieval(self.samples_of(preset), preset)

    def samples_of(self, preset: str) -> str:
        return "samples" if preset == self.settings.preset else f"samples-{preset}"

    def retrieval(self, folder: str, preset: str | None = None, **changes: Any) -> Benchmark:
        """The run's benchmark with some arguments changed. Changes of difficulty are for its own preset alone."""
        options = self.settings.model_dump(include=set(BENCHMARK_SETTINGS)) | changes
        if preset not in (None, self.settings.preset):
            options |= {"preset": preset, "difficulty": {}}
        return self._stored(folder, generate, options)

    def windows(self, seconds: float) -> Benchmark:
        options = self.settings.classification.model_dump(include={"sizes", "stitched_sizes"})
        options |= {"seconds": seconds, "seed": self.settings.seed}
        return self._stored(windows_folder(seconds), classification_benchmark, options)

    def _stored(self, name: str, build: Callable[..., Benchmark], options: dict[str, Any]) -> Benchmark:
        """Built once for each cohort, set of options and state of the generator's code."""
        folder = self.build / name
        key = digest(self.cohort.hash, options, source_digest(*_GENERATOR))
        if (folder / "key").exists() and (folder / "key").read_text() == key:
            return load_benchmark(folder, self.cohort)
        bench = build(self.cohort, **options)
        (folder / "key").unlink(missing_ok=True)
        bench.save(folder)
        write_text(folder / "key", key)
        return bench

    def save_table(self, table: pd.DataFrame, name: str) -> pd.DataFrame:
        def as_text(value: Any) -> Any:  # a spreadsheet would run it as a formula
            return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value

        texts = {column: table[column].map(as_text) for column in table.select_dtypes(exclude="number")}
        write_text(self.figures / f"{name}.csv", table.assign(**texts).to_csv(index=False, float_format="%.6g"))
        return table

    def save_outputs(self, outputs: pd.DataFrame, name: str) -> None:
        with atomic(self.build / "predictions" / f"{name}.parquet") as temporary:
            outputs.to_parquet(temporary, index=False)

    def conclude(self, name: str, finding: str) -> Any:
        """Show what a notebook found, and keep it for the PDF."""
        from IPython.display import HTML

        write_text(self.figures / f"{name}.txt", finding + "\n")
        return HTML(f"<p><b>In this run, on {escape(self.data_label)}:</b> {escape(finding)}</p>")

    def save_figure(self, figure: Any, name: str, note: str = "", data: str | None = None) -> None:
        """Every figure says what data it shows."""
        preset = "hardened preset" * (self.settings.preset == "hardened")
        label = "; ".join(filter(None, [data or self.data_label, preset, note]))
        # The label moves the lower edge, so legends are pinned. A pinned legend is given no room: lay out first.
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for panel in figure.axes:  # the layout's last bits vary by process, and an SVG's ids are hashed from them
            panel.set_position([round(edge, 6) for edge in panel.get_position(original=True).bounds])
            panel.set_in_layout(True)
        for legend in figure.legends:
            legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
        figure.text(1, -0.015, label, ha="right", va="top", fontsize=7, color="0.35")
        with atomic(self.figures / f"{name}.svg") as temporary:
            figure.savefig(temporary, format="svg", bbox_inches="tight", metadata={"Date": None})


def open_study(
    profile: str = "quick",
    dataset: str | None = None,
    data: str | Path | None = None,
    contexts: Any = None,
    settings: Any = None,
    from_run: str | None = None,
    run: str | None = None,
    preset: str | None = None,
    model: str | None = None,
    benchmark: str | Path | None = None,
) -> Study:
    """The run that a notebook's parameters, or make's variables, describe."""
    _check_injected_parameters(PARAMETERS if benchmark else PARAMETERS[:-1])
    warnings.filterwarnings("ignore", "IProgress not found")  # our progress bars are text
    chosen = load_settings(profile, dataset, contexts, settings, preset)
    from_run = None if from_run is None else _checked_run_name(from_run)
    if benchmark and (dataset or data or preset):
        raise InputError("BENCHMARK brings its own samples. Leave out DATASET, DATA and PRESET.")
    own_name = _default_name(profile, chosen, from_run, model, benchmark)
    name = own_name if run is None else _checked_run_name(run)
    if (name.lower() in PROFILES and name != own_name) or name == from_run:
        raise InputError(f"These settings would overwrite the run {name}. Choose another RUN, or leave it out.")
    data, benchmark = (Path(place).expanduser().resolve() if place else None for place in (data, benchmark))
    return Study(name, profile, chosen, data, from_run, model=model or None, benchmark=benchmark)


def windows_folder(seconds: float) -> str:
    return f"windows-{seconds:g}s"


def cached_table(path: Path, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """The name of `path` must hold a digest of all that the table depends on."""
    if not path.exists():
        with atomic(path) as temporary:
            make().to_parquet(temporary)
    return pd.read_parquet(path)


def source_digest(*patterns: str) -> str:
    files = sorted(file for pattern in patterns for file in (ROOT / "tsh").glob(pattern))
    return digest([file.read_text(encoding="utf-8") for file in files])


def _default_name(profile: str, settings: Settings, from_run: str | None, model: str | None, benchmark: Any) -> str:
    if settings == load_settings(profile) and not (from_run or model or benchmark):
        return profile
    return f"{profile}-{digest(settings.model_dump(), from_run, model or None, bool(benchmark))[:6]}"


def _checked_run_name(name: Any) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", str(name)):
        raise InputError(f"{name!r} cannot name a run. Use letters, digits, dots, dashes and underscores.")
    return str(name)


def _check_injected_parameters(known: tuple[str, ...]) -> None:
    """Papermill only warns of a misspelt parameter, and goes on with the default."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not shell:
        return
    for cell in shell.user_ns["In"]:
        if cell.startswith("# Parameters\n"):
            for node in ast.walk(ast.parse(cell)):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    check_name("parameter", node.id, known if shell.user_ns.get(node.id) else PARAMETERS)
