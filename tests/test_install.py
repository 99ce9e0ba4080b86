"""The package alone, outside the checkout and without torch; and the project on its oldest libraries."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.project import ROOT, copy_project, run

PROGRAM = """
import importlib.util, tsh
assert "site-packages" in tsh.__file__ and not any(map(importlib.util.find_spec, ["torch", "inspect_ai"]))
bench = tsh.generate(tsh.load_cohort(participants=6, hours=0.5), [10], sizes={"train": 5, "test": 5})
bench.export("files")
files = tsh.load_benchmark("files")
solved = tsh.evaluate(tsh.solver(files), files, out="outputs.jsonl")
assert tsh.leaderboard({"solver": solved}, files).to_latex() and tsh.results("day-1", "blind").head().to_markdown()
print(tsh.summarize(solved).accuracy.min(), tsh.compare(solved, tsh.evaluate(tsh.blind(bench), bench)).n.iloc[-1])
"""
TRAINING = """
import torch, tsh
assert "site-packages" in tsh.__file__
class Mean(tsh.Bridge):
    prefix = 1
    def __init__(self, text_width, channels):
        super().__init__()
        self.layer = torch.nn.Linear(channels, text_width)
    def forward(self, signals, question, question_mask):
        return self.layer(torch.stack([signal.mean(0, keepdim=True) for signal in signals]))
bench = tsh.generate(tsh.load_cohort(participants=6, hours=0.5), [10], ["counting"], dict(train=5, val=2, test=10))
bench[0].plot()
model = tsh.train(tsh.model_config("flamingo", profile="smoke", encoder={"architecture": Mean}), bench, "model")
still = torch.tensor([0.0, 0, 1]).repeat(10_000, 1) + 0.01 * torch.randn(10_000, 3)
for name in "flamingo-anchored", "scanner":
    reply = tsh.ask(tsh.load_model(name), still, "Is there jogging in this recording?", rate=100)
    assert tsh.score("existence", "No.", reply.output).parsed and reply.plot()
print(len(tsh.evaluate(tsh.shuffled(model, bench), bench)))
"""


def test_the_package_imports_without_any_extra():
    extras = "pydantic yaml torch transformers safetensors matplotlib sklearn xgboost inspect_ai openai psutil"
    run(ROOT, sys.executable, "-c", f"import sys; sys.modules.update(dict.fromkeys({extras.split()})); import tsh")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_generates_and_scores_without_torch(tmp_path, source):
    def call(*command, cwd=tmp_path):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.run(command, cwd=cwd, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout

    copy, python = tmp_path / "project", tmp_path / "env/bin/python"
    shutil.copytree(ROOT / "tsh", copy / "tsh", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, copy)
    call(sys.executable, "-m", "venv", "env")
    if source == "wheel":
        call(python, "-m", "pip", "wheel", "-q", "--no-deps", copy)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        for step in "init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm a":
            call("git", *step.split(), cwd=copy)
        requirement = f"git+{copy.as_uri()}"
    call(python, "-m", "pip", "install", "-q", "--no-compile", requirement)
    assert call(python, "-c", PROGRAM).split() == ["1.0", "50"]
    if source == "wheel":  # the libraries of the extras are lent by the environment that runs the tests
        (site,) = tmp_path.glob("env/lib/*/site-packages")
        (site / "lent.pth").write_text(sysconfig.get_path("purelib"))
        assert call(python, "-c", TRAINING).split()[-1] == "10"


@pytest.mark.slow
def test_smoke_runs_on_the_lowest_versions_allowed(tmp_path):
    """On Linux this downloads torch's CUDA build, 3 GB, unless UV_TORCH_BACKEND=cpu is set."""
    project, python = copy_project(tmp_path), tmp_path / "env/bin/python"
    shutil.copy(ROOT / "pyproject.toml", project)
    run(project, sys.executable, "-m", "venv", "env")
    run(project, python, "-m", "pip", "install", "uv")
    lowest = "--resolution=lowest-direct", "--extra=models", "--extra=notebooks", "--extra=chat"
    run(project, python, "-m", "uv", "pip", "install", "--python", python, "-r", "pyproject.toml", *lowest)
    run(project, "make", f"PYTHON={python}", "paper", "PROFILE=smoke")
    assert {"typst==0.15.0", "numpy==2.0.0"} <= {*(project / "figures/smoke/requirements.lock").read_text().split()}
    shutil.rmtree(project / "env")  # pytest would keep its gigabytes
