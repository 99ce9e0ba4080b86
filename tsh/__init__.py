"""TS-Haystack: hide short activities in long recordings, and ask models about them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsh._errors import InputError
from tsh.answers.answer import Answer
from tsh.benchmark.authors.export import export as _export
from tsh.benchmark.evaluate import evaluate, score, score_outputs
from tsh.benchmark.generate import generate
from tsh.benchmark.sample import Problem as _Problem
from tsh.benchmark.sample import Sample as _Sample
from tsh.benchmark.store import Benchmark as _Benchmark
from tsh.benchmark.suites import SUITES, leaderboard, results, suite
from tsh.benchmark.summary import compare, summarize
from tsh.data.own.arrays import make_cohort
from tsh.load import load_benchmark, load_cohort, load_model
from tsh.models.baselines import blind, chance, shuffled, solver, swapped
from tsh.models.chat.model import chat_model, inspect_task
from tsh.reply import ask
from tsh.tasks import TASKS
from tsh.tasks.task import Ambiguous, Task

if TYPE_CHECKING:
    from tsh.models.language.bridge import Bridge as Bridge
    from tsh.run.fitting import Fitted as _Fitted

__all__ = [
    "SUITES",
    "TASKS",
    "Ambiguous",
    "Answer",
    "InputError",
    "Task",
    "ask",
    "blind",
    "chance",
    "chat_model",
    "compare",
    "evaluate",
    "generate",
    "inspect_task",
    "leaderboard",
    "load_benchmark",
    "load_cohort",
    "load_model",
    "make_cohort",
    "model_config",
    "results",
    "score",
    "score_outputs",
    "shuffled",
    "solver",
    "suite",
    "summarize",
    "swapped",
    "train",
]


def model_config(name: str, profile: str = "quick", **changes: Any) -> Any:
    """A profile's settings for flamingo, oracle, scanner or the like, with changes like `training={"epochs": 2}`."""
    from tsh.run import settings

    return settings.model_config(name, profile, changes)


def train(config: Any, bench: _Benchmark, folder: str | Path, seed: int = 42) -> "_Fitted":
    """Train in this process, into `folder`, and return a model for `evaluate` that has a `history`.

    A stopped call resumes, and a finished one returns at once. If the settings, samples, seed or code have changed,
    the earlier checkpoint moves to a folder beside this one.
    """
    from tsh.run import fitting

    return fitting.train(config, bench, folder, seed)


def _plot(shown: _Sample | _Problem, output: str | None = None) -> Any:
    """The signal and the question, with a model's `output` if it is given. A sample adds its timeline and gold."""
    from tsh.excerpts import excerpt, plot_excerpt  # matplotlib is optional

    return plot_excerpt(excerpt(shown, output))


# The benchmark depends on neither the plots nor the authors' layout, so these methods are joined on here.
_Sample.plot = _Problem.plot = _plot
_Benchmark.export = _export


def __getattr__(name: str) -> Any:
    if name != "Bridge":  # it needs torch, so it is imported only when asked for, and `import *` leaves it out
        raise AttributeError(f"module 'tsh' has no attribute {name!r}")
    from tsh.models.language.bridge import Bridge

    return Bridge
