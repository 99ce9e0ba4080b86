"""The notebooks: their sources, which of them a target needs, and the language models that each trains."""

from pathlib import Path
from typing import Any

from tsh._errors import check_name
from tsh.models.language.config import ModelConfig
from tsh.run.runs import COMMITTED, Run

GATHERER, ON_ECG = "11_scaling", "16_your_signal"
ON_FILES = ("05_flamingo", "06_itformer", "07_oracle", "13_authors_files")  # the others need recordings
_GATHERED = ("03_tasks", *ON_FILES[:3], "08_classification", "09_segmenter", "12_your_model", "14_anchoring", GATHERER)
WITH_OWN_MODELS = ("08_classification", "12_your_model", "13_authors_files")


def notebooks_in(root: Path) -> list[str]:
    """By number, and the one that gathers the others' results last."""
    names = [path.stem for path in root.glob("notebooks/[0-9][0-9]_*.py")]
    return sorted(names, key=lambda name: (name == GATHERER, name))


def source_of(root: Path, name: str) -> Path:
    return root / "notebooks" / f"{name}.py"


def read_source(root: Path, name: str) -> Any:
    import jupytext  # a run that is up to date reads no notebook

    notebook = jupytext.read(source_of(root, name))
    notebook.metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"  # random ids would make every rerun a change
    return notebook


def needed(run: Run, target: str) -> list[str]:
    names = notebooks_in(run.root)
    if run.files:
        check_name("target for BENCHMARK", target, ("paper", *ON_FILES))
        names = list(ON_FILES) if target in ("paper", ON_FILES[-1]) else [target]
    elif target == GATHERER and run.name != COMMITTED:
        names = [name for name in names if name in _GATHERED]
    elif target != "paper":
        names = ["07_oracle", target] if target == "09_segmenter" and run.name != COMMITTED else [target]
    unused = {name for name in ON_FILES[:3] if not models_of(run, name)}
    unused |= set() if run.settings.segment else {"09_segmenter", "18_event_reader"}
    unused |= set() if run.can_fit(f"event-reader-{run.seeds[0]}") else {"18_event_reader"}
    return [name for name in names if name == target or name not in unused]


def models_of(run: Run, notebook: str) -> dict[str, ModelConfig]:
    """Those of retrieval. The studies' further models are made of these."""
    if notebook == (ON_FILES[-1] if run.files else "12_your_model"):
        return {name: config for name, config in run.own_models.items() if isinstance(config, ModelConfig)}
    if notebook == "14_anchoring":
        return {name: config for name, config in run.settings.anchored_models().items() if run.can_fit(name)}
    return {name: run.settings.model(name) for name in run.settings.train if name.partition("-")[0] == notebook[3:]}
