"""What the notebooks stand on: a run's settings, and the few verbs that they call."""

from tsh.run.parameters import open_run
from tsh.run.runs import Run

__all__ = ["Run", "open_run"]
