"""The notebooks: their sources, which of them a target needs, and which must wait for others."""

from pathlib import Path
from typing import Any

from tsh._errors import check_name
from tsh.models.language.config import ModelConfig
from tsh.run.runs import COMMITTED, Run

GATHERER, ON_ECG = "11_scaling", "16_your_signal"
ON_FILES = ("05_flamingo", "06_itformer", "07_oracle", "13_authors_files")  # the others need recordings
_NOT_GATHERED = (
    "00_start",
    "01_data",
    "02_insertion",
    "04_rationales",
    "10_audit",
    "13_authors_files",
    "15_length",
    ON_ECG,
    "17_chat_models",
)
_AFTER = {  # it uses their models, or draws their results
    "09_segmenter": ("07_oracle",),
    "10_audit": ("09_segmenter",),
    "12_your_model": ("03_tasks", *ON_FILES[:3], "09_segmenter", "14_anchoring"),
    "13_authors_files": ON_FILES[:3],
    "14_anchoring": ON_FILES[:2],
}
# Started first, so that none of them is left to run alone at the end.
_LONGEST = ("07_oracle", "15_length", "08_classification", "05_flamingo", "06_itformer", "14_anchoring", "09_segmenter")


class NotebookError(Exception):
    """A cell failed. The message is its traceback."""


def notebooks_in(root: Path) -> list[str]:
    """By number, and the one that gathers the others' results last."""
    names = [path.stem for path in root.glob("notebooks/[0-9][0-9]_*.py")]
    return sorted(names, key=lambda name: (name == GATHERER, name))


def read_source(root: Path, name: str) -> Any:
    import jupytext  # a run that is up to date reads no notebook

    notebook = jupytext.read(root / "notebooks" / f"{name}.py")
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
        names = [name for name in names if name not in _NOT_GATHERED]
    elif target != "paper":
        names = ["07_oracle", target] if target == "09_segmenter" and run.name != COMMITTED else [target]
    unused = {name for name in ON_FILES[:3] if not trained_by(run, name)}
    unused |= set() if run.settings.segment else {"09_segmenter"}
    return [name for name in names if name == target or name not in unused]


def longest_first(names: list[str]) -> list[str]:
    return [name for name in dict.fromkeys([*_LONGEST, ON_ECG, *names]) if name in names]


def waits_for(name: str, others: list[str]) -> bool:
    """Whether a notebook must wait until some of these have ended."""
    return any(other != name and (name == GATHERER or other in _AFTER.get(name, ())) for other in others)


def trained_by(run: Run, notebook: str) -> dict[str, ModelConfig]:
    names = [name for name in run.settings.train if name.partition("-")[0] == notebook[3:]]
    return {name: run.settings.model(name) for name in names}
