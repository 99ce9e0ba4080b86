"""The samples and the models that notebooks 18 to 20 share."""

from collections.abc import Sequence
from itertools import product

from tsh.benchmark.store import Benchmark
from tsh.benchmark.suites import DEFINITIONS
from tsh.run.fitting import Fitted
from tsh.run.runs import Run
from tsh.run.scores import Scored
from tsh.tasks import TASKS


def like_day_1(
    run: Run, contexts: Sequence[float], sizes: dict[str, int], tasks: Sequence[str] = TASKS, fold: int = 0
) -> Benchmark:
    """Samples of that suite's kind, from this run's data."""
    suite = DEFINITIONS["day-1"]
    difficulty = suite.difficulty | {"duration_seconds": run.settings.length.needle_seconds}
    options = {"preset": suite.preset, "difficulty": difficulty, "stitch": True, "fold": fold}
    return run.benchmark(tasks=tasks, contexts=contexts, sizes=sizes, **options)


def day_tests(run: Run) -> dict[float, Benchmark]:
    """At each length, with the samples that `blind` learns from."""
    study = run.settings.day
    return {seconds: like_day_1(run, [seconds], study.blind | {"test": n}) for seconds, n in study.tests}


def day_models(run: Run, seed: int, fold: int = 0) -> dict[str, Fitted]:
    """The scanner, and the event reader that takes its network as an encoder."""
    which = f"{seed}-fold{fold}" if fold else seed
    if not (run.settings.segment and run.can_fit(f"day-scanner-{which}")):
        return {}
    config, tile = run.settings.event_reader(), run.settings.length.tile_seconds
    sizes = run.settings.sizes | {"test": 0}
    known = like_day_1(run, [tile, 9 * tile], sizes, fold=fold)
    models = {"scanner": run.fit(f"day-scanner-{which}", run.settings.day_scanner(), known, seed)}
    if models["scanner"].status == "ok" and run.can_fit(f"event-reader-{which}"):
        config = config.changed(training={"init": str(models["scanner"].folder)})
        longer = like_day_1(run, [tile, 30 * tile], sizes, fold=fold)  # with as many false candidates as a day has
        models["event-reader"] = run.fit(f"event-reader-{which}", config, longer, seed)
    return models


def day_scores(run: Run, tests: Sequence[Benchmark], controls: Sequence[str]) -> list[Scored]:
    """Both models at each length in turn, since they share their scans."""
    return [
        run.score(name, model, bench, controls).of_seed(seed)
        for seed in run.study_seeds
        for bench, (name, model) in product(tests, day_models(run, seed).items())
    ]
