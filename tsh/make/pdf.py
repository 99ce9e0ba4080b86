"""Sets a run's PDF, from its result files and the record of how it was made."""

import json
from pathlib import Path
from typing import Any

import typst
from matplotlib import get_data_path

from tsh._errors import InputError
from tsh._files import atomic, project_root, write_text
from tsh.printing import latex_table
from tsh.run.record import installed_versions, read_record
from tsh.run.results import Results
from tsh.run.runs import Run, checked_name
from tsh.run.settings import load_settings

LOCK = "requirements.lock"  # written when a run is whole


def main(name: str) -> None:
    root = project_root()
    pins = (f"{package}=={version}\n" for package, version in installed_versions().items() if package != "tsh")
    write_text(root / "figures" / name / LOCK, "".join(pins))
    set_pdf(finished_run(root, name))


def finished_run(root: Path, name: str) -> Run:
    """As its record describes it."""
    folder = root / "figures" / checked_name(name, "run")
    if not (folder / LOCK).exists():
        finished = ", ".join(sorted(other.parent.name for other in root.glob(f"figures/*/{LOCK}"))) or "none"
        raise InputError(f"The run {name} has not been finished by `make paper`. Give RUN= one that has: {finished}.")
    record = read_record(folder)
    for setting in "folds", "fold_changes":  # in records of 771a0a3, and nothing is drawn from them
        record["settings"].get("length", {}).pop(setting, None)
    settings = load_settings(record["profile"], overrides=record["settings"])
    files = None if "01_data" in record["seconds"] else folder  # a run on BENCHMARK= has no recordings to show
    run = Run(name, record["profile"], settings, root, from_run=record["from_run"], files=files, by_make=True)
    vars(run).update(results=Results(folder), data_label=record["dataset"]["label"])
    return run


def pdf_path(run: Run) -> Path:
    return run.root / "paper" / f"{run.name}.pdf"


def set_pdf(run: Run) -> None:
    """Also writes each table of the PDF as LaTeX."""
    files = sorted(
        path for path in run.results.folder.glob("[!.]*.*") if path.suffix in (".csv", ".json", ".svg", ".txt")
    )
    configs = {name: run.settings.model(name) for name in ("flamingo", *run.settings.train)}
    configs |= run.settings.anchored_models()
    given: dict[str, Any] = {
        "files": [path.name for path in files],
        "settings": run.settings.model_dump(mode="json"),  # a record may be older than some of them
        "configs": {name: config.model_dump(mode="json") for name, config in configs.items()},
    }
    inputs = {"run": run.name, "given": json.dumps(given)}
    fonts = [Path(get_data_path(), "fonts/ttf")]  # those of the figures; the system's serve for other scripts
    source = run.root / "paper" / ("files.typ" if run.files else "main.typ")
    compiler = typst.Compiler(source, run.root, fonts, sys_inputs=inputs)  # type: ignore[arg-type]
    with atomic(pdf_path(run)) as temporary:
        compiler.compile(output=temporary, format="pdf", timestamp=0)
    for table in json.loads(compiler.query("<table>", field="value")):
        write_text(run.results.path(table["name"], ".tex"), latex_table(table["header"], table["body"]))
