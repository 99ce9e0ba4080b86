"""Runs make in a copy of the project."""

import os
import shutil
import subprocess
import sys

from tsh.report.study import ROOT


def copy_project(folder):
    for name in "tsh", "notebooks", "paper":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.pdf", "__pycache__"))
    shutil.copy(ROOT / "Makefile", folder)
    return folder


def run(project, *command, fails=False):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stderr[-3000:]
    return done.stdout + done.stderr


def make(project, *arguments, fails=False):
    return run(project, "make", f"PYTHON={sys.executable}", *arguments, fails=fails)
