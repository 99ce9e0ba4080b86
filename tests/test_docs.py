"""The docs' snippets and commands, run at smoke size on the files that they name."""

import re
import shlex
import sys

import pandas as pd
import pytest
import yaml
from pypdf import PdfReader

from tests.files import own_rows, write_selfback, write_wisdm, zipped
from tests.project import ROOT, copy_project, make, run
from tsh.run.settings import load_settings

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
BLOCKS = {name: re.findall(r"```(\w+)\n(.*?)```", path.read_text(), re.DOTALL) for name, path in PAGES.items()}
del BLOCKS["chat.md"]  # its models download or cost money; test_chat.py runs it against a scripted server
# PROFILE=full has a test of its own, with stand-ins for its backbones and its endpoint.
COMMANDS = dict.fromkeys(
    line.partition("  #")[0].strip()
    for blocks in BLOCKS.values()
    for language, text in blocks
    for line in text.splitlines()
    if language == "sh" and re.match(r"make (paper|plan|\d\d_)|.venv/bin/papermill", line) and "=full" not in line
)
ACTIVITIES = ("sitting", "standing", "walking", "Café #1 $x$", "=stairs", "<b>run")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """With the files that the docs take as given, and those that their snippets write."""
    folder = copy_project(tmp_path_factory.mktemp("docs"))
    (folder / "recordings").mkdir()
    for person, rows in own_rows(ACTIVITIES, people=4, rows=800).groupby("participant"):
        rows.drop(columns="participant").to_csv(folder / "recordings" / f"{person}.csv", index=False)
    zipped(write_selfback(folder / "selfback"))
    zipped(write_wisdm(folder / "wisdm-dataset", people=4, rows=300))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.syspath_prepend(folder)
        for blocks in BLOCKS.values():
            names = {"__name__": "__main__"}
            for language, text in blocks:
                if named := re.match(r"# ([\w-]+\.(py|yaml))\n", text):
                    (folder / named[1]).write_text(text)
                if language == "python":
                    exec(text, names)
                elif language == "yaml":
                    load_settings("quick", overrides=yaml.safe_load(text))
    return folder


def test_the_snippets_run(project):
    assert all((project / name).exists() for name in ("my-benchmark", "my-export", "outputs.jsonl", "my_model.py"))


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", PAGES[name].read_text())
    assert not [target for target in targets if not (PAGES[name].parent / target).exists()]


def test_the_readmes_results_are_those_of_the_committed_run():
    results = pd.read_csv(ROOT / "figures/laptop/retrieval.csv").query("status == 'ok'")
    means = 100 * results.groupby(["model", "preset", "context_seconds"]).accuracy.mean()
    rows = re.findall(r"^\| `([\w-]+)`(, hardened)? \|[^|]*\|(.*)\|$", PAGES["README.md"].read_text(), re.MULTILINE)
    assert len(rows) > 5
    for model, hardened, cells in rows:
        measured = list(means[model, "hardened" if hardened else "paper"])
        assert [float(cell) for cell in re.findall(r"[\d.]+", cells)] == pytest.approx(measured, abs=0.051)


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_runs_at_smoke_size(project, command):
    smaller = command.replace("PROFILE=laptop", "DATASET=selfback").replace("FROM=quick", "FROM=smoke")
    program, *arguments = shlex.split(re.sub(r" PROFILE=\w+", "", smaller))
    if program != "make":
        run(project, sys.executable, "-m", "papermill", *arguments, "-p", "profile", "smoke")
        assert (project / arguments[1]).exists()
        return
    if "FROM=smoke" in arguments:
        make(project, "11_scaling", "PROFILE=smoke")
    printed = make(project, *arguments, "PROFILE=smoke")
    if arguments[0] == "paper":
        name = re.search(r"paper/(\S+)\.pdf is", printed)[1]
        results = pd.read_csv(project / "figures" / name / "retrieval.csv")
        assert {"solver", "flamingo", "oracle"} <= set(results.query("status == 'ok'").model)
        text = " ".join(page.extract_text() for page in PdfReader(project / "paper" / f"{name}.pdf").pages)
        assert ("my_model:answer" in text) == ("MODEL=" in command)
        if "SETTINGS=mine.yaml" in command:
            assert {"pooled", "pooled-shuffled", "mine"} <= set(
                results.query("task == 'longer' and status == 'ok'").model
            )
            assert "pooled" in set(pd.read_csv(project / "figures" / name / "classification.csv").model)
        assert "DATASET=csv" not in command or all(activity in text for activity in ACTIVITIES)
