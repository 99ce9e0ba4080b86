"""The order in which make executes notebooks, and what it executes again. The notebooks here are stand-ins."""

import json

import pytest

from tests.project import copy_project, make

OPENING = """# %% [markdown]
# # A title
#
# A question?

# %% tags=["parameters"]
profile = model = None

# %%
import time
from pathlib import Path
from tsh.run import open_run

run = open_run(profile, model=model)
run.show()
"""
pytestmark = pytest.mark.slow


def with_notebooks(folder, **cells):
    for path in (copy_project(folder) / "notebooks").glob("[0-9]*"):
        path.unlink()
    for name, cell in ({"_11_scaling": ""} | cells).items():
        (folder / "notebooks" / f"{name[1:]}.py").write_text(f"{OPENING}{cell}\nrun.conclude({name!r}, 'Found.')\n")
    return folder


def executed(project, *variables):
    lines = make(project, "11_scaling", "PROFILE=smoke", *variables).splitlines()
    return sorted(line.split()[1] for line in lines if line.startswith("Running "))


def test_a_notebook_waits_for_those_that_it_reads_from(tmp_path):
    cells = {"_07_oracle": "time.sleep(4)\nrun.save([1], 'a')", "_09_segmenter": "run.save(run.read('a'), 'b')"}
    assert len(executed(with_notebooks(tmp_path, **cells, _11_scaling="run.read('b')"))) == 3


def test_a_failure_shows_its_cell_and_is_executed_again(tmp_path):
    project = with_notebooks(tmp_path, _05_flamingo="1 / 0")
    for _ in range(2):
        printed = make(project, "11_scaling", "PROFILE=smoke", fails=True)
        assert "ZeroDivisionError" in printed and "05_flamingo.unfinished.ipynb" in printed
        assert "Running 11_scaling" not in printed


def test_kernels_listen_on_no_port_that_another_process_could_take_first(tmp_path):
    cell = "from ipykernel import get_connection_info\nassert get_connection_info(unpack=True)['transport'] == 'ipc'"
    assert executed(with_notebooks(tmp_path, _11_scaling=cell)) == ["11_scaling"]


def test_a_damaged_result_or_stamp_has_its_notebook_and_those_after_it_executed_again(tmp_path):
    cell = "run.save([*range(99)], '{}')"
    project = with_notebooks(tmp_path, _03_tasks=cell.format("a"), _05_flamingo=cell.format("b"))
    assert len(executed(project)) == 3 and executed(project) == []
    for path, name in ("figures/smoke/a.json", "03_tasks"), ("build/smoke/stamps/05_flamingo.json", "05_flamingo"):
        (project / path).write_bytes((project / path).read_bytes()[:40])
        assert executed(project) == [name, "11_scaling"]
    assert json.loads((project / "figures/smoke/a.json").read_text()) == [*range(99)]


def test_a_users_model_is_never_taken_to_be_up_to_date(tmp_path):
    project = with_notebooks(tmp_path, _03_tasks="", _12_your_model="")
    (project / "mine.py").write_text("def answer(problems): ...")
    assert len(executed(project, "MODEL=mine:answer")) == 3
    assert executed(project, "MODEL=mine:answer") == ["11_scaling", "12_your_model"]
