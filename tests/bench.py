"""`make bench`: speed and memory against their targets. Each measurement has a process of its own."""

import io
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import tsh
from tests.files import DICTIONARY, own_rows
from tsh._imports import import_named
from tsh.benchmark.generate import PAPER_CONTEXTS
from tsh.benchmark.suites import DEFINITIONS

ON_ONE_THREAD = ("segmenter", "scanner", "event_reader", "training_steps")


def timed(work, clock=time.perf_counter):
    started = clock()
    work()
    return clock() - started


def write_files(folder, hours=24, copies=4):
    """A simulated person in Capture-24's format: alone in the folder `1`, and several times in `many`."""
    cohort = tsh.load_cohort(participants=1, hours=float(hours))
    labels = np.full(len(cohort.signal), None, dtype=object)
    for bout in cohort.bouts.itertuples():
        labels[bout.row : bout.row + round(bout.seconds * 100)] = f"7030 doing  {bout.activity};MET 1.5"
    clock = np.datetime64("2016-11-13T02:18", "us") + np.arange(len(labels)) * 10_000
    table = pa.table({"time": clock, **dict(zip("xyz", cohort.signal.T, strict=True)), "annotation": labels})
    for people in "1", "many":
        (Path(folder) / people).mkdir(parents=True)
        (Path(folder) / people / "annotation-label-dictionary.csv").write_text(DICTIONARY)
    with pa.CompressedOutputStream(f"{folder}/1/P001.csv.gz", "gzip") as out:
        pyarrow.csv.write_csv(table, out, pyarrow.csv.WriteOptions(quoting_style="none"))
    for person in range(1, int(copies) + 1):
        shutil.copy(f"{folder}/1/P001.csv.gz", f"{folder}/many/P00{person}.csv.gz")
    tsh.load_cohort()
    return {"rows": len(table)}


def bare_read(folder):
    return {"seconds": sum(timed(lambda f=file: pyarrow.csv.read_csv(f)) for file in Path(folder).glob("*.gz"))}


def ingest(folder):
    return {"seconds": timed(lambda: tsh.load_cohort("capture24", folder))}


def rates():
    cohort = tsh.load_cohort()
    return {c: 13_000 / timed(lambda c=c: tsh.generate(cohort, [c]), time.process_time) for c in PAPER_CONTEXTS}


def whole(folder):
    seconds = timed(lambda: tsh.generate(tsh.load_cohort()).save(folder))
    return {"seconds": seconds, "mb": (Path(folder) / "benchmark.parquet").stat().st_size / 1e6}


def day():
    """On selfBACK itself where the tests have it, and else on simulated bouts that are as short."""
    if data := os.environ.get("TSH_TEST_DATA"):
        cohort = tsh.load_cohort("selfback", Path(data, "selfback.zip"))
        return {"seconds": timed(lambda: tsh.suite("day-1", cohort))}
    cohort, (preset, difficulty, tests) = tsh.load_cohort(participants=34, hours=0.4), DEFINITIONS["day-1"]
    draw = partial(tsh.generate, cohort, preset=preset, difficulty=difficulty)
    return {"seconds": timed(lambda: [draw([seconds], sizes={"test": n}) for seconds, n in tests.items()])}


def signals():
    cohort, built, copied = tsh.load_cohort(), 0, 0
    for sample in tsh.generate(cohort, [7200], sizes={"test": 20}):
        row = min(sample.recipe.background[0][0], len(cohort.signal) - 720_000)
        built += median(timed(lambda s=sample: s.signal) for _ in range(5))
        copied += median(timed(cohort.signal[row : row + 720_000].copy) for _ in range(5))
    return {"ratio": built / copied}


def flamingo():
    """The paper's encoder sizes, on the built-in language model."""
    from tsh.models.language.examples import compact_text
    from tsh.models.language.model import LanguageModel
    from tsh.models.language.network import build_network
    from tsh.run.settings import load_settings

    bench = tsh.generate(tsh.load_cohort(participants=3, hours=0.5), [7200], ["counting"], {"train": 1})
    config = load_settings("full", overrides={"flamingo": {"scoring": {"new_tokens": 5}}}).flamingo
    model = LanguageModel(build_network(config, compact_text(bench, {})))
    return {"seconds": timed(lambda: tsh.evaluate(model, bench, "train"))}


def segmenter():
    """At the size of `laptop`, on one thread. Its speed does not depend on how long it has trained."""
    import torch

    from tsh.models.segmenter.training import train
    from tsh.run.settings import load_settings

    torch.set_num_threads(1)
    cohort, config = tsh.load_cohort(), load_settings("laptop", overrides={"segmenter": {"steps": 10}}).segmenter
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        train(config, tsh.generate(cohort, [10], sizes={"train": 100, "val": 1}), Path(folder), 0)
        model = tsh.load_model(folder)
    benches = {hours: tsh.generate(cohort, [3600 * hours], sizes={"test": 1}) for hours in (2, 24)}
    return {hours: [timed(lambda s=s: model([s.problem])) for s in bench] for hours, bench in benches.items()}


def scanner():
    """Likewise, with needles in seconds."""
    cohort, seconds = tsh.load_cohort(participants=3, hours=1), {"duration_seconds": (3, 10)}
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        known = tsh.generate(cohort, [100], sizes={"train": 100, "val": 1}, difficulty=seconds)
        model = tsh.train(tsh.model_config("scanner", "laptop", steps=10, batch=4), known, folder).model
    day = tsh.generate(cohort, [86_400], sizes={"test": 1}, difficulty=seconds)
    return {"seconds": max(timed(lambda s=s: model([s.problem]), time.process_time) for s in day)}


def event_reader():
    """The shipped one, on one thread. On selfBACK itself where the tests have it, and else on a day of noise."""
    model = tsh.load_model("event-reader")
    if data := os.environ.get("TSH_TEST_DATA"):
        bench = tsh.suite("day-1", tsh.load_cohort("selfback", Path(data, "selfback.zip")), contexts=[86_400])
        asks = [partial(tsh.ask, model, bench[index], bench[index].question) for index in range(0, len(bench), 30)]
    else:
        signal = np.random.default_rng(0).standard_normal((8_640_000, 3), np.float32) / 10 + np.float32(0.6)
        asks = [partial(tsh.ask, model, signal, "Count the bouts of jogging.", rate=100)]
    return {"seconds": max(timed(ask, time.process_time) for ask in asks)}


def training_steps():
    """At the sizes of `laptop`, on one thread. Each of our steps is followed by a bare one on the same batch.

    Ours also builds its batch, which the bare loop is handed. Validation and saving are left out.
    """
    import torch
    from transformers import TrainerCallback

    from tsh.models.muon import Muon

    class Race(TrainerCallback):
        def on_train_begin(self, args, state, control, model, **kwargs):
            self.ours, self.bare, self.optimizer = [], [], Muon(model, 1e-9, 0.03)
            model.register_forward_pre_hook(lambda _, __, batch: setattr(self, "batch", batch), with_kwargs=True)
            self.on_save()

        def on_step_end(self, args, state, control, model, **kwargs):
            self.ours.append(time.process_time() - self.since)
            self.bare.append(timed(lambda: self.step(model), time.process_time))
            self.on_save()

        def on_save(self, *args, **kwargs):
            self.since = time.process_time()

        def step(self, model):
            model(**self.batch)["loss"].backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            self.optimizer.step()
            model.zero_grad()

    bench = tsh.generate(tsh.load_cohort(), [2.56, 10, 100], sizes={"train": 16, "val": 1})
    configs = {name: tsh.model_config(name, "laptop") for name in ("flamingo", "itformer", "oracle")}
    untaught = {"anchoring": {"teaching_steps": 4}}
    anchored = tsh.model_config("flamingo-anchored", "laptop", encoder=untaught, training={"epochs": 1})
    configs |= {"flamingo-anchored": anchored, "segmenter": tsh.model_config("segmenter", "laptop", steps=180)}
    ratios = {}
    for name, config in configs.items():
        race = Race()
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
            import_named(config.trainer)(config, bench, Path(folder), 0, callbacks=[race])
        ratios[name] = sum(race.ours[1:]) / sum(race.bare[1:])  # the first also sets the optimisers up
    return {"ratios": ratios}


def write_own(folder):
    for name, rows in ("small", 100_000), ("large", 1_000_000):
        pyarrow.csv.write_csv(pa.table(own_rows(rows=rows)), f"{folder}/{name}.csv")
    return {}


def read_own(path):
    return {"seconds": timed(lambda: tsh.load_cohort("csv", path))}


def peak_gb():
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
    # On Linux, ru_maxrss starts from the parent's.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def main():
    with tempfile.TemporaryDirectory() as folder:

        def measure(*arguments, cache="cache"):
            environment = os.environ | {"TSH_CACHE": f"{folder}/{cache}", "TQDM_DISABLE": "1"}
            if arguments[0] in ON_ONE_THREAD:  # numpy's too: its idle threads spin, which would count as CPU time
                environment |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
            return json.loads(
                subprocess.check_output([sys.executable, "-m", "tests.bench", *arguments], env=environment)
            )

        def race(files):
            ratios = []
            for _ in range(3):  # in turns, as a shared machine's speed drifts
                ours = measure("ingest", files, cache="empty")
                shutil.rmtree(f"{folder}/empty")
                ratios.append(ours["seconds"] / measure("bare_read", files)["seconds"])
            return ours, ratios

        rows = measure("write_files", folder)["rows"]
        measure("write_files", f"{folder}/short", str(2e6 / 360_000), "3")
        one, (four, ratios) = measure("ingest", f"{folder}/1"), race(f"{folder}/many")
        paper, speeds = measure("whole", f"{folder}/samples"), measure("rates")
        measure("write_own", folder)
        small, large = (measure("read_own", f"{folder}/{name}.csv") for name in ("small", "large"))
        reading, scanning = measure("segmenter"), measure("scanner")
        steps, suite = measure("training_steps")["ratios"], measure("day")
        events = measure("event_reader")
        results = [
            (f"ingest of {4 * rows:,} rows / bare pyarrow read", median(ratios), "<=", 1.5),
            ("ingest of 3 files of 2 M rows / bare pyarrow read", median(race(f"{folder}/short/many")[1]), "<=", 1.5),
            ("ingest, 1 day: peak GB", one["peak_gb"], "<=", 2),
            ("ingest, 4 days: peak GB", four["peak_gb"], "<=", 2),
            *((f"samples a CPU-second at {c:g} s", speeds[str(c)], ">=", 3000) for c in PAPER_CONTEXTS),
            ("78,000 samples: seconds", paper["seconds"], "<=", 30),
            ("78,000 samples: MB on disk", paper["mb"], "<=", 15),
            ("78,000 samples: peak GB", paper["peak_gb"], "<=", 2),
            ("day-1: seconds", suite["seconds"], "<=", 60),
            ("day-1: peak GB", suite["peak_gb"], "<=", 2),
            ("2 h signal / plain copy", measure("signals")["ratio"], "<=", 3),
            ("2 h through Flamingo: peak GB", measure("flamingo")["peak_gb"], "<=", 4),
            *((f"a training step of {name} / a bare loop's", ratio, "<=", 1.25) for name, ratio in steps.items()),
            ("segmenter, slowest 2 h sample: seconds", max(reading["2"]), "<=", 1),
            # Medians, since the cold first call would flatter this ratio.
            ("segmenter, 24 h / 2 h", median(reading["24"]) / median(reading["2"]), "<=", 12),
            ("segmenter, 24 h: peak GB", reading["peak_gb"], "<=", 2),
            ("scanner, slowest 24 h sample: seconds", scanning["seconds"], "<=", 10),
            ("scanner, 24 h: peak GB", scanning["peak_gb"], "<=", 1),
            ("event reader, slowest 24 h sample: seconds", events["seconds"], "<=", 5),
            ("event reader, 24 h: peak GB", events["peak_gb"], "<=", 1),
            ("own CSV, 12 M rows: seconds / those of 1.2 M", large["seconds"] / small["seconds"], "<=", 11),
            ("own CSV, 12 M rows: peak memory / that of 1.2 M", large["peak_gb"] / small["peak_gb"], "<=", 1.2),
        ]
    table = pd.DataFrame(results, columns=["work", "measured", "", "target"])
    table["met"] = np.where(table[""] == "<=", table.measured <= table.target, table.measured >= table.target)
    print(table.to_string(index=False, float_format="{:,.2f}".format))
    return not table.met.all()


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(main())
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:]) | {"peak_gb": peak_gb()}))
