"""The notebooks as a reader meets them: in a kernel that starts in their own folder."""

import ast
import json
import re
import shutil
from itertools import pairwise, product

import nbformat
import pandas as pd
import pytest

from tests.project import ROOT, copy_project, execute, files_in, run
from tsh.make.notebooks import ON_ECG, ON_FILES, notebooks_in, read_source
from tsh.run.parameters import PARAMETERS

NOTEBOOKS = notebooks_in(ROOT)


def exercises(notebook):
    """Each is worded "change `old` to `new`"."""
    return re.findall(r"[Cc]hange\s+`([^`]+)`\s+to\s+`([^`]+)`", notebook.cells[-1].source)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return copy_project(tmp_path_factory.mktemp("lab"))


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "figures/laptop", copy_project(tmp_path) / "figures/laptop")
    return tmp_path


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_committed_notebook_equals_its_source_and_has_the_parameters(name):
    source, committed = read_source(ROOT, name), nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    assert [(c.cell_type, c.source) for c in committed.cells] == [(c.cell_type, c.source) for c in source.cells]
    for notebook in source, committed:
        (cell,) = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
        names = tuple(line.targets[0].id for line in ast.parse(cell.source).body)
        assert names == PARAMETERS + ("benchmark",) * (name in ON_FILES) + ("ecg",) * (name == ON_ECG)
    text = json.dumps(committed)
    assert not re.search(r'"stderr"|"error"|/(home|tmp|root|work|Users)/\w+/', text)
    assert "image/png" in text and "The answer appears here" not in text


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_has_its_time_two_exercises_and_links_that_lead_somewhere(name):
    notebook = read_source(ROOT, name)
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert "Running time" in notebook.cells[0].source and "Next: " in notebook.cells[-1].source
    assert [code.count(old) for old, _ in exercises(notebook)] == [1, 1]
    assert all((ROOT / "notebooks" / target).exists() for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose))


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["laptop", "quick"])
def test_on_a_fresh_clone_the_committed_results_are_shown_and_left_alone(clone, profile):
    before = files_in(clone / "figures/laptop")
    shown = json.dumps(execute(clone, read_source(clone, "11_scaling"), profile=profile))
    assert "Run laptop" in shown and files_in(clone / "figures/laptop") == before
    redrawn = "build/laptop/scratch"
    for name in "retrieval", "claims", "table02":
        drawn, committed = (pd.read_csv(clone / folder / f"{name}.csv") for folder in (redrawn, "figures/laptop"))
        pd.testing.assert_frame_equal(drawn, committed, atol=0.05)


@pytest.mark.slow
def test_with_no_results_for_its_settings_the_gatherer_names_the_command(clone):
    with pytest.raises(Exception, match="make 11_scaling PROFILE=quick.*minutes"):
        execute(clone, read_source(clone, "11_scaling"), contexts=[7])


@pytest.mark.slow
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_the_exercises_run_as_written(project, name):
    notebook = read_source(project, name)
    for old, new in exercises(notebook):
        for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
            cell.source = cell.source.replace(old, new)
    assert "The answer appears here" not in json.dumps(execute(project, notebook, profile="smoke"))


@pytest.mark.slow
def test_the_grid_has_a_row_for_each_encoder_teaching_and_seed(project):
    arms = ["paper", "paper-taught", "no-timelines", "whole", "chronos", "chronos-taught", "paper-longer"]
    anchored = {"models": ["flamingo"], "ablation": {"arms": arms}}
    settings = {"trainings": 2, "tasks": ["existence", "counting"], "anchored": anchored}
    shown = execute(project, read_source(project, "14_anchoring"), profile="smoke", settings=settings, run="grid")
    rows = pd.read_csv(project / "figures/grid/factors.csv").set_index("arm")
    longer, rows = rows.loc["paper-longer"], rows.drop("paper-longer")
    wanted = product(["paper", "anchored", "chronos"], [False, True], [42, 43])
    assert sorted(zip(rows.encoder, rows.taught, rows.seed, strict=True)) == sorted(wanted)
    assert {*rows.n} == {8} and rows.shuffled.between(0, 1).all() and (rows.cpu_seconds >= 0).all()
    assert longer.examples == 5 * rows.examples["paper"].iloc[0] and "unexpected" not in json.dumps(shown)


@pytest.mark.slow
def test_a_task_and_an_encoder_from_cells_appear_beside_the_others(clone):
    for name in "03_tasks", "12_your_model", "11_scaling":
        execute(clone, read_source(clone, name), profile="smoke")
    table = pd.read_csv(clone / "figures/smoke/table02.csv")
    assert {"blind", "pooled-example", "pooled-example-shuffled", "odd-stretch"} <= set(table.Model)
    assert "First is longer" in set(table.Task)
    assert all(
        "pooled-example" in (clone / f"figures/smoke/{name}.svg").read_text() for name in ("figure02", "needles")
    )


@pytest.mark.slow
def test_an_example_task_is_no_model_so_the_gatherer_still_shows_the_committed_results(clone):
    execute(clone, read_source(clone, "03_tasks"), profile="smoke")
    assert "Run laptop" in json.dumps(execute(clone, read_source(clone, "11_scaling"), profile="smoke"))


@pytest.mark.slow
def test_the_gatherer_alone_scores_another_runs_checkpoints_at_a_new_length(clone):
    few = {"profile": "smoke", "settings": {"train": ["itformer"], "segment": []}}
    execute(clone, read_source(clone, "06_itformer"), run="first", **few)
    execute(clone, read_source(clone, "11_scaling"), run="second", from_run="first", contexts=[7], **few)
    rows = pd.read_csv(clone / "figures/second/retrieval.csv").query("status == 'ok'")
    assert {"blind", "itformer", "itformer-shuffled"} <= set(rows.model) and set(rows.context_seconds) == {7}


def test_the_three_paths_lead_through_every_notebook():
    paths = re.split(r"\n## ", (ROOT / "notebooks/README.md").read_text())[1:4]
    paths = [re.findall(r"^\| \[.*?\]\((\w+)\.ipynb", path, re.MULTILINE) for path in paths]
    assert sorted(sum(paths, [])) == sorted(NOTEBOOKS)[1:]
    for name, following in (pair for path in paths for pair in pairwise(path)):
        assert f"({following}.ipynb)" in read_source(ROOT, name).cells[-1].source.partition("Next: ")[2]


def test_in_the_lab_a_link_from_the_docs_leads_to_the_readers_own_copy(tmp_path):
    shutil.copytree(ROOT / "docs", copy_project(tmp_path) / "docs")
    copy = tmp_path / "lab/notebooks/03_tasks.ipynb"
    for _ in range(2):
        assert "root_dir=lab " in run(tmp_path, "make", "lab", "PYTHON=echo")
        with copy.open("a") as file:
            file.write("mine")
    assert copy.read_text().endswith("minemine") and "minemine" not in (tmp_path / "notebooks" / copy.name).read_text()
    assert [*(tmp_path / "lab/docs").glob("*.md")]  # whose links, to ../notebooks/, the browser resolves within lab/
