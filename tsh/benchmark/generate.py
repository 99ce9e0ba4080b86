"""Draws a benchmark's samples, cell by cell."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice, pairwise, product
from numbers import Real
from random import Random
from types import MappingProxyType
from typing import Any

import pyarrow as pa

from tsh._errors import InputError, check_flag, check_kind, check_name, check_whole
from tsh._files import digest, progress
from tsh._imports import import_named
from tsh.answers.answer import ACTIVITY, ANOMALY_RANGE, Answer, write_answer
from tsh.answers.clock import Clock
from tsh.answers.reading import Unreadable, read_answer
from tsh.benchmark.natural import Finder
from tsh.benchmark.store import SCHEMA, Benchmark, infeasible_table
from tsh.data.cohort import FOLDS, SPLITS, Cohort
from tsh.data.sensor import WRIST
from tsh.haystack.draw import Draw
from tsh.haystack.pool import Pool, Redraw
from tsh.haystack.recipe import Recipe
from tsh.haystack.timeline import Segment, overlay, run_at
from tsh.tasks import BY_NAME, PRESUMING, TASKS
from tsh.tasks.task import NATURAL, PRESETS, Ambiguous, Query, Scene, Task

PAPER_CONTEXTS = (2.56, 10.0, 100.0, 900.0, 3600.0, 7200.0)
PAPER_SIZES = MappingProxyType({"train": 1000, "val": 150, "test": 150})
MAX_CONTEXT_SECONDS = 86_400  # past a day, a clock time names two moments
MAX_CELL_SAMPLES, MAX_SAMPLES = 1_000_000, 10_000_000
_ATTEMPTS = 200  # at one sample
_OF_A_WEARER = re.compile(r"\b(wearer|person|wrist)\b")  # such wordings suit no other sensor
_BLOCK = 10  # the fewest samples that are balanced together


def generate(
    cohort: Cohort,
    contexts: Iterable[float] = PAPER_CONTEXTS,
    tasks: Iterable[str | Task] = TASKS,
    sizes: Mapping[str, int] = PAPER_SIZES,
    seed: int = 42,
    *,
    preset: str = "paper",
    difficulty: Mapping[str, Any] | None = None,
    stitch: bool = True,
    fold: int = 0,
    fill: bool = False,
) -> Benchmark:
    """Draw `sizes[split]` samples for each task and context length, in seconds.

    A task is one of TASKS, a `Task` of your own, or `module:name` of one.
    The `hardened` preset inserts seamlessly, closes the paper's shortcuts, and keeps some wordings for test alone.
    The `natural` preset cuts windows as they were recorded. Its cells may be short, unless `fill` relaxes its rules.
    `difficulty` changes the preset's settings: `{"position": "end", "counting": {"bouts": [1, 8]}}`.
    `fold` is 0 to 5, and moves the splits: between them, the folds test every participant.
    """
    check_kind("cohort", cohort, Cohort, "what tsh.load_cohort returns")
    stitch, fill = check_flag("stitch", stitch), check_flag("fill", fill)
    if fill and preset != NATURAL:
        raise InputError("fill is for the natural preset, as no other leaves a cell short. Leave it out.")
    cohort = cohort._in_fold(check_whole("fold", fold, 0, FOLDS - 1))
    contexts, seed = checked_contexts(contexts), check_whole("seed", seed, 0, 2**63)
    given = checked_tasks(tasks)
    chosen, sizes = configured_tasks(given, difficulty or {}, preset), checked_sizes(sizes)
    check_whole("The number of samples", len(chosen) * len(contexts) * sum(sizes.values()), 1, MAX_SAMPLES)
    _check_names(cohort, any(task.difficulty.absent for task in chosen))
    settings = {"contexts": contexts, "sizes": sizes, "seed": seed, "stitch": stitch, "preset": preset}
    settings |= {name: value for name, value in (("fold", cohort.fold), ("fill", fill)) if value}
    return _drawn(cohort, chosen, [task for task in given if task.name not in TASKS], settings)


def _drawn(cohort: Cohort, chosen: list[Task], own: Sequence[Task], settings: dict[str, Any]) -> Benchmark:
    """From settings that have been checked. `own` are the user's tasks as they were given."""
    contexts, sizes, cells, infeasible = settings["contexts"], settings["sizes"], [], []
    pools = {split: Pool(cohort, split, settings["stitch"]) for split in sizes}
    for task, context, split in progress(list(product(chosen, contexts, sizes)), desc="Generating"):
        try:
            rows = list(_cell(task, context, split, pools[split], settings))
            cells.append(pa.table(list(map(list, zip(*rows, strict=True))), schema=SCHEMA))
        except Redraw as reason:
            infeasible.append((task.name, context, split, str(reason)))
    for task in own:
        reasons = [reason for name, _, _, reason in infeasible if name == task.name]
        if len(reasons) == len(contexts) * len(sizes):
            raise InputError(f"No sample of {task.name} could be built in {_ATTEMPTS} attempts: {reasons[-1]}.")
    if not cells:
        raise InputError(
            "No cell can be built: for {} at {} s in {}, {}. ".format(*infeasible[0])
            + "Try other contexts, an easier difficulty or more data."
        )
    axes = {t.name: {axis: getattr(t.difficulty, axis) for axis in t.difficulty.axes} for t in chosen}
    settings = json.loads(json.dumps(settings | {"difficulty": axes}))  # as they will be once saved and loaded
    return Benchmark(cohort, settings, infeasible_table(infeasible), pa.concat_tables(cells).combine_chunks(), own)


def under_preset(bench: Benchmark, preset: str) -> Benchmark:
    """Further train and val samples: like the benchmark's, and with its needles' lengths, under another preset."""
    kept, sizes = ("duration_seconds", "absent"), checked_sizes(bench.settings["sizes"] | {"test": 0})
    difficulty = {task: {a: axes[a] for a in kept if a in axes} for task, axes in bench.settings["difficulty"].items()}
    given = [*(BY_NAME[name] for name in bench.tasks if name in TASKS), *bench.own_tasks]
    settings = bench.settings | {"preset": preset, "sizes": sizes, "name": None}
    return _drawn(bench.cohort, configured_tasks(given, difficulty, preset), bench.own_tasks, settings)


def checked_contexts(contexts: Any) -> list[float]:
    values = list(contexts) if isinstance(contexts, Iterable) and not isinstance(contexts, str) else [contexts]
    for value in values or [values]:
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= MAX_CONTEXT_SECONDS:
            raise InputError(
                f"contexts must be seconds above 0 and up to {MAX_CONTEXT_SECONDS:,}, like [2.56, 100]; "
                f"{value!r} is not."
            )
    return sorted({float(value) for value in values})


def checked_sizes(sizes: Any) -> dict[str, int]:
    if not isinstance(sizes, Mapping) or not any(sizes.values()):
        raise InputError(f'sizes must ask for some samples, like {{"test": 150}}; {sizes!r} does not.')
    for split, size in sizes.items():
        check_name("split", split, SPLITS)
        check_whole(f"sizes[{split!r}]", size, 0, MAX_CELL_SAMPLES)
    return {split: int(sizes[split]) for split in SPLITS if sizes.get(split)}


def find_task(given: Any) -> Task:
    task = import_named(given) if isinstance(given, str) and ":" in given else given
    if isinstance(task, Task):
        return task
    check_name("task", task, TASKS)
    return BY_NAME[task]


def checked_tasks(tasks: Any) -> list[Task]:
    """Ours in the paper's order, and then the user's."""
    check_kind("tasks", tasks, Iterable | Task, '["counting"] or tsh.TASKS')
    listed = list(tasks) if isinstance(tasks, Iterable) and not isinstance(tasks, str) else [tasks]
    found: dict[str, Task] = {}
    for task in map(find_task, listed or [""]):
        if task.name in ("classification", "mean", "all") or task != (found | BY_NAME).get(task.name, task):
            raise InputError(f"The name {task.name} is taken. Give your task another.")
        found[task.name] = task
    return [task for name, task in (BY_NAME | found).items() if name in found]


def configured_tasks(tasks: list[Task], difficulty: Mapping[str, Any], preset: str) -> list[Task]:
    """A setting at the top of `difficulty` goes to every task that has it."""
    check_name("preset", preset, [*PRESETS, NATURAL])
    check_kind("difficulty", difficulty, Mapping, '{"position": "end"}')
    known = {task.name: task.under(preset) for task in (*BY_NAME.values(), *tasks)}
    axes = dict.fromkeys(axis for task in known.values() for axis in _settable(task))
    for key, value in difficulty.items():
        check_name("task or difficulty setting", key, [*known, *axes])
        if key in known and not isinstance(value, Mapping):
            raise InputError(f'difficulty[{key!r}] must hold settings, like {{"position": "end"}}.')
    configured = []
    for task in (known[task.name] for task in tasks):
        shared = {axis: difficulty[axis] for axis in _settable(task) if axis in difficulty}
        changes = {**shared, **difficulty.get(task.name, {})}
        for axis in changes:
            check_name("difficulty setting", axis, _settable(task))
            if preset == NATURAL and task.name in TASKS:
                check_name("setting of natural windows, which have no needles:", axis, ("bouts", "lead", "adjacency"))
        configured.append(replace(task, difficulty=task.difficulty.changed(changes)))
    return configured


def _settable(task: Task) -> list[str]:
    absent = ["absent"] * (task.name in (*PRESUMING, "existence"))
    return [*dict.fromkeys([*task.difficulty.axes, "duration_seconds", *absent])]


def _check_names(cohort: Cohort, absent: bool) -> None:
    """The scorer must read each activity back from a gold answer."""
    clock = Clock(0, 1)
    for name in cohort.activities:
        for kind, answer in (ACTIVITY, Answer(activity=name)), (ANOMALY_RANGE, Answer(True, None, name, (0, 1))):
            with suppress(Unreadable):
                read = read_answer(write_answer(answer, clock), kind, cohort.activities).get("activity")
                if read == name and not (absent and name.lower() == "none"):
                    continue
            raise InputError(
                f"The activity {name!r} cannot be told apart in an answer. "
                f"Load the cohort with rename={{{name!r}: 'another name'}}, or with None to leave it unlabelled."
            )


def _cell(task: Task, context: float, split: str, pool: Pool, settings: dict[str, Any]) -> Iterator[tuple]:
    size, seed, preset = settings["sizes"][split], settings["seed"], settings["preset"]
    n = round(context * pool.cohort.rate)
    if not pool.activities:
        raise Redraw("the split has no participant with labels")
    if not n:
        raise Redraw("the context is shorter than one sample")
    name = f"{seed}/{task.name}/{context!r}/{split}"
    name += f"/fold{pool.cohort.fold}" if pool.cohort.fold else ""
    name += "" if preset == "paper" else f"/{preset}"
    task = wordings_for(task, preset, split, pool.cohort)
    axes = [getattr(task.difficulty, axis) for axis in task.difficulty.axes]
    salt = digest(name, pool.cohort.hash, axes, bool(pool.stitch))
    task = replace(task, difficulty=task.difficulty.at(n / pool.cohort.rate))
    if preset == NATURAL:
        rows = _natural(Finder(pool.cohort, split, task, n, Random(name)), name, "fill" in settings)
    else:
        rows = _inserted(task, n, pool, name, preset)
    for index, row in enumerate(islice(rows, size)):
        # A user's task gets edited, and an id must not outlive its sample.
        source = f"{salt}/{index}" if task.name in TASKS else f"{salt}/{index}/{row}"
        yield "s" + hashlib.sha256(source.encode()).hexdigest()[:15], task.name, split, context, *row


def wordings_for(task: Task, preset: str, split: str, cohort: Cohort) -> Task:
    """The task with those of its wordings that such samples get."""
    if preset == "hardened":
        kept_apart = [w for i, w in enumerate(task.wordings) if (i % 4 == 3) == (split == "test")]
        task = replace(task, wordings=kept_apart or task.wordings)
    if cohort._sensor != WRIST:
        task = replace(task, wordings=[w for w in task.wordings if not _OF_A_WEARER.search(w)] or task.wordings)
    return task.about(cohort.noun)


def _inserted(task: Task, n: int, pool: Pool, name: str, preset: str) -> Iterator[tuple]:
    absences = _absences(task.difficulty.absent or 0, name)
    for index, kept in enumerate(_shuffled_blocks(task.balanced(task.difficulty), name)):
        absent = kept is not True and next(absences)  # a Yes is never among them
        yield _sample(task, Draw(Random(f"{name}/{index}"), pool, n, task.difficulty), kept, absent, PRESETS[preset])


def _natural(finder: Finder, name: str, fill: bool) -> Iterator[tuple]:
    task, n, rng, stored = finder.task, finder.n, Random(f"{name}/wordings"), ""
    for row, query, answer, clock in finder.windows(fill):
        stored = json.dumps([query, [(row, row + n)], []], separators=(",", ":"))
        yield task.ask(rng.randrange(len(task.wordings)), query), write_answer(answer, clock), False, 0.0, stored
    if not stored:
        raise Redraw(finder.why_none())


def _shuffled_blocks(values: Sequence[Any], name: str) -> Iterator[Any]:
    block = list(values) * -(-_BLOCK // len(values))
    for number in count():
        yield from Random(f"{name}/block/{number}").sample(block, len(block))


def _absences(share: float, name: str) -> Iterator[bool]:
    """True for that share of any whole number of blocks, as nearly as can be."""
    for first in count(0, _BLOCK):
        block = [round((index + 1) * share) > round(index * share) for index in range(first, first + _BLOCK)]
        yield from Random(f"{name}/absent/{first}").sample(block, _BLOCK) if share else block


def _sample(task: Task, draw: Draw, kept: Any, absent: bool, method: str) -> tuple[str, str, bool, float, str]:
    cohort = draw.pool.cohort
    failures: list[str] = []
    for _ in range(_ATTEMPTS):
        try:
            background, needles, query = task.place(draw, kept)
            if absent and task.name in PRESUMING:
                query = query | {"activity": draw.aside[0]}
            elif absent:  # in existence, a No asks about what is not there in any case
                needles = []
            row = background.pieces[0][0]
            clock = Clock.starting(cohort._clock(run_at(cohort, row), row), cohort.rate)
            scene = Scene(overlay(background.timeline, needles), clock, cohort.regimes, task.difficulty)
            solved = task.solve(scene, query)
            if task.name not in TASKS:
                needles = sorted(needles, key=lambda needle: needle.start)
                _check_own(task, needles, query, solved, cohort.activities)
            crops = [(s.start, draw.crop(s, background.pieces, method)) for s in needles]
        except Redraw as failure:
            cause = "its solver finds no unique answer: " if isinstance(failure, Ambiguous) else ""
            failures.append(f"{cause}{failure}")
            continue
        recipe = Recipe(background.pieces, crops)
        question = task.ask(draw.rng.randrange(len(task.wordings)), query)
        stored = json.dumps([query, recipe.background, recipe.needles], separators=(",", ":"))
        return question, write_answer(solved, clock), recipe.stitched, recipe.repeated, stored
    raise Redraw(Counter(failures).most_common(1)[0][0])


def _check_own(task: Task, needles: list[Segment], query: Query, answer: Any, activities: Sequence[str]) -> None:
    """What a user's task might get wrong in silence."""
    if not isinstance(answer, Answer):
        raise InputError(
            f"The solver of {task.name} gave {answer!r}, which is no unique answer. "
            "Return one tsh.Answer, or raise tsh.Ambiguous to have the sample drawn again."
        )
    parts = {part for part in ("verdict", "count", "activity", "span") if getattr(answer, part) is not None}
    if parts != ({"verdict"} if answer.verdict is not None and not answer.verdict else {*task.kind}):
        raise InputError(f"The solver of {task.name} must give {' and '.join(task.kind)} alone, not {answer}.")
    if any(first.stop > second.start for first, second in pairwise(needles)):
        raise InputError(f"The needles of {task.name} overlap. Place them all in one call of draw.needles.")
    for slot in sorted({*task.slots, *query, *task.choices}):
        if slot not in query or query[slot] not in task.choices.get(slot, activities):
            raise InputError(
                f"The query of {task.name} must give {slot!r} an activity, or one of the values listed in "
                f"choices={{{slot!r}: [...]}}. It is {query}."
            )
