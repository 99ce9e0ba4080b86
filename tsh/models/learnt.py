"""The one check of a problem that stands before every trained model of ours."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tsh._errors import InputError
from tsh.benchmark.sample import CLASSIFICATION, CLASSIFICATION_RATE, Problem
from tsh.benchmark.store import Benchmark
from tsh.data.cohort import find_cohort
from tsh.tasks import BY_NAME
from tsh.tasks.task import Task


@dataclass(frozen=True)
class Learnt:
    """What a checkpoint's settings say of its training. Those of version 1 say less, and less is checked."""

    record: Mapping[str, Any]

    @cached_property
    def tasks(self) -> set[str]:
        return {task for task, _, _ in self.record.get("cells", ())}

    def known_tasks(self, bench: Benchmark | None) -> list[Task]:
        """Ours and the benchmark's, in the words that it learnt."""
        tasks = *BY_NAME.values(), *(bench.own_tasks if bench else ())
        return [task.about(self.record.get("noun", "activity")) for task in tasks]

    def check(self, problem: Problem) -> None:
        problem._check()
        channels = self.record.get("channels", 3)
        if len(problem.channels) != channels:
            raise InputError(f"This model learnt {channels} channel(s), and the signal has {len(problem.channels)}.")
        rate = CLASSIFICATION_RATE if CLASSIFICATION in self.tasks else self.record.get("rate", problem.rate)
        if problem.rate != rate:
            raise InputError(
                f"This model learnt another rate: {rate:g} Hz, and not {problem.rate:g}. Resample, or train another."
            )
        self.check_strangers(*problem._tested)

    def check_strangers(self, dataset: str, tested: Collection[str]) -> None:
        name, people = self._people
        if name == dataset and (seen := sorted(people & {*tested})):
            raise InputError(
                f"This model learnt from {', '.join(seen)}, whom this benchmark tests. Use the data and the fold "
                "that it was trained on. If those are other people of the same names, rename them."
            )

    @cached_property
    def _people(self) -> tuple[str | None, set[str]]:
        if "participants" not in self.record and (cohort := find_cohort(self.record.get("cohort", ""))):
            return cohort.name, {*cohort.splits["train"], *cohort.splits["val"]}
        return self.record.get("dataset"), {*self.record.get("participants", ())}
