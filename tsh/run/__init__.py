"""What the notebooks stand on: a run's settings, the store of expensive work, and its result files."""

from tsh.run.runs import Run, open_run

__all__ = ["Run", "open_run"]
