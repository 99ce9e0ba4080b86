"""The docs' snippets and commands, run at a small size on the files that they name."""

import re
import shlex
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
import yaml
from pypdf import PdfReader

import tsh
from tests.files import own_rows, write_selfback, write_wisdm, zipped
from tests.project import ROOT, copy_project, make, run
from tsh.models.config import merged
from tsh.run.settings import load_settings
from tsh.tables import in_points

PAGES = {
    str(path.relative_to(ROOT)): path
    for path in (
        ROOT / "README.md",
        ROOT / "CHANGELOG.md",
        ROOT / "notebooks/README.md",
        *sorted(ROOT.glob("docs/*.md")),
    )
}
# Chat models download or cost money, so test_chat.py runs their section against a scripted server. The suites need
# the real selfBACK, so test_suites.py runs theirs.
ELSEWHERE = r"(?s)\n## (A chat model|Named test sets)\n.*?(?=\n## )"
TEXTS = {name: re.sub(ELSEWHERE, "", path.read_text()) for name, path in PAGES.items()}
BLOCKS = {name: re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL) for name, text in TEXTS.items()}
# PROFILE=full has a test of its own, with stand-ins for its backbones and its endpoint.
COMMANDS = dict.fromkeys(
    line.partition("  #")[0].strip()
    for blocks in BLOCKS.values()
    for language, text in blocks
    for line in text.splitlines()
    if language == "sh" and re.match(r"make (paper|plan|\d\d_)|.venv/bin/papermill", line) and "=full" not in line
)
del COMMANDS["make paper"]  # which is test_make.py's run
ACTIVITIES = ("sitting", "standing", "walking", "Café #1 $x$", "=stairs", "<b>run")
# Every notebook still runs, with one model of each kind and four tasks. test_make.py runs all of smoke's.
FEWER_MODELS = {
    "tasks": ["existence", "localization", "counting", "anomaly_detection"],
    "train": ["flamingo", "oracle"],
    **dict.fromkeys(("flamingo", "oracle"), {"scoring": {"new_tokens": 8}}),
    "segment": ["paper"],
    "classification": {"models": ["flamingo"]},
    "sweep": {"latents": []},
    "cost": {"contexts": [2.56, 10]},
    "anchored": {"models": ["flamingo"]},
    "length": {"contexts": [], "scans": [[10, 2]]},
    "day": {"tests": [[10, 2]]},
}


def write_mit_bih(folder, people=6, beats=200):
    import wfdb

    folder.mkdir()
    for person in range(111, 111 + people):
        rng = np.random.default_rng(person)
        rows, symbols = 300 * np.arange(1, beats + 1), rng.choice([*"NVA"], beats, p=[0.92, 0.05, 0.03])
        signal = rng.normal(0, 0.1, (rows[-1] + 300, 2))
        record = {"record_name": str(person), "write_dir": str(folder)}
        wfdb.wrsamp(fs=360, units=["mV"] * 2, sig_name=["V5", "MLII"], p_signal=signal, fmt=["16"] * 2, **record)
        wfdb.wrann(extension="atr", sample=rows, symbol=list(symbols), **record)
    return folder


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


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", PAGES[name].read_text()):
        target = PAGES[name].parent / file if file else PAGES[name]
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), file


def test_the_readmes_table_is_of_the_committed_run():
    columns = [("day-1", 100), ("day-1", 7200), ("day-1", 86400), ("paper-1", 100), ("paper-1", 7200)]
    rows = re.findall(r"^\| `([\w-]+)` \|[^|]*\|(.*)\|$", PAGES["README.md"].read_text(), re.MULTILINE)
    cells = [(model, *cell) for model, texts in rows for cell in zip(columns, texts.split("|"), strict=True)]
    cells = [(model, *column, float(text)) for model, column, text in cells if text.strip()]
    assert len(cells) > 20
    results = cache(tsh.results)
    for model, suite, seconds, stated in cells:
        ours = results(suite, model, every_seed=True)
        assert stated == pytest.approx(100 * ours.correct[ours.context_seconds == seconds].mean(), abs=0.051)


def test_the_readmes_differences_are_those_of_the_committed_run():
    text, files = " ".join(PAGES["README.md"].read_text().split()), ROOT.glob("figures/laptop/*_contrasts.csv")
    measured = {in_points(row) for file in files for row in pd.read_csv(file).itertuples()}
    quoted = re.findall(r"[−+][\d.]+ \([−+][\d.]+ to [−+][\d.]+\)", text)
    assert len(quoted) >= 4 and {*quoted} <= measured


def at_small_size(project, variables):
    """make's variables, with the smoke profile in place of theirs, and fewer models under their own settings."""
    given = dict(variable.split("=", 1) for variable in variables)
    if given.get("PROFILE") == "laptop":
        given["DATASET"] = "selfback"
    if given.get("DATASET") != "csv":  # its odd names of activities must get through every model and figure
        own = yaml.safe_load((project / given["SETTINGS"]).read_text()) if "SETTINGS" in given else {}
        (project / "fewer.yaml").write_text(yaml.safe_dump(merged(FEWER_MODELS, own)))
        given["SETTINGS"] = "fewer.yaml"
    if "FROM" in given:
        given["FROM"] = "earlier"
    return [f"{name}={value}" for name, value in (given | {"PROFILE": "smoke"}).items()]


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_runs_at_a_small_size(project, command):
    program, target, *rest = shlex.split(command)
    if program != "make":
        run(project, sys.executable, "-m", "papermill", target, *rest, "-p", "profile", "smoke")
        assert (project / rest[0]).exists()
        return
    if "FROM=" in command:
        make(project, target, *at_small_size(project, ["RUN=earlier"]))
    if "ECG=" in command and not (project / "mitdb").exists():
        zipped(write_mit_bih(project / "mitdb"))
    printed = make(project, target, *at_small_size(project, rest))
    if target == "paper":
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
        assert "ECG=" not in command or "MIT-BIH" in (project / "figures" / name / "natural.txt").read_text()
        assert "DATASET=csv" not in command or all(activity in text for activity in ACTIVITIES)


def test_the_notebooks_links_to_the_docs_lead_to_a_heading():
    sources = " ".join(path.read_text() for path in ROOT.glob("notebooks/*.py"))
    links = re.findall(r"\(\.\./(docs/[\w.-]+)#([\w-]+)\)", sources)
    assert links and all(anchor in anchors_of(PAGES[page]) for page, anchor in links)
