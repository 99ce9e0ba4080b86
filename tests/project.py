"""Runs make, or a notebook, in a copy of the project."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import papermill
import pytest

from tsh.run import Run
from tsh.run.settings import load_settings

ROOT = Path(__file__).resolve().parent.parent


def slow(*values):
    """A case of a test that only `make test-all` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def run_in(root, **overrides):
    return Run(
        "test", "smoke", load_settings("smoke", overrides={"tasks": ["existence", "counting"], **overrides}), root
    )


def execute(project, notebook, **parameters):
    """As JupyterLab would: from the notebook's own folder."""
    with patch.dict(os.environ, PYTHONPATH=str(project)):  # its own tsh, whichever is installed
        return papermill.execute_notebook(notebook, None, parameters, cwd=project / "notebooks", progress_bar=False)


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def copy_project(folder):
    for name in "tsh", "notebooks", "paper":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.pdf", "__pycache__", ".*"))
    shutil.copy(ROOT / "Makefile", folder)
    return folder


def run(project, *command, fails=False):
    dropped = "MAKE", "MFLAGS", "OMP", "PYTHONDONTWRITEBYTECODE"  # without bytecode, each process compiles tsh again
    environment = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stderr[-3000:]
    return done.stdout + done.stderr


def make(project, *arguments, fails=False):
    return run(project, "make", f"PYTHON={sys.executable}", *arguments, fails=fails)
