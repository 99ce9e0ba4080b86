"""The checkpoints that come with the package. docs/models.md describes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tsh._errors import InputError
from tsh.benchmark.evaluate import Model
from tsh.benchmark.sample import Problem
from tsh.data.cohort import Cohort
from tsh.data.sensor import WRIST

WEIGHTS = Path(__file__).resolve().parent.parent / "weights"
SHIPPED = ("event-reader", "flamingo-anchored", "scanner")


@dataclass(frozen=True)
class Shipped:
    """Its user has not seen what it was trained on, so it refuses any signal that is unlike that."""

    name: str
    model: Model
    settings: dict[str, Any]  # its checkpoint's

    def __call__(self, problems: list[Problem]) -> Sequence[str]:
        for problem in problems:
            self.check_signal(problem)
        return self.model(problems)

    def check_signal(self, problem: Problem) -> None:
        problem._check()
        self.check(problem)
        if not 0.4 < (size := np.median(np.linalg.norm(problem.signal[::25], axis=1))) < 3 and not problem._wording:
            raise InputError(f"The shipped {self.name} needs g, with gravity. This signal's size is {size:.3g}.")

    def check(self, data: Cohort | Problem) -> None:
        facts = [
            ("a signal of", f"{WRIST.name} {WRIST.described}", f"{data.sensor} {data._sensor.described}"),
            ("a rate of", f"{self.settings['rate']:g} Hz", f"{data.rate:g} Hz"),
            ("the activities", ", ".join(sorted(self.settings["activities"])), ", ".join(sorted(data.activities))),
        ]
        for what, wanted, found in facts:
            if found != wanted:
                raise InputError(
                    f"The shipped {self.name} was trained on selfBACK, with {what} {wanted}. This cohort has {found}. "
                    "Train a model on it with tsh.train."
                )
