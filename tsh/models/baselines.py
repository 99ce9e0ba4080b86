"""Reference points: a guess, a model that never sees the signal, the solver, and the two controls."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from random import Random

import pandas as pd

from tsh._errors import InputError
from tsh.answers.answer import COUNT, NOTHING, Answer, write_answer
from tsh.answers.clock import Clock
from tsh.answers.scoring import agreement
from tsh.benchmark.evaluate import Model
from tsh.benchmark.sample import Problem
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL
from tsh.tasks import PRESUMING
from tsh.tasks.task import Ambiguous, Query

_Example = tuple[Query, datetime, Answer]
_View = Callable[[Query, datetime], Hashable]
_MOST_EXAMPLES = 1000  # a cell, as in the paper; comparing them is quadratic
_VIEWS: tuple[_View, ...] = (
    lambda query, start: None,
    lambda query, start: tuple(
        value for slot, value in sorted(query.items()) if slot not in ("activity", "other", "anchor")
    ),
    lambda query, start: query.get("activity"),
    lambda query, start: start.hour // 3,
    lambda query, start: (query.get("activity"), start.hour // 6),
)


def solver(bench: Benchmark) -> Model:
    """An oracle: the symbolic solver, given the question and the true timeline."""

    def answer(problem: Problem) -> str:
        (task, query), scene = bench.asked(problem), bench[problem.id].scene
        with suppress(Ambiguous):  # only in the authors' files
            return f"Answer: {write_answer(task.solve(scene, query), scene.clock)}"
        return ""

    return lambda problems: [answer(problem) for problem in problems]


def chance(bench: Benchmark) -> Model:
    """A uniform guess of the right form. A range is a needle's length, at a random place."""

    def guess(problem: Problem) -> str:
        task, query = bench.asked(problem)
        rng, n, difficulty = Random(problem.id), len(problem.signal), task.difficulty
        length = min(n, max(1, round(rng.uniform(*difficulty.at(n / problem.rate).duration) * n)))
        start = rng.randint(0, n - length)
        pair = [query["activity"], query["other"]] if {"activity", "other"} <= query.keys() else None
        parts: dict = {
            "verdict": rng.random() < 0.5,
            "count": rng.randint(*(difficulty.bouts or (0, 5 if task.kind == COUNT else 0))),
            "activity": rng.choice(pair or problem.activities),
            "span": (start, start + length),
        }
        regime = rng.choice(list(bench.cohort.regimes) or [""])
        answer = Answer(**{part: parts[part] for part in task.kind}, regime=regime)
        if task.name in PRESUMING and rng.random() < (difficulty.absent or 0):
            answer = Answer(count=0) if task.kind == COUNT else NOTHING
        return f"Answer: {write_answer(answer, Clock.starting(problem.start, problem.rate))}"

    return lambda problems: [guess(problem) for problem in problems]


def blind(bench: Benchmark) -> Model:
    """Answers from the question and the clock alone.

    In each cell it groups the training samples by one view of those two, and gives each group the
    answer that would have been right most often. The validation split chooses the view.
    """
    examples: dict[tuple[str, int], dict[str, list[_Example]]] = defaultdict(lambda: {"train": [], "val": []})
    known = bench.table[bench.table.split != "test"].groupby([*CELL, "split"]).head(_MOST_EXAMPLES)
    for sample in (bench[sample_id] for sample_id in known.id):
        scene = sample.scene
        with suppress(Ambiguous):
            answer = sample.definition.solve(scene, sample.query)
            examples[sample.task, scene.n][sample.split].append((sample.query, sample.start, answer))
    rules = {cell: _learn(**splits) for cell, splits in examples.items() if splits["train"]}

    def guess(problem: Problem) -> str:
        task, query = bench.asked(problem)
        n = len(problem.signal)  # the prompt states it too
        if (task.name, n) not in rules:
            raise InputError(f"blind has no training samples of {task.name} at {n / problem.rate:g} s.")
        answer = rules[task.name, n](query, problem.start)
        return f"Answer: {write_answer(answer, Clock.starting(problem.start, problem.rate))}"

    return lambda problems: [guess(problem) for problem in problems]


def shuffled(model: Model, bench: Benchmark, ids: Iterable[str] | None = None) -> Model:
    """The model, with each sample given the signal of another of its task, length and split.

    What its accuracy loses is what it had read from the signal. `ids` limits the samples that swap.
    """
    donors = donors_of(bench.table if ids is None else bench.table[bench.table.id.isin(list(ids))])

    def with_other_signal(problem: Problem) -> Problem:
        if problem.id not in donors:
            raise InputError(
                f"{problem.id} has no other sample to swap with. "
                "Shuffle the benchmark that you score, with two or more samples a cell."
            )
        return replace(problem, signal=bench[donors[problem.id]].signal)

    return lambda problems: model([with_other_signal(problem) for problem in problems])


def swapped(model: Model, bench: Benchmark) -> Model:
    """The model, asked about an activity that is not in the window, and scored against the first question's answer.

    What its accuracy keeps does not depend on the question. `evaluate` gives it only the tasks that presume one.
    """

    def with_other_question(problem: Problem) -> Problem:
        sample = bench[problem.id]
        task, query, present = sample.definition, sample.query, {segment.activity for segment in sample.timeline}
        absent = [name for name in problem.activities if name not in present]
        if task.name not in PRESUMING or not absent:
            raise InputError(f"{problem.id} has no activity to swap, or its window holds every one. Use shuffled.")
        if query["activity"] in absent:
            return problem
        wording = next((i for i in range(len(task.wordings)) if task.ask(i, query) == problem.question), 0)
        question = task.ask(wording, query | {"activity": Random(problem.id).choice(absent)})
        return replace(problem, question=question, _wording=question)

    def control(problems: list[Problem]) -> Sequence[str]:
        return model([with_other_question(problem) for problem in problems])

    if not bench.tasks.keys() & {*PRESUMING}:
        raise InputError(f"swapped applies to {', '.join(PRESUMING)}. Generate a benchmark with one of those.")
    vars(control)["_tasks"] = PRESUMING
    return control


def donors_of(rows: pd.DataFrame) -> dict[str, str]:
    """For each sample's id, the id of the sample whose signal it gets when they are shuffled."""
    donors: dict[str, str] = {}
    for ordered in rows.groupby([*CELL, "split"]).id.agg(sorted):
        if len(ordered) > 1:
            donors |= zip(ordered, ordered[1:] + ordered[:1], strict=True)
    return donors


def _learn(train: list[_Example], val: list[_Example]) -> Callable[[Query, datetime], Answer]:
    answers = [answer for _, _, answer in train]
    hits = agreement(answers, answers)
    overall = int(hits.sum(axis=1).argmax())
    val_hits = agreement(answers, [answer for _, _, answer in val])

    def fit(view: _View) -> Callable[[Query, datetime], int]:
        groups = defaultdict(list)
        for index, (query, start, _) in enumerate(train):
            groups[view(query, start)].append(index)
        best = {key: int(hits[:, members].sum(axis=1).argmax()) for key, members in groups.items()}
        return lambda query, start: best.get(view(query, start), overall)

    choose = max(
        map(fit, _VIEWS),
        key=lambda rule: sum(val_hits[rule(query, start), i] for i, (query, start, _) in enumerate(val)),
    )
    return lambda query, start: answers[choose(query, start)]
