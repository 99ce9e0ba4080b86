"""TS-Haystack: hide short activities in long recordings, and ask models about them."""

from pathlib import Path

from tsh._errors import InputError
from tsh.benchmark.evaluate import Model as _Model
from tsh.benchmark.evaluate import evaluate, score, score_outputs
from tsh.benchmark.generate import generate
from tsh.benchmark.load import load_benchmark
from tsh.benchmark.store import Benchmark as _Benchmark
from tsh.benchmark.summary import compare, summarize
from tsh.data.load import load_cohort
from tsh.models.baselines import blind, chance, solver
from tsh.tasks import TASKS

__all__ = [
    "TASKS",
    "InputError",
    "blind",
    "chance",
    "compare",
    "evaluate",
    "generate",
    "load_benchmark",
    "load_cohort",
    "load_model",
    "score",
    "score_outputs",
    "solver",
    "summarize",
]


def load_model(folder: str | Path, bench: _Benchmark | None = None) -> _Model:
    """A checkpoint as a model for `evaluate`. An oracle needs `bench`, to read its true timelines."""
    from tsh.models.checkpoint import load_reader  # these bring in torch
    from tsh.models.segmenter.reader import load_segmenter
    from tsh.models.weights import read_checkpoint

    folder = Path(folder).expanduser()
    return load_segmenter(folder) if "habits" in read_checkpoint(folder)[0] else load_reader(folder, bench)
